"""What each of PostgreSQL's types is made of, from its catalog."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tablekin.storage.sql.transpile import string_literals
from tablekin.storage.sql.types import integer_bounds, python_encoding, type_arguments
from tablekin.storage.value_formats.value_types import ValueType

# The types that it is made of come as rows of a name, an oid and a modifier.
TYPE = """
SELECT typname::text, typtype::text, format_type(t.oid, %s), typnamespace::regnamespace::text, typdelim::text,
       ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder),
       ARRAY(SELECT pg_get_expr(conbin, 0) FROM pg_constraint WHERE contypid = t.oid AND contype = 'c'),
       (SELECT json_agg(json_build_array(name, part::int8, modifier) ORDER BY place) FROM (
            SELECT attname::text, atttypid, atttypmod, attnum FROM pg_attribute
            WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped
            UNION ALL SELECT '', typbasetype, typtypmod, 0 WHERE typtype = 'd'
            UNION ALL SELECT '', e.oid, %s, 0 FROM pg_type e WHERE (e.oid, e.typarray) = (t.typelem, t.oid)
            UNION ALL SELECT '', rngsubtype, -1, 0 FROM pg_range r
            WHERE t.oid IN (rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid)) parts(name, part, modifier, place))
FROM pg_type t WHERE t.oid = %s"""
# Some of the objects that every database has, for the types that name one.
BUILT_IN = "SELECT oid::{0}::text FROM {1} WHERE oid < 16384 AND {2} ORDER BY oid LIMIT 50"
CATALOGS = {
    "regclass": ("pg_class", "relkind = 'r'"),
    "regcollation": ("pg_collation", "collencoding = -1 AND oid < 1000"),
    "regconfig": ("pg_ts_config", "true"),
    "regdictionary": ("pg_ts_dict", "true"),
    "regnamespace": ("pg_namespace", "true"),
    "regoper": ("pg_operator", "oprname IN (SELECT oprname FROM pg_operator GROUP BY 1 HAVING count(*) = 1)"),
    "regoperator": ("pg_operator", "true"),
    "regproc": ("pg_proc", "proname IN (SELECT proname FROM pg_proc GROUP BY 1 HAVING count(*) = 1)"),
    "regprocedure": ("pg_proc", "true"),
    "regrole": ("pg_roles", "rolname ~ '^pg_'"),
    "regtype": ("pg_type", "typtype = 'b'"),
}
OWN_NOTATIONS = """aclitem bit box bytea cidr circle cube date ean13 geometry hstore inet int2vector isbn ismn issn
jsonpath line lseg ltree ltxtquery macaddr macaddr8 oidvector path pg_lsn point polygon query_int raster seg spheroid
tid time timestamp tsquery tsvector upc uuid varbit vector xml interval json"""
NOTATIONS = {
    **{name: name for name in OWN_NOTATIONS.split()},
    **dict.fromkeys(("numeric", "money", "float4", "float8"), "number"),
    **dict.fromkeys(("geography", "box2d", "box3d"), "geometry"),
    **dict.fromkeys(("pg_snapshot", "txid_snapshot"), "snapshot"),
    **{f"{name}13": name for name in ("isbn", "ismn", "issn")},
    "bool": "boolean",
    "halfvec": "vector",
    "jsonb": "json",
    "lquery": "ltree",
    "timestamptz": "zoned timestamp",
    "timetz": "zoned time",
}
INTEGERS = {
    **{name: integer_bounds(8 * int(name[-1]), signed=True) for name in ("int2", "int4", "int8")},
    **dict.fromkeys(("oid", "xid", "cid"), integer_bounds(32, signed=False)),
    "xid8": integer_bounds(63, signed=False),
}
CONTAINERS = {"b": "array", "c": "record", "r": "range", "m": "multirange"}
LONGEST_NAME = 63
LIMIT = re.compile(r"VALUE(?:\)::[\w ]+)? ([<>])(=?) [(']*(-?[\d.]+)\b[')]*(?:::|\))")
ENDLESS = 10**30
EARTH = ("earth", "cube")  # a domain that holds only points on a sphere


@dataclass(frozen=True)
class PostgresType:
    """A type with its parts. For a domain, it is the type that the domain is based on."""

    name: str
    sql: str
    schema: str
    kind: ValueType
    element: "PostgresType | None" = None  # of an array


class TypeCatalog:
    """The types of one database, each looked up when it is first needed."""

    def __init__(self, run: Callable[[str, Sequence[Any] | None], list[Any]]) -> None:
        self._run = run
        self._types: dict[tuple[int, int], PostgresType] = {}
        ((encoding,),) = run("SHOW server_encoding", None)  # SQL_ASCII takes any bytes
        self._encoding = python_encoding(encoding.replace("WIN", "cp").replace("SQL_ASCII", "utf8"))

    def type(self, oid: int, modifier: int = -1) -> PostgresType:
        if (oid, modifier) not in self._types:
            self._types[oid, modifier] = self._described(*self._run(TYPE, [modifier, modifier, oid])[0])
        return self._types[oid, modifier]

    def _described(
        self, name: str, sort: str, sql: str, schema: str, separator: str, labels: list, checks: list, parts: list
    ) -> PostgresType:
        members = {title: self.type(oid, modifier) for title, oid, modifier in parts or ()}
        if sort == "d":
            base = members[""]
            kind = base.kind.model_copy(update={"notation": "earth"}) if (name, base.name) == EARTH else base.kind
            return replace(base, kind=_checked(kind, checks))
        if sort == "e":
            kind = ValueType(notation="enum", labels=labels)
        elif members or sort == "c":
            kinds = [member.kind for member in members.values()]
            kind = ValueType(notation=CONTAINERS[sort], parts=kinds, labels=tuple(members) * (sort == "c"))
        else:
            kind = self._simple(name, sql)
        kind = kind.model_copy(update={"separator": separator})
        return PostgresType(name if sort == "b" else "", sql, schema, kind, members.get("") if sort == "b" else None)

    def _simple(self, name: str, sql: str) -> ValueType:
        arguments = type_arguments(sql)
        if name in INTEGERS:
            return ValueType(notation="number", least=INTEGERS[name][0], most=INTEGERS[name][1])
        if name == "numeric" and len(arguments) == 2:
            most = 10 ** (arguments[0] - arguments[1]) * (1 - 10 ** -min(arguments[0], 14))
            return ValueType(notation="number", least=-most, most=most)
        if name in CATALOGS:
            objects = self._run(BUILT_IN.format(name, *CATALOGS[name]), None)
            return ValueType(notation="catalog object", labels=[row[0] for row in objects])
        if name in NOTATIONS and "bit" not in name:
            return ValueType(notation=NOTATIONS[name], encoding=self._encoding)
        return ValueType(
            notation=NOTATIONS.get(name, ""),
            length=1 if name == "char" else next(iter(arguments), None),
            most_bytes={"name": LONGEST_NAME, "char": 1}.get(name),
            encoding="ascii" if name == "char" else self._encoding,
        )


def _checked(kind: ValueType, checks: list[str]) -> ValueType:
    """With a domain's plain limits and lists. Inside an array or a record, no rule of the table can keep them."""
    for check in (check for check in checks if not re.search(r"\b(OR|NOT|CASE)\b", check)):
        if kind.notation == "number":
            lows = [-ENDLESS if kind.least is None else kind.least]
            highs = [ENDLESS if kind.most is None else kind.most]
            for side, inclusive, number in LIMIT.findall(check):
                margin = 0 if inclusive else 1e-9 * max(abs(float(number)), 1)
                (lows if side == ">" else highs).append(float(number) + (margin if side == ">" else -margin))
            kind = kind.model_copy(update={"least": max(lows), "most": min(highs)})
        elif not kind.notation and re.fullmatch(r"\(+VALUE(\)::text)? = ANY \(+ARRAY\[[^\]]*\][^']*", check):
            kind = ValueType(notation="enum", labels=string_literals(check, "postgres"))
    return kind

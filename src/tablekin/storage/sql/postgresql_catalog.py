"""A table's definition, from PostgreSQL's catalog."""

import re
from collections.abc import Callable
from typing import Any

from tablekin.storage.sql.definition import Definition, Index, SqlCheck, SqlColumn, SqlForeignKey, UniqueKey
from tablekin.storage.sql.lexer import flattened, tokenize
from tablekin.storage.sql.namespaces import Namespaces

# Each column with its type, and with the types under that if it is a domain.
LAYERS = """
WITH RECURSIVE layers(number, type) AS (
    SELECT attnum, atttypid FROM pg_attribute WHERE attrelid = %(table)s::regclass AND attnum > 0 AND NOT attisdropped
    UNION SELECT number, typbasetype FROM layers JOIN pg_type ON oid = type WHERE typtype = 'd')"""
SEQUENCE_OPTIONS = """concat('INCREMENT BY ', seqincrement, ' MINVALUE ', seqmin, ' MAXVALUE ', seqmax,
    ' START WITH ', seqstart, CASE WHEN seqcycle THEN ' CYCLE' END)"""
COLUMNS = f"""{LAYERS}
SELECT attname, format_type(atttypid, atttypmod), attnotnull OR t.typnotnull, pg_get_expr(adbin, adrelid),
       attidentity, attgenerated, owned::text, (SELECT {SEQUENCE_OPTIONS} FROM pg_sequence WHERE seqrelid = owned),
       CASE WHEN attcollation <> t.typcollation THEN attcollation::regcollation::text END,
       CASE WHEN NOT c.collisdeterministic THEN attcollation::regcollation::text
            ELSE (SELECT typname::text FROM layers JOIN pg_type ON oid = type
                  WHERE number = attnum AND typname = 'citext') END,
       ARRAY(SELECT enumlabel::text FROM layers JOIN pg_enum ON enumtypid = type
             WHERE number = attnum ORDER BY enumsortorder)
FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
LEFT JOIN pg_collation c ON c.oid = attcollation
LEFT JOIN LATERAL (
    SELECT objid::regclass FROM pg_depend JOIN pg_sequence ON seqrelid = objid
    WHERE (classid, refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, 'pg_class'::regclass, attrelid, attnum)
    AND deptype IN ('a', 'i') ORDER BY deptype DESC LIMIT 1) s(owned) ON true
WHERE attrelid = %(table)s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
DOMAIN_CHECKS = f"""{LAYERS}
SELECT quote_ident(attname), pg_get_expr(conbin, 0) FROM layers JOIN pg_constraint ON contypid = type
JOIN pg_attribute ON (attrelid, attnum) = (%(table)s::regclass, number) WHERE contype = 'c' ORDER BY attnum"""
NAMES = """ARRAY(SELECT attname::text FROM unnest({1}) WITH ORDINALITY k(number, place)
JOIN pg_attribute ON (attrelid, attnum) = ({0}, number) ORDER BY place)"""
# With the foreign keys that are declared on its partitions.
CONSTRAINTS = f"""
SELECT contype, conname, {NAMES.format("conrelid", "conkey")}, pg_get_constraintdef(c.oid),
       pg_get_expr(conbin, conrelid), nspname, relname, {NAMES.format("confrelid", "confkey")},
       conrelid <> %(table)s::regclass
FROM pg_constraint c LEFT JOIN pg_class p ON p.oid = confrelid LEFT JOIN pg_namespace n ON n.oid = relnamespace
WHERE conrelid = ANY(ARRAY(SELECT relid FROM pg_partition_tree(%(table)s::regclass)) || %(table)s::regclass)
AND conparentid = 0 AND (contype = 'f' OR conrelid = %(table)s::regclass) ORDER BY c.oid"""
INDEXES = f"""
SELECT relname, indisunique, pg_get_indexdef(indexrelid, 0, true),
       CASE WHEN indpred IS NULL AND indexprs IS NULL AND relam = (SELECT oid FROM pg_am WHERE amname = 'btree')
            THEN {NAMES.format("indrelid", "(indkey::int2[])[0:indnkeyatts - 1]")} ELSE '{{}}' END
FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = %(table)s::regclass AND indisvalid
AND NOT EXISTS (SELECT FROM pg_constraint WHERE (conrelid, conindid) = (indrelid, indexrelid) AND contype <> 'f')
ORDER BY indexrelid"""
INHERITS = """
SELECT nspname, relname FROM pg_inherits JOIN pg_class c ON c.oid = inhparent
JOIN pg_namespace n ON n.oid = relnamespace WHERE inhrelid = %(table)s::regclass ORDER BY inhseqno"""
NOT_CARRIED = """
SELECT 'row security policy', polname FROM pg_policy WHERE polrelid = %(table)s::regclass
UNION ALL SELECT 'rule', rulename FROM pg_rewrite WHERE ev_class = %(table)s::regclass"""
# The extensions, collations, types and sequences that the table's columns, defaults, constraints and indexes use.
PREREQUISITES = f"""
WITH RECURSIVE used(catalog, id) AS (
    SELECT 'pg_class'::regclass::oid, %(table)s::regclass::oid
    UNION SELECT tableoid, oid FROM pg_attrdef WHERE adrelid = %(table)s::regclass
    UNION SELECT tableoid, oid FROM pg_constraint WHERE conrelid = %(table)s::regclass AND contype <> 'f'
    UNION SELECT 'pg_class'::regclass::oid, indexrelid FROM pg_index WHERE indrelid = %(table)s::regclass
    UNION SELECT further.* FROM used, LATERAL (
        SELECT refclassid, refobjid FROM pg_depend WHERE (classid, objid) = (catalog, id) AND deptype <> 'a'
        UNION ALL SELECT 'pg_class'::regclass::oid, typrelid FROM pg_type
            WHERE catalog = 'pg_type'::regclass AND oid = id AND typrelid <> 0
        UNION ALL SELECT tableoid, oid FROM pg_constraint WHERE catalog = 'pg_type'::regclass AND contypid = id) further
), own AS (
    SELECT * FROM used WHERE NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (catalog, id, 'e'))
), statements(id, sql) AS (
    SELECT id, concat('CREATE EXTENSION ', quote_ident(extname),
        CASE WHEN nspname <> ALL(current_schemas(true)) THEN ' SCHEMA ' || quote_ident(nspname) END)
    FROM own JOIN pg_extension e ON (e.tableoid, e.oid) = (catalog, id) JOIN pg_namespace n ON n.oid = extnamespace
    WHERE extname <> 'plpgsql'
    UNION ALL
    SELECT id, concat('CREATE COLLATION ', id::regcollation, ' (provider = ',
        CASE collprovider WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END, ', locale = ',
        -- The column has another name in each version.
        quote_literal(coalesce(row->>'colllocale', row->>'colliculocale', row->>'collcollate')),
        ', deterministic = ', collisdeterministic::text, ')')
    FROM own JOIN pg_collation c ON (c.tableoid, c.oid) = (catalog, id), to_jsonb(c) row
    WHERE collnamespace <> 'pg_catalog'::regnamespace
    UNION ALL
    SELECT id, concat('CREATE SEQUENCE ', id::regclass, ' AS ', seqtypid::regtype, ' ', {SEQUENCE_OPTIONS})
    FROM own JOIN pg_sequence ON catalog = 'pg_class'::regclass AND seqrelid = id
    UNION ALL
    SELECT id, CASE typtype
        WHEN 'e' THEN concat('CREATE TYPE ', id::regtype, ' AS ENUM (',
            (SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder)
             FROM pg_enum WHERE enumtypid = id), ')')
        WHEN 'r' THEN (SELECT concat('CREATE TYPE ', id::regtype, ' AS RANGE (subtype = ', rngsubtype::regtype,
            ', multirange_type_name = ' || (to_jsonb(r)->>'rngmultitypid')::oid::regtype, ')')
            FROM pg_range r WHERE rngtypid = id)
        WHEN 'c' THEN (SELECT concat('CREATE TYPE ', id::regtype, ' AS (',
            string_agg(quote_ident(attname) || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum), ')')
            FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped)
        ELSE concat('CREATE DOMAIN ', id::regtype, ' AS ', format_type(typbasetype, typtypmod),
            (SELECT ' COLLATE ' || t.typcollation::regcollation FROM pg_type b
             WHERE b.oid = t.typbasetype AND b.typcollation <> t.typcollation),
            ' DEFAULT ' || pg_get_expr(typdefaultbin, 0), CASE WHEN typnotnull THEN ' NOT NULL' END,
            (SELECT string_agg(concat(' CONSTRAINT ', quote_ident(conname), ' ', pg_get_constraintdef(oid)), '')
             FROM pg_constraint WHERE contypid = id AND contype = 'c' AND convalidated))
        END
    FROM own JOIN pg_type t ON (t.tableoid, t.oid) = (catalog, id)
    WHERE typnamespace <> 'pg_catalog'::regnamespace AND (typtype IN ('e', 'r', 'd')
        OR typtype = 'c' AND (SELECT relkind FROM pg_class WHERE oid = typrelid) = 'c'))
SELECT sql FROM statements ORDER BY id"""
IDENTITIES = {"a": "GENERATED ALWAYS AS IDENTITY", "d": "GENERATED BY DEFAULT AS IDENTITY"}
STORAGE = {"s": "STORED", "v": "VIRTUAL"}
TEMPORAL = re.compile(r"WITHOUT OVERLAPS\)|, PERIOD ")


def describe(name: str, ask: Callable[[str], list[Any]], names: Namespaces) -> Definition:
    """`ask` runs a query with the table as its parameter."""
    keys: dict[str, list[UniqueKey]] = {"p": [], "u": []}
    links: dict[object, SqlForeignKey] = {}
    checks, exclusions = [], []
    not_carried = [f"the {what} {title!r}" for what, title in ask(NOT_CARRIED)]
    for kind, title, ours, sql, condition, schema, parent, theirs, on_partition in ask(CONSTRAINTS):
        if kind == "c":
            checks.append(SqlCheck(name=title, condition=condition, options=_after_group(sql, 0)))
        elif kind == "x" or (kind in keys and TEMPORAL.search(sql)):
            exclusions.append(SqlCheck(name=title, condition=sql))
        elif kind in keys:
            keys[kind].append(UniqueKey(name=title, columns=ours, clause=sql))
        elif kind == "f" and TEMPORAL.search(sql):
            not_carried.append(f"the foreign key {title!r}")
        elif kind == "f":
            parent, actions = names.name(schema, parent), _after_group(sql, 1)
            link = SqlForeignKey(name=title, columns=ours, parent=parent, parent_columns=theirs, actions=actions)
            if link.foreign_key not in links or not on_partition:
                links[link.foreign_key] = link.replace(on_partitions=on_partition)
    checks += [SqlCheck(condition=_with_value(sql, column), of_type=True) for column, sql in ask(DOMAIN_CHECKS)]
    return Definition(
        dialect="postgresql",
        name=name,
        namespace=names.namespace(name),
        columns=tuple(_column(*row) for row in ask(COLUMNS)),
        primary_key=next(iter(keys["p"]), None),
        unique=tuple(keys["u"]),
        links=tuple(links.values()),
        checks=tuple(checks),
        indexes=tuple(
            Index(name=title, unique=unique, statement=sql.replace(" ON ONLY ", " ON ", 1), columns=indexed)
            for title, unique, sql, indexed in ask(INDEXES)
        ),
        exclusions=tuple(exclusions),
        inherits=tuple(names.name(*row) for row in ask(INHERITS)),
        prerequisites=tuple(row[0] for row in ask(PREREQUISITES)),
        not_carried=tuple(not_carried),
    )


def _after_group(sql: str, number: int) -> str:
    """What follows a constraint's first or second pair of parentheses."""
    return sql[[token for token in tokenize(sql, "postgresql") if token.kind == "group"][number].end :].strip()


def _with_value(condition: str, column: str) -> str:
    for token in reversed([each for each in flattened(tokenize(condition, "postgresql")) if each.text == "VALUE"]):
        condition = condition[: token.start] + column + condition[token.end :]
    return condition


def _column(
    name: str,
    kind: str,
    required: bool,
    default: str | None,
    identity: str,
    generated: str,
    owned: str | None,
    sequence_options: str | None,
    collation: str | None,
    inexact: str | None,
    choices: list[str],
) -> SqlColumn:
    drawn = re.fullmatch(r"nextval\('(.+)'::regclass\)", default or "")
    sequence = drawn[1].replace("''", "'") if drawn else owned
    clauses = [
        collation and f"COLLATE {collation}",
        identity and f"{IDENTITIES[identity]} ({sequence_options})",
        generated and f"GENERATED ALWAYS AS ({default}) {STORAGE[generated]}",
    ]
    return SqlColumn(
        name=name,
        type=kind,
        nullable=not required,
        default=None if generated else default,
        clause=" ".join(filter(None, clauses)),
        counts_up=bool(sequence),
        sequence=sequence,
        owns_sequence=bool(drawn) and sequence == owned,
        computed=bool(generated),
        formula=default if generated else None,
        choices=tuple(choices),
        collation=inexact,
    )

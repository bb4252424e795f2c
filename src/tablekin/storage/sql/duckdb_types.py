"""DuckDB's types that Arrow lacks, at any depth: they travel as text, and a union as a struct of its members."""

from collections.abc import Callable

from duckdb.sqltypes import DuckDBPyType

from tablekin.storage.sql import temporal
from tablekin.storage.sql.types import integer_bounds
from tablekin.storage.value_formats.value_types import ValueType

AS_TEXT = {
    "bit": "varbit",
    "bignum": "number",
    "enum": "enum",
    "geometry": "geometry",
    "interval": "interval",
    "time with time zone": "zoned time",
    "uhugeint": "number",
    "hugeint": "number",
    "uuid": "uuid",
    "variant": "json",
}
TEMPORAL = {
    **dict.fromkeys(("date", "timestamp", "timestamp_s", "timestamp_ms", "timestamp with time zone"), "moment"),
    **dict.fromkeys(("time", "time_ns", "time with time zone"), "time"),
    "interval": "interval",
}


def value_type(type: DuckDBPyType) -> ValueType:
    if parts := tuple(value_type(part) for _, part in _members(type)):
        return ValueType(notation="union" * (type.id == "union"), parts=parts, is_fixed=type.id == "array")
    if type.id == "enum":
        return ValueType(notation="enum", labels=type.children[0][1])
    if type.id.endswith("hugeint"):
        least, most = integer_bounds(128, signed=type.id == "hugeint")
        return ValueType(notation="number", least=least, most=most)
    return ValueType(notation="json" if str(type) == "JSON" else AS_TEXT.get(type.id, ""))


def selected(sql: str, type: DuckDBPyType, depth: int = 0) -> str:
    if type.id in AS_TEXT:
        return f"{sql}{'::JSON' * (type.id == 'variant')}::VARCHAR"
    if type.id in TEMPORAL:
        return temporal.readable(sql, TEMPORAL[type.id])
    if type.id == "union":
        members = [selected(f"union_extract({sql}, {quote_text(name)})", part, depth) for name, part in _members(type)]
        return _struct(sql, type, members)
    return _within(sql, type, selected, depth)


def inserted(sql: str, type: DuckDBPyType, depth: int = 0) -> str:
    """The inverse of `selected`, up to the casts that INSERT makes by itself."""
    if type.id == "variant":
        return f"{sql}::JSON::VARIANT"
    if type.id == "union":
        cases = []
        for position, (name, part) in enumerate(_members(type), 1):
            member, tag = f"struct_extract_at({sql}, {position})", name.replace('"', '""')
            value = f'union_value("{tag}" := ({inserted(member, part, depth)})::{part})::{type}'
            cases.append(f"WHEN {member} IS NOT NULL THEN {value}")
        return f"CASE {' '.join(cases)} END"
    return _within(sql, type, inserted, depth)


def _within(sql: str, type: DuckDBPyType, convert: Callable[[str, DuckDBPyType, int], str], depth: int) -> str:
    """Converts what a list, a map or a struct holds."""
    parts, item = [part for _, part in _members(type)], f"tablekin_item_{depth}"
    if type.id in ("list", "array"):
        old = [item]
    else:
        old = [f"struct_extract_at({item if type.id == 'map' else sql}, {at + 1})" for at in range(len(parts))]
    new = [convert(each, part, depth + 1) for each, part in zip(old, parts, strict=True)]
    if new == old:
        return sql
    if type.id == "map":
        return f"map_from_entries(list_transform(map_entries({sql}), lambda {item}: ({new[0]}, {new[1]})))"
    if type.id not in ("list", "array"):
        return _struct(sql, type, new)
    return f"list_transform({sql}, lambda {item}: {new[0]})"


def _struct(sql: str, type: DuckDBPyType, members: list[str]) -> str:
    names = [name or f"element{position}" for position, (name, _) in enumerate(_members(type), 1)]
    pairs = ", ".join(f"{quote_text(name)}: {member}" for name, member in zip(names, members, strict=True))
    return f"CASE WHEN {sql} IS NOT NULL THEN {{{pairs}}} END"


def _members(type: DuckDBPyType) -> list[tuple[str, DuckDBPyType]]:
    if type.id not in ("list", "array", "map", "struct", "tuple", "union"):
        return []
    return [(name, part) for name, part in type.children[type.id == "union" :] if isinstance(part, DuckDBPyType)]


def quote_text(name: str) -> str:
    return "'" + name.replace("'", "''") + "'"

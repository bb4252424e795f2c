"""A table from another dialect, within MySQL's limits on keys, rows and CHECKs."""

import re
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.storage.rendering import render
from tablekin.storage.sql import types
from tablekin.storage.sql.definition import Definition, Index, SqlColumn
from tablekin.storage.sql.lexer import mentioned, tokenize

KEY_BYTES, ROW_BYTES = 3072, 65000
# InnoDB keeps a row within half a page, but for the values that can be longer than 255 bytes.
PAGE_BYTES, INLINE_BYTES, POINTER_BYTES = 8000, 255, 41
FIXED_BYTES = 12  # about the most that a number or a date takes
SIZED = re.compile(r"(?i)(VAR)?(CHAR|BINARY)\((\d+)\)")
LARGE = re.compile(r"(?i)\w*(TEXT|BLOB)")
CHANGING_ACTION = re.compile(r"SET NULL|ON UPDATE CASCADE")


def within_limits(
    table: Definition, rows: pa.Table, referred: Collection[tuple[str, ...]], lost: list[str]
) -> Definition:
    """`referred` has the keys that other tables refer to. Like the primary and foreign keys, they cannot be cut."""
    whole = [*_whole_keys(table), *referred]
    columns = {column.name: column for column in table.columns}
    for key in whole:
        columns |= {each.name: each for each in _shortened([columns[name] for name in key], rows)}
    columns = _with_room(columns, fixed={name for key in whole for name in key})
    cut = [key for key in table.unique if key.columns not in referred and _prefixes(key.columns, columns)]
    added = [Index(name="_".join(key.columns)[:64], unique=True, columns=key.columns) for key in cut]
    unique = tuple(key for key in table.unique if key not in cut)
    table = _without_refused_expressions(table.replace(columns=tuple(columns.values())), lost)
    return table.replace(unique=unique, indexes=tuple(_prefixed(i, columns) for i in (*table.indexes, *added)))


def long_keys(table: Definition) -> list[tuple[str, ...]]:
    """The keys that are too long all the same, because their values are."""
    keys = dict.fromkeys([*_whole_keys(table), *(key.columns for key in table.unique)])
    return [key for key in keys if _prefixes(key, {column.name: column for column in table.columns})]


def _whole_keys(table: Definition) -> list[tuple[str, ...]]:
    return [each.columns for each in (table.primary_key, *table.links) if each]


def _unit(column: SqlColumn) -> int:
    return 1 if re.search("(?i)BINARY|BLOB", column.type) else 4


def _bytes(column: SqlColumn) -> int:
    if sized := SIZED.fullmatch(column.type):
        return int(sized[3]) * _unit(column)
    return 2**32 if LARGE.fullmatch(column.type) else FIXED_BYTES


def _shares(columns: list[SqlColumn], least: list[int]) -> list[int]:
    """The bytes of a key for each column: what it needs, and an even share of the rest."""
    shares, spare = list(least), KEY_BYTES - sum(least)
    order = sorted(range(len(columns)), key=lambda place: _bytes(columns[place]) - least[place])
    for left, place in zip(range(len(order), 0, -1), order, strict=True):
        more = min(_bytes(columns[place]) - least[place], max(spare, 0) // left)
        shares[place], spare = shares[place] + more, spare - more
    return shares


def _shortened(key: list[SqlColumn], rows: pa.Table) -> list[SqlColumn]:
    if sum(map(_bytes, key)) <= KEY_BYTES:
        return key

    def needed(column: SqlColumn) -> int:
        if _bytes(column) == FIXED_BYTES:
            return FIXED_BYTES
        measure = pc.binary_length if _unit(column) == 1 else lambda piece: pc.utf8_length(render(piece))
        return max(int(types.largest(measure, rows[column.name])), 1) * _unit(column)

    return [
        column.replace(type=f"VAR{'CHAR' if _unit(column) > 1 else 'BINARY'}({share // _unit(column)})")
        if share < _bytes(column)
        else column
        for column, share in zip(key, _shares(key, list(map(needed, key))), strict=True)
    ]


def _with_room(columns: dict[str, SqlColumn], fixed: Collection[str]) -> dict[str, SqlColumn]:
    """The widest columns become TEXT or BLOB, whose values lie outside the row, until the row fits."""

    def in_row(column: SqlColumn) -> int:
        return FIXED_BYTES if LARGE.fullmatch(column.type) else _bytes(column) + 2

    def in_page(column: SqlColumn) -> int:
        return POINTER_BYTES if _bytes(column) > INLINE_BYTES else _bytes(column) + 1

    columns = dict(columns)
    for size, most in ((in_row, ROW_BYTES), (in_page, PAGE_BYTES)):
        excess = sum(map(size, columns.values())) - most
        for column in sorted(columns.values(), key=size, reverse=True):
            large = column.replace(type="LONGTEXT" if _unit(column) > 1 else "LONGBLOB")
            if excess > 0 and column.name not in fixed and SIZED.fullmatch(column.type) and size(large) < size(column):
                columns[column.name], excess = large, excess - size(column) + size(large)
    return columns


def _prefixes(names: tuple[str, ...], columns: dict[str, SqlColumn]) -> dict[str, int]:
    """How much an index can hold of each column that it cannot hold whole."""
    key = [columns[name] for name in names]
    shares = _shares(key, [min(_bytes(column), FIXED_BYTES) for column in key])
    return {each.name: share // _unit(each) for each, share in zip(key, shares, strict=True) if share < _bytes(each)}


def _prefixed(index: Index, columns: dict[str, SqlColumn]) -> Index:
    if not (prefixes := _prefixes(index.columns, columns)):
        return index
    parts = [
        f"`{name.replace('`', '``')}`" + (f"({prefixes[name]})" if name in prefixes else "") for name in index.columns
    ]
    return index.replace(statement=f"CREATE INDEX i ON t ({', '.join(parts)})")


def _without_refused_expressions(table: Definition, lost: list[str]) -> Definition:
    """No CHECK or formula may read a column that the server fills or changes by itself."""
    changing = {column.name.lower() for column in table.columns if column.clause == "AUTO_INCREMENT"}
    changing |= {name.lower() for link in table.links if CHANGING_ACTION.search(link.actions) for name in link.columns}

    def is_refused(sql: str | None) -> bool:
        return not changing.isdisjoint(mentioned(tokenize(sql or "", "mysql")))

    lost += [f"CHECK ({check.condition})" for check in table.checks if is_refused(check.condition)]
    lost += [f"the formula of {column.name!r}" for column in table.columns if is_refused(column.formula)]
    columns = tuple(each.without_formula() if is_refused(each.formula) else each for each in table.columns)
    checks = tuple(check for check in table.checks if not is_refused(check.condition))
    return table.replace(columns=columns, checks=checks)

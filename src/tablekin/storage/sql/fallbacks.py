"""Cuts a definition back to the types, defaults and CHECKs that the destination takes. What goes is noted as lost."""

import pyarrow as pa

from tablekin.storage.sql import types
from tablekin.storage.sql.backend import Backend
from tablekin.storage.sql.definition import Definition, SqlColumn


def feasible(table: Definition, rows: pa.Table, database: Backend) -> Definition:
    if table.statement:
        return table
    if not database.accepts(table):
        table = _accepted(table, rows, database)
    return table.replace(columns=tuple(_readable(each, table, rows, database) for each in table.columns))


def _readable(column: SqlColumn, table: Definition, rows: pa.Table, database: Backend) -> SqlColumn:
    """Where stand-ins are not in the notation of a type, as may be with an extension's, the column holds text."""
    if column.computed or not database.is_harmless(column.type) or database.reads(column, rows[column.name]):
        return column
    database.lost[table.name].append(f"the type {column.type} of {column.name!r}")
    general = database.native_type(rows[column.name]) or database.types["text"]
    return column.replace(type=general, default=None)


def _accepted(table: Definition, rows: pa.Table, database: Backend) -> Definition:
    """Each column and each CHECK is tried by itself, and cut back until the database takes it."""
    lost: list[str] = []
    plain = table.replace(checks=())
    if not database.accepts(plain):
        columns = {
            c.name: _accepted_column(c, [], table, rows, database, lost) for c in table.columns if not c.computed
        }
        for column in (column for column in table.columns if column.computed):
            columns[column.name] = _accepted_column(column, list(columns.values()), table, rows, database, lost)
        plain = plain.replace(columns=tuple(columns[name] for name in table.column_names))
        if not database.accepts(plain):
            return table  # The fault is elsewhere, and creating the table will say what it is.
    checks = tuple(each for each in table.checks if database.accepts(plain.replace(checks=(each,))))
    database.lost[table.name] += [*lost, *(f"CHECK ({each.condition})" for each in table.checks if each not in checks)]
    return plain.replace(checks=checks)


def _accepted_column(
    column: SqlColumn, others: list[SqlColumn], table: Definition, rows: pa.Table, database: Backend, lost: list[str]
) -> SqlColumn:
    """`others` are the columns that its formula may read."""
    general = types.sql_type(rows.schema.field(column.name), rows[column.name], database.types, indexed=False)
    bare = column.replace(default=None, clause="", computed=False)
    candidates = {
        "": column,
        f"the default of {column.name!r}": column.replace(default=None),
        f"the {'formula' if column.computed else 'collation'} of {column.name!r}": bare,
        f"the type {column.type} of {column.name!r}": bare.replace(type=general),
    }
    for loss, candidate in candidates.items():
        if database.accepts(table.replace(columns=(*others, candidate), checks=())):
            lost += [loss] if loss else []
            return candidate
    return column

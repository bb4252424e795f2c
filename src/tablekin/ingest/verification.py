"""Finding, reporting and dropping the rows that break their own schema's keys. Nulls count as they do in SQL."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.keys import Database, key_numbers, parent_rows, plain
from tablekin.schema import ForeignKey, Schema, TableSchema

LISTED_ROWS = 8
LISTED_FAULTS = 20


def verify_keys(tables: Database, schema: Schema) -> None:
    lines = [
        _describe(name, problem, np.flatnonzero(rows) + 1)
        for name, table in schema.tables.items()
        for problem, rows in _faults(name, tables, table)
    ]
    if len(lines) > LISTED_FAULTS:
        lines[LISTED_FAULTS:] = [f"and {len(lines) - LISTED_FAULTS} more"]
    if lines:
        raise TablekinError(
            "\n  ".join(["The source breaks its own keys (data rows count from 1):", *lines])
            + "\nCorrect the data or the schema, or drop these rows with --params ingest.drop_invalid_rows=true."
        )


def without_invalid_rows(tables: Database, schema: Schema) -> tuple[Database, list[str]]:
    """The tables less their faulty rows and the rows that depend on those, and a line on each fault."""
    source_rows = {name: np.arange(1, len(table) + 1) for name, table in tables.items()}
    dropped: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)
    tables, suspects = dict(tables), list(tables)
    while faults := [(name, *fault) for name in suspects for fault in _faults(name, tables, schema.tables[name])]:
        for name, problem, rows in faults:
            dropped[name, problem].append(source_rows[name][rows])
        changed = {name for name, _, _ in faults}
        for name in changed:
            kept = ~np.any([rows for table, _, rows in faults if table == name], axis=0)
            tables[name], source_rows[name] = _filtered(tables[name], kept), source_rows[name][kept]
        suspects = [name for name in tables if any(key.parent in changed for key in schema.tables[name].foreign_keys)]
    return tables, [_describe(*fault, np.sort(np.concatenate(rows))) for fault, rows in dropped.items()]


def _repeats(table: pa.Table, columns: Sequence[str]) -> np.ndarray:
    """The rows whose key is complete and came before."""
    numbers = key_numbers([table[column] for column in columns])
    repeated = numbers >= 0
    repeated[np.unique(numbers, return_index=True)[1]] = False
    return repeated


def agree(table: pa.Table, first: str, second: str) -> np.ndarray:
    """The rows where both columns hold one value."""
    ours, theirs = (
        parent_rows(table, table, ForeignKey(columns=(column,), parent="", parent_columns=(second,)))
        for column in (first, second)
    )
    return (ours == theirs) & (ours >= 0)


def _faults(name: str, tables: Database, schema: TableSchema) -> list[tuple[str, np.ndarray]]:
    return [(problem, rows) for problem, rows in _checks(tables[name], tables, schema) if rows.any()]


def _checks(table: pa.Table, tables: Database, schema: TableSchema) -> Iterator[tuple[str, np.ndarray]]:
    if not len(table):
        return
    if schema.primary_key:
        yield f"a missing value in the primary key {list(schema.primary_key)}", incomplete(table, schema.primary_key)
    for columns in schema.unique_keys:
        role = "primary" if columns == schema.primary_key else "unique"
        yield f"a repeat of the {role} key {list(columns)}", _repeats(table, columns)
    for key in schema.foreign_keys:
        orphans = (parent_rows(table, tables[key.parent], key) < 0) & ~incomplete(table, key.columns)
        yield f"a foreign key {list(key.columns)} that matches no row of {key.parent!r}", orphans
    for first, second in schema.distinct:
        yield f"equal values in the distinct columns {[first, second]}", agree(table, first, second)


def incomplete(table: pa.Table, columns: Sequence[str]) -> np.ndarray:
    """The rows where a part of the key is missing."""
    return np.any([plain(table[column]).is_null().to_numpy() for column in columns], axis=0)


def _filtered(table: pa.Table, kept: np.ndarray) -> pa.Table:
    views = (pa.string_view(), pa.binary_view())  # Arrow cannot filter these
    columns = [
        plain(column).filter(kept).cast(column.type) if column.type in views else column.filter(kept)
        for column in table.columns
    ]
    return pa.table(columns, schema=table.schema)


def _describe(name: str, problem: str, rows: np.ndarray) -> str:
    noun = "row" if len(rows) == 1 else "rows"
    listed = ", ".join(map(str, rows[:LISTED_ROWS])) + (", ..." if len(rows) > LISTED_ROWS else "")
    return f"table {name!r}: {len(rows):,} {noun} with {problem} ({noun} {listed})"

"""Finding, reporting and dropping the rows that break their own schema's keys. Nulls count as they do in SQL.

Each key costs one join. Dropping cascades to the children, a round for each level, until no fault is left. For a table
that is only part of its source, `selected` marks which rows it holds, so that messages can give the source's numbers.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from tablekin.errors import TablekinError, listed_rows
from tablekin.schema import Schema, TableSchema
from tablekin.tables import chunks
from tablekin.tables.keys import Database, Masks, agree, incomplete, orphans, repeats

LISTED_FAULTS = 20


def verify_keys(tables: Database, schema: Schema, selected: Masks) -> None:
    lines = [line for name, table in schema.tables.items() for line in describe_faults(name, tables, table, selected)]
    if len(lines) > LISTED_FAULTS:
        lines[LISTED_FAULTS:] = [f"and {len(lines) - LISTED_FAULTS} more"]
    if lines:
        raise TablekinError(
            "\n  ".join(["The source breaks its own keys (data rows count from 1):", *lines])
            + "\nCorrect the data or the schema, or drop these rows with --params ingest.drop_invalid_rows=true. "
            "To learn them, give the table `keep_invalid_rows: true` or the foreign key `enforced: false`."
        )


def describe_faults(name: str, tables: Database, schema: TableSchema, selected: Masks) -> list[str]:
    faults = _faults(name, tables, schema)
    return [_describe(name, problem, _in_source(rows, selected.get(name))) for problem, rows in faults]


def without_invalid_rows(tables: Database, schema: Schema, selected: Masks) -> tuple[Database, list[str]]:
    """The tables less their faulty rows and the rows that depend on those, and a line on each fault."""
    dropped: dict[tuple[str, str], np.ndarray | bool] = defaultdict(bool)
    tables, suspects, selected = dict(tables), list(tables), dict(selected)
    while faults := [(name, *fault) for name in suspects for fault in _faults(name, tables, schema.tables[name])]:
        for name, problem, rows in faults:
            dropped[name, problem] |= _in_source(rows, selected.get(name))
        changed = {name for name, _, _ in faults}
        for name in changed:
            kept = ~np.any([rows for table, _, rows in faults if table == name], axis=0)
            tables[name], selected[name] = chunks.keep(tables[name], kept), _in_source(kept, selected.get(name))
        suspects = [name for name in tables if any(key.parent in changed for key in schema.tables[name].foreign_keys)]
    return tables, [_describe(*fault, np.asarray(rows)) for fault, rows in dropped.items()]


def _faults(name: str, tables: Database, schema: TableSchema) -> list[tuple[str, np.ndarray]]:
    return [(problem, rows) for problem, rows in _checks(tables[name], tables, schema) if rows.any()]


def _checks(table: pa.Table, tables: Database, schema: TableSchema) -> Iterator[tuple[str, np.ndarray]]:
    if not len(table):
        return
    if schema.keep_invalid_rows:  # its orphans are reassigned beforehand
        schema = TableSchema(foreign_keys=schema.foreign_keys)
    if schema.primary_key:
        yield f"a missing value in the primary key {list(schema.primary_key)}", incomplete(table, schema.primary_key)
    for columns in schema.unique_keys:
        role = "primary" if columns == schema.primary_key else "unique"
        yield f"a repeat of the {role} key {list(columns)}", repeats([table[column] for column in columns])
    for key in (key for key in schema.foreign_keys if key.enforced):
        problem = f"a foreign key {list(key.columns)} that matches no row of {key.parent!r}"
        yield problem, orphans(table, tables[key.parent], key)
    for first, second in schema.distinct:
        yield f"equal values in the distinct columns {[first, second]}", agree(table, first, second)


def _in_source(rows: np.ndarray, selected: np.ndarray | None) -> np.ndarray:
    """A mask over the selected rows, as one over all."""
    if selected is None:
        return rows
    widened = np.zeros(len(selected), bool)
    widened[selected] = rows
    return widened


def _describe(name: str, problem: str, mask: np.ndarray) -> str:
    rows = np.flatnonzero(mask)
    noun = "row" if len(rows) == 1 else "rows"
    return f"table {name!r}: {len(rows):,} {noun} with {problem} ({noun} {listed_rows(rows)})"

"""Adding derived columns, and seeing to it that new rows obey their expressions."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.expressions import Aggregate, ColumnRef
from tablekin.ingest.detection.kinds import guess_kinds
from tablekin.ingest.detection.state import DetectionState
from tablekin.ingest.selection.user_sql import mentions, reading_sql
from tablekin.schema import Schema
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.parsing import has_kind
from tablekin.tables.keys import Database

if TYPE_CHECKING:
    from tablekin.expressions.sql.derivation import Derivation


def with_derived(tables: Database, schema: Schema, like: Mapping[str, pa.Table] | None = None) -> Database:
    """Each column comes once those that it reads are there. With `like`, it gets the type that it has in there."""
    waiting = [(name, column) for name, table in schema.tables.items() for column in table.derive]
    tables = dict(tables)
    while waiting:
        faults = []
        for name, column in list(waiting):
            try:
                with reading_sql(f"Table {name!r}, derived column {column!r}"):
                    derivation = _derivation(name, column, schema, tables)
                    values = derivation.column(like[name].schema.field(column).type if like else None)
            except TablekinError as fault:
                faults.append((_waits(schema.tables[name].derive[column], column, waiting), fault))
            else:
                tables[name] = tables[name].append_column(column, values)
                waiting.remove((name, column))
                break
        else:
            raise min(faults, key=lambda each: each[0])[1]
    return tables


def declare_derived(state: DetectionState, table: str) -> None:
    """Gives the derived columns their kinds and their rules."""
    schema, declared = state.tables[table], state.from_file.tables.get(table)
    if not schema.derive or not declared:
        return
    kinds = {column: kind for column, kind in declared.columns.items() if column in schema.derive}
    for column in state.pick(table, kinds):
        if not has_kind(column.values.type, kinds[column.header]):
            raise TablekinError(
                f"Table {table!r}, derived column {column.header!r} is declared {kinds[column.header]} but holds "
                f"{column.values.type}. Declare another kind, or change the expression."
            )
    state.update(table, columns=schema.columns | kinds)
    guess_kinds(state, table)
    for name in schema.derive:
        try:
            derivation = _derivation(table, name, state.schema, state.data)
        except TablekinError:  # it reads a dropped column, and so is learned like any other
            continue
        _enforce(state, table, name, derivation)


def _waits(sql: str, column: str, waiting: list[tuple[str, str]]) -> bool:
    """Whether its fault may only be that of another derived column."""
    return any(name == other.casefold() != column.casefold() for _, name in mentions(sql) for _, other in waiting)


def _derivation(name: str, column: str, schema: Schema, tables: Database) -> "Derivation":
    from tablekin.expressions.sql.derivation import Derivation  # sqlglot is slow to import

    return Derivation(schema.tables[name].derive[column], name, schema, tables)


def _enforce(state: DetectionState, table: str, column: str, derivation: "Derivation") -> None:
    """A rule lets the model know the value. What follows from its own row is also computed anew at the very end.

    That alone serves for made-up values and new text, which the model never sees.
    """
    schema = state.tables[table]
    sources = [each for each in derivation.inputs if isinstance(each, ColumnRef)]
    has_totals = any(isinstance(each, Aggregate) for each in derivation.inputs)
    if not schema.synthesize:
        if has_totals:
            raise TablekinError(
                f"Table {table!r} is copied as it is, so its derived column {column!r} would publish figures of "
                "real rows. Give the table `synthesize: true`, or remove the column."
            )
        return
    if own_row := not has_totals and not any(source.path for source in sources):
        data = state.data[table]
        field = field_metadata.put(data.schema.field(column), field_metadata.DERIVED, schema.derive[column].encode())
        state.data[table] = data.set_column(data.column_names.index(column), field, data[column])
    names = [column, *(source.column for source in sources)]
    if not own_row or not (derivation.computes_text or any(not schema.columns[n].is_learned for n in names)):
        rule = schema.equations[column]
        state.update(table, rules=(*schema.rules, rule), checks=(*schema.checks, rule))

"""DuckDB's values, which come and go as Arrow."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb.sqltypes import DuckDBPyType

from tablekin.storage import cells
from tablekin.storage.rendering import bare, render
from tablekin.storage.sql import duckdb_types, temporal, types
from tablekin.storage.sql.backend import STANDARD_TYPES, Backend
from tablekin.storage.sql.definition import Definition
from tablekin.storage.sql.duckdb_types import TEMPORAL
from tablekin.storage.value_formats.numbers import DECIMAL_DIGITS
from tablekin.storage.value_formats.value_types import value_type
from tablekin.tables import chunks
from tablekin.tables.keys import parent_rows

WIDE_INTEGERS = ("hugeint", "uhugeint", "bignum")
DECIMAL = f"DECIMAL({DECIMAL_DIGITS}, 0)"
ROWS = "tablekin_rows"


class DuckDBValues(Backend):
    """The half of the DuckDB backend that reads and writes rows."""

    types = STANDARD_TYPES | {"uint64": "UBIGINT"}

    def _column_types(self, table: str, names: Sequence[str]) -> dict[str, DuckDBPyType]:
        query = self.connection.sql(f"SELECT {self.listed(names)} FROM {self.table(table)}")
        return dict(zip(names, query.types, strict=True))

    def read(self, definition: Definition) -> pa.Table:
        declared = self._column_types(definition.name, definition.column_names)
        asked = {name: _questions(self.quote(name), type) for name, type in declared.items()}
        answers = temporal.survey(self, definition, asked)
        chosen = ", ".join(
            f"{_selection(self.quote(name), type, answers.get(name, ()), self.strict)} AS {self.quote(name)}"
            for name, type in declared.items()
        )
        query = self.connection.sql(f"SELECT {chosen} FROM {self.table(definition.name)}")
        reader = query.to_arrow_reader(chunks.piece_rows(len(definition.columns)))
        table = chunks.spool(reader, reader.schema)
        columns = []
        for column, type, values in zip(definition.columns, declared.values(), table.columns, strict=True):
            if type.id == "uuid":
                values = chunks.transform(_uuids, values)
            elif type.id == "interval":
                values = values.cast(pa.duration("us"))
            elif getattr(values.type, "tz", None):
                values = values.cast(pa.timestamp(values.type.unit, "UTC"))
            field = pa.field(column.name, values.type)
            if type.id in TEMPORAL:
                field = temporal.noted(field, definition.name, TEMPORAL[type.id], answers[column.name], self.strict)
            columns.append(types.described(field, column, values, duckdb_types.value_type(type)))
        return cells.as_table(columns)

    def native_type(self, values: pa.ChunkedArray) -> str | None:
        nanoseconds = values.type == pa.timestamp("ns") and types.largest(pc.nanosecond, values)
        if pa.types.is_nested(values.type) or nanoseconds:
            return str(self.connection.from_arrow(pa.table({"values": values[:0]})).types[0])
        return None

    def holds_exactly(self, values: pa.ChunkedArray) -> bool:
        return getattr(values.type, "precision", 0) <= DECIMAL_DIGITS

    def load(self, definition: Definition, table: pa.Table) -> None:
        declared = self._column_types(definition.name, table.column_names)
        table = temporal.with_intervals_as_text(table)
        columns = [chunks.transform(render if str(declared[c]) == "VARCHAR" else bare, table[c]) for c in declared]
        rows = pa.table(columns, names=[str(position) for position in range(len(columns))])
        chosen = ", ".join(map(_insertion, map(self.quote, rows.column_names), table.schema, declared.values()))
        target = f"{self.table(definition.name)} ({self.listed(table.column_names)})"
        for generation in _generations(definition, table):
            self.connection.register(ROWS, chunks.keep(rows, generation))
            self.run(f"INSERT INTO {target} SELECT {chosen} FROM {ROWS}")
        self.connection.unregister(ROWS)


def _questions(column: str, type: DuckDBPyType) -> list[str]:
    if type.id in WIDE_INTEGERS:
        return [f"count({column}) - count(TRY_CAST({column}::VARCHAR AS {DECIMAL}))"]
    return temporal.questions(_in_utc(column, type), TEMPORAL[type.id]) if type.id in TEMPORAL else []


def _in_utc(column: str, type: DuckDBPyType) -> str:
    return f"timezone('UTC', {column})::TIME" if type.id == "time with time zone" else column


def _selection(column: str, type: DuckDBPyType, answers: Sequence[int], strict: bool) -> str:
    """A column by itself is learned if it is a quantity or an enum, so it does not travel as text."""
    if type.id in WIDE_INTEGERS and not strict and not answers[0]:
        return f"{column}::VARCHAR::{DECIMAL}"
    if type.id == "interval":
        return f"epoch_us({temporal.readable(column, type.id)})"
    if type.id in TEMPORAL:
        return temporal.readable(_in_utc(column, type), TEMPORAL[type.id])
    return column if type.id == "enum" else duckdb_types.selected(column, type)


def _insertion(column: str, field: pa.Field, type: DuckDBPyType) -> str:
    if type.id == "time with time zone" and pa.types.is_time(field.type):
        return f"{column}::VARCHAR || '+00'"
    if type.id in WIDE_INTEGERS and pa.types.is_decimal(field.type):
        return f"{column}::VARCHAR"
    is_converted = value_type(field).parts or (type.id == "variant" and types.generic_type(field) == "json")
    return duckdb_types.inserted(column, type) if is_converted else column


def _uuids(texts: pa.ChunkedArray) -> pa.Array:
    digits = [text and bytes.fromhex(text.replace("-", "")) for text in texts.to_pylist()]
    return pa.array(digits, pa.binary(16)).cast(pa.uuid())


def _generations(definition: Definition, table: pa.Table) -> Iterator[np.ndarray]:
    """Masks of rows, such that a row's parents in its own table are in an earlier one."""
    keys = [link.foreign_key for link in definition.links if link.parent == definition.name]
    parents = [
        parent_rows(table, table, key) for key in keys if {*key.columns, *key.parent_columns} <= set(table.column_names)
    ]
    done = np.append(np.zeros(len(table), bool), True)
    while not done.all():
        ready = ~done[:-1]
        for rows in parents:
            ready &= done[rows]
        ready = ready if ready.any() else ~done[:-1]
        done[:-1] |= ready
        yield ready

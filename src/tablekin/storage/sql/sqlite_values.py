"""SQLite's values. A column may hold any type, whatever it declares."""

import math
import re
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.storage import cells
from tablekin.storage.batches import collect, table_batches
from tablekin.storage.source import STRICT, is_strict
from tablekin.storage.sql import temporal, types
from tablekin.storage.sql.backend import STANDARD_TYPES, Backend
from tablekin.storage.sql.definition import DEFINITION, Definition, SqlColumn
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.numbers import EXACT_FLOAT_DIGITS
from tablekin.storage.value_formats.texts import is_text
from tablekin.storage.value_formats.value_types import ValueType
from tablekin.tables.keys import cast, missing_like

# What a column without a single value is taken to hold, by the first of these words in its declared type.
EMPTY_TYPES = {
    "INT": pa.int64(),
    "CHAR|TEXT|CLOB": pa.string(),
    "BLOB": pa.binary(),
    "REAL|FLOA|DOUB|NUM|DEC": pa.float64(),
}
VALID_JSON = re.compile(r"""(?i)(?:^|IS NULL OR )\(*json_valid\(\s*["`\[]?([^"`\],)]+)[^)]*\)(?: = 1)?\)*$""")
TEMPORAL = re.compile(r"(?i)DATE|TIME|DURATION")


class SQLiteValues(Backend):
    """The half of the SQLite backend that reads and writes rows."""

    types = STANDARD_TYPES | {
        **dict.fromkeys(("int16", "int64"), "INTEGER"),
        "float64": "REAL",
        "zoned": "TIMESTAMP",
        "duration": "DURATION",
        "uuid": "TEXT",
    }

    def read(self, definition: Definition) -> pa.Table:
        names = definition.column_names
        cursor = self.connection.execute(f"SELECT {self.listed(names)} FROM {self.table(definition.name)} NOT INDEXED")
        stored = types.fetch(cursor, names, [None] * len(names), self.strict)
        return cells.as_table(stored) if self.strict else _declared_table(definition, stored)

    def load(self, definition: Definition, table: pa.Table) -> None:
        target = f"{self.table(definition.name)} ({self.listed(table.column_names)})"
        table = temporal.with_intervals_as_text(table, only_months=True)
        # SQLite stores a NaN as NULL.
        required = {column.name for column in definition.columns if not column.nullable}
        floats = [at for at, each in enumerate(table.schema) if each.type == pa.float64() and each.name in required]
        for rows in types.driver_rows(table, dict.fromkeys(floats, lambda n: "NaN" if math.isnan(n) else n)):
            self.insert(target, rows)

    def insert(self, target: str, rows: list[tuple]) -> None:
        self.connection.executemany(f"INSERT OR ABORT INTO {target} VALUES ({', '.join('?' * len(rows[0]))})", rows)

    def holds_exactly(self, values: pa.ChunkedArray) -> bool:
        if not (pa.types.is_decimal(values.type) or values.type == pa.uint64()):
            return True
        scale = getattr(values.type, "scale", 0)
        extremes = [abs(bound.as_py() or 0) for bound in pc.min_max(values).values()]
        return max(extremes) < (10 ** (EXACT_FLOAT_DIGITS - scale) if scale else 2**63)


def with_types(table: pa.Table) -> pa.Table:
    """A table that was strictly read from a database, with the types that follow from its rows."""
    definition = field_metadata.load(table.schema, DEFINITION, Definition)
    if not definition or not is_strict(table.schema):
        return table
    columns = list(map(_typed, table.schema, table.columns))
    typed = _declared_table(definition, columns) if definition.dialect == "sqlite" else cells.as_table(columns)
    return typed.replace_schema_metadata({key: note for key, note in table.schema.metadata.items() if key != STRICT})


def _typed(field: pa.Field, texts: pa.ChunkedArray) -> cells.ArrowColumn:
    if not (kinds := field_metadata.get(field, cells.MIXED)):
        return field, texts

    def values(piece: pa.ChunkedArray) -> list[Any]:  # a float may be infinite
        return piece.cast(pa.float64()).to_pylist() if kinds == b"float" else cells.to_values(field, piece)

    batches = ((len(batch), {field.name: values(batch[0])}) for batch in table_batches(pa.table([texts], ["texts"])))
    ((found, typed),) = collect(batches, {field.name: None})
    notes = {key: note for key, note in field.metadata.items() if key not in (cells.MIXED, field_metadata.UNTYPED)}
    return pa.field(field.name, found.type, field.nullable, notes | (found.metadata or {}) or None), typed


def _declared_table(definition: Definition, stored: list[cells.ArrowColumn]) -> pa.Table:
    checked = {name.lower() for check in definition.checks for name in VALID_JSON.findall(check.condition)}
    columns = zip(definition.columns, stored, strict=True)
    return cells.as_table([_as_declared(column, *each, column.name.lower() in checked) for column, each in columns])


def _as_declared(column: SqlColumn, field: pa.Field, values: pa.ChunkedArray, is_json: bool) -> cells.ArrowColumn:
    """The values in the declared type, if all of them fit it."""
    declared = column.type.upper()
    if values.null_count == len(values):
        values = missing_like(values, next((k for w, k in EMPTY_TYPES.items() if re.search(w, declared)), pa.string()))
    if "BOOL" in declared and _holds_flags(values):
        values = cast(values, pa.bool_())
    decimal = types.declared_decimal(declared)
    if decimal and values.type in (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):  # SQLite enforces neither precision nor scale.
            values = cast(cast(values, pa.string()), decimal)
    if values.type == pa.string() and TEMPORAL.search(declared) and not field.metadata:
        field = field_metadata.put(field, field_metadata.UNTYPED, field_metadata.DATES)
    return types.described(field, column, values, ValueType(notation="json" * (is_json and is_text(values.type))))


def _holds_flags(values: pa.Array | pa.ChunkedArray) -> bool:
    """Only the numbers 0 and 1, if anything. The texts "0" and "1" stay text."""
    if values.type == pa.string() and values.null_count < len(values):
        return False
    return pc.all(pc.is_in(cast(values, pa.string()), pa.array(["0", "1", None])), min_count=0).as_py()

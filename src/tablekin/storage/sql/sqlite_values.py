"""SQLite's values. A column may hold any type, whatever it declares."""

import math
import re
from contextlib import suppress
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.storage import cells
from tablekin.storage.sql import temporal, types
from tablekin.storage.sql.backend import Backend
from tablekin.storage.sql.definition import Definition, SqlColumn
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
    types: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("int16", "int32", "int64"), "INTEGER"),
        **dict.fromkeys(("float32", "float64"), "REAL"),
        **dict.fromkeys(("text", "uuid"), "TEXT"),
        **dict.fromkeys(("timestamp", "zoned"), "TIMESTAMP"),
        **{name: name.upper() for name in ("boolean", "date", "time", "duration", "json")},
        "uint64": "NUMERIC(20,0)",
        "decimal": "NUMERIC({},{})",
        "bytes": "BLOB",
    }

    def read(self, definition: Definition) -> pa.Table:
        names = definition.column_names
        cursor = self.connection.execute(f"SELECT {self.listed(names)} FROM {self.table(definition.name)} NOT INDEXED")
        stored = types.fetch(cursor, names, [None] * len(names))
        checked = {name.lower() for check in definition.checks for name in VALID_JSON.findall(check.condition)}
        columns = zip(definition.columns, stored, strict=True)
        return cells.as_table([_as_declared(column, *each, column.name.lower() in checked) for column, each in columns])

    def load(self, definition: Definition, table: pa.Table) -> None:
        places = ", ".join("?" * table.num_columns)
        insert = (
            f"INSERT OR ABORT INTO {self.table(definition.name)} ({self.listed(table.column_names)}) VALUES ({places})"
        )
        styles = {field.name: temporal.interval_style(field) for field in table.schema}
        table = types.with_texts(table, {name: each.write for name, each in styles.items() if each and each.months})
        # SQLite stores a NaN as NULL.
        required = {column.name for column in definition.columns if not column.nullable}
        floats = [at for at, each in enumerate(table.schema) if each.type == pa.float64() and each.name in required]
        for rows in types.driver_rows(table, dict.fromkeys(floats, lambda n: "NaN" if math.isnan(n) else n)):
            self.connection.executemany(insert, rows)

    def holds_exactly(self, values: pa.ChunkedArray) -> bool:
        if not (pa.types.is_decimal(values.type) or values.type == pa.uint64()):
            return True
        scale = getattr(values.type, "scale", 0)
        extremes = [abs(bound.as_py() or 0) for bound in pc.min_max(values).values()]
        return max(extremes) < (10 ** (EXACT_FLOAT_DIGITS - scale) if scale else 2**63)


def _as_declared(
    column: SqlColumn, field: pa.Field, values: pa.Array | pa.ChunkedArray, is_json: bool
) -> cells.ArrowColumn:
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
    field = field.with_type(values.type)
    if values.type == pa.string() and TEMPORAL.search(declared) and not field.metadata:
        field = field_metadata.put(field, field_metadata.UNTYPED, field_metadata.DATES)
    return types.described(
        field, column, values, ValueType(notation="json" * (is_json and is_text(field.type)))
    ), values


def _holds_flags(values: pa.Array | pa.ChunkedArray) -> bool:
    """Only the numbers 0 and 1, if anything. The texts "0" and "1" stay text."""
    if values.type == pa.string() and values.null_count < len(values):
        return False
    return pc.all(pc.is_in(cast(values, pa.string()), pa.array(["0", "1", None])), min_count=0).as_py()

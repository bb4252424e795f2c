"""PostgreSQL's values: the types that they are read in and written to. Rows go in by COPY."""

import re
from typing import Any, ClassVar

import psycopg
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.spelling.texts import is_bytes, map_distinct
from tablekin.storage import cells
from tablekin.storage.batches import table_batches
from tablekin.storage.rendering import bare, coarsest, in_quotes, render, to_json
from tablekin.storage.sql import types
from tablekin.storage.sql.backend import Backend
from tablekin.storage.sql.definition import Column, Definition

ARROW_TYPES = {
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "real": pa.float32(),
    "double precision": pa.float64(),
    "boolean": pa.bool_(),
    "bytea": pa.binary(),
    "date": pa.date32(),
    "time without time zone": pa.time64("us"),
    "timestamp without time zone": pa.timestamp("us"),
    "timestamp with time zone": pa.timestamp("us", "UTC"),
    "interval": pa.duration("us"),
    "uuid": pa.uuid(),
}
BASE_TYPES = """
SELECT CASE WHEN typtype = 'd' THEN format_type(typbasetype, typtypmod) ELSE format_type(atttypid, atttypmod) END
FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
FREE_FORM = r"(?i)(text|citext|character|varchar|jsonb?)\b"


class PostgreSQLValues(Backend):
    types: ClassVar[dict[str, str]] = {
        **{name: name for name in ("boolean", "date", "time", "timestamp", "uuid", "text")},
        "int16": "smallint",
        "int32": "integer",
        "int64": "bigint",
        "uint64": "numeric(20,0)",
        "float32": "real",
        "float64": "double precision",
        "decimal": "numeric({},{})",
        "zoned": "timestamptz",
        "duration": "interval",
        "bytes": "bytea",
        "json": "jsonb",
    }

    def read(self, definition: Definition) -> pa.Table:
        bases = [row[0] for row in self.run(BASE_TYPES, [self.table(definition.name)])]
        chosen, kinds = zip(*map(_selection, map(self.quote, definition.column_names), bases), strict=True)
        with self.connection.cursor("rows") as cursor:
            cursor.execute(f"SELECT {', '.join(chosen)} FROM {self.rows_of(definition)}")
            stored = types.fetch(cursor, definition.column_names, kinds)
        columns = [
            column.model_copy(update={"type": base}) for column, base in zip(definition.columns, bases, strict=True)
        ]
        return cells.as_table(
            [(types.described(f, c, values), values) for c, (f, values) in zip(columns, stored, strict=True)]
        )

    def reads(self, column: Column, values: pa.ChunkedArray) -> bool:
        is_array = column.type.endswith("]")
        if re.match(FREE_FORM, column.type) or values.type not in (pa.string(), pa.list_(pa.string())):
            return True
        cast = f"SELECT count(each::{column.type.replace('%', '%%')}) FROM unnest(%s::text[]) each"
        try:
            with self.connection.transaction():
                for batch in table_batches(pa.table([values], ["values"])):
                    self.run(cast, [pc.unique(_literals(batch[0], is_array)).to_pylist()])
        except psycopg.errors.UndefinedObject:  # A missing type is for `accepts` to find.
            return True
        except (psycopg.DataError, psycopg.ProgrammingError, psycopg.InternalError):
            return False
        return True

    def native_type(self, values: pa.ChunkedArray) -> str | None:
        if not (pa.types.is_list(values.type) or pa.types.is_large_list(values.type)):
            return None
        element = types.family(values.type.value_field)
        return None if element in ("json", "decimal", "bytes") else self.types[element] + "[]"

    def load(self, definition: Definition, table: pa.Table) -> None:
        arrays = {column.name for column in definition.columns if column.type.endswith("]")}
        command = f"COPY {self.table(definition.name)} ({self.listed(table.column_names)}) FROM STDIN (FORMAT csv)"
        with self.connection.cursor() as cursor, cursor.copy(command) as copy:
            for batch in table_batches(table):
                texts = [_literals(batch[i], name in arrays) for i, name in enumerate(batch.column_names)]
                quoted = [in_quotes(each).fill_null("") for each in texts]
                copy.write("\n".join([*pc.binary_join_element_wise(*quoted, ",").to_pylist(), ""]))


def _selection(column: str, sql_type: str) -> tuple[str, pa.DataType | None]:
    """How to select a column, and the type that it arrives in. What Arrow has no type for arrives as text."""
    element = sql_type.removesuffix("[]")
    name = re.sub(r"\(.*\)|(?<=^interval) .*", "", element)
    kind = ARROW_TYPES.get(name) or types.declared_decimal(element)
    if element != sql_type:
        return (column, pa.list_(kind)) if kind and name != "uuid" else (f"{column}::text[]", pa.list_(pa.string()))
    if name in ("numeric", "money"):
        return f"NULLIF({column}::numeric, 'NaN')", pa.decimal128(19, 2) if name == "money" else kind
    if name == "time with time zone":
        return f"({column} AT TIME ZONE 'UTC')::time", pa.time64("us")
    if name.startswith(("date", "timestamp")) and kind:
        ends = "WHEN 'infinity' THEN '9999-12-31' WHEN '-infinity' THEN '0001-01-01'"
        return f"CASE {column} {ends} ELSE {column} END", kind
    return (column, kind) if kind else (f"{column}::text", pa.string())


def _literals(column: pa.ChunkedArray, as_array: bool) -> pa.Array:
    values = bare(coarsest(column))
    if as_array and pa.types.is_nested(values.type):
        return pa.array([None if value is None else _array_literal(value) for value in values.to_pylist()], pa.string())
    if is_bytes(values.type):
        return map_distinct(values, lambda value: rf"\x{value.hex()}", pa.string())
    return render(values)


def _array_literal(value: Any) -> str:
    match value:
        case None:
            return "NULL"
        case list():
            return "{" + ",".join(map(_array_literal, value)) + "}"
        case bytes():
            text = rf"\x{value.hex()}"
        case dict():
            text = to_json(value)
        case _:
            text = str(value)
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

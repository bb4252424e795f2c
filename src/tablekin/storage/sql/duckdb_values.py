"""DuckDB's values, which come and go as Arrow."""

import re
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin import chunks
from tablekin.keys import parent_rows
from tablekin.spelling.numbers import DECIMAL_DIGITS
from tablekin.storage import cells
from tablekin.storage.rendering import bare, render
from tablekin.storage.sql import types
from tablekin.storage.sql.backend import Backend
from tablekin.storage.sql.definition import Definition

AS_TEXT = re.compile(r"BIT|BIGNUM|VARINT|TIME WITH TIME ZONE|UHUGEINT")
ROWS = "tablekin_rows"


class DuckDBValues(Backend):
    types: ClassVar[dict[str, str]] = {
        **{name: name.upper() for name in ("boolean", "date", "time", "timestamp", "json", "uuid")},
        "int16": "SMALLINT",
        "int32": "INTEGER",
        "int64": "BIGINT",
        "uint64": "UBIGINT",
        "float32": "FLOAT",
        "float64": "DOUBLE",
        "decimal": "DECIMAL({},{})",
        "zoned": "TIMESTAMPTZ",
        "duration": "INTERVAL",
        "bytes": "BLOB",
        "text": "VARCHAR",
    }

    def read(self, definition: Definition) -> pa.Table:
        chosen = ", ".join(
            self.quote(c.name) + "::VARCHAR" * bool(AS_TEXT.fullmatch(c.type)) for c in definition.columns
        )
        query = self.connection.sql(f"SELECT {chosen} FROM {self.table(definition.name)}")
        reader = query.to_arrow_reader(chunks.piece_rows(len(definition.columns)))
        table = chunks.spool(reader, reader.schema)
        columns = []
        for column, values in zip(definition.columns, table.columns, strict=True):
            if column.type == "UUID":
                values = chunks.transform(_uuids, values)
            elif getattr(values.type, "tz", None):
                values = values.cast(pa.timestamp(values.type.unit, "UTC"))
            columns.append((types.described(pa.field(column.name, values.type), column, values), values))
        return cells.as_table(columns)

    def native_type(self, values: pa.ChunkedArray) -> str | None:
        nanoseconds = values.type == pa.timestamp("ns") and types.largest(pc.nanosecond, values)
        if pa.types.is_nested(values.type) or nanoseconds:
            return str(self.connection.from_arrow(pa.table({"values": values[:0]})).types[0])
        return None

    def holds_exactly(self, values: pa.ChunkedArray) -> bool:
        return getattr(values.type, "precision", 0) <= DECIMAL_DIGITS

    def load(self, definition: Definition, table: pa.Table) -> None:
        as_text = {column.name for column in definition.columns if column.type == "VARCHAR"}
        columns = [chunks.transform(render if name in as_text else bare, table[name]) for name in table.column_names]
        rows = pa.table(columns, names=[str(position) for position in range(len(columns))])
        for generation in _generations(definition, table):
            self.connection.register(ROWS, chunks.keep(rows, generation))
            self.run(f"INSERT INTO {self.table(definition.name)} ({self.listed(table.column_names)}) FROM {ROWS}")
        self.connection.unregister(ROWS)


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

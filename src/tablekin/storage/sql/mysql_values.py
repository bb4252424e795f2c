"""The values of MySQL and MariaDB: the types that they are read in and written to."""

import re
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc
import pymysql

from tablekin.spelling import marks
from tablekin.storage import cells
from tablekin.storage.sql import types
from tablekin.storage.sql.backend import Backend
from tablekin.storage.sql.definition import Check, Definition

ARROW_TYPES = {
    "bigint.* unsigned": pa.uint64(),
    "(tiny|small|medium|big)?int|year|bit": pa.int64(),
    "float|double": pa.float64(),
    "datetime|timestamp": pa.timestamp("us"),
    "date": pa.date32(),
    "time": pa.duration("us"),
    ".*(binary|blob)": pa.binary(),
}


class MySQLValues(Backend):
    types: ClassVar[dict[str, str]] = {
        **{name: name.upper() for name in ("boolean", "date", "json")},
        **dict.fromkeys(("timestamp", "zoned"), "DATETIME(6)"),
        **dict.fromkeys(("time", "duration"), "TIME(6)"),
        **dict.fromkeys(("float32", "float64"), "DOUBLE"),
        "int16": "SMALLINT",
        "int32": "INT",
        "int64": "BIGINT",
        "uint64": "BIGINT UNSIGNED",
        "decimal": "DECIMAL({},{})",
        "uuid": "CHAR(36)",
        "text": "LONGTEXT",
        "indexed text": "VARCHAR({})",
        "bytes": "LONGBLOB",
        "indexed bytes": "VARBINARY({})",
    }

    def read(self, definition: Definition) -> pa.Table:
        chosen = ", ".join(self.quote(c.name) + " + 0" * c.type.startswith("bit") for c in definition.columns)
        with self.connection.cursor(pymysql.cursors.SSCursor) as cursor:
            cursor.execute(f"SELECT {chosen} FROM {self.rows_of(definition)}")
            stored = types.fetch(cursor, definition.column_names, [_arrow_type(c.type) for c in definition.columns])
        columns = []
        for column, (field, values) in zip(definition.columns, stored, strict=True):
            if column.type == "tinyint(1)" and set(pc.unique(values).to_pylist()) <= {0, 1, None}:
                values = values.cast(pa.bool_())
            field = types.described(field.with_type(values.type), column, values)
            # MariaDB's JSON is text with this check.
            is_json = Check(condition=f"(json_valid({self.quote(column.name)}))") in definition.checks
            columns.append((marks.marked(field, marks.JSON) if is_json else field, values))
        return cells.as_table(columns)

    def native_type(self, values: pa.ChunkedArray) -> str | None:
        whole_seconds = pa.types.is_timestamp(values.type) and not types.largest(pc.subsecond, values)
        return "DATETIME" if whole_seconds else None

    def holds_exactly(self, values: pa.ChunkedArray) -> bool:
        return not (pa.types.is_floating(values.type) and pc.any(pc.is_inf(values)).as_py())

    def load(self, definition: Definition, table: pa.Table) -> None:
        for position, field in enumerate(table.schema):
            if getattr(field.type, "tz", None):
                table = table.set_column(position, field.name, table[position].cast(pa.timestamp(field.type.unit)))
        # The driver fills values in with %, and sends many rows in each statement.
        target = f"{self.table(definition.name)} ({self.listed(table.column_names)})".replace("%", "%%")
        with self.connection.cursor() as cursor:
            for rows in types.driver_rows(table):
                cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join(['%s'] * table.num_columns)})", rows)


def _arrow_type(sql_type: str) -> pa.DataType | None:
    words = sql_type if "'" not in sql_type else "text"
    found = (kind for pattern, kind in ARROW_TYPES.items() if re.match(rf"(?:{pattern})\b", words))
    return next(found, types.declared_decimal(words))

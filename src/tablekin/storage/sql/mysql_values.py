"""The values of MySQL and MariaDB: the types that they are read in and written to."""

import calendar
import re
from dataclasses import dataclass
from functools import cached_property, partial

import pyarrow as pa
import pyarrow.compute as pc
import pymysql
from pymysql.charset import charset_by_name
from pymysql.converters import escape_string

from tablekin.storage import cells
from tablekin.storage.rendering import render
from tablekin.storage.sql import temporal, types
from tablekin.storage.sql.backend import STANDARD_TYPES, Backend
from tablekin.storage.sql.definition import Definition, SqlCheck, SqlColumn
from tablekin.storage.sql.transpile import string_literals
from tablekin.storage.value_formats.texts import is_text, map_distinct
from tablekin.storage.value_formats.value_types import ValueType
from tablekin.tables import chunks
from tablekin.tables.dates import PER_SECOND
from tablekin.tables.keys import cast

ARROW_TYPES = {
    r"bigint.* unsigned|bit\(64": pa.uint64(),
    "(tiny|small|medium|big)?int|year|bit": pa.int64(),
    "float|double": pa.float64(),
    "datetime|timestamp": pa.timestamp("us"),
    "date": pa.date32(),
    "time": pa.duration("us"),
    ".*(binary|blob)": pa.binary(),
}
CHARACTER_SETS = """SELECT column_name, character_set_name FROM information_schema.columns
WHERE table_schema = DATABASE() AND table_name = %s AND BINARY table_name = %s"""
SPATIAL = re.compile(r"(?i)(geom\w+|(multi)?(point|linestring|polygon))\b")
INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
MOST_BYTES = {"tiny": 2**8 - 1, "": 2**16 - 1}
LONGEST_TIME = 839 * 3600 - 1  # seconds
BOUNDS = {"year": (1901, 2155), "time": (-LONGEST_TIME, LONGEST_TIME), "timestamp": (1, 2**31 - 1)}
WIDE_SETS = {"ucs2": "utf-16-be", "utf16": "utf-16-be", "utf16le": "utf-16-le", "utf32": "utf-32-be"}
MOST_DIGITS, MOST_PLACES = 65, 30
SHORT_TEXT = "VARCHAR(80)"  # for any number or length of time


@dataclass(frozen=True)
class Geometry:
    """A geometry as WKT, which may start with `SRID=4326;`. The driver sends it as a call, and not as text."""

    text: str


class MySQLValues(Backend):
    """The half of the MySQL backend that reads and writes rows."""

    types = STANDARD_TYPES | {
        **dict.fromkeys(("timestamp", "zoned"), "DATETIME(6)"),
        **dict.fromkeys(("time", "duration"), "TIME(6)"),
        "float32": "DOUBLE",
        "uint64": "BIGINT UNSIGNED",
        "uuid": "CHAR(36)",
        "text": "LONGTEXT",
        "indexed text": "VARCHAR({})",
        "bytes": "LONGBLOB",
        "indexed bytes": "VARBINARY({})",
    }

    @cached_property
    def _axis_order(self) -> str:
        """MySQL would put latitudes first. MariaDB does not, and takes no such option."""
        return ", 'axis-order=long-lat'" * ("MariaDB" not in self.connection.get_server_info())

    def literal(self, text: str) -> str:
        return f"'{escape_string(text)}'"

    def read(self, definition: Definition) -> pa.Table:
        character_sets = dict(self.run(CHARACTER_SETS, [definition.name, definition.name]))
        with self.connection.cursor(pymysql.cursors.SSCursor) as cursor:
            chosen = ", ".join(map(self._selection, definition.columns))
            cursor.execute(f"SELECT {chosen} FROM {self.rows_of(definition)}")
            kinds = [_arrow_type(column.type, self.strict) for column in definition.columns]
            stored = types.fetch(cursor, definition.column_names, kinds, self.strict)
        columns = []
        for column, (field, values) in zip(definition.columns, stored, strict=True):
            kind = _value_type(column.type, character_sets.get(column.name))
            if column.type == "tinyint(1)" and not self.strict and set(pc.unique(values).to_pylist()) <= {0, 1, None}:
                values = values.cast(pa.bool_())
            elif kind.notation in ("date", "timestamp") and is_text(values.type):
                values = chunks.transform(partial(map_distinct, convert=_real_date, kind=pa.string()), values)
            elif SqlCheck(condition=f"(json_valid({self.quote(column.name)}))") in definition.checks:  # MariaDB's JSON
                kind = kind.model_copy(update={"notation": "json"})
            columns.append(types.described(field, column, values, kind))
        return cells.as_table(columns)

    def _selection(self, column: SqlColumn) -> str:
        name = self.quote(column.name)
        if SPATIAL.match(column.type):
            srid = f"IF(ST_SRID({name}), CONCAT('SRID=', ST_SRID({name}), ';'), '')"
            return f"CONCAT({srid}, ST_AsText({name}{self._axis_order}))"
        if column.choices:  # A lenient server stores a wrong label as 0, which a strict one does not take back.
            return f"IF({name} + 0 = 0, {self.literal(column.choices[0])}, {name})"
        if column.type.startswith("year"):
            return f"NULLIF({name} + 0, 0)"
        return name + " + 0" * column.type.startswith("bit")

    def native_type(self, values: pa.ChunkedArray) -> str | None:
        kind = values.type
        if pa.types.is_timestamp(kind):
            return None if types.largest(pc.subsecond, values) else "DATETIME"
        if pa.types.is_duration(kind):
            longest = types.largest(lambda piece: pc.abs(piece.cast(pa.int64())), values)
            return SHORT_TEXT if longest > LONGEST_TIME * PER_SECOND[kind.unit] else None
        if pa.types.is_floating(kind):
            return None if pc.all(pc.is_finite(cast(values, pa.float64())), min_count=0).as_py() else SHORT_TEXT
        if not pa.types.is_decimal(kind) or (kind.precision <= MOST_DIGITS and 0 <= kind.scale <= MOST_PLACES):
            return None
        places = min(max(kind.scale, 0), MOST_PLACES)
        digits = min(kind.precision - kind.scale + places, MOST_DIGITS)
        try:
            cast(values, pa.decimal256(digits, places))
        except pa.ArrowInvalid:
            return SHORT_TEXT
        return self.types["decimal"].format(digits, places)

    def load(self, definition: Definition, table: pa.Table) -> None:
        columns = {column.name: column for column in definition.columns}
        table = cells.as_table([_storable(field, table[field.name], columns[field.name]) for field in table.schema])
        wrappers = {at: wrap for at, f in enumerate(table.schema) if (wrap := _wrapper(f, columns[f.name]))}
        for rows in types.driver_rows(table, wrappers):
            self.insert(f"{self.table(definition.name)} ({self.listed(table.column_names)})", rows)

    def insert(self, target: str, rows: list[tuple]) -> None:
        """The driver fills values in with %, and sends many rows in each statement."""
        self.connection.encoders[Geometry] = self.geometry
        marks = ", ".join(["%s"] * len(rows[0]))
        with self.connection.cursor() as cursor:
            cursor.executemany(f"INSERT INTO {target.replace('%', '%%')} VALUES ({marks})", rows)

    def geometry(self, value: Geometry, encoders: object = None) -> str:
        found = re.match(r"SRID=(\d+);", value.text)
        text, srid = (value.text[found.end() :], int(found[1])) if found else (value.text, 0)
        return f"ST_GeomFromText({self.literal(text)}, {srid}{self._axis_order})"


def _storable(field: pa.Field, values: pa.ChunkedArray, column: SqlColumn) -> cells.ArrowColumn:
    is_written = re.match(r"(?i)\w*(char|text)", column.type)
    if getattr(field.type, "tz", None):
        values = values.cast(pa.timestamp(field.type.unit))
    elif is_written and (style := temporal.interval_style(field)):
        values = chunks.transform(style.write, values)
    elif is_written and is_text(field.type):
        field = field.remove_metadata()  # the bytes of a mixed column stay text
    elif pa.types.is_floating(field.type):
        values = chunks.transform(render if is_written else _without_nan, values)
    elif column.type.startswith("year") and not column.nullable and pa.types.is_integer(field.type):
        values = values.fill_null(0)
    return field.with_type(values.type), values


def _wrapper(field: pa.Field, column: SqlColumn) -> type | None:
    if is_text(field.type) and SPATIAL.match(column.type):
        return Geometry
    return int if field.type == pa.uint64() else None  # BIT would take its digits for bytes


def _without_nan(values: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.is_nan(values), None, values)


def _arrow_type(sql_type: str, strict: bool) -> pa.DataType | None:
    if strict and sql_type.startswith(("date", "timestamp")):  # only text holds the zero date
        return None
    words = sql_type if "'" not in sql_type else "text"
    found = (kind for pattern, kind in ARROW_TYPES.items() if re.match(rf"(?:{pattern})\b", words))
    return next(found, types.declared_decimal(words))


def _value_type(sql_type: str, character_set: str | None) -> ValueType:
    name, arguments = re.split(r"\W", sql_type)[0], types.type_arguments(sql_type)
    if name in ("enum", "set"):
        return ValueType(notation=name, labels=string_literals(sql_type, "mysql"))
    if SPATIAL.match(name) or name in ("inet4", "inet6", "uuid"):
        return ValueType(notation="geometry" if SPATIAL.match(name) else name)
    if name.endswith(("binary", "blob")):
        return ValueType(length=next(iter(arguments), MOST_BYTES.get(name.removesuffix("blob"))))
    if character_set:
        known = charset_by_name(character_set)
        encoding = types.python_encoding(WIDE_SETS.get(character_set) or (known.encoding if known else character_set))
        return ValueType(encoding=encoding, most_bytes=MOST_BYTES.get(name.removesuffix("text")))
    bounds: tuple[float, float] | tuple[None, None] = BOUNDS.get(name, (None, None))
    if name in INTEGER_BITS or name == "bit":
        is_signed = name != "bit" and "unsigned" not in sql_type
        bounds = types.integer_bounds(INTEGER_BITS.get(name) or arguments[0], is_signed)
    elif name in ("float", "double") and len(arguments) == 2:
        most = (10 ** arguments[0] - 1) / 10 ** arguments[1]
        bounds = (-most * ("unsigned" not in sql_type), most)
    notation = {"date": "date", "datetime": "timestamp", "timestamp": "timestamp"}.get(name, "")
    return ValueType(notation=notation, least=bounds[0], most=bounds[1])


def _real_date(text: str) -> str:
    """The nearest date to one that lacks its month or has no such day. The zero date stays, and counts as missing."""
    year, month, day = map(int, text[:10].split("-"))
    if not (year or month or day):
        return text[: len("0000-00-00 00:00:00")]
    year, month = max(year, 1), max(month, 1)
    return f"{year:04}-{month:02}-{min(max(day, 1), calendar.monthrange(year, month)[1]):02}{text[10:]}"

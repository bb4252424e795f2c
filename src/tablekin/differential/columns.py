"""What is public about a column: its name, its declared type, and the kind that follows from those."""

import re
from dataclasses import dataclass

import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.ingest.detection.columns import SourceColumn, columns_of
from tablekin.ingest.detection.names import ID_WORDS, Name
from tablekin.ingest.detection.personal import named_as_personal
from tablekin.kinds import Kind
from tablekin.schema import ForeignKey, TableSchema
from tablekin.storage.dataframes import FRAME
from tablekin.storage.files.delimited import DIALECT
from tablekin.storage.files.delta import FROM_DELTA
from tablekin.storage.files.parquet import PARTITIONS, Partitions
from tablekin.storage.files.table_files import SUFFIX
from tablekin.storage.sql.definition import DEFINITION, Definition, SqlColumn
from tablekin.storage.sql.objects import OBJECTS
from tablekin.storage.sql.types import declared_decimal, type_arguments
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.field_metadata import ANY, DATES, JSON, MAX_LENGTH, UNTYPED
from tablekin.storage.value_formats.texts import is_text
from tablekin.tables.keys import plain

# The notes that a strict reader takes from names and declarations. Others may count rows or quote them.
TABLE_NOTES = (DEFINITION, OBJECTS, DIALECT, SUFFIX, PARTITIONS, FROM_DELTA, FRAME)
FIELD_NOTES = (UNTYPED, JSON, FRAME)
RANDOM_BYTES = (pa.uuid(), pa.binary(), pa.large_binary(), pa.binary(16))
# By the first pattern that a declared SQL type matches. The null type stands for those that cannot be measured.
SQL_TYPES = {
    r".*[\[<]|INTERVAL|\w*RANGE|(STRUCT|MAP|UNION|SET)\b": pa.null(),
    r"BOOL": pa.bool_(),
    r"(UNSIGNED )?U?(TINY|SMALL|MEDIUM|BIG|HUGE)? ?(INT(EGER|\d+)?|SERIAL)\b|YEAR": pa.int64(),
    r"REAL|FLOAT|DOUBLE|NUM|DEC": pa.float64(),
    r"TIMESTAMPTZ|TIMESTAMP.* WITH TIME": pa.timestamp("us", "UTC"),
    r"TIMESTAMP|DATETIME": pa.timestamp("us"),
    r"DATE": pa.date32(),
    r"UUID": pa.uuid(),
    r".*(CHAR|TEXT|CLOB|STRING|JSON)|$": pa.string(),
    r".*(BLOB|BYTEA|BINARY)": pa.binary(),
    r"": pa.null(),
}


@dataclass(frozen=True)
class Column:
    """A column of a protected table. Without a `kind`, a measurement of how its cells are written decides."""

    field: pa.Field
    kind: Kind | None
    is_loose: bool = False
    choices: tuple[str, ...] = ()  # the labels that its type lists
    is_public: bool = False
    link: ForeignKey | None = None  # it then stands for this link to a public table, and its labels are row numbers

    @property
    def name(self) -> str:
        return self.field.name


def public_schema(stored: pa.Schema) -> pa.Schema:
    """The fields without all that a reader may have found in the rows."""
    definition = field_metadata.load(stored, DEFINITION, Definition)
    partitions = field_metadata.load(stored, PARTITIONS, Partitions)

    def public(field: pa.Field) -> pa.Field:
        if definition:
            return _sql_field(definition.column(field.name), definition.dialect)
        if partitions and field.name in partitions.columns:
            return pa.field(field.name, pa.string(), metadata={UNTYPED: ANY})
        kind = field.type if field.type == pa.uuid() else plain(pa.chunked_array([], field.type)).type
        return pa.field(field.name, kind, field.nullable, _only(field.metadata, FIELD_NOTES))

    return pa.schema(map(public, stored), _only(stored.metadata, TABLE_NOTES))


def describe_columns(name: str, fields: pa.Schema, schema: TableSchema) -> dict[str, Column]:
    definition = field_metadata.load(fields, DEFINITION, Definition)
    named = columns_of(name, fields.empty_table())
    columns = {}
    for field in fields:
        declared = definition and definition.column(field.name)
        is_typed_text = declared and is_text(field.type) and not field_metadata.get(field, UNTYPED)
        kind = _kind(named[field.name], schema, list(named.values()))
        _check(name, field, kind, field.name in schema.drop)
        columns[field.name] = Column(
            field,
            Kind.CATEGORICAL if declared and declared.choices and not kind else kind,
            is_loose=bool(declared and not is_typed_text),
            choices=declared.choices if declared and is_typed_text else (),
            is_public=field.name in schema.public,
        )
    return columns


def loose_keys(stored: pa.Schema) -> set[str]:
    """The columns that compare by value, as declared numbers and moments do. All others compare as they are written."""
    definition = field_metadata.load(stored, DEFINITION, Definition)
    if definition and definition.dialect == "sqlite":  # any column may hold text, and numbers have one spelling
        return set()
    return {field.name for field in public_schema(stored) if is_measurable(field.type) and not is_text(field.type)}


def is_measurable(kind: pa.DataType) -> bool:
    tests = (is_text, pa.types.is_boolean, pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(test(kind) for test in tests) or (pa.types.is_temporal(kind) and not pa.types.is_interval(kind))


def is_left_empty(kind: pa.DataType) -> bool:
    """Whether values of this type are neither measured nor made up."""
    return not is_measurable(kind) and kind not in RANDOM_BYTES


def is_moment(kind: pa.DataType) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


def _kind(column: SourceColumn, schema: TableSchema, beside: list[SourceColumn]) -> Kind | None:
    header, stored, said = column.header, column.field.type, schema.columns.get(column.header)
    is_key = (header,) in schema.unique_keys or any(header in key for key in (schema.entity, *schema.subject_keys))
    if header in schema.generate or said == Kind.JSON or field_metadata.is_json(column.field):
        return said if said and said.identifies else Kind.TEXT
    if not is_measurable(stored):
        return Kind.ID if is_key or said == Kind.ID or stored == pa.uuid() else Kind.TEXT
    if said:
        return Kind.CATEGORICAL if said == Kind.MIXED else said
    if is_moment(stored) or field_metadata.get(column.field, UNTYPED) == DATES:
        return Kind.DATETIME
    if is_text(stored) and named_as_personal(column, Name.of_table(column.table), beside):
        return Kind.PII
    if is_key or column.name.marker in ID_WORDS:
        return Kind.ID
    return Kind.BOOLEAN if pa.types.is_boolean(stored) else None if is_text(stored) else Kind.NUMERICAL


def _check(table: str, field: pa.Field, kind: Kind | None, is_dropped: bool) -> None:
    place, stored = f"Table {table!r}, column {field.name!r}", field.type
    if is_dropped:
        return
    if kind == Kind.LANGUAGE:
        raise TablekinError(f"{place}: learned text has no guarantee. Declare it as `text`, or leave out --epsilon.")
    if kind == Kind.DATETIME and not is_text(stored) and not pa.types.is_temporal(stored):
        raise TablekinError(f"{place}: with --epsilon, numbers are not read as dates. Declare it as numerical.")
    if not field.nullable and is_left_empty(stored):
        raise TablekinError(f"{place}: with --epsilon its type is left empty, which it may not be. `drop` it.")


def _sql_field(column: SqlColumn, dialect: str) -> pa.Field:
    declared = "TEXT" if column.choices and not re.match(r"(?i)set\b|.*\[", column.type) else column.type.upper()
    kind = declared_decimal(declared) or next(kind for words, kind in SQL_TYPES.items() if re.match(words, declared))
    notes = {}
    if dialect == "sqlite" and (is_moment(kind) or kind == pa.uuid() or pa.types.is_null(kind) or not declared):
        kind, notes = pa.string(), {UNTYPED: DATES if is_moment(kind) else ANY}
    if "CHAR" in declared and (limit := type_arguments(declared)):
        notes[MAX_LENGTH] = str(limit[0]).encode()
    if declared.startswith("JSON"):
        notes[JSON] = b"true"
    return pa.field(column.name, kind, column.nullable, notes)


def _only(notes: dict[bytes, bytes] | None, keys: tuple[bytes, ...]) -> dict[bytes, bytes]:
    return {key: value for key, value in (notes or {}).items() if key in keys}

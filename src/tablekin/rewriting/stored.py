"""A column's field as a model stores it, and values in that field's type."""

import base64
from collections.abc import Iterable

import pyarrow as pa

from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.spelling import Spelling
from tablekin.storage.value_formats.texts import MISSING, matches
from tablekin.tables.keys import plain, plain_type


def stored(field: pa.Field) -> str:
    """Without the user's own word for missing, which few may hold."""
    spelling = field_metadata.load(field, field_metadata.SPELLING, Spelling)
    if spelling and spelling.missing and not matches(pa.array([spelling.missing]), MISSING)[0]:
        field = field_metadata.put(field, field_metadata.SPELLING, spelling.model_copy(update={"missing": ""}))
    return base64.b64encode(pa.schema([field]).serialize()).decode()


def field_of(text: str) -> pa.Field:
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(text))).field(0)


def plain_like(column: pa.ChunkedArray, field: pa.Field) -> pa.Array:
    """In the field's plain type, or all missing: given rows and another tool's output may have any type."""
    type = plain_type(field.type)
    try:
        values = plain(column).combine_chunks()
        return values if values.type == type else values.cast(type)
    except pa.ArrowException:
        return pa.nulls(len(column), type)


def as_type(values: pa.Array, type: pa.DataType) -> pa.Array:
    if isinstance(type, pa.BaseExtensionType) and values.type != type:
        return pa.ExtensionArray.from_storage(type, as_type(values, type.storage_type))
    if pa.types.is_dictionary(type):
        return values.cast(type.value_type).dictionary_encode().cast(type)
    return values if values.type == type else values.cast(type)


def spliced(
    table: pa.Table, position: int, removed: Iterable[str], added: Iterable[tuple[pa.Field, pa.Array | pa.ChunkedArray]]
) -> pa.Table:
    """The table with other columns at this position."""
    gone = set(removed)
    columns = [pair for pair in zip(table.schema, table.columns, strict=True) if pair[0].name not in gone]
    columns[position:position] = added
    schema = pa.schema([field for field, _ in columns], table.schema.metadata)
    return pa.Table.from_arrays([values for _, values in columns], schema=schema)

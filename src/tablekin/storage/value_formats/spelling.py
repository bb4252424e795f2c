"""The record of how one column was stored, and the way back to it."""

import base64
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.record import Record
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.booleans import BooleanStyle
from tablekin.storage.value_formats.clocks import ClockStyle
from tablekin.storage.value_formats.dates import DateStyle
from tablekin.storage.value_formats.epochs import EpochStyle, SerialStyle
from tablekin.storage.value_formats.numbers import NumberStyle
from tablekin.storage.value_formats.texts import map_distinct
from tablekin.tables import chunks


class Spelling(Record):
    """The stored type of a column, the style of its values, and its word for a missing one."""

    stored: str
    style: BooleanStyle | ClockStyle | DateStyle | EpochStyle | NumberStyle | SerialStyle | None = None
    missing: str | None = None

    @classmethod
    def of(cls, field: pa.Field, style: Record | None = None, missing: str | None = None) -> Self:
        stored = base64.b64encode(pa.schema([field.remove_metadata()]).serialize()).decode()
        return cls.model_validate({"stored": stored, "style": style, "missing": missing})

    @property
    def field(self) -> pa.Field:
        return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(self.stored))).field(0)

    def write(self, values: pa.Array, kind: pa.DataType) -> pa.Array:
        if pa.types.is_null(kind) or (values.null_count == len(values) and self.missing is None):
            return pa.nulls(len(values), kind)
        if kind == pa.month_day_nano_interval():
            return map_distinct(
                values, lambda span: (0, span.days, span.seconds * 10**9 + span.microseconds * 1000), kind
            )
        if self.style:
            values = self.style.write(values)
        if self.missing is not None:
            values = pc.fill_null(values, np.nan if pa.types.is_floating(values.type) else self.missing)
        if pa.types.is_dictionary(kind):
            values = values.cast(kind.value_type).dictionary_encode()
        return values.cast(kind)


def spell(table: pa.Table) -> pa.Table:
    """The inverse of `parse`: every column in the type and spelling that its source stored."""
    return with_columns(table, [_spelled(field, table[i]) for i, field in enumerate(table.schema)])


def spell_typed(table: pa.Table) -> pa.Table:
    """Like `spell`, except that what was text only because its source has no such type keeps its real type."""
    pairs = zip(table.schema, table.columns, strict=True)
    return with_columns(table, [pair if _stays_typed(pair[0]) else _spelled(*pair) for pair in pairs])


def tagged_style(field: pa.Field) -> DateStyle | None:
    """The column's style, if its moments carry the tags of `tags.py`."""
    spelling = (
        field_metadata.load(field, field_metadata.SPELLING, Spelling) if pa.types.is_timestamp(field.type) else None
    )
    return spelling.style if spelling and isinstance(spelling.style, DateStyle) and spelling.style.is_tagged else None


def _stays_typed(field: pa.Field) -> bool:
    """No type holds a marker such as `<5`, a partial date, or an offset for each row."""
    spelling = field_metadata.load(field, field_metadata.SPELLING, Spelling)
    has_markers = spelling and isinstance(spelling.style, NumberStyle) and spelling.style.markers
    return bool(field_metadata.get(field, field_metadata.UNTYPED)) and not has_markers and not tagged_style(field)


def _spelled(field: pa.Field, column: pa.ChunkedArray) -> tuple[pa.Field, pa.ChunkedArray]:
    spelling = field_metadata.load(field, field_metadata.SPELLING, Spelling)
    if spelling is None:
        return field, column
    stored = spelling.field
    written = chunks.transform(lambda piece: spelling.write(piece.combine_chunks(), stored.type), column)
    notes = {key: value for key, value in field.metadata.items() if key != field_metadata.SPELLING}
    return stored.with_name(field.name).with_metadata(notes), written


def with_columns(table: pa.Table, columns: list[tuple[pa.Field, pa.ChunkedArray]]) -> pa.Table:
    schema = pa.schema([field for field, _ in columns], table.schema.metadata)
    return pa.Table.from_arrays([column for _, column in columns], schema=schema)

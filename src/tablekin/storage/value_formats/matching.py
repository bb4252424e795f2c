"""Reading a table as another one was read, so that the two can be compared."""

import pyarrow as pa

from tablekin.kinds import Kind
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.calendars import MONTH_FIRST_TWINS
from tablekin.storage.value_formats.centuries import USUAL_END
from tablekin.storage.value_formats.dates import DateStyle
from tablekin.storage.value_formats.numbers import NumberStyle
from tablekin.storage.value_formats.parsing import DECLARED_KINDS, has_kind, parse
from tablekin.storage.value_formats.spelling import Spelling, tagged_style, with_columns
from tablekin.storage.value_formats.tags import untagged
from tablekin.storage.value_formats.texts import is_text
from tablekin.tables import chunks
from tablekin.tables.keys import cast


def parse_like(name: str, table: pa.Table, example: pa.Schema, settings: ReadSettings) -> pa.Table:
    """Like `parse`, each column in the kind, the conventions and, if it fits, the type that it has in `example`."""
    columns = []
    for field, values in zip(table.schema, table.columns, strict=True):
        like = example.field(field.name) if field.name in example.names else None
        if like is not None:
            kind = next((kind for kind in DECLARED_KINDS if has_kind(like.type, kind)), None)
            if kind or not is_text(field.type) or field_metadata.get(like, field_metadata.SPELLING):
                alone = with_columns(table, [(field, values)])
                parsed = parse(name, alone, {field.name: kind or Kind.TEXT}, _conventions(like, settings))
                field, values = parsed.field(0), parsed[0]
            if tagged_style(field) and not (tagged_style(like) and field.type.unit == like.type.unit):
                values = chunks.transform(lambda piece: untagged(piece.combine_chunks()), values)
                field = field.remove_metadata()
            values = _cast_if_exact(values, like.type)
        columns.append((field.with_type(values.type), values))
    return with_columns(table, columns)


def _conventions(like: pa.Field, settings: ReadSettings) -> ReadSettings:
    spelling = field_metadata.load(like, field_metadata.SPELLING, Spelling)
    style = spelling.style if spelling else None
    if spelling and spelling.missing and is_text(like.type):
        return settings.model_copy(update={"missing_values": (*settings.missing_values, spelling.missing)})
    if isinstance(style, DateStyle):
        pattern = style.calendar.pattern
        latest = style.calendar.latest_date or (USUAL_END if "{y}" in pattern else settings.latest_date)
        day_first = pattern not in MONTH_FIRST_TWINS.values()
        return settings.model_copy(update={"day_first": day_first, "latest_date": latest})
    if isinstance(style, NumberStyle):
        return settings.model_copy(update={"decimal_mark": "," if style.group == "." else style.mark})
    return settings


def _cast_if_exact(values: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    try:
        converted = cast(values, kind)
        return converted if cast(converted, values.type).equals(values) else values
    except pa.ArrowException:
        return values

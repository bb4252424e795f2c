"""JSON Lines, a record to a line. A `.json` file may hold one array of records instead."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.errors import TablekinError
from tablekin.record import Record
from tablekin.storage import cells
from tablekin.storage.batches import Batch, batch_rows, collect, writing_batches
from tablekin.storage.files.json_text import JsonText
from tablekin.storage.files.text_files import Encoding, read_text, write_text
from tablekin.storage.formats import split_name
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.rendering import bare, render, to_json
from tablekin.storage.table_checks import check_names, too_deep
from tablekin.storage.value_formats import field_metadata, spell, spell_typed
from tablekin.storage.value_formats.texts import joined, map_distinct, matches

JSON_STYLE = b"tablekin.json_layout"
FIRST_BATCH_ROWS = 100
MOST_LONE_NAMES = 1_000  # in a file whose records hardly share any


class JsonStyle(Record):
    """The form of a JSON source: one array, or a record to a line."""

    array: bool = False
    optional: tuple[str, ...] = ()  # the names that are more often left out than null


def read(name: str, path: Path, settings: ReadSettings) -> pa.Table:
    text = JsonText(path, read_text(path, settings)[0])
    array, uses = text.skip("["), Counter[str]()
    try:
        columns = collect(_batches(name, text.elements() if array else text.documents(), path, settings, uses), {})
    except UnicodeError:
        raise TablekinError(f"{path.name} holds half of a \\u surrogate pair. Export it again.") from None
    except RecursionError:
        raise too_deep(path.name) from None
    check_names(name, [field.name for field, _ in columns], settings)
    for position, (field, values) in enumerate(columns):
        if field.type == pa.string() and not field.metadata:  # JSON has no dates, and many programs quote numbers
            columns[position] = field_metadata.put(field, field_metadata.UNTYPED, field_metadata.ANY), values
    optional = [field.name for field, values in columns if 2 * (len(values) - uses[field.name]) > values.null_count]
    return field_metadata.put(cells.as_table(columns), JSON_STYLE, JsonStyle(array=array, optional=optional))


def _batches(
    name: str, records: Iterator[Any], path: Path, settings: ReadSettings, names: Counter[str]
) -> Iterator[Batch]:
    """`names` counts the records that have each name."""
    done = 0
    while batch := list(islice(records, batch_rows(len(names)) if done else FIRST_BATCH_ROWS)):
        if (stray := next((i for i, record in enumerate(batch) if not isinstance(record, dict)), None)) is not None:
            raise TablekinError(
                f"{path.name}: record {done + stray + 1} is not a JSON object. Give one object for each row."
            )
        names.update(used := Counter(chain.from_iterable(batch)))
        if len(names) > max(MOST_LONE_NAMES, 0.9 * names.total()) and done + len(batch) >= FIRST_BATCH_ROWS:
            raise TablekinError(
                f"{path.name}: the records have names of their own, which are data and cannot be columns. "
                'Put each record under one name, as in {"items": {...}}.'
            )
        if names:
            check_names(name, list(names), settings)
        yield len(batch), {key: [record.get(key) for record in batch] for key in used}
        done += len(batch)


def write(table: pa.Table, path: Path) -> None:
    style = field_metadata.load(table.schema, JSON_STYLE, JsonStyle)
    array = split_name(path).suffix.lower().split(".")[1] == "json" and (style is None or style.array)
    spelt, optional = (spell(table), style.optional) if style else (spell_typed(table), ())
    write_text(path, _blocks(spelt, array, optional), Encoding())


def _blocks(table: pa.Table, array: bool, optional: tuple[str, ...]) -> Iterator[str]:
    between = ",\n" if array else "\n"
    yield "[\n" * array
    for number, batch in enumerate(writing_batches(table)):
        members = []
        for field, column in zip(table.schema, batch.columns, strict=True):
            start = f", {to_json(field.name)}: "
            missing = "" if field.name in optional else f"{start}null"
            members.append(joined(start, _encoded(field, bare(column))).fill_null(missing))
        lines = joined("{", pc.utf8_slice_codeunits(joined(*members), len(", ")), "}")
        yield between * bool(number) + between.join(lines.to_pylist())
    yield "\n" * bool(len(table)) + "]\n" * array


def _encoded(field: pa.Field, values: pa.Array) -> pa.Array:
    kind = values.type
    if field_metadata.get(field, cells.MIXED):
        return pa.array(map(to_json, cells.to_values(field, values)), pa.string())
    texts = render(values)
    if pa.types.is_floating(kind):
        texts = pc.if_else(matches(texts, r"-?\d+"), joined(texts, ".0"), texts)
        return pc.if_else(pc.is_finite(values), texts, None)
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_boolean(kind) or pa.types.is_nested(kind):
        return texts
    return map_distinct(texts, _compact if field_metadata.get(field, field_metadata.JSON) else to_json, pa.string())


def _compact(document: str) -> str:
    try:
        return to_json(json.loads(document))
    except ValueError:
        return to_json(document)

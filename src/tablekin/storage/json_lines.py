"""JSON Lines, a record to a line. A `.json` file may hold one array of records instead."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.errors import TablekinError
from tablekin.record import Record
from tablekin.spelling import marks, spell, spell_typed
from tablekin.spelling.texts import joined, map_distinct, matches
from tablekin.storage import cells
from tablekin.storage.limits import check_names
from tablekin.storage.rendering import bare, coarsest, render, to_json
from tablekin.storage.settings import ReadSettings
from tablekin.storage.text_files import Encoding, read_text, write_text

LAYOUT = b"tablekin.json_layout"
BATCH_ROWS = 20_000
GAP = re.compile(r"[\s\x1e\ufeff]*")


class Layout(Record):
    array: bool = False


def read(name: str, path: Path, settings: ReadSettings) -> pa.Table:
    text = read_text(path, settings)[0].decode()
    records = list(_documents(path, text))
    array = len(records) == 1 and isinstance(records[0], list)
    records = records[0] if array else records
    if (stray := next((i for i, record in enumerate(records) if not isinstance(record, dict)), None)) is not None:
        raise TablekinError(f"{path.name}: record {stray + 1} is not a JSON object. Give one object for each row.")
    names = list({key: None for record in records for key in record})
    check_names(name, names, settings)
    try:
        columns = [cells.from_values(key, [record.get(key) for record in records]) for key in names]
    except UnicodeError:
        raise TablekinError(f"{path.name} holds half of a \\u surrogate pair. Export it again.") from None
    columns = [(_untyped(field), values) for field, values in columns]
    return marks.marked_table(cells.as_table(columns), LAYOUT, Layout(array=array))


def _untyped(field: pa.Field) -> pa.Field:
    """JSON has no dates, and many programs put numbers in quotes."""
    return marks.marked(field, marks.UNTYPED, marks.ANY) if field.type == pa.string() and not field.metadata else field


def _documents(path: Path, text: str) -> Iterator[Any]:
    def record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise json.JSONDecodeError("A name is repeated within one object", text, position)
        return found

    decoder = json.JSONDecoder(object_pairs_hook=record)
    position = 0
    while (position := GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            document, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise TablekinError(
                f"{path.name}, line {error.lineno}: not valid JSON ({error.msg}). The file may be cut short."
            ) from None
        except (RecursionError, ValueError):
            raise TablekinError(f"{path.name} nests too deeply, or holds a number of thousands of digits.") from None
        yield document


def write(table: pa.Table, path: Path) -> None:
    layout = marks.recall(table.schema, LAYOUT, Layout)
    array = ".json" in path.suffixes[-2:] and (layout is None or layout.array)
    write_text(path, _blocks(spell(table) if layout else spell_typed(table), array), Encoding())


def _blocks(table: pa.Table, array: bool) -> Iterator[str]:
    columns = [coarsest(column) for column in table.columns]
    between = ",\n" if array else "\n"
    yield "[\n" * array
    for start in range(0, len(table), BATCH_ROWS):
        members = [
            joined(
                f"{to_json(field.name)}: ", _encoded(field, bare(column[start : start + BATCH_ROWS])).fill_null("null")
            )
            for field, column in zip(table.schema, columns, strict=True)
        ]
        lines = joined("{", pc.binary_join_element_wise(*members, ", "), "}")
        yield between * bool(start) + between.join(lines.to_pylist())
    yield "\n" * bool(len(table)) + "]\n" * array


def _encoded(field: pa.Field, values: pa.Array) -> pa.Array:
    kind = values.type
    if marks.mark(field, cells.MIXED):
        return pa.array(map(to_json, cells.to_values(field, values)), pa.string())
    texts = render(values)
    if pa.types.is_floating(kind):
        texts = pc.if_else(matches(texts, r"-?\d+"), joined(texts, ".0"), texts)
        return pc.if_else(pc.is_finite(values), texts, None)
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_boolean(kind) or pa.types.is_nested(kind):
        return texts
    return map_distinct(texts, _compact if marks.mark(field, marks.JSON) else to_json, pa.string())


def _compact(document: str) -> str:
    try:
        return to_json(json.loads(document))
    except ValueError:
        return to_json(document)

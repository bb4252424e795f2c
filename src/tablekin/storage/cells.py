"""Columns of Python values, which may be of several types at once, to Arrow and back."""

import datetime as dt
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from typing import Any

import pyarrow as pa

from tablekin.storage.value_formats import field_metadata

MIXED = b"tablekin.mixed"
NUMBER = r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?"
# A mixed column travels as text. These tell which of its types a text stands for, the narrowest first.
RESTORERS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "bool": ("True|False", lambda text: text == "True"),
    "int": (r"0|-?[1-9]\d*", int),
    "float": (NUMBER, float),
    "Decimal": (NUMBER, Decimal),
    "date": (r"\d{4}-\d\d-\d\d", dt.date.fromisoformat),
    "datetime": (r"\d{4}-\d\d-\d\d[ T\d:.+-]*", dt.datetime.fromisoformat),
    "time": (r"\d\d:\d\d:[\d.]+", dt.time.fromisoformat),
    "bytes": (r"\\x[0-9a-f]*", lambda text: bytes.fromhex(text[2:])),
}
UNFIT = (pa.ArrowException, OverflowError, TypeError, ValueError)
# Nested values past these are kept as JSON text, which costs no more than the values themselves.
TYPED_LEVELS = 16
SPARSE_FIELDS = 100

ArrowColumn = tuple[pa.Field, pa.Array]


def from_values(name: str, values: Sequence[Any]) -> ArrowColumn:
    """The Arrow type that holds every value exactly; failing that, text that remembers the types."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {dt.date, dt.datetime}:
        values = [dt.datetime.combine(value, dt.time()) if type(value) is dt.date else value for value in values]
        kinds = {dt.datetime}
    if kinds & {dict, list, tuple}:
        return _nested(name, values)
    if len(kinds) <= 1 or kinds in ({int, float}, {int, Decimal}):
        with suppress(*UNFIT):
            array = pa.array(values, None if kinds else pa.string())
            return pa.field(name, array.type), array
    return mixed_field(name, kinds), as_texts(values)


def mixed_field(name: str, kinds: set[type]) -> pa.Field:
    names = ",".join(sorted(kind.__name__ for kind in kinds - {type(None)})).encode()
    return pa.field(name, pa.string(), metadata={MIXED: names, field_metadata.UNTYPED: field_metadata.ANY})


def as_texts(values: Sequence[Any]) -> pa.Array:
    texts = [None if value is None else rf"\x{value.hex()}" if type(value) is bytes else str(value) for value in values]
    return pa.array(texts, pa.string())


def as_documents(values: Sequence[Any]) -> pa.Array:
    texts = [None if value is None else json.dumps(value, ensure_ascii=False, default=str) for value in values]
    return pa.array(texts, pa.string())


def to_values(field: pa.Field, column: pa.Array | pa.ChunkedArray) -> list[Any]:
    values = column.to_pylist()
    mixed = field_metadata.get(field, MIXED)
    if not mixed or not pa.types.is_string(column.type):
        return values
    restored = {text: _restore(text, mixed.decode().split(",")) for text in set(values) - {None}}
    return [restored.get(text) for text in values]


def as_table(columns: Sequence[ArrowColumn]) -> pa.Table:
    return pa.Table.from_arrays([array for _, array in columns], schema=pa.schema([field for field, _ in columns]))


def _nested(name: str, values: Sequence[Any]) -> ArrowColumn:
    with suppress(*UNFIT):
        if _have_one_shape(values) and (array := pa.array(values)).to_pylist() == list(values):
            return pa.field(name, array.type), array
    return pa.field(name, pa.string(), metadata={MIXED: b"json", field_metadata.JSON: b"true"}), as_documents(values)


def _have_one_shape(values: Sequence[Any]) -> bool:
    """Whether a type of structs and lists suits the values. An object that is used as a map has no such type."""
    spare = SPARSE_FIELDS * len(values)  # cells that a struct may hold for rows that lack it
    places = [(values, len(values), 0)]
    while places:
        found, cells, level = places.pop()
        objects = [value for value in found if isinstance(value, dict)]
        lists = [value for value in found if isinstance(value, list | tuple)]
        if (objects or lists) and level == TYPED_LEVELS:
            return False
        if objects:
            keys = objects[0].keys()
            spare += len(keys) * (2 * len(objects) - cells)
            if not keys or spare < 0 or any(each.keys() != keys for each in objects):
                return False
            places += [([each[key] for each in objects], cells, level + 1) for key in keys]
        if items := list(chain.from_iterable(lists)):
            places.append((items, len(items), level + 1))
    return True


def _restore(text: str, kinds: list[str]) -> Any:
    restorers = [("(?s).*", json.loads)] if kinds == ["json"] else [RESTORERS[k] for k in RESTORERS if k in kinds]
    for pattern, restore in restorers:
        if re.fullmatch(pattern, text):
            with suppress(ValueError):
                return restore(text)
    return text

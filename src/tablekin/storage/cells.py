"""Columns of Python values, which may be of several types at once, to Arrow and back."""

import datetime as dt
import json
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from tablekin.spelling import marks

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

Column = tuple[pa.Field, pa.Array]


def from_values(name: str, values: Sequence[Any]) -> Column:
    """The Arrow type that holds every value exactly; failing that, text that remembers the types."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {dt.date, dt.datetime}:
        values = [dt.datetime.combine(value, dt.time()) if type(value) is dt.date else value for value in values]
        kinds = {dt.datetime}
    if kinds & {dict, list, tuple}:
        return _nested(name, values)
    if len(kinds) <= 1 or kinds in ({int, float}, {int, Decimal}):
        try:
            array = pa.array(values, None if kinds else pa.string())
            return pa.field(name, array.type), array
        except UNFIT:
            pass
    return mixed_field(name, kinds), as_texts(values)


def mixed_field(name: str, kinds: set[type]) -> pa.Field:
    names = ",".join(sorted(kind.__name__ for kind in kinds - {type(None)})).encode()
    return pa.field(name, pa.string(), metadata={MIXED: names, marks.UNTYPED: marks.ANY})


def as_texts(values: Sequence[Any]) -> pa.Array:
    texts = [None if value is None else rf"\x{value.hex()}" if type(value) is bytes else str(value) for value in values]
    return pa.array(texts, pa.string())


def as_documents(values: Sequence[Any]) -> pa.Array:
    texts = [None if value is None else json.dumps(value, ensure_ascii=False, default=str) for value in values]
    return pa.array(texts, pa.string())


def to_values(field: pa.Field, column: pa.Array | pa.ChunkedArray) -> list[Any]:
    values = column.to_pylist()
    mixed = marks.mark(field, MIXED)
    if not mixed or not pa.types.is_string(column.type):
        return values
    restored = {text: _restore(text, mixed.decode().split(",")) for text in set(values) - {None}}
    return [restored.get(text) for text in values]


def as_table(columns: Sequence[Column]) -> pa.Table:
    return pa.Table.from_arrays([array for _, array in columns], schema=pa.schema([field for field, _ in columns]))


def _nested(name: str, values: Sequence[Any]) -> Column:
    try:
        array = pa.array(values)
        if "struct<>" not in str(array.type) and array.to_pylist() == list(values):
            return pa.field(name, array.type), array
    except UNFIT:
        pass
    return pa.field(name, pa.string(), metadata={MIXED: b"json", marks.JSON: b"true"}), as_documents(values)


def _restore(text: str, kinds: list[str]) -> Any:
    restorers = [("(?s).*", json.loads)] if kinds == ["json"] else [RESTORERS[k] for k in RESTORERS if k in kinds]
    for pattern, restore in restorers:
        if re.fullmatch(pattern, text):
            try:
                return restore(text)
            except ValueError:
                continue
    return text

"""Typed columns as standard text, for formats that have no types of their own."""

import base64
import json
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.storage.value_formats.clocks import ClockStyle
from tablekin.storage.value_formats.numbers import NumberStyle
from tablekin.storage.value_formats.texts import is_bytes, joined, map_distinct
from tablekin.tables.keys import cast, plain

PLACES = {"s": 0, "ms": 3, "us": 6, "ns": 9}


def bare(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array without dictionary or extension encoding; UUIDs as text."""
    chunks = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    if column.type == pa.uuid():
        return pa.array([value and str(value) for value in chunks.to_pylist()], pa.string())
    return plain(chunks).combine_chunks()


def coarsest(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Times in the coarsest unit that loses nothing, so that whole seconds are written without a fraction."""
    kind = column.type
    for unit in PLACES if hasattr(kind, "unit") else ():
        if pa.types.is_time(kind):
            coarser = pa.time32(unit) if unit in ("s", "ms") else pa.time64(unit)
        else:
            coarser = pa.timestamp(unit, kind.tz) if pa.types.is_timestamp(kind) else pa.duration(unit)
        with suppress(pa.ArrowInvalid):
            return cast(column, coarser)
    return column


def render(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """ISO dates, plain numbers, JSON for lists and structs, and base64 for bytes."""
    values = bare(column)
    kind = values.type
    if is_bytes(kind):
        return map_distinct(values, _json_default, pa.string())
    if pa.types.is_nested(kind):
        return pa.array([None if value is None else to_json(value) for value in values.to_pylist()], pa.string())
    if kind == pa.month_day_nano_interval():
        return map_distinct(values, lambda v: f"P{v.months}M{v.days}DT{v.nanoseconds / 1e9:f}S", pa.string())
    if pa.types.is_duration(kind):
        return ClockStyle(of="clock", places=PLACES[kind.unit]).write(values)
    if pa.types.is_decimal(kind):
        return NumberStyle(of="number", places=max(kind.scale, 0)).write(values)
    texts = values.cast(pa.string())
    if pa.types.is_timestamp(kind) and kind.tz:
        return pc.replace_substring_regex(texts, r"([+-]\d\d)(\d\d)$", r"\1:\2")
    return texts


def in_quotes(texts: pa.Array) -> pa.Array:
    """As CSV quotes a cell."""
    return joined('"', pc.replace_substring(texts, '"', '""'), '"')


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=_json_default)


def _json_default(value: Any) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)

"""From Arrow types to SQL types, and from a driver's rows to Arrow and back."""

import codecs
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import repeat, takewhile
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.storage import cells
from tablekin.storage.batches import batch_rows, collect, collect_strictly, writing_batches
from tablekin.storage.rendering import bare, render
from tablekin.storage.sql.definition import SqlColumn
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.numbers import DECIMAL_DIGITS, NumberStyle
from tablekin.storage.value_formats.spelling import Spelling
from tablekin.storage.value_formats.texts import is_bytes
from tablekin.storage.value_formats.value_types import ValueType, with_value_type
from tablekin.tables import chunks

MONEY_DIGITS = 18
LONGEST_VARCHAR = 4000

Kinds = Sequence[pa.DataType | None]


def generic_type(field: pa.Field) -> str:
    """The key into a backend's `types`."""
    kind, types = field.type, pa.types
    if kind == pa.uuid():
        return "uuid"
    kind = bare(pa.chunked_array([], kind)).type
    if field_metadata.get(field, field_metadata.JSON) or types.is_nested(kind):
        return "json"
    if types.is_integer(kind):
        bits = max(kind.bit_width * (1 + types.is_unsigned_integer(kind)), 16)
        return "uint64" if bits > 64 else f"int{bits}"
    if types.is_timestamp(kind):
        return "zoned" if kind.tz else "timestamp"
    tests = {
        "boolean": types.is_boolean,
        "float32": types.is_float32,
        "float64": types.is_floating,
        "decimal": types.is_decimal,
        "date": types.is_date,
        "time": types.is_time,
        "duration": lambda kind: types.is_duration(kind) or types.is_interval(kind),
        "bytes": is_bytes,
    }
    return next((name for name, test in tests.items() if test(kind)), "text")


def sql_type(field: pa.Field, values: pa.ChunkedArray, types: dict[str, str], indexed: bool) -> str:
    name = generic_type(field)
    if name == "decimal":
        kind = bare(values[:0]).type
        return types[name].format(kind.precision, kind.scale)
    if name == "float64" and (places := _fixed_places(field, values)):
        return types["decimal"].format(MONEY_DIGITS, places)
    if name not in ("text", "bytes") or pa.types.is_null(field.type):
        return types[name]
    measure = pc.utf8_length if name == "text" else pc.binary_length
    longest = largest(lambda piece: measure(render(piece) if name == "text" else bare(piece)), values)
    limit = int(field_metadata.get(field, field_metadata.MAX_LENGTH) or 0)
    if name == "text" and max(longest, 1) <= limit <= LONGEST_VARCHAR:
        return f"VARCHAR({limit})"
    return types.get(f"indexed {name}" if indexed else name, types[name]).format(max(longest, 191))


def _fixed_places(field: pa.Field, values: pa.ChunkedArray) -> int | None:
    """Text such as 12.50 in every row is a decimal by its nature."""
    spelling = field_metadata.load(field, field_metadata.SPELLING, Spelling)
    places = spelling.style.places if spelling and isinstance(spelling.style, NumberStyle) else None
    return places if places and places > 1 and largest(pc.abs, values) < 10 ** (MONEY_DIGITS - places) else None


def largest(measure: Callable[[pa.ChunkedArray], pa.Array], values: pa.ChunkedArray) -> float:
    return max(pc.max(measure(values[span])).as_py() or 0 for span in chunks.spans(len(values)))


def type_arguments(sql_type: str) -> list[int]:
    found = re.search(r"\(([\d\s,]+)\)", sql_type)
    return [int(number) for number in re.findall(r"\d+", found[1])] if found else []


def integer_bounds(bits: int, signed: bool) -> tuple[int, int]:
    return (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)


def declared_decimal(sql_type: str) -> pa.DataType | None:
    precision, scale, *_ = [*type_arguments(sql_type), 0, 0]
    if not re.match(r"(?i)\s*(numeric|decimal|number)", sql_type) or not scale <= precision <= 2 * DECIMAL_DIGITS:
        return None
    return (pa.decimal128 if precision <= DECIMAL_DIGITS else pa.decimal256)(precision, scale) if precision else None


def described(field: pa.Field, column: SqlColumn, values: pa.ChunkedArray, kind: ValueType) -> cells.ArrowColumn:
    """The values, in a field that says what the column's definition promises, as far as they keep the promise."""
    field = field.with_type(values.type).with_nullable(column.nullable or values.null_count > 0)
    limit = type_arguments(column.type) if re.search(r"(?i)char", column.type) else []
    if limit and field.type == pa.string() and largest(pc.utf8_length, values) <= limit[0]:
        field = field_metadata.put(field, field_metadata.MAX_LENGTH, str(limit[0]).encode())
    if column.key_length:  # made-up values are no longer than what a unique key looks at, so they differ there
        field = field_metadata.put(field, field_metadata.MAX_LENGTH, str(column.key_length).encode())
    if kind.notation == "json" or re.fullmatch(r"(?i)jsonb?", column.type):
        field, kind = field_metadata.put(field, field_metadata.JSON), kind.model_copy(update={"notation": ""})
    return with_value_type(field, kind), values


def python_encoding(name: str) -> str:
    """ASCII for a character set that Python does not know."""
    try:
        return codecs.lookup(name).name
    except LookupError:
        return "ascii"


def fetch(cursor: Any, names: Sequence[str], kinds: Kinds, strict: bool) -> list[cells.ArrowColumn]:
    """A cursor's rows as columns."""
    fetched = takewhile(len, map(cursor.fetchmany, repeat(batch_rows(len(names)))))
    columns = ((len(rows), dict(zip(names, zip(*rows, strict=True), strict=True))) for rows in fetched)
    return (collect_strictly if strict else collect)(columns, dict(zip(names, kinds, strict=True)))


def driver_rows(
    table: pa.Table, wrappers: Mapping[int, Callable[[Any], Any]] | None = None
) -> Iterator[list[tuple[Any, ...]]]:
    """Batches of rows that hold only numbers, bytes and text, but for the columns that have a wrapper."""
    for batch in writing_batches(table):
        values = list(map(_driver_values, table.schema, batch.columns))
        for position, wrap in (wrappers or {}).items():
            values[position] = [None if value is None else wrap(value) for value in values[position]]
        yield list(zip(*values, strict=True))


def _driver_values(field: pa.Field, column: pa.ChunkedArray) -> list[Any]:
    if field_metadata.get(field, cells.MIXED) and not field_metadata.get(field, field_metadata.JSON):
        values = cells.to_values(field, column)
        return [value if isinstance(value, int | float | bytes | None) else str(value) for value in values]
    native = generic_type(field) in ("int16", "int32", "int64", "float64", "boolean", "bytes")
    return (bare(column) if native else render(column)).to_pylist()

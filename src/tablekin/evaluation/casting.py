"""Arrow columns as numbers, as text, or in the type of the real column that they are compared with."""

import numpy as np
import pyarrow as pa

from tablekin.kinds import Kind
from tablekin.tables.dates import DAY, PER_SECOND
from tablekin.tables.keys import cast, missing_like, plain

CAST_ERRORS = (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError)


def is_quantity(kind: Kind, type_: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_temporal)
    return kind.is_ordered and any(test(type_) for test in tests)


def numbers(column: pa.ChunkedArray) -> np.ndarray:
    """Floats, with NaN for what is missing or infinite. Dates, times and durations become seconds."""
    type_, per_second = column.type, 1.0
    if pa.types.is_temporal(type_):
        unit = "ms" if pa.types.is_date(type_) else type_.unit
        per_second = 1 / DAY if pa.types.is_date32(type_) else PER_SECOND[unit]
        column = column.cast(pa.int32() if type_.bit_width == 32 else pa.int64())
    values = np.asarray(column.cast(pa.float64(), safe=False).fill_null(np.nan), np.float64) / per_second
    return np.where(np.isfinite(values), values, np.nan)


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return cells.cast(pa.large_string())
    except CAST_ERRORS:  # bytes, lists and structures
        texts = [None if cell is None else repr(cell) for cell in cells.to_pylist()]
        return pa.chunked_array([texts], pa.large_string())


def comparable(column: pa.ChunkedArray, type_: pa.DataType, kind: Kind) -> pa.ChunkedArray:
    column = plain(column)
    if column.type == type_ or (kind == Kind.ID and not pa.types.is_null(column.type)):
        return column
    try:
        return cast(column, type_)
    except CAST_ERRORS:
        both_quantities = is_quantity(kind, type_) and is_quantity(kind, column.type)
        if both_quantities and pa.types.is_temporal(type_) == pa.types.is_temporal(column.type):
            return column
        return missing_like(column, type_)

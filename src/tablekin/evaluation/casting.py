"""Arrow columns as numbers, as text, or in the type of the real column that they are compared with."""

import numpy as np
import pyarrow as pa

from tablekin.kinds import Kind
from tablekin.tables import float_encoding
from tablekin.tables.keys import cast, missing_like, plain

CAST_ERRORS = (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError)


def is_quantity(kind: Kind, type_: pa.DataType) -> bool:
    return kind.is_ordered and float_encoding.is_quantity(type_)


def numbers(column: pa.ChunkedArray) -> np.ndarray:
    """Floats, with NaN for what is missing or infinite. Dates, times and durations become seconds."""
    return float_encoding.FloatEncoding().numbers(column)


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

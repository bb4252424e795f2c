"""Keys as row positions, which is how every stage follows a link."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.schema import ForeignKey

Database = dict[str, pa.Table]


def key_numbers(columns: Sequence[pa.ChunkedArray]) -> np.ndarray:
    """Equal keys get equal numbers, counted from 0. A key with a missing part gets -1."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in map(plain, columns):
        distinct = pc.unique(column).drop_null()
        if not len(distinct):
            return np.full(len(column), -1)
        part = pc.index_in(column, distinct).fill_null(-1).to_numpy()
        whole = (numbers >= 0) & (part >= 0)
        numbers[whole] = np.unique(numbers[whole] * len(distinct) + part[whole], return_inverse=True)[1]
        numbers[~whole] = -1
    return numbers


def parent_rows(child: pa.Table, parent: pa.Table, key: ForeignKey) -> np.ndarray:
    """Each child row's position in the parent, or -1 where the key is missing or matches no row."""
    pairs = zip(key.parent_columns, key.columns, strict=True)
    numbers = key_numbers([_stacked(parent[theirs], child[ours]) for theirs, ours in pairs])
    positions = np.full(numbers.max(initial=-1) + 2, -1)
    positions[numbers[: len(parent)][::-1]] = np.arange(len(parent))[::-1]
    positions[-1] = -1
    return positions[numbers[len(parent) :]]


def follow(rows: np.ndarray, onward: np.ndarray) -> np.ndarray:
    """Two links in a row: `onward[rows]`, where -1 stays -1."""
    return np.append(onward, -1)[rows]


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column without dictionary, view or extension encoding, which few Arrow kernels accept."""
    if isinstance(column.type, pa.BaseExtensionType):
        column = pa.chunked_array([chunk.storage for chunk in column.chunks], column.type.storage_type)
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type) and column.type.bit_width < 128:
        return column.cast(pa.decimal128(column.type.precision, column.type.scale))
    if pa.types.is_float16(column.type):
        return column.cast(pa.float32())
    if pa.types.is_string_view(column.type):
        return column.cast(pa.large_string())
    return column.cast(pa.large_binary()) if pa.types.is_binary_view(column.type) else column


def _stacked(first: pa.ChunkedArray, second: pa.ChunkedArray) -> pa.ChunkedArray:
    """Both columns in one type: a foreign key may be wider than its parent's, or be floats or text."""
    first, second = plain(first), plain(second)
    for common in (first.type, second.type, pa.large_string()):
        try:
            return pa.chunked_array([*first.cast(common).chunks, *second.cast(common).chunks], common)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            continue
    return pa.chunked_array([pa.nulls(len(first) + len(second))])

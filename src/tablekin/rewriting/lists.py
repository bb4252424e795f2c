"""Arrow's lists and maps of every kind, as offsets and items."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MOST_ITEMS = 100  # in a list, on average; longer ones are vectors or series, and are made up


def is_list(type: pa.DataType) -> bool:
    tests = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list, pa.types.is_map)
    return any(test(type) for test in tests)


def list_lengths(lists: pa.Array) -> np.ndarray:
    return pc.list_value_length(_as_lists(lists)).fill_null(0).to_numpy().astype(np.int64)


def offsets_and_items(lists: pa.Array) -> tuple[np.ndarray, pa.Array]:
    return np.append(0, list_lengths(lists).cumsum()), _as_lists(lists).flatten()


def lists_of(items: pa.Array, counts: np.ndarray, type: pa.DataType, missing: pa.Array | None = None) -> pa.Array:
    """The rows that are `missing` must have no items."""
    offsets = np.append(0, counts.cumsum())
    if pa.types.is_map(type):
        return pa.MapArray.from_arrays(offsets, items.field(0), items.field(1), type=type, mask=missing)
    return pa.LargeListArray.from_arrays(offsets, items, mask=missing).cast(type)


def _as_lists(lists: pa.Array) -> pa.Array:
    return lists.cast(pa.list_(lists.type.field(0))) if pa.types.is_map(lists.type) else lists

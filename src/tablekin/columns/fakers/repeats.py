"""How often the values of a column repeat."""

import numpy as np
import pyarrow as pa

from tablekin.columns.fakers.column import Column, two_digits
from tablekin.tables.keys import key_numbers

Repeats = dict[int, float]  # the share of cells whose value occurs this often


def fit_repeats(column: Column) -> Repeats:
    """A value of few subjects counts no more often than those of `min_subjects` subjects do."""
    if not len(column.values):
        return {}
    comparable = column.values.view(pa.int16()) if pa.types.is_float16(column.values.type) else column.values
    values = key_numbers([pa.chunked_array([comparable])])
    counts = np.bincount(values)
    if counts.max() == 1:
        return {}
    holders = key_numbers([pa.chunked_array([values]), pa.chunked_array([column.subjects])])
    is_common = np.bincount(values[np.unique(holders, return_index=True)[1]]) >= column.min_subjects
    private = column.where(~is_common[values])
    _, most = private.bounds(counts[values][~is_common[values]]) or (1, 1)
    sizes, frequencies = np.unique(np.where(is_common, counts, counts.clip(max=most)), return_counts=True)
    cells: dict[int, int] = {}
    for size, frequency in zip(map(two_digits, sizes.tolist()), frequencies.tolist(), strict=True):
        cells[size] = cells.get(size, 0) + size * frequency
    return {size: float(f"{count / sum(cells.values()):.3g}") for size, count in cells.items()}


def draw_repeats(repeats: Repeats, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` shuffled ordinals from 0 up, with none left out."""
    shares = np.cumsum(list(repeats.values()))
    cells = np.diff((shares / shares[-1] * count).round().astype(np.int64), prepend=0)
    is_new = np.concatenate([np.arange(many) % size == 0 for size, many in zip(repeats, cells, strict=True)])
    return rng.permutation(rng.permutation(int(is_new.sum()))[is_new.cumsum() - 1])

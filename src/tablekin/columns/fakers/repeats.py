"""How often the values of a column repeat."""

from collections import Counter

import numpy as np

from tablekin.privacy import ValueStatistics
from tablekin.tables.decimals import two_digits

Repeats = dict[int, float]  # the share of cells whose value occurs this often


def fit_repeats(real: ValueStatistics) -> Repeats:
    if real.distinct == real.rows:
        return {}
    cells: Counter[int] = Counter()
    for size, values in real.repeats().items():
        cells[two_digits(size)] += two_digits(size) * values
    return {size: float(f"{count / cells.total():.3g}") for size, count in cells.items()}


def draw_repeats(repeats: Repeats, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` shuffled ordinals from 0 up, with none left out."""
    shares = np.cumsum(list(repeats.values()))
    cells = np.diff((shares / shares[-1] * count).round().astype(np.int64), prepend=0)
    is_new = np.concatenate([np.arange(many) % size == 0 for size, many in zip(repeats, cells, strict=True)])
    return rng.permutation(rng.permutation(int(is_new.sum()))[is_new.cumsum() - 1])

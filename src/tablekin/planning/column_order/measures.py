"""Association measures between all pairs of columns at once, on NumPy or CuPy (`xp`).

`numbers` is (columns, rows), standardised, with NaN for missing values, which are left out pair by pair.
`codes` is (columns, rows) of category numbers from 0, each of which occurs. Measures on categories are corrected
for what their number of codes would explain by chance.
"""

from collections.abc import Iterator
from itertools import accumulate
from types import ModuleType
from typing import Any, TypeAlias

Array: TypeAlias = Any  # numpy.ndarray or cupy.ndarray

CODES_AT_ONCE = 1_024
ROUNDING = 1e-4  # a variance this small beside its sum of squares is float32 noise


def pearson(xp: ModuleType, numbers: Array) -> Array:
    """Pearson's r, (numbers, numbers)."""
    values, present = _values_and_presence(xp, numbers)
    count = xp.maximum(present @ present.T, 1)
    total = values @ present.T
    spread = _spread(xp, (values * values) @ present.T, total, count)
    r = _ratio(xp, values @ values.T - total * total.T / count, xp.sqrt(spread * spread.T))
    return xp.clip(xp.where(count > 2, r, 0), -1, 1)


def correlation_ratio(xp: ModuleType, codes: Array, numbers: Array) -> tuple[Array, Array]:
    """Eta, and the share of each category's variation that a line in the number explains. Both (codes, numbers)."""
    values, present = _values_and_presence(xp, numbers)
    count, total = present.sum(1), values.sum(1)
    spread = _spread(xp, (values * values).sum(1), total, xp.maximum(count, 1))
    eta, explained = xp.zeros((2, len(codes), len(numbers)), xp.float32)
    for index, by_code in enumerate(_sums_by_code(xp, codes, xp.concatenate([present, values]))):
        sizes, sums = xp.split(by_code, 2, axis=1)
        shifts = (sums - sizes * _ratio(xp, total, count)) ** 2
        between = _ratio(xp, _ratio(xp, shifts, sizes).sum(0), spread)
        eta[index] = xp.sqrt(_beyond_chance(xp, between, (sizes > 0).sum(0), count))
        impurity = count - _ratio(xp, (sizes * sizes).sum(0), count)
        explained[index] = _ratio(xp, shifts.sum(0), spread * impurity)
    return eta, xp.clip(explained, 0, 1)


def cramers_v(xp: ModuleType, codes: Array) -> tuple[Array, Array]:
    """Cramér's V with Bergsma's correction, and Goodman and Kruskal's tau from row to column. Both (codes, codes)."""
    columns, rows = codes.shape
    widths = codes.max(1) + 1
    starts = xp.cumsum(widths) - widths
    cells = codes + starts[:, None]  # each code of each column has its own number
    sizes = xp.bincount(cells.ravel())
    column_of = xp.searchsorted(starts, xp.arange(len(sizes)), side="right") - 1
    phi2, hits = xp.zeros((2, columns, columns))
    for index in range(columns):
        start, own = int(starts[index]), int(widths[index])
        later = sizes[start:]
        pairs = (cells[index:] * own + (codes[index] - start * own)).ravel()
        squares = xp.bincount(pairs, minlength=len(later) * own).reshape(-1, own).astype(xp.float64) ** 2
        given_this, of = squares @ (1 / later[:own]), column_of[start:] - index
        phi2[index, index:] = phi2[index:, index] = xp.bincount(of, given_this / later) - 1
        hits[index, index:] = xp.bincount(of, given_this)
        hits[index:, index] = xp.bincount(of, squares.sum(1) / later)
    free = widths - 1
    usable = free - free**2 / (rows - 1)
    corrected = xp.maximum(phi2 - xp.outer(free, free) / (rows - 1), 0)
    v = xp.sqrt(_ratio(xp, corrected, xp.minimum(usable[:, None], usable)))
    blind_hits = xp.bincount(column_of, sizes.astype(xp.float64) ** 2) / rows
    tau = _ratio(xp, hits - blind_hits, rows - blind_hits)
    return xp.minimum(v, 1), _beyond_chance(xp, tau, widths[:, None], rows)


def _sums_by_code(xp: ModuleType, codes: Array, addends: Array) -> Iterator[Array]:
    """For each column of codes, (codes, addends). Many columns share one product, which is bound by memory."""
    widths = (codes.max(1) + 1).tolist()
    step = max(CODES_AT_ONCE // max(widths), 1)
    for first in range(0, len(codes), step):
        batch = range(first, min(first + step, len(codes)))
        members = xp.concatenate([codes[index] == xp.arange(widths[index])[:, None] for index in batch])
        ends = list(accumulate(widths[index] for index in batch))
        yield from xp.split(members.astype(xp.float32) @ addends.T, ends[:-1])


def _values_and_presence(xp: ModuleType, numbers: Array) -> tuple[Array, Array]:
    present = ~xp.isnan(numbers)
    return xp.where(present, numbers, 0), present.astype(xp.float32)


def _spread(xp: ModuleType, squares: Array, total: Array, count: Array) -> Array:
    spread = squares - total * total / count
    return xp.where(spread > ROUNDING * squares, spread, 0)


def _beyond_chance(xp: ModuleType, share: Array, groups: Array, count: Array) -> Array:
    """An explained share, adjusted like R² for the number of groups."""
    return xp.clip(_ratio(xp, share * (count - 1) - (groups - 1), count - groups) * (share > 0), 0, 1)


def _ratio(xp: ModuleType, above: Array, below: Array) -> Array:
    return xp.where(below > 0, above / xp.where(below > 0, below, 1), 0)

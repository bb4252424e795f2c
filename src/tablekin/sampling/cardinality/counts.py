"""Child counts: rank matching to the real distribution, and apportionment to a total by systematic rounding.

The network says which parents have many children, and the real distribution says how many. Both steps cost O(parents
log parents); apportionment takes one more pass whenever a count reaches its bound.
"""

from collections.abc import Callable

import numpy as np

from tablekin.columns.codecs import Bins, Limits
from tablekin.seeds import stratified

UNBOUNDED = 2**31
SMALL_GAP = 0.1


def reshaped(
    drawn: np.ndarray,
    expected: np.ndarray,
    bins: Bins,
    conflicts: Callable[[np.ndarray], np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    """Rank matching: counts with the bins' distribution, in the order of the drawn ones. `expected` breaks ties.

    `conflicts` counts the excluded combinations of [parents, candidates] counts. No parent gains one.
    """
    size = len(drawn)
    if not (size and bins.low):
        return np.zeros(size)
    codes = np.searchsorted(np.cumsum(bins.shares)[: bins.missing - 1], stratified(size, rng))
    values, counts = bins.draw(codes, *Limits.none(size), stratified(size, rng)), np.empty(size)
    # Of equal counts, those that cannot rise come first, and those that cannot fall come last.
    below, above = conflicts(bins.lows[(bins.encode(drawn)[:, None] + [-1, 1]).clip(0, bins.missing - 1)]).T
    counts[np.lexsort((rng.random(size), expected, below - above, drawn))] = np.sort(values)
    before, after = conflicts(np.c_[drawn, counts]).T
    return np.where(after > before, drawn, counts)


def adjusted(counts: np.ndarray, total: int, bins: Bins, rng: np.random.Generator) -> np.ndarray:
    """Closes a small gap to the total: first within each count's own bin, and then within the range of all bins."""
    if not bins.low or abs(counts.sum() - total) > SMALL_GAP * total:
        return counts
    codes = bins.encode(counts)
    for low, high in ((codes, codes), (0 * codes, 0 * codes + bins.missing - 1)):
        counts = with_total(counts, total, Limits(bins.lows[low].astype(int), bins.highs[high].astype(int)), rng)
    return counts


def sums(groups: np.ndarray, counts: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(groups, counts, size).astype(np.int64)


def with_total(counts: np.ndarray, total: int, bounds: Limits, rng: np.random.Generator) -> np.ndarray:
    return with_totals(counts, np.zeros(len(counts), np.int64), np.array([total]), bounds, rng)


def with_totals(
    counts: np.ndarray, groups: np.ndarray, totals: np.ndarray, bounds: Limits, rng: np.random.Generator
) -> np.ndarray:
    """Counts that add up as near to each group's total as their bounds allow, changed in proportion to their size."""
    size, low, high = len(totals), np.minimum(*bounds), bounds.high
    counts = np.clip(np.floor(counts + rng.random(len(counts))).astype(np.int64), low, high)
    totals = np.clip(totals, sums(groups, low, size), sums(groups, high, size))
    order = np.lexsort((rng.random(len(counts)), groups))
    while (gaps := (totals - sums(groups, counts, size))[groups]).any():
        room = np.where(gaps > 0, high - counts, counts - low)
        weights = np.where(room > 0, counts + 1e-6, 0)
        due = np.abs(gaps) * weights / (np.bincount(groups, weights)[groups] + 1e-30)
        # Each group's dues add up to a whole number, so rounding their running sum keeps every total.
        steps = np.empty(len(counts), np.int64)
        steps[order] = np.diff(np.floor(due[order].cumsum() + rng.uniform(0.01, 0.99)), prepend=0)
        counts += np.sign(gaps) * np.minimum(steps, room)
    return counts

"""Child counts: the network says which parents have many, and the real distribution says how many."""

import numpy as np

from tablekin.codecs import Bins, Limits
from tablekin.sampling.chance import stratified

UNBOUNDED = 2**31


def reshaped(drawn: np.ndarray, expected: np.ndarray, bins: Bins, rng: np.random.Generator) -> np.ndarray:
    """Counts with the distribution of the bins, in the order of the drawn ones. `expected` breaks ties."""
    if not len(drawn) or not bins.low:
        return np.zeros(len(drawn))
    codes = np.searchsorted(np.cumsum(bins.shares)[: bins.missing - 1], stratified(len(drawn), rng))
    counts = np.empty(len(drawn))
    counts[np.lexsort((rng.random(len(drawn)), expected, drawn))] = np.sort(
        bins.draw(codes, *Limits.none(len(drawn)), stratified(len(drawn), rng))
    )
    return counts


def with_total(counts: np.ndarray, total: int, low: int, high: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Counts within their bounds that add up as near to `total` as those allow. Large ones change most."""
    lows = np.minimum(low, high)
    counts = np.clip(counts.astype(np.int64), lows, high)
    total = int(np.clip(total, lows.sum(), high.sum()))
    while gap := total - int(counts.sum()):
        room = high - counts if gap > 0 else counts - lows
        weights = np.where(room > 0, counts + 1e-6, 0)
        counts += np.sign(gap) * np.minimum(rng.multinomial(abs(gap), weights / weights.sum()), room)
    return counts

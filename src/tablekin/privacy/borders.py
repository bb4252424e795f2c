"""Borders between bins, from quantiles or from k-means in one dimension. None of them repeats a real value."""

import numpy as np
from threadpoolctl import threadpool_limits

from tablekin.privacy.thresholds import between, count_subjects, safe_range

TAILS = (0.0005, 0.0015, 0.004)  # finer bins where quantiles are widest
QUANTILES = 20_000  # stand for the values of a longer column


def quantile_borders(values: np.ndarray, subjects: np.ndarray, min_subjects: int, bins: int) -> np.ndarray:
    count, distinct = min(bins, len(values) // (2 * min_subjects)), np.unique(values)
    if count < 2 or len(distinct) < 2:
        return np.array([])
    tails = np.array([share for share in TAILS if share * len(values) >= 2 * min_subjects])
    quantiles = np.quantile(values, np.r_[np.arange(1, count) / count, tails, 1 - tails], method="lower")
    at = np.clip(np.searchsorted(distinct, quantiles), 1, len(distinct) - 1)
    return _merged(np.unique(between(distinct[at - 1], distinct[at])), values, subjects, min_subjects)


def cluster_borders(values: np.ndarray, subjects: np.ndarray, min_subjects: int, bins: int) -> np.ndarray:
    values = np.clip(values, *safe_range(values, subjects, min_subjects))
    centres = _centres(values, bins)
    return _merged(between(centres[:-1], centres[1:]), values, subjects, min_subjects)


def _merged(borders: np.ndarray, values: np.ndarray, subjects: np.ndarray, min_subjects: int) -> np.ndarray:
    """A bin around a few subjects would give their values away, so it joins the next, and the last the one before."""
    bins = np.searchsorted(borders, values, side="right")
    counts = count_subjects(bins, subjects, len(borders) + 1)
    ends, start = [], 0
    for end, count in enumerate(counts):
        if count >= min_subjects or len(np.unique(subjects[(bins >= start) & (bins <= end)])) >= min_subjects:
            ends.append(end)
            start = end + 1
    return borders[ends[:-1]]


def _centres(values: np.ndarray, count: int) -> np.ndarray:
    from sklearn.cluster import KMeans  # slow to import

    scale = np.abs(values).max() or 1.0  # squares of huge values overflow
    spread = np.sort(values)[:: -(-len(values) // QUANTILES)] / scale
    points, weights = np.unique(spread, return_counts=True)
    if len(points) <= count:
        return points * scale
    with threadpool_limits(1):  # sums come out the same on any machine
        fitted = KMeans(count, n_init=1, random_state=0).fit(points[:, None], sample_weight=weights)
    return np.unique(fitted.cluster_centers_) * scale

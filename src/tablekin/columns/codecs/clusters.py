"""A number as one token: a bin that k-means finds, so that borders fall where values are sparse."""

import numpy as np
from threadpoolctl import threadpool_limits

from tablekin.columns.codecs.bins import Bins
from tablekin.columns.codecs.number import Number
from tablekin.privacy import count_subjects, safe_range

QUANTILES = 20_000  # stand for the values of a longer column


def fit_clusters(values: np.ndarray, subjects: np.ndarray, min_subjects: int, bins: int) -> Number:
    known = ~np.isnan(values)
    present = np.clip(values[known], *safe_range(values[known], subjects[known], min_subjects))
    centres = _centres(present, bins)
    # A centre among a few subjects would give their values away.
    nearest = np.searchsorted(_borders(centres), present)
    centres = centres[count_subjects(nearest, subjects[known], len(centres)) >= min_subjects]
    return Number(digits=(Bins.fit(values, subjects, min_subjects, cuts=_borders(centres)),))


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


def _borders(centres: np.ndarray) -> np.ndarray:
    return centres[:-1] / 2 + centres[1:] / 2

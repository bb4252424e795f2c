"""Total variation and Kolmogorov-Smirnov distances, each beside what a second real sample would score.

That reference comes from balanced repeated replication: the real subjects are split into halves in fifteen ways, and
the distance between halves is scaled to the two samples' sizes. It costs one histogram of the rows.
"""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from tablekin.evaluation.database_view import FOLDS
from tablekin.evaluation.scores import Distance

# The rows of a Hadamard matrix split the folds into halves that are uncorrelated from one split to the next.
HALVES = (reduce(np.kron, [np.array([[1, 1], [1, -1]])] * (FOLDS.bit_length() - 1))[1:] > 0).astype(np.float64)
DEVIATIONS = 4
REFERENCE_BINS = 64

Metric = Callable[[np.ndarray], np.ndarray]


def total_variation(difference: np.ndarray) -> np.ndarray:
    return np.abs(difference).sum(axis=-1) / 2


def largest_gap(difference: np.ndarray) -> np.ndarray:
    return np.abs(difference.cumsum(axis=-1)).max(axis=-1)


def shares(counts: np.ndarray) -> np.ndarray:
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)


def fold_counts(codes: np.ndarray, folds: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(folds * size + codes, minlength=FOLDS * size).reshape(FOLDS, size)


def chance(counts: np.ndarray, metric: Metric, size_ratio: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the upper limit of `metric` for a second sample, from real counts of shape (..., folds, cells)."""
    first, second = HALVES @ counts, (1 - HALVES) @ counts
    splittable = (first.sum(axis=-1) > 0) & (second.sum(axis=-1) > 0)
    scale = np.sqrt(1 + 1 / size_ratio) / 2 if size_ratio else 1.0
    distances = np.where(splittable, metric(shares(first) - shares(second)) * scale, 1)
    smaller = counts.sum(axis=(-1, -2)) * min(size_ratio or 1, 1)
    limit = distances.mean(axis=-1) + DEVIATIONS * distances.std(axis=-1) + 2 / np.maximum(smaller, 1)
    usable = splittable.sum(axis=-1)
    mean = np.where(usable, (distances * splittable).sum(axis=-1) / np.maximum(usable, 1), 1)
    return mean.clip(max=1), limit.clip(max=1)


def between_codes(real: np.ndarray, synthetic: np.ndarray, folds: np.ndarray, size_ratio: float) -> Distance:
    """The total variation distance between two samples of small whole numbers."""
    size = max(real.max(initial=0), synthetic.max(initial=0)) + 1
    counts = fold_counts(real, folds, size)
    value = total_variation(shares(counts.sum(axis=0)) - shares(np.bincount(synthetic, minlength=size)))
    return distance(value, *chance(counts, total_variation, size_ratio))


def between_numbers(real: np.ndarray, synthetic: np.ndarray, folds: np.ndarray, size_ratio: float) -> Distance:
    """The Kolmogorov-Smirnov distance. Neither sample is empty."""
    first, second = np.sort(real), np.sort(synthetic)
    points = np.concatenate([first, second])
    gaps = np.searchsorted(first, points, "right") / len(first) - np.searchsorted(second, points, "right") / len(second)
    edges = np.unique(first[len(first) * np.arange(REFERENCE_BINS) // REFERENCE_BINS])
    counts = fold_counts(np.searchsorted(edges, real), folds, len(edges) + 1)
    return distance(np.abs(gaps).max(), *chance(counts, largest_gap, size_ratio))


def distance(value: float | np.ndarray, reference: float | np.ndarray, limit: float | np.ndarray) -> Distance:
    return Distance(value=rounded(value), reference=rounded(reference), limit=rounded(limit))


def mean_distance(distances: Sequence[Distance]) -> Distance | None:
    figures = [(each.value, each.reference, each.limit) for each in distances]
    return distance(*np.mean(figures, axis=0)) if figures else None


def rounded(figure: float | np.ndarray | np.floating) -> float:
    return round(float(figure), 4)

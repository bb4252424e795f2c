"""Figures with standard errors, and how sure the report must be before it raises an alarm.

An AUC is the Mann-Whitney statistic, O(n log n), with its standard error under the null hypothesis.
"""

import numpy as np

from tablekin.evaluation.fidelity.distances import rounded
from tablekin.evaluation.scores import Closeness, Estimate, Shares
from tablekin.tables import chunks

# Chance passes this many standard errors once in 4,000 times, and a large database has hundreds of figures.
SURE = 3.5
NOTICEABLE_CLOSENESS = 0.53
EXAMPLES = 3


def estimate(value: float | np.floating, error: float | np.floating) -> Estimate:
    return Estimate(value=rounded(value), error=rounded(error))


def at_least(figure: Estimate) -> float:
    return figure.value - SURE * figure.error


def surely_above(first: Estimate, second: Estimate) -> float:
    """By how much the first is above the second at least."""
    return first.value - second.value - SURE * float(np.hypot(first.error, second.error))


def too_close(closeness: Closeness) -> bool:
    figures = closeness.attack_auc, closeness.closer_to_training
    return any(at_least(figure) > 0.5 and figure.value > NOTICEABLE_CLOSENESS for figure in figures)


def excess(shares: Shares) -> float:
    return surely_above(shares.share, shares.reference)


def auc(higher: np.ndarray, lower: np.ndarray) -> float:
    """The chance that a draw from `higher` is above one from `lower`, with ties counting half."""
    ordered = np.sort(lower)
    below = np.searchsorted(ordered, higher, "left") + np.searchsorted(ordered, higher, "right")
    return float(below.mean() / (2 * len(lower)))


def auc_error(first: int, second: int) -> float:
    """The standard error of an AUC between two groups of this many subjects that do not differ."""
    return float(np.sqrt((first + second + 1) / (12 * first * second)))


def share_by_subject(hits: np.ndarray, subjects: np.ndarray, among: np.ndarray) -> Estimate:
    """The mean over subjects of the share of their rows that are hits. Even a share of 0 or 1 has an error."""
    rows, found = np.zeros((2, subjects.max(initial=0) + 1), np.int32)
    for span in chunks.spans(len(subjects)):
        np.add.at(rows, subjects[span][among[span]], np.int32(1))
        np.add.at(found, subjects[span][among[span] & hits[span]], np.int32(1))
    count, total = np.count_nonzero(rows), (found[found > 0] / rows[found > 0]).sum()
    smoothed = (total + 1) / (count + 2)
    error = np.sqrt(smoothed * (1 - smoothed) / (count + 2))
    return _share(total / count, error)


def compare_shares(
    real: np.ndarray, real_groups: np.ndarray, hits: np.ndarray, groups: np.ndarray, rows: np.ndarray
) -> Shares:
    """Of the hits among some real rows and among the synthetic `rows`. The errors are clustered by group.

    A real share of 0 does not show its error, so it gets at least the one that it would have with the synthetic share.
    """
    (reference, real_error, real_count), (share, error, count) = _clustered(real, real_groups), _clustered(hits, groups)
    return Shares(
        share=_share(share, error),
        reference=_share(reference, max(real_error, error * np.sqrt(count / real_count))),
        examples=spread_out(rows[hits]),
    )


def spread_out(rows: np.ndarray) -> tuple[int, ...]:
    """A few of the rows, far apart so that they are seldom of one subject."""
    return tuple(rows[np.linspace(0, len(rows) - 1, min(len(rows), EXAMPLES), dtype=int)].tolist())


def _clustered(hits: np.ndarray, groups: np.ndarray) -> tuple[float, float, int]:
    """The share of hits, its error, and the number of groups. Even a share of 1 has an error."""
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    residuals = np.bincount(codes, hits) - hits.mean() * sizes
    return float(hits.mean()), max(np.linalg.norm(residuals) / len(hits), hits.mean() / len(sizes)), len(sizes)


def _share(value: float, error: float) -> Estimate:
    return Estimate(value=round(float(value), 6), error=round(float(error), 6))

"""Figures with standard errors, and how sure the report must be before it raises an alarm.

An AUC is the Mann-Whitney statistic, O(n log n), with its standard error under the null hypothesis.
"""

import numpy as np

from tablekin.evaluation.fidelity.distances import rounded
from tablekin.evaluation.scores import Closeness, Estimate, ExactMatches
from tablekin.tables import chunks

# Chance passes this many standard errors once in 4,000 times, and a large database has hundreds of figures.
SURE = 3.5
NOTICEABLE_CLOSENESS = 0.53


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


def excess_matches(reuse: ExactMatches) -> float:
    return surely_above(reuse.share, reuse.reference)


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
    return Estimate(value=round(float(total / count), 6), error=round(float(error), 6))

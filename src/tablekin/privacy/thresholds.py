"""Counting by subject: how many hold a value, which rows are in excess, and where a range may end."""

import numpy as np

from tablekin.tables import chunks

OUTSIZE = 2  # times the largest size that enough subjects reach
ORDINARY_ROWS = 10  # no subject with so few is outsize


def count_subjects(groups: np.ndarray, subjects: np.ndarray, size: int) -> np.ndarray:
    """How many different subjects each of `size` groups of rows has."""
    stride = int(subjects.max(initial=0)) + 1
    return np.bincount(np.unique(groups * stride + subjects) // stride, minlength=size)


def cap_contributions(subjects: np.ndarray, min_subjects: int) -> np.ndarray:
    """The rows to learn from: all, but only an even spread of an outsize subject's, which would drown the others."""
    least = subjects.min(initial=0)
    sizes = np.zeros(int(subjects.max(initial=0) - least) + 1, np.int64)
    for span in chunks.spans(len(subjects)):
        np.add.at(sizes, (subjects[span] - least).astype(np.int64), 1)
    chosen = np.ones(len(subjects), bool)
    if sizes.max(initial=0) > ORDINARY_ROWS:
        present = np.flatnonzero(sizes)
        most = int(max(OUTSIZE * _safe_top(sizes[present], present, min_subjects), ORDINARY_ROWS))
        for subject in np.flatnonzero(sizes > most):
            rows = np.flatnonzero(subjects == subject + least)
            chosen[np.delete(rows, np.linspace(0, len(rows) - 1, most, dtype=int))] = False
    return chosen


def safe_range(values: np.ndarray, subjects: np.ndarray, min_subjects: int) -> tuple[float, float]:
    """The range that is left without the most extreme subjects, ending on no single subject's value."""
    low, high = -_safe_top(-values, subjects, min_subjects), _safe_top(values, subjects, min_subjects)
    return min(low, high), max(low, high)


def _safe_top(values: np.ndarray, subjects: np.ndarray, min_subjects: int) -> float:
    descending = np.argsort(-values, kind="stable")
    tops = values[descending[np.sort(np.unique(subjects[descending], return_index=True)[1])]]
    # With very few subjects, cutting `min_subjects` off each end would leave nothing.
    top = tops[min(min_subjects, max(len(tops) // 4, 1)) - 1]
    below = values[values < top]
    if len(np.unique(subjects[values == top])) >= min_subjects or not len(below):
        return float(top)
    return float(top / 2 + below.max() / 2)


def reached_range(values: np.ndarray, subjects: np.ndarray, min_subjects: int) -> tuple[int, int] | None:
    """The lowest and highest whole number that enough subjects reach, or None if subjects are too few."""
    order, ends = np.argsort(values, kind="stable"), []
    for rows in (order, order[::-1]):
        firsts = np.sort(np.unique(subjects[rows], return_index=True)[1])
        if len(firsts) < min_subjects:
            return None
        rank = min(min_subjects - 1, len(firsts) // 2)  # past the middle, it would be the other extreme
        ends.append(int(values[rows[firsts[rank]]]))
    return min(ends), max(ends)

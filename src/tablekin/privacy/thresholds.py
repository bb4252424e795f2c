"""The threshold rule, counted by subject: how many hold a value, which rows are in excess, and where a range may end.

Each function costs a sort or two of the rows.
"""

import numpy as np

from tablekin.tables import chunks
from tablekin.tables.decimals import FLOAT_DIGITS, compose, leading_power, mantissas
from tablekin.tables.frames import distinct

FEW = 4  # times `min_subjects`; fewer subjects cannot spare so many at each end of a range
OUTSIZE = 2  # times the largest size that enough subjects reach
ORDINARY_ROWS = 10  # no subject with so few is outsize


def count_subjects(groups: np.ndarray, subjects: np.ndarray, size: int) -> np.ndarray:
    """How many different subjects each of `size` groups of rows has."""
    stride = int(subjects.max(initial=0)) + 1
    return np.bincount(distinct(groups * stride + subjects) // stride, minlength=size)


def cap_contributions(subjects: np.ndarray, min_subjects: int) -> np.ndarray:
    """The rows to learn from: all, but only an even spread of an outsize subject's, which would drown the others."""
    least = subjects.min(initial=0)
    sizes = np.zeros(int(subjects.max(initial=0) - least) + 1, np.int64)
    for span in chunks.spans(len(subjects)):
        np.add.at(sizes, (subjects[span] - least).astype(np.int64), 1)
    chosen = np.ones(len(subjects), bool)
    if sizes.max(initial=0) > ORDINARY_ROWS:
        present = np.flatnonzero(sizes)
        rank = min(min_subjects, max(len(present) // FEW, 1))
        most = int(max(OUTSIZE * _safe_top(sizes[present], present, rank, min_subjects), ORDINARY_ROWS))
        for subject in np.flatnonzero(sizes > most):
            rows = np.flatnonzero(subjects == subject + least)
            chosen[np.delete(rows, np.linspace(0, len(rows) - 1, most, dtype=int))] = False
    return chosen


def safe_range(values: np.ndarray, subjects: np.ndarray, min_subjects: int) -> tuple[float, float]:
    """The range that is left without the most extreme subjects (top and bottom coding).

    It ends on a value that enough subjects hold, or else on a round number. Of too few subjects it keeps one digit.
    """
    count = len(distinct(subjects))
    if count < min_subjects:
        return _one_digit_range(float(values.min()), float(values.max()))
    rank = _rank(count, min_subjects)
    low, high = sorted(sign * _safe_top(sign * values, subjects, rank, min_subjects) for sign in (-1, 1))
    return low + 0.0, high + 0.0


def reached_range(values: np.ndarray, subjects: np.ndarray, min_subjects: int) -> tuple[int, int] | None:
    """The lowest and highest whole number without the most extreme subjects, or None if subjects are too few."""
    count, order = len(distinct(subjects)), np.argsort(values, kind="stable")
    if count < min_subjects:
        return None
    rank = _rank(count, min_subjects)
    low, high = sorted(int(values[rows[first_rows(subjects[rows])[rank - 1]]]) for rows in (order, order[::-1]))
    return low, high


def first_rows(subjects: np.ndarray) -> np.ndarray:
    """Where each subject first occurs, ascending."""
    return np.sort(np.unique(subjects, return_index=True)[1])


def between(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Round numbers near the middle of each pair. The exact middle would give one value away to who knows the other."""
    middle = low / 2 + high / 2
    powers = np.maximum(leading_power(high / 2 - low / 2), leading_power(np.abs(middle)) - FLOAT_DIGITS + 1)
    rounded = np.sign(middle) * compose(mantissas(np.abs(middle), powers), powers)
    return np.where((low < rounded) & (rounded < high), rounded, middle)


def _rank(count: int, min_subjects: int) -> int:
    """Which of so many subjects, counted from one end, bounds a range. Never the first, if anybody is protected."""
    return min(min_subjects, max(count // FEW, 2))


def _safe_top(values: np.ndarray, subjects: np.ndarray, rank: int, min_subjects: int) -> float:
    descending = np.argsort(-values, kind="stable")
    tops = values[descending[first_rows(subjects[descending])]]
    top, below = tops[rank - 1], values[values < tops[rank - 1]]
    # With nothing below it, all but the most extreme subjects hold it.
    if len(distinct(subjects[values == top])) >= min_subjects or not len(below):
        return float(top)
    if 1 < rank < min_subjects and top in range(-9, 10):  # one digit is told even of fewer subjects
        return float(top)
    return float(between(np.array([below.max()], float), np.array([top], float))[0])


def _one_digit_range(low: float, high: float) -> tuple[float, float]:
    """Numbers of one significant digit: within the range if that leaves one, and else around it."""
    ends = np.array([low, high])
    powers = leading_power(np.where(ends == 0, 1, np.abs(ends)))
    digits = np.round(ends / compose(np.ones(2, int), powers), FLOAT_DIGITS - 2)
    down, up = (compose(whole(digits).astype(int), powers) for whole in (np.floor, np.ceil))
    return (float(up[0]), float(down[1])) if up[0] < down[1] else (float(down[0]), float(up[1]))

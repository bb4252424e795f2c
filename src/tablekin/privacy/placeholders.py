"""Values such as 999999 or 9999-12-31, which many rows hold, far from all others. Nothing is drawn in the gap."""

from typing import NamedTuple

import numpy as np

from tablekin.privacy.thresholds import FEW, count_subjects, safe_range
from tablekin.tables.grid import Grid

FAR = 2  # times the distance between the quartiles of the distinct values
FEWEST_ROWS = 3


class Extent(NamedTuple):
    """The part of a column's range that may be remembered. Its ordinary values lie from `low` to `high`."""

    low: float
    high: float
    placeholders: tuple[float, ...] = ()

    @classmethod
    def fit(cls, values: np.ndarray, subjects: np.ndarray, min_subjects: int, grid: Grid) -> "Extent":
        """`values` are some, and none is missing."""
        whole = cls(*_range(values, subjects, min_subjects, grid))
        distinct, groups, counts = np.unique(values, return_inverse=True, return_counts=True)
        shared = (count_subjects(groups, subjects, len(distinct)) >= min_subjects) & (counts >= FEWEST_ROWS)
        inside = (distinct >= whole.low) & (distinct <= whole.high)
        distinct, shared = distinct[inside], shared[inside]
        below, above = _far_at_start(distinct, shared), _far_at_start(-distinct[::-1], shared[::-1])
        if not below and not above:
            return whole
        ordinary = (values > (distinct[below - 1] if below else -np.inf)) & (
            values < (distinct[-above] if above else np.inf)
        )
        if len(np.unique(subjects[ordinary])) < FEW * min_subjects:  # their range must give nobody away
            return whole
        low, high = _range(values[ordinary], subjects[ordinary], min_subjects, grid)
        far = np.r_[distinct[:below], distinct[len(distinct) - above :]]
        return cls(max(low, whole.low), min(high, whole.high), tuple(far.tolist()))

    @property
    def ends(self) -> tuple[float, float]:
        return min((self.low, *self.placeholders)), max((self.high, *self.placeholders))

    def clip(self, values: np.ndarray) -> np.ndarray:
        values = np.clip(values, *self.ends)
        return np.where(np.isin(values, self.placeholders), values, np.clip(values, self.low, self.high))


def _range(values: np.ndarray, subjects: np.ndarray, min_subjects: int, grid: Grid) -> tuple[float, float]:
    low, high = safe_range(values, subjects, min_subjects)
    low, high = float(grid.up(np.array(low))), float(grid.down(np.array(high)))
    return min(low, high), max(low, high)


def _far_at_start(distinct: np.ndarray, shared: np.ndarray) -> int:
    """How many of the ascending values are all shared, and come before a wide gap."""
    quarter = len(distinct) // 4
    if not quarter:
        return 0
    halves = distinct / 2  # so that no difference overflows
    wide = np.diff(halves[: quarter + 1]) / FAR > halves[-1 - quarter] - halves[quarter]
    return int(np.flatnonzero(wide & np.logical_and.accumulate(shared[:quarter])).max(initial=-1)) + 1

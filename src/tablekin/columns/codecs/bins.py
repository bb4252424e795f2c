"""The vocabulary of one digit: a code for each common value or range of values, and a last one for missing."""

from functools import cached_property

import numpy as np

from tablekin.columns.codecs.grid import Grid
from tablekin.columns.codecs.placeholders import Extent
from tablekin.privacy import count_subjects
from tablekin.record import Record
from tablekin.tables.bucketize import Bucketizer

MAX_POINTS = 160
QUANTILES = 100
POINT_SHARE = 0.004
TAILS = (0.0005, 0.0015, 0.004)  # finer bins where quantiles are widest

# The mean of an exponential density on [0, 1], by its rate; an even count keeps rate 0 out.
_RATES = np.linspace(-12, 12, 200)
_MEANS = 1 / (1 - np.exp(-_RATES)) - 1 / _RATES


class Bins(Record):
    low: tuple[float, ...]
    high: tuple[float, ...]
    tilt: tuple[float, ...]  # the rate of the exponential density within each bin
    shares: tuple[float, ...]  # of each code; one with no share is never drawn
    grid: Grid = Grid(step=1)
    ordered: bool = True

    @classmethod
    def fit(cls, values: np.ndarray, subjects: np.ndarray, min_subjects: int, cuts: np.ndarray | None = None) -> "Bins":
        known = ~np.isnan(values)
        if not known.any():
            return cls.points(np.array([]), np.array([1.0]))
        present, subjects, grid = values[known], subjects[known], Grid.fit(values)
        extent = Extent.fit(present, subjects, min_subjects, grid)
        bottom, top = extent.ends
        distinct, groups, counts = np.unique(present, return_inverse=True, return_counts=True)
        common = (
            (count_subjects(groups, subjects, len(distinct)) >= min_subjects) & (distinct >= bottom) & (distinct <= top)
        )
        if len(distinct) > MAX_POINTS:
            common &= counts >= max(POINT_SHARE * len(present), 3)
        common |= np.isin(distinct, extent.placeholders)
        present = extent.clip(present)
        cuts = _cuts(present[~common[groups]], len(present), min_subjects) if cuts is None else cuts
        starts = np.unique(np.r_[bottom, extent.low, distinct[common], grid.above(distinct[common]), grid.up(cuts)])
        starts = starts[starts <= top]
        used, codes = np.unique(np.searchsorted(starts, present, side="right") - 1, return_inverse=True)
        low, high, sizes = starts[used], np.append(grid.below(starts[1:]), top)[used], np.bincount(codes)
        high = np.where(low <= extent.high, np.minimum(high, extent.high), high)
        with np.errstate(invalid="ignore", divide="ignore"):
            middle = (np.bincount(codes, present - low[codes]) / sizes + grid.step / 2) / (high - low + grid.step)
        telling = (count_subjects(codes, subjects, len(used)) < max(min_subjects, 3)) | (low == high)
        tilt = np.where(telling, 0, np.interp(middle, _MEANS, _RATES).round(1))
        shares = np.append(sizes, (~known).sum()) / len(values)
        return cls(low=low.tolist(), high=high.tolist(), tilt=tilt.tolist(), shares=shares.tolist(), grid=grid)

    @classmethod
    def points(cls, values: np.ndarray, shares: np.ndarray, ordered: bool = True) -> "Bins":
        points = values.tolist()
        return cls(low=points, high=points, tilt=(0,) * len(points), shares=shares.tolist(), ordered=ordered)

    @property
    def missing(self) -> int:
        """The code for a missing value."""
        return len(self.low)

    @cached_property
    def lows(self) -> np.ndarray:
        return np.array([*self.low, np.nan])

    @cached_property
    def highs(self) -> np.ndarray:
        return np.array([*self.high, np.nan])

    @cached_property
    def possible(self) -> np.ndarray:
        return np.array(self.shares) > 0

    @cached_property
    def _bucketizer(self) -> Bucketizer:
        return Bucketizer(np.maximum(self.highs[:-2] / 2 + self.lows[1:-1] / 2, np.nextafter(self.highs[:-2], np.inf)))

    @cached_property
    def _are_points(self) -> bool:
        return self.low == self.high

    @cached_property
    def _slopes(self) -> tuple[np.ndarray, np.ndarray]:
        rates = np.array([*self.tilt, 0]) + 1e-6
        return rates, np.expm1(rates)

    def encode(self, values: np.ndarray) -> np.ndarray:
        """A value that no bin holds gets the nearest bin's code."""
        return np.where(np.isnan(values), self.missing, self._bucketizer(values))

    def allowed(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """[rows, codes]: which codes hold a value within each row's limits. Missing is within any limits."""
        low, high = self.grid.up(low)[:, None], self.grid.down(high)[:, None]
        return self.possible & ~(np.maximum(self.lows, low) > np.minimum(self.highs, high))

    def draw(self, codes: np.ndarray, low: np.ndarray, high: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        """A value within each code and each row's limits. Where they disagree, the limits win."""
        low, high = self.grid.up(low), self.grid.down(high)
        start, end = np.clip(self.lows[codes], low, high), np.clip(self.highs[codes], low, high)
        if self._are_points:
            return start
        rates, growths = self._slopes
        along = np.log1p(uniform * growths[codes]) / rates[codes]
        return np.clip(self.grid.down(start + along * (end - start + self.grid.step)), start, end)


def _cuts(values: np.ndarray, rows: int, min_subjects: int) -> np.ndarray:
    """Quantile borders that fall between two values, so that they repeat none."""
    count = int(min(QUANTILES * len(values) / rows + 1, QUANTILES, len(values) / (2 * min_subjects)))
    distinct = np.unique(values)
    if count < 2 or len(distinct) < 2:
        return np.array([])
    tails = np.array([share for share in TAILS if share * len(values) >= 2 * min_subjects])
    quantiles = np.quantile(values, np.r_[np.arange(1, count) / count, tails, 1 - tails], method="lower")
    at = np.clip(np.searchsorted(distinct, quantiles), 1, len(distinct) - 1)
    return distinct[at - 1] / 2 + distinct[at] / 2

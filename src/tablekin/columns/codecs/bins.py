"""The vocabulary of one digit: a code for each common value or range of values, and a last one for missing."""

from functools import cached_property

import numpy as np

from tablekin.privacy import Extent, Statistics
from tablekin.record import Record
from tablekin.tables.bucketize import Bucketizer
from tablekin.tables.grid import Grid, just_above

MAX_POINTS = 160
QUANTILES = 100
POINT_SHARE = 0.004

# The mean of an exponential density on [0, 1], by its rate; an even count keeps rate 0 out.
_RATES = np.linspace(-12, 12, 200)
_MEANS = 1 / (1 - np.exp(-_RATES)) - 1 / _RATES


class Bins(Record):
    """Ascending ranges of values, each with a code. A range whose ends are equal is a point."""

    low: tuple[float, ...]
    high: tuple[float, ...]
    tilt: tuple[float, ...]  # the rate of the exponential density within each bin
    shares: tuple[float, ...]  # of each code; one with no share is never drawn
    grid: Grid = Grid(step=1)
    ordered: bool = True

    @classmethod
    def fit(cls, statistics: Statistics, borders: np.ndarray | None = None) -> "Bins":
        """A point for each common value, and between the `borders`, by default quantiles, a bin for the others."""
        present = statistics.present()
        if not present.rows:
            return cls.points(np.array([]), np.array([1.0]))
        extent = present.extent(grid := present.grid())
        (bottom, top), points = extent.ends, _points(present, extent)
        if borders is None:
            others = present.where(lambda values: ~np.isin(values, points)).map(extent.clip)
            borders = others.quantile_borders(int(min(QUANTILES * others.rows / present.rows + 1, QUANTILES)))
        starts = np.unique(np.r_[bottom, extent.low, points, grid.above(points), grid.up(borders)])
        starts, clipped = starts[starts <= top], present.map(extent.clip)

        def code(values: np.ndarray) -> np.ndarray:
            return np.searchsorted(starts, values, side="right") - 1

        sizes = clipped.map(code).counts(len(starts))
        offsets = clipped.means(len(starts), code, lambda values: values - starts[code(values)])[used := sizes > 0]
        low, high = starts[used], np.append(grid.below(starts[1:]), top)[used]
        high = np.where(low <= extent.high, np.minimum(high, extent.high), high)
        with np.errstate(invalid="ignore", divide="ignore"):
            middle = (offsets + grid.step / 2) / (high - low + grid.step)
        tilt = np.where(np.isnan(offsets) | (low == high), 0, np.interp(middle, _MEANS, _RATES).round(1))
        # Between two points there may be room for just one rare value. Unless it is a digit, it joins the bin before.
        is_rare = (low == high) & ~clipped.map(code).is_common(len(starts))[used] & ~np.isin(low, range(-9, 10))
        kept = np.flatnonzero(~is_rare | (low == low[0]))
        shares = np.append(np.add.reduceat(sizes[used], kept), statistics.rows - present.rows) / statistics.rows
        low, high, tilt = (each[kept].tolist() for each in (low, high, tilt))
        return cls(low=low, high=high, tilt=tilt, shares=shares.tolist(), grid=grid)

    @classmethod
    def even(cls, low: float, high: float, grid: Grid, missing: float) -> "Bins":
        """One bin, in which all values are equally likely."""
        low, high = grid.down(np.array([low, high])).tolist()
        return cls(low=(low,), high=(high,), tilt=(0,), shares=(1 - missing, missing), grid=grid)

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
        return Bucketizer(np.maximum(self.highs[:-2] / 2 + self.lows[1:-1] / 2, just_above(self.highs[:-2])))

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


def _points(present: Statistics, extent: Extent) -> np.ndarray:
    """The values that get a code of their own."""
    frequent, (bottom, top) = present.frequent(), extent.ends
    chosen = (frequent.values >= bottom) & (frequent.values <= top)
    if len(frequent.values) + frequent.rare_values > MAX_POINTS:
        chosen &= frequent.rows >= max(POINT_SHARE * present.rows, 3)
    return np.union1d(frequent.values[chosen], extent.placeholders)

"""Finds the structural zeros of a contingency table: the cells that the data avoids far beyond chance.

It is a scan statistic: a cell is avoided if some box around it is empty, though independence would have put many
subjects there. How many is calibrated by cross-validation. A table costs one pass over the rows, and a fixed number of
operations for each cell.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import ndimage

from tablekin.expressions.ast import Term
from tablekin.planning.plan import Axis
from tablekin.privacy import Statistics
from tablekin.tables.frames import distinct
from tablekin.tables.grid import just_above

MAX_LABELS = 400
BINS = 40
RADII = np.array([0, 1, 2, 4, 8, 16, 4 * BINS])  # of the boxes, in bins; the last spans any axis
EXPECTED = 8  # subjects that chance would have put into an empty box
FOLDS = 4
MISTAKES = 0.005  # the share of unseen real rows that one table may refuse
SIGNIFICANCE = 10  # a table of independent columns has any zeros with odds of e^-10


class Unit:
    """A way to count the evidence of rows: one for each row, for each subject, or for each parent."""

    def __init__(self, holders: np.ndarray) -> None:
        units, self.of_rows = np.unique(holders, return_inverse=True)
        self.count = len(units)


def fit_axis(term: Term, is_ordered: bool, statistics: Statistics) -> Axis:
    """Enough subjects hold each label and each bin. A number that is common has a bin to itself."""
    frequent = statistics.frequent()
    if not is_ordered:
        commonest = np.argsort(-frequent.rows, kind="stable")[:MAX_LABELS]
        return Axis(term=term, marks=np.sort(frequent.values[commonest]).tolist())
    present = statistics.present()
    is_few = len(frequent.values) + frequent.rare_values <= BINS
    points = frequent.values[is_few | (frequent.rows * BINS >= present.rows)]
    others = present.where(lambda values: ~np.isin(values, points))
    quantiles = others.quantile_borders(BINS * others.rows // max(present.rows, 1))
    borders = np.unique(np.r_[points, just_above(points), quantiles])
    is_common = present.map(lambda values: np.searchsorted(borders, values, "right")).is_common(len(borders) + 1)
    return Axis(term=term, marks=np.append(-np.inf, borders)[is_common][1:].tolist(), ordered=True)


@dataclass(eq=False)
class Margin:
    """One variable of a contingency table: each real row's cell on its axis, and who holds the cells."""

    axis: Axis
    cells: np.ndarray
    units: tuple[Unit, ...]

    def __post_init__(self) -> None:
        self._shares: dict[Unit, np.ndarray] = {}

    @cached_property
    def windows(self) -> tuple[np.ndarray, np.ndarray]:
        """The first cell of the window around each cell, and the one after its last: both [radii, cells]."""
        cells, missing = np.arange(self.axis.size), self.axis.size - 1
        radii = (RADII[:, None] if self.axis.ordered else np.zeros((1, 1), int)) * (cells < missing)
        return np.maximum(cells - radii, 0), np.maximum(np.minimum(cells + radii + 1, missing), cells + 1)

    @cached_property
    def _covers(self) -> np.ndarray:
        """[windows, cells]"""
        starts, stops, cells = *(each.reshape(-1, 1) for each in self.windows), np.arange(self.axis.size)
        return ((cells >= starts) & (cells < stops)).astype(np.float32)

    @cached_property
    def places(self) -> np.ndarray:
        """The cells on a line, with a gap between any two that are not neighbours."""
        cells = np.arange(self.axis.size)
        return cells + (cells == cells[-1]) if self.axis.ordered else 2 * cells

    @cached_property
    def holders(self) -> np.ndarray:
        """For each window, the fewest units of any sort that have a row in it."""
        return np.min([self.shares(unit) * unit.count for unit in self.units], axis=0)

    def sums(self, table: np.ndarray) -> np.ndarray:
        """The table's rows, added up over each window."""
        if not self.axis.ordered:
            return table
        return self._covers @ table

    def shares(self, unit: Unit) -> np.ndarray:
        """For each window, the share of the units that have a row in it."""
        if unit not in self._shares:
            size, (starts, stops) = self.axis.size, self.windows
            holders, cells = np.divmod(distinct(unit.of_rows * size + self.cells), size)
            # A unit counts at its first cell in the window, which is the one whose predecessor lies before it.
            after = np.where(np.diff(holders, prepend=-1) > 0, 0, np.roll(cells, 1) + 1)
            firsts = np.bincount(after * (size + 1) + cells + 1, minlength=size * (size + 1)).reshape(size, -1)
            running = firsts.cumsum(0).cumsum(1)
            held = running[starts, stops] - running[starts, starts]
            self._shares[unit] = (held.ravel() / unit.count).astype(np.float32)
        return self._shares[unit]


@dataclass(frozen=True)
class Contingency:
    """The contingency table of two variables. Its arrays are [first's cells, second's cells]."""

    first: Margin
    second: Margin
    statistics: Callable[[np.ndarray], Statistics]  # of a value for each row
    folds: np.ndarray  # each row's, from 0 to `FOLDS` - 1; a subject's rows share one

    @property
    def shape(self) -> tuple[int, int]:
        return self.first.axis.size, self.second.axis.size

    @property
    def cells(self) -> np.ndarray:
        return self.first.cells.astype(np.int64) * self.shape[1] + self.second.cells

    def structural_zeros(self) -> np.ndarray:
        """Which cells are avoided."""
        first, second = self.first, self.second
        by_fold = np.bincount(self.cells * FOLDS + self.folds, minlength=FOLDS * math.prod(self.shape))
        by_fold = by_fold.reshape(*self.shape, FOLDS).transpose(2, 0, 1).astype(np.float32)
        expected = reduce(
            np.minimum,
            (np.outer(first.shares(unit) * unit.count, second.shares(unit)) for unit in {*first.units, *second.units}),
        )
        evidence = self._evidence(rows := by_fold.sum(0), expected)
        # Among many boxes, some are empty by luck (Bonferroni's correction).
        most = evidence.max()
        if most < SIGNIFICANCE or most < SIGNIFICANCE + math.log1p(np.count_nonzero(expected >= SIGNIFICANCE)):
            return np.zeros(self.shape, bool)
        # Chance is a poor guide where rows come in clusters. So ask how much evidence real rows would have had against
        # them, had their subjects not been seen, and demand more than that.
        against = np.array([self._evidence(rows - fold, expected) for fold in by_fold])
        return evidence > max(EXPECTED, np.quantile(against, 1 - MISTAKES, weights=by_fold, method="inverted_cdf"))

    @cached_property
    def _is_common(self) -> np.ndarray:
        return self.statistics(self.cells).is_common(math.prod(self.shape)).reshape(self.shape)

    def _evidence(self, rows: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """For each cell, the most subjects that chance would have put into an empty box around it."""
        boxes = expected * (self.first.sums(self.second.sums(rows.T).T) == 0)
        evidence = (
            boxes.reshape(-1, self.shape[0], boxes.shape[1]).max(0).reshape(self.shape[0], -1, self.shape[1]).max(1)
        )
        if self.first.axis.ordered or self.second.axis.ordered or boxes.sum() <= EXPECTED:
            return evidence
        # A label with no rare partner is unlikely to have an unseen one (Good-Turing), so its zeros are one box.
        is_rare = (rows > 0) & ~self._is_common
        pooled = [
            np.minimum(boxes.sum(along, keepdims=True), holders) * ~is_rare.any(along, keepdims=True)
            for along, holders in ((1, self.first.holders[:, None]), (0, self.second.holders))
        ]
        return np.maximum(evidence, np.maximum(*pooled) * (rows == 0))

    def without_outliers(self, zeros: np.ndarray) -> np.ndarray:
        """With the holes filled that too few subjects make, as a hole would tell their values."""
        places = np.ix_(self.first.places, self.second.places)
        avoided, free = np.zeros((2, self.first.places[-1] + 1, self.second.places[-1] + 1), bool)
        avoided[places], free[places] = zeros, ~zeros
        regions, count = ndimage.label(free)
        is_rare = ~self.statistics(regions[places].ravel()[self.cells]).is_common(count + 1)
        return zeros | (is_rare[regions] & np.isin(regions, regions[ndimage.binary_dilation(avoided)]))[places]

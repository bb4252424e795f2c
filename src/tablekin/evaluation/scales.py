"""Columns as numbers, ranks and quantile bins, on scales that are fitted to the real data. One sort a column."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.evaluation.casting import is_quantity, numbers
from tablekin.evaluation.database_view import DatabaseView
from tablekin.evaluation.structure import learned_columns
from tablekin.privacy import Statistics, ValueStatistics

MAX_BINS = 10
CODES = MAX_BINS + 2  # the bins, then "other", then "missing"
ROWS_PER_CELL = 10
FEWEST_POOLED_ROWS = 3
DENSE_ROWS = 10  # for each value
DENSE_GAP = 3  # times the smallest


@dataclass(frozen=True)
class Quantity:
    """The scale of a column whose values have an order: its real values, sorted."""

    ordered: np.ndarray

    def values(self, column: pa.ChunkedArray) -> np.ndarray:
        return numbers(column)

    def bins(self, values: np.ndarray, count: int) -> np.ndarray:
        """Quantile bins. A value that fills a bin by itself, such as a frequent 0, shares it with no other."""
        edges = self.quantiles(count)
        edges = np.unique(np.where(np.diff(edges, prepend=self.ordered[:1]) == 0, np.nextafter(edges, np.inf), edges))
        return np.where(np.isnan(values), count + 1, np.searchsorted(edges, values, side="right"))

    def ranks(self, values: np.ndarray) -> np.ndarray:
        """From 0 to 1, so that no column weighs more for its unit or its outliers."""
        if not len(self.ordered):
            return values * 0
        knots, ranks = self._knots
        return np.where(np.isnan(values), np.nan, np.interp(values, knots, ranks))

    @property
    def is_dense(self) -> bool:
        """Whether the values nearly fill a grid, as ages do, or are few, as election days are. Salaries are neither."""
        gaps = np.diff(np.unique(self.ordered))
        return DENSE_ROWS * len(gaps) <= len(self.ordered) or bool(np.median(gaps) <= DENSE_GAP * gaps.min())

    def quantiles(self, count: int) -> np.ndarray:
        return self.ordered[len(self.ordered) * np.arange(1, count) // count] if len(self.ordered) else self.ordered

    @cached_property
    def _knots(self) -> tuple[np.ndarray, np.ndarray]:
        knots = np.unique(np.r_[self.ordered[0], self.quantiles(100), self.ordered[-1]])
        below, through = np.searchsorted(self.ordered, knots), np.searchsorted(self.ordered, knots, side="right")
        return knots, (below + through) / (2 * len(self.ordered))


@dataclass(frozen=True)
class Categories:
    """The scale of a column of labels: those that enough subjects hold, commonest first, and one for all others."""

    common: pa.Array

    def values(self, column: pa.ChunkedArray) -> np.ndarray:
        missing = np.asarray(column.is_null(), bool)
        if not len(self.common):
            return np.where(missing, np.nan, 0.0)
        return np.where(missing, np.nan, np.asarray(pc.index_in(column, self.common).fill_null(len(self.common))))

    def bins(self, values: np.ndarray, count: int) -> np.ndarray:
        return np.where(np.isnan(values), count + 1, np.minimum(values, count)).astype(np.int64)


Scale = Quantity | Categories


class Scales:
    """The scale of every learned column, fitted when first needed on a sample of the real rows."""

    def __init__(self, real: DatabaseView, min_subjects: int, max_rows: int) -> None:
        self._real, self._min_subjects, self._max_rows = real, min_subjects, max_rows
        self._fitted: dict[str, dict[str, Scale]] = {}

    def of(self, name: str) -> dict[str, Scale]:
        if name not in self._fitted:
            table, rows = self._real.schema.tables[name], self._real.sample(name, self._max_rows)
            self._fitted[name] = {column: self._fit(name, column, rows) for column in learned_columns(table)}
        return self._fitted[name]

    def values(self, view: DatabaseView, name: str, column: str, rows: np.ndarray) -> np.ndarray:
        return self.of(name)[column].values(view.column(name, column, rows))

    def bins(self, view: DatabaseView, name: str, columns: list[str], rows: np.ndarray, count: int) -> np.ndarray:
        """(columns, rows), each below `CODES`."""
        binned = [self.of(name)[column].bins(self.values(view, name, column, rows), count) for column in columns]
        return np.array(binned, np.int32).reshape(len(columns), len(rows))

    def value_statistics(self, values: pa.ChunkedArray, subjects: np.ndarray) -> ValueStatistics:
        """The gate to real values in their own type."""
        return ValueStatistics(values, subjects, self._min_subjects)

    def statistics(self, name: str, rows: np.ndarray, values: np.ndarray) -> Statistics:
        """Puts `values`, one for each of these real rows, behind the gate. An unprotected row is its own subject."""
        subjects = self._real.subjects(name)[rows] if self._real.schema.tables[name].protect else rows
        return Statistics(values, subjects, self._min_subjects)

    def _fit(self, name: str, column: str, rows: np.ndarray) -> Scale:
        cells = self._real.column(name, column, rows)
        if is_quantity(self._real.schema.tables[name].columns[column], cells.type):
            values = numbers(cells)
            return Quantity(np.sort(values[~np.isnan(values)]))
        if cells.null_count == len(cells) or pa.types.is_nested(cells.type):
            return Categories(pa.nulls(0))
        distinct = pc.unique(cells).drop_null()
        codes = np.asarray(pc.index_in(cells, distinct).fill_null(len(distinct)), np.int64)
        statistics = self.statistics(name, rows, codes)
        order = np.argsort(-statistics.counts(len(distinct) + 1)[:-1], kind="stable")
        return Categories(distinct.take(order[statistics.is_common(len(distinct) + 1)[order]]))


class PooledScales(Scales):
    """Scales whose labels are ranked by the real and the synthetic rows alike.

    Ranks from the real rows alone would favour those very rows, and a detector would tell them from any others.
    """

    def __init__(self, real: DatabaseView, synthetic: DatabaseView, max_rows: int) -> None:
        super().__init__(real, 1, max_rows)
        self._synthetic = synthetic

    def _fit(self, name: str, column: str, rows: np.ndarray) -> Scale:
        scale, views = super()._fit(name, column, rows), (self._real, self._synthetic)
        if isinstance(scale, Quantity) or not self._real.schema.tables[name].synthesize:
            return scale
        size, labels = min(len(rows), self._synthetic.size(name)), len(scale.common)
        codes = [scale.values(view.column(name, column, view.sample(name, size))) for view in views]
        counts = np.array([np.bincount(each[each < labels].astype(int), minlength=labels) for each in codes])
        # The common labels come by their real counts, so ties are broken at random.
        order = np.lexsort((self._real.random("ties").random(labels), -counts.sum(axis=0)))
        return Categories(scale.common.take(order[counts.min(axis=0)[order] >= FEWEST_POOLED_ROWS]))


def bin_count(rows: int) -> int:
    """Fewer bins for few rows, so that the cells of a pair of columns are not mostly empty."""
    return int(np.clip(np.sqrt(rows / ROWS_PER_CELL), 2, MAX_BINS))

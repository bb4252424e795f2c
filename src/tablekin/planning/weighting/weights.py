"""Importance weights of rows, for training and for sampling: ready ones, or a target histogram over the real one.

It takes one pass over the rows. Weights above the cap are cut, and their excess is spread over the others.
"""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from tablekin.errors import TablekinError, unknown_name
from tablekin.kinds import Kind
from tablekin.planning.plan import Column, Part, Plan
from tablekin.planning.structure.origins import is_made_up, origin_of
from tablekin.planning.weighting.settings import Weighting
from tablekin.tables.frames import View

BINS, SMOOTHED_BINS = 10, 50
FLAT_CAP = 100
TRUTHS = {"true": 1, "yes": 1, "false": 0, "no": 0}


def row_weights(weighting: Weighting, plan: Plan, rows: View) -> np.ndarray:
    """A weight for each of a table's real rows, with a mean of 1."""
    part = plan.parts[rows.name]
    if weighting.column:
        check_columns(weighting, plan, part)
        weights = ready_weights(weighting, part, rows)
    else:
        histogram = Histogram(weighting, plan, part, rows.__getitem__)
        cells = histogram.cells(rows)
        counts = np.bincount(cells, minlength=histogram.size)
        boosts = histogram.target(counts) * len(rows) / counts.clip(1)
        # A bin of a few subjects must not be learned by heart.
        common = part.statistics(rows, cells).is_common(histogram.size)
        weights = np.minimum(boosts, boosts[common].max(initial=1))[cells]
    if len(weights) and not weights.any():
        raise TablekinError(f"The weights of table {part.table!r} leave no row. Check their labels and bins.")
    return weights / weights.mean() if len(weights) else weights


def ready_weights(weighting: Weighting, part: Part, rows: View) -> np.ndarray:
    """A missing weight counts as none."""
    weights = np.nan_to_num(rows[str(weighting.column)]) + part.columns[str(weighting.column)].numbering.origin
    if (weights < 0).any():
        raise TablekinError(f"Column {weighting.column!r} of table {part.table!r} has negative weights.")
    if weighting.cap and weights.any():
        return _capped(weights, np.full(len(weights), weighting.cap / len(weights))) * weights.sum()
    return weights


def check_columns(weighting: Weighting, plan: Plan, part: Part) -> None:
    for name in filter(None, (weighting.column, *weighting.by)):
        if name not in part.columns:
            raise unknown_name(f"column of table {part.table!r}", name, part.columns)
        column, is_made = origin_of(plan, part, name), is_made_up(plan, part.columns[name].origin)
        if is_made or (weighting.column and (column.numbering.hashed or column.kind == Kind.DATETIME)):
            raise TablekinError(
                f"Table {part.table!r} cannot be weighted by column {name!r}, which is of kind {column.kind}. "
                f"Choose {'a column of numbers' if weighting.column else 'a category, a number or a date'}."
            )


@dataclass(frozen=True)
class _Axis:
    """The bins of one column."""

    column: str
    marks: np.ndarray  # the edges of the bins or, with no order, their values
    ordered: bool

    def __len__(self) -> int:
        return len(self.marks) - self.ordered

    def bins(self, values: np.ndarray, nearest: bool) -> np.ndarray:
        """-1 outside. A bin holds its lower edge, and the last one both."""
        if not self.ordered:
            return pd.Index(self.marks).get_indexer(values)
        inside = ~np.isnan(values) if nearest else (values >= self.marks[0]) & (values <= self.marks[-1])
        return np.where(inside, np.searchsorted(self.marks[1:-1], values, side="right"), -1)


class Histogram:
    """The bins of one or two columns as numbered cells. The last cell holds whatever lies outside, or is missing."""

    def __init__(self, weighting: Weighting, plan: Plan, part: Part, values: Callable[[str], np.ndarray]) -> None:
        """`values` gives a column's values, for the labels and the range that the weighting leaves open."""
        check_columns(weighting, plan, part)
        self.weighting, self.table = weighting, part.table
        try:
            heights = np.array(weighting.histogram, float)
        except ValueError:
            raise self._fault("the rows of `histogram` differ in length") from None
        sizes = heights.shape if heights.size and heights.ndim == len(weighting.by) else [None] * len(weighting.by)
        self.axes = [
            self._axis(name, origin_of(plan, part, name), values(name), size)
            for name, size in zip(weighting.by, sizes, strict=True)
        ]
        self.shape = tuple(map(len, self.axes))
        self.size = math.prod(self.shape) + 1
        if heights.size and (heights.shape != self.shape or not heights.any()):
            raise self._fault(f"`histogram` needs {' by '.join(map(str, self.shape))} heights, not all of them 0")
        if weighting.smoothing and not any(axis.ordered for axis in self.axes):
            raise self._fault("`smoothing` is for numbers and dates")
        self.heights = heights.ravel() if heights.size else np.ones(self.size - 1)
        self.cap = weighting.cap or (np.inf if weighting.shares or heights.size else FLAT_CAP)

    def check_labels(self, known: Callable[[str], np.ndarray | None]) -> None:
        """Refuses a label that is not among its column's `known` values, if those can be listed."""
        for axis in self.axes:
            written, values = list(self.weighting.shares) or self.weighting.bins_of(axis.column), known(axis.column)
            if isinstance(written, list | tuple) and values is not None and not axis.ordered:
                for place in np.flatnonzero(~np.isin(axis.marks, values)):
                    raise self._fault(
                        f"{str(written[place])!r} is no label of column {axis.column!r}, or too rare a one"
                    )

    def cells(self, rows: View) -> np.ndarray:
        bins = np.array([axis.bins(rows[axis.column], self.weighting.outside == "nearest") for axis in self.axes])
        return np.where((bins < 0).any(0), self.size - 1, np.ravel_multi_index(tuple(bins.clip(0)), self.shape))

    def target(self, counts: np.ndarray) -> np.ndarray:
        """Each cell's share once it is weighted, from the rows that it has now. An empty cell stays empty."""
        found = counts / (counts.sum() or 1)
        return _capped(self.wanted(counts) * (counts > 0), np.where(counts > 0, self.cap, 0) * found)

    def wanted(self, counts: np.ndarray) -> np.ndarray:
        """The shares that were asked for, before the cap."""
        if shares := list(self.weighting.shares.values()):
            return np.append(shares, max(round(1 - sum(shares), 6), 0))
        inside, outside = counts[:-1].astype(float), counts[-1] * (self.weighting.outside != "drop")
        power = 1 if self.weighting.strength == "inverse" else 0.5
        wanted = inside * (self.heights / np.maximum(self._smoothed(inside), 1e-30)) ** power
        wanted *= inside.sum() / (wanted.sum() or 1)
        return np.append(wanted, outside) / (wanted.sum() + outside or 1)

    def _smoothed(self, counts: np.ndarray) -> np.ndarray:
        """Label distribution smoothing (Yang et al. 2021): a bin is only as rare as its neighbourhood."""
        grid = counts.reshape(self.shape)
        for place, axis in enumerate(self.axes):
            if axis.ordered and self.weighting.smoothing:
                steps = np.arange(len(axis)) / self.weighting.smoothing
                kernel = np.exp(-0.5 * (steps - steps[:, None]) ** 2)
                grid = np.moveaxis(np.tensordot(kernel / kernel.sum(1, keepdims=True), grid, (1, place)), 0, place)
        return grid.ravel()

    def _axis(self, name: str, column: Column, values: np.ndarray, size: int | None) -> _Axis:
        bins, known = list(self.weighting.shares) or self.weighting.bins_of(name), values[~np.isnan(values)]
        ordered = column.kind.is_ordered and not self.weighting.shares
        if isinstance(bins, list | tuple):
            marks = np.array([self._number(mark, name, column) for mark in bins])
            if len(np.unique(marks)) < max(len(marks), 1 + ordered) or (ordered and (np.diff(marks) < 0).any()):
                raise self._fault(f"the bins of {name!r} must be {'rising edges' if ordered else 'different labels'}")
            return _Axis(name, marks, ordered)
        if not len(known):
            raise self._fault(f"column {name!r} has no values that enough subjects hold (`privacy.min_subjects`)")
        if not ordered:
            if size:
                raise self._fault(f"`bins` must list the labels of {name!r}, in the order of `histogram`")
            return _Axis(name, np.unique(known), ordered)
        count = bins or size or (SMOOTHED_BINS if self.weighting.smoothing else BINS)
        return _Axis(name, np.linspace(known.min(), known.max(), count + 1), ordered)

    def _number(self, mark: object, name: str, column: Column) -> float:
        text = str(mark)
        if column.numbering.hashed:
            return float(column.numbering.numbers(pa.chunked_array([[text]]))[0])
        if text.lower() in TRUTHS:
            return TRUTHS[text.lower()]
        with contextlib.suppress(ValueError):
            if column.kind != Kind.DATETIME and not np.isnan(float(text)):
                return float(text) - column.numbering.origin
        with contextlib.suppress(ValueError):
            return pd.Timestamp(text).timestamp()
        raise self._fault(f"{text!r} is no value that column {name!r} could have")

    def _fault(self, reason: str) -> TablekinError:
        return TablekinError(f"The weights of table {self.table!r} cannot be used: {reason}.")


def _capped(shares: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Shares that add up to 1. What is over its limit goes to the others, in proportion."""
    full = np.zeros(len(shares), bool)
    while rest := shares[~full].sum():
        spread = np.where(full, most, shares * (1 - most[full].sum()) / rest)
        if not (over := spread > most * (1 + 1e-9)).any():
            return spread
        full |= over
    return np.where(full, most, 0) / (most[full].sum() or 1)

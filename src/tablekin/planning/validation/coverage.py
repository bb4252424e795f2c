"""The bins of one column that validation is to cover, and that the loss is reported for."""

import itertools
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from tablekin.errors import TablekinError, unknown_name
from tablekin.kinds import Kind
from tablekin.planning.plan import Part
from tablekin.record import Record
from tablekin.tables.frames import View, find


class Coverage(Record):
    """A user's request that validation cover all bins, or the extremes, of one column."""

    column: str
    bins: int = Field(10, ge=2, le=100, description="Of equal width, or so many of the commonest labels.")
    cover: Literal["bins", "extremes"] = Field("bins", description="Which families are held out besides the usual.")


class ValidationBins:
    """The bins of a `Coverage`. The outer ones are open, to hide the extremes. Rare labels share the last."""

    def __init__(self, coverage: Coverage, part: Part, view: View) -> None:
        if coverage.column not in part.columns:
            raise unknown_name(f"column of table {part.table!r}", coverage.column, part.columns)
        self.column, self.about = coverage.column, part.columns[coverage.column]
        self.ordered = self.about.kind.is_ordered
        view = view.take(np.flatnonzero(~np.isnan(view[self.column])))
        if not len(view) or not self.about.kind.is_learned or (coverage.cover == "extremes" and not self.ordered):
            raise TablekinError(
                f"Validation cannot cover the {coverage.cover} of column {self.column!r} of table {part.table!r}. "
                "Choose a column that has numbers or dates, or for bins a category."
            )
        statistics = part.statistics(view, view[self.column])
        if self.ordered:
            self.marks = np.unique(np.linspace(*statistics.range(), coverage.bins + 1)[1:-1])
        else:
            labels = statistics.frequent().values
            sizes = statistics.map(lambda values: find(labels, values) + 1).subject_counts(len(labels) + 1)[1:]
            self.marks = np.sort(labels[np.argsort(-sizes)[: coverage.bins]])

    def of(self, view: View) -> np.ndarray:
        """-1 for a missing value."""
        values = view[self.column]
        cells = np.searchsorted(self.marks, values, "right") if self.ordered else find(self.marks, values)
        return np.where(np.isnan(values), -1, cells % (len(self.marks) + 1))

    def names(self, labels: dict[float, str]) -> list[str]:
        marks = [labels.get(mark) or self._text(mark) for mark in self.marks]
        if not self.ordered:
            return [*marks, "(other)"]
        between = [f"{low} to {high}" for low, high in itertools.pairwise(marks)]
        return [f"under {marks[0]}", *between, f"from {marks[-1]}"]

    def _text(self, mark: float) -> str:
        if self.about.kind == Kind.DATETIME:
            return str(pd.Timestamp(round(mark), unit="s")).removesuffix(" 00:00:00")
        return (
            str(bool(mark)).lower() if self.about.kind == Kind.BOOLEAN else f"{mark + self.about.numbering.origin:.10g}"
        )

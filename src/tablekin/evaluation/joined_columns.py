"""The columns that can be read beside a row: its own, its parents' and those of the row before it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from tablekin.evaluation.comparison import Comparison, most_correlated_columns
from tablekin.evaluation.database_view import DatabaseView
from tablekin.evaluation.scales import Scale, Scales
from tablekin.evaluation.structure import link_label
from tablekin.schema import ForeignKey


@dataclass(frozen=True)
class JoinedColumn:
    """A learned column as the rows of the table `start` see it."""

    label: str
    start: str
    column: str
    key: ForeignKey | None = None  # to the parent that has the column
    is_previous: bool = False

    @property
    def table(self) -> str:
        return self.key.parent if self.key else self.start

    @property
    def previous(self) -> "JoinedColumn":
        return replace(self, label=f"previous {self.label}", is_previous=True)

    def scale(self, scales: Scales) -> Scale:
        return scales.of(self.table)[self.column]

    def values(self, scales: Scales, view: DatabaseView, rows: np.ndarray) -> np.ndarray:
        if self.key:
            rows = view.parents(self.start, self.key)[rows]
        elif self.is_previous:
            rows = view.previous_rows(self.start)[rows]
        return scales.values(view, self.table, self.column, rows)


def own_columns(comparison: Comparison, name: str, limit: int) -> list[JoinedColumn]:
    return [JoinedColumn(column, name, column) for column in most_correlated_columns(comparison, name, limit)]


def parent_columns(comparison: Comparison, name: str, keys: Iterable[ForeignKey], limit: int) -> list[JoinedColumn]:
    """At most `limit` for each key."""
    return [
        JoinedColumn(f"{link_label(key.parent, key, comparison.schema.tables[name])}.{column}", name, column, key)
        for key in keys
        for column in most_correlated_columns(comparison, key.parent, limit)
    ]

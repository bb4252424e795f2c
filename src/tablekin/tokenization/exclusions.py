"""The mask of a step's structural zeros. Each table costs one look-up for each candidate value."""

from collections.abc import Sequence

import numpy as np

from tablekin.expressions.ast import needs
from tablekin.planning.plan import Exclusion
from tablekin.tables.frames import View


class ExclusionMask:
    """The combinations that one column's draw avoids. It is no check, as it always leaves a row some value."""

    def __init__(self, column: str, exclusions: Sequence[Exclusion]) -> None:
        self.column, self.axes = column, list(dict.fromkeys(axis for each in exclusions for axis in each.axes))
        self.varies = [column in needs(axis.term) for axis in self.axes]
        self.tables = [([*map(self.axes.index, each.axes)], each.avoided()) for each in exclusions]

    def conflicts(self, view: View, candidates: np.ndarray) -> np.ndarray:
        """How many avoided combinations each of the [rows, candidates] values makes."""
        counts = np.zeros(candidates.shape, np.int8)
        if not self.tables:
            return counts
        trial = view.take(np.arange(len(view)).repeat(candidates.shape[1])).proposing({self.column: candidates.ravel()})
        cells = [
            axis(trial).reshape(candidates.shape) if varies else axis(view)[:, None]
            for axis, varies in zip(self.axes, self.varies, strict=True)
        ]
        for (first, second), avoided in self.tables:
            counts += avoided[cells[first], cells[second]]
        return counts

    def narrowed(self, allowed: np.ndarray, view: View, candidates: np.ndarray) -> np.ndarray:
        """Of each row's allowed candidates, those with the fewest conflicts.

        The last is the missing value, which is seldom refused. It would be the way out wherever the tables contradict
        the bounds or each other, so it stays only where a table avoids all else.
        """
        allowed = allowed.copy()
        allowed[:, -1] &= self._must_be_missing(view) | ~allowed[:, :-1].any(1)
        counts = np.where(allowed, self.conflicts(view, candidates), len(self.tables))
        return allowed & (counts == counts.min(1, keepdims=True))

    def _must_be_missing(self, view: View) -> np.ndarray:
        must = np.zeros(len(view), bool)
        for (first, second), avoided in self.tables:
            for fixed, drawn, table in ((first, second, avoided), (second, first, avoided.T)):
                if self.varies[drawn] and not self.varies[fixed]:
                    present = table[:, : -1 if self.axes[drawn].ordered else -2]  # there may be no other labels
                    must |= np.take(present.all(1), self.axes[fixed](view))
        return must

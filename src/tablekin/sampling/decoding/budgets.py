"""Keeps the sum over each parent's rows within a limit: greedy allocation, with a reserve for rows to come. O(rows)."""

import numpy as np
import pandas as pd

from tablekin.expressions.rules.rule import Budget
from tablekin.planning.plan import Part, Spend
from tablekin.planning.rules.constraints import constraints_of
from tablekin.sampling.decoding.checks import Check
from tablekin.tables.frames import View

DECIMALS = 8  # as in the sums that are filled in


def budgets_of(part: Part) -> list[Budget]:
    return [each.budget for each in constraints_of(part) if isinstance(each, Spend) and each.pays]


def affordable_rows(budget: Budget, parents: View) -> np.ndarray:
    """How many rows each parent can pay for. Missing where there is no limit."""
    rows = (budget.limit(parents) / (budget.least if budget.least > 0 else np.nan)).round(DECIMALS)
    return np.maximum(np.ceil(rows) - 1 if budget.strict else np.floor(rows), 0)


class BudgetCheck(Check):
    """A budget's running account: what each parent has spent and, if known, how many of its rows are to come."""

    def __init__(self, budget: Budget, rows: View, parents_known: bool) -> None:
        self.budget, self.step = budget, int(parents_known)
        size = len(rows.follow(*budget.path).frame) + 1
        self.spent = np.zeros(size)
        self.to_come = np.bincount(self._parents(rows), minlength=size) if parents_known else np.ones(size, np.int64)

    def allowance(self, view: View) -> np.ndarray:
        """What a row should cost at most. Later rows keep more than the least cost, or all would have exactly that."""
        left, parents = self._left(view), self._parents(view)
        to_come = self.to_come[parents]
        side_by_side, fair = np.minimum(np.bincount(parents)[parents], to_come), left / to_come
        reserve = np.minimum(fair, (self.budget.least + np.minimum(fair, self.budget.usual)) / 2)
        return ((left - (to_come - side_by_side) * reserve) / side_by_side).round(DECIMALS)

    def admits(self, view: View) -> np.ndarray:
        return self._fits(view, self._costs(view), 1)

    def claim(self, view: View) -> np.ndarray:
        """Siblings pay in turn, up to the first that cannot."""
        parents, costs = self._parents(view), pd.Series(self._costs(view))
        turns = costs.groupby(parents)
        fits = self._fits(view, turns.cumsum().to_numpy(), turns.cumcount().to_numpy() * self.step + 1)
        paid = pd.Series(fits).groupby(parents).cummin().to_numpy(bool)
        self._book(view.take(np.flatnonzero(paid)), 1)
        return paid

    def release(self, view: View) -> None:
        self._book(view, -1)

    def _book(self, view: View, sign: int) -> None:
        np.add.at(self.spent, self._parents(view), sign * self._costs(view))
        np.add.at(self.to_come, self._parents(view), -sign * self.step)

    def overspent(self, rows: View) -> int:
        """How many parents the finished rows leave over the limit."""
        parents = self._parents(rows)
        spare = self.budget.limit(rows.follow(*self.budget.path)) - np.bincount(parents, self._costs(rows))[parents]
        return len(np.unique(parents[self._is_short(spare) & (parents > 0)]))

    def _fits(self, view: View, costs: np.ndarray, rows: np.ndarray | int) -> np.ndarray:
        """Each row to come keeps the least that it may cost, if there is that much for all."""
        left, to_come = self._left(view), self.to_come[self._parents(view)]
        fair = (left / to_come).round(DECIMALS)
        reserve = np.where(fair >= self.budget.least, self.budget.least, np.minimum(left / to_come, 0))
        return ~self._is_short(left - costs - (to_come - rows) * reserve)

    def _is_short(self, spare: np.ndarray) -> np.ndarray:
        spare = spare.round(DECIMALS)
        return spare <= 0 if self.budget.strict else spare < 0

    def _left(self, view: View) -> np.ndarray:
        """Missing for a row with no parent or no limit, which lets it pass."""
        parents = view.follow(*self.budget.path)
        return np.where(parents.rows < 0, np.nan, self.budget.limit(parents) - self.spent[parents.rows + 1])

    def _parents(self, view: View) -> np.ndarray:
        return view.follow(*self.budget.path).rows + 1

    def _costs(self, view: View) -> np.ndarray:
        return np.nan_to_num(self.budget.term(view))

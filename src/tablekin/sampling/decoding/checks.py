"""Constraints at work. Each can narrow a value's limits, refuse a proposal, and keep count of what is taken."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from tablekin.columns.codecs import Limits
from tablekin.expressions.ast import call, constants, joined, needs
from tablekin.expressions.rules.rule import TOTAL, Bound, Budget
from tablekin.planning.plan import Constraint, Exists, Holds, Spend, Unique
from tablekin.planning.rules.bounds import bounds
from tablekin.sampling.decoding.budgets import Ledger
from tablekin.sampling.foreign_keys.groups import Groups, keys_of
from tablekin.tables.frames import Frame, View, find, occurrence
from tablekin.tables.grid import Grid


class Check:
    reads: Collection[str] = ()  # the columns of the row that decide what it admits

    def narrow(self, view: View, limits: Limits, grid: Grid) -> Limits:
        return limits

    def admits(self, view: View) -> np.ndarray:
        return np.ones(len(view), bool)

    def claim(self, view: View) -> np.ndarray:
        """Which rows get what they propose, given each other."""
        return self.admits(view)

    def release(self, view: View) -> None:
        """Takes back what these rows claimed."""

    def suggest(self, view: View, rng: np.random.Generator) -> np.ndarray | None:
        """Values that it admits, for rows where the network found none."""
        return None


class ConditionCheck(Check):
    def __init__(self, holds: Holds) -> None:
        self.condition, self.reads, self.discovered = holds.condition, needs(holds.condition), holds.discovered

    def admits(self, view: View) -> np.ndarray:
        return self.condition(view) != 0

    def suggest(self, view: View, rng: np.random.Generator) -> np.ndarray | None:
        """A list of numbers names its own values, which may all be too rare to have been learned."""
        options, values = joined(self.condition, "or"), list(constants(self.condition))
        column = next(iter(self.reads))
        is_list = len(options) > 1 and options == [call("=", column, value) for value in values]
        return rng.choice(values, len(view)) if is_list else None


class BoundCheck(Check):
    def __init__(self, bound: Bound) -> None:
        self.bound = bound

    def narrow(self, view: View, limits: Limits, grid: Grid) -> Limits:
        bound, limit = self.bound, self.bound.limit(view)
        if bound.side == "low":
            narrowed = Limits(np.fmax(limits.low, grid.above(limit) if bound.strict else limit), limits.high)
        else:
            narrowed = Limits(limits.low, np.fmin(limits.high, grid.below(limit) if bound.strict else limit))
        return Limits(*np.where(grid.up(narrowed.low) <= narrowed.high, narrowed, limits))


class BudgetCheck(Check):
    def __init__(self, spend: Spend, ledgers: dict[Budget, Ledger]) -> None:
        self.spend, self.ledgers, self.reads = spend, ledgers, needs(spend.budget.term)

    def narrow(self, view: View, limits: Limits, grid: Grid) -> Limits:
        view = view.proposing({TOTAL: self._ledger(view).allowance(view)})
        return Checks([BoundCheck(bound) for bound in self.spend.bounds]).narrow(view, limits, grid)

    def admits(self, view: View) -> np.ndarray:
        return self._ledger(view).can_pay(view) if self.spend.pays else super().admits(view)

    def claim(self, view: View) -> np.ndarray:
        return self._ledger(view).pay(view) if self.spend.pays else super().admits(view)

    def release(self, view: View) -> None:
        if self.spend.pays:
            self._ledger(view).book(view, -1)

    def _ledger(self, view: View) -> Ledger:
        if (budget := self.spend.budget) not in self.ledgers:
            self.ledgers[budget] = Ledger(budget, View.whole(view.frames, view.name), self.spend.seated)
        return self.ledgers[budget]


class UniqueCheck(Check):
    """Taken keys are kept as sorted runs that double in length, with +1 for a claim and -1 for a release."""

    def __init__(self, unique: Unique) -> None:
        self.key, self.reads = unique.key, needs(*unique.key)
        self.runs: list[tuple[np.ndarray, np.ndarray]] = []

    def admits(self, view: View) -> np.ndarray:
        return self._free(keys_of(self.key, view)[0])

    def claim(self, view: View) -> np.ndarray:
        keys, whole = keys_of(self.key, view)
        won = self._free(keys) & (occurrence(keys) == 0)
        self._record(keys[won & whole], 1)
        return won | ~whole

    def release(self, view: View) -> None:
        keys, whole = keys_of(self.key, view)
        self._record(keys[whole], -1)

    def _free(self, keys: np.ndarray) -> np.ndarray:
        holders = np.zeros(len(keys))
        for run, changes in self.runs:
            holders += np.where((at := find(run, keys)) < 0, 0, changes[at])
        return holders <= 0

    def _record(self, keys: np.ndarray, change: int) -> None:
        if not len(keys):
            return
        changes = np.full(len(keys), change)
        while self.runs and len(self.runs[-1][0]) <= max(2 * len(keys), 1024):
            keys, changes = map(np.append, self.runs.pop(), (keys, changes))
        distinct, inverse = np.unique(keys, return_inverse=True)
        self.runs.append((distinct, np.bincount(inverse, changes)))


class ParentCheck(Check):
    def __init__(self, exists: Exists, frames: Mapping[str, Frame]) -> None:
        self.match, self.parents = exists.match, View.whole(frames, exists.parent)
        self.reads = needs(*self.match.ours)
        self.complete = Groups(self.match.theirs, self.parents)
        self.so_far = Groups(self.match.theirs[:-1], self.parents)

    def admits(self, view: View) -> np.ndarray:
        start, end = self.complete.spans(self.match.ours, view)
        return start < end

    def suggest(self, view: View, rng: np.random.Generator) -> np.ndarray:
        parents = View(view.frames, self.parents.name, self.so_far.pick(self.match.ours[:-1], view, rng))
        return self.match.theirs[-1](parents)


class Checks(Check):
    """All the constraints of one step. Where bounds conflict, the earlier one wins."""

    def __init__(self, checks: Sequence[Check]) -> None:
        self.checks = checks

    @classmethod
    def of(
        cls, constraints: Sequence[Constraint], frames: Mapping[str, Frame], ledgers: dict[Budget, Ledger]
    ) -> "Checks":
        """The steps of a part share its `ledgers`."""
        return cls([_check(constraint, frames, ledgers) for constraint in constraints])

    def __iter__(self) -> Iterator[Check]:
        return iter(self.checks)

    def fallbacks(self, column: str) -> Iterator["Checks"]:
        """Without one discovered rule and its bounds, for each of them, and then without all that nobody declared."""
        rules = {each: list(bounds(each.condition, column)) for each in self if isinstance(each, ConditionCheck)}
        steering = [each for each in self if isinstance(each, BoundCheck)]
        discovered = [rule for rule in rules if rule.discovered]
        needed = [bound for rule in rules if not rule.discovered for bound in rules[rule]]
        spare = [each for each in steering if each.bound not in needed]
        options = [[rule, *(each for each in spare if each.bound in rules[rule])] for rule in reversed(discovered)]
        for lifted in filter(None, [*options, [*discovered, *spare]]):
            yield Checks([check for check in self if check not in lifted])

    def narrow(self, view: View, limits: Limits, grid: Grid) -> Limits:
        for check in self.checks:
            limits = check.narrow(view, limits, grid)
        return limits

    def admits(self, view: View) -> np.ndarray:
        return np.all([super().admits(view), *(check.admits(view) for check in self.checks)], axis=0)

    def claim(self, view: View) -> np.ndarray:
        won = np.ones(len(view), bool)
        for done, check in enumerate(self.checks):
            contenders = np.flatnonzero(won)
            if len(losers := contenders[~check.claim(view.take(contenders))]):
                won[losers] = False
                for earlier in self.checks[:done]:
                    earlier.release(view.take(losers))
        return won

    def impose(self, view: View) -> None:
        """Counts values that stay even where a check refuses them."""
        for check in self.checks:
            check.claim(view)

    def release(self, view: View) -> None:
        for check in self.checks:
            check.release(view)

    def suggest(self, view: View, rng: np.random.Generator) -> np.ndarray | None:
        return next((values for check in self.checks if (values := check.suggest(view, rng)) is not None), None)


def _check(constraint: Constraint, frames: Mapping[str, Frame], ledgers: dict[Budget, Ledger]) -> Check:
    match constraint:
        case Holds():
            return ConditionCheck(constraint)
        case Bound():
            return BoundCheck(constraint)
        case Spend():
            return BudgetCheck(constraint, ledgers)
        case Unique():
            return UniqueCheck(constraint)
        case Exists():
            return ParentCheck(constraint, frames)

"""The plan's constraints, compiled for each step: bounds narrow a draw beforehand, and checks test it afterwards."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tablekin.columns.codecs import Limits
from tablekin.expressions.ast import Cell
from tablekin.expressions.rules.rule import TOTAL, Bound, Budget
from tablekin.planning.limits import within_bound
from tablekin.planning.plan import Choice, Exists, Holds, Part, Plan, Spend, Unique
from tablekin.planning.rules.bounds import bounds
from tablekin.sampling.cardinality.key_space import KeyCapacity, key_capacities
from tablekin.sampling.decoding.budgets import BudgetCheck
from tablekin.sampling.decoding.checks import (
    CapacityCheck,
    Check,
    ConditionCheck,
    ParentCheck,
    UniqueCheck,
)
from tablekin.tables.frames import CANDIDATE, View
from tablekin.tables.grid import Grid
from tablekin.tokenization.exclusions import ExclusionMask


@dataclass
class StepChecks:
    """All the constraints of one step."""

    bounds: list[Bound | Spend]
    checks: list[Check]
    budgets: dict[Budget, BudgetCheck]  # which the steps of a part share
    exclusions: ExclusionMask  # they shape the proposals, and refuse none

    def limits(self, view: View, grid: Grid) -> Limits:
        """The range of each row's value. Where bounds conflict, the earlier one wins."""
        limits = Limits.none(len(view))
        for each in self.bounds:
            if isinstance(each, Spend):
                rows = view.proposing({TOTAL: self.budgets[each.budget].allowance(view)})
                for bound in each.bounds:
                    limits = within_bound(limits, bound, rows, grid)
            else:
                limits = within_bound(limits, each, view, grid)
        return limits

    def relaxations(self, column: str) -> Iterator["StepChecks"]:
        """Without one discovered rule and its bounds, for each of them, and then without all that nobody declared."""
        rules = {each: list(bounds(each.condition, column)) for each in self.checks if isinstance(each, ConditionCheck)}
        discovered = [rule for rule in rules if rule.discovered]
        needed = [bound for rule in rules if not rule.discovered for bound in rules[rule]]
        spare = [each for each in self.bounds if isinstance(each, Bound) and each not in needed]
        options = [[rule, *(each for each in spare if each in rules[rule])] for rule in reversed(discovered)]
        for lifted in filter(None, [*options, [*discovered, *spare]]):
            checks = [each for each in self.checks if each not in lifted]
            yield replace(self, bounds=[each for each in self.bounds if each not in lifted], checks=checks)

    def admits(self, view: View) -> np.ndarray:
        return np.all([np.ones(len(view), bool), *(check.admits(view) for check in self.checks)], axis=0)

    def claim(self, view: View) -> np.ndarray:
        """Which rows every check accepts. The others claim nothing."""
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


def compile_checks(part: Part, plan: Plan, rows: View) -> dict[str, StepChecks]:
    """By column. Key capacities follow from the plan's keys and lookup tables, so no step stores them."""
    compiled, budgets, capacities = {}, dict[Budget, BudgetCheck](), list(key_capacities(part, plan))
    candidate = [Cell(column=CANDIDATE)] * (CANDIDATE in rows.frame.numbers)
    for step in (step for step in part.steps if isinstance(step, Choice)):
        found = compiled[step.column] = StepChecks([], [], budgets, ExclusionMask(step.column, step.exclusions))
        for constraint in (*step.constraints, *(each for each in capacities if each.column == step.column)):
            match constraint:
                case Bound():
                    found.bounds.append(constraint)
                case Spend(budget=budget):
                    budgets.setdefault(budget, BudgetCheck(budget, rows, constraint.seated))
                    found.bounds.append(constraint)
                    found.checks += [budgets[budget]] if constraint.pays else []
                case Holds():
                    found.checks.append(ConditionCheck(constraint))
                case Unique():
                    found.checks.append(UniqueCheck((*constraint.key, *candidate)))
                case Exists():
                    found.checks.append(ParentCheck(constraint, rows.frames))
                case KeyCapacity():
                    found.checks.append(CapacityCheck(constraint))
    return compiled

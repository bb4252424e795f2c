"""Finds the orders that nearly all rows keep, by greedy set cover. It costs columns * candidates * sample.

Real data has stray rows, which hide such an order from the search for rules. A network sees only bins and digits, so it
does not learn the order of two values that lie close together.
"""

from collections.abc import Iterator, Mapping
from typing import TypeVar

import numpy as np

from tablekin.expressions.ast import Cell, Term, call, needs, previous
from tablekin.expressions.rules.rule import Bound
from tablekin.kinds import Kind
from tablekin.planning.plan import Axis, Choice, Draw, Exclusion, Part, Point
from tablekin.planning.rules.discovery.survey import Survey, Variable, shuffled

MAX_BOUNDS, MAX_CANDIDATES = 2, 24  # the latter of the row's own columns, and of its parents'
MAX_PREVIOUS = 3  # dates of the row before
MAX_EXCEPTIONS = 0.07
MIN_BY_CHANCE, CONTRAST = 0.1, 5  # a share of the rows, and times the exceptions
FEW_VALUES = 20
NEIGHBOURHOODS = 50  # of a large table's number, which its network places that well by itself
SIGNS = {"low": "<", "high": ">"}  # of a value that breaks the bound

T = TypeVar("T")


def with_usual_bounds(survey: Survey, earlier: Part | None) -> Part:
    """A column of the `earlier` part keeps its own, as an update is too short to learn others."""
    part, steps = survey.part, list(survey.part.steps)
    old = {each.column: each for each in earlier.steps} if earlier else {}
    wanted = {each.column: each for each in survey.own if _has_many_values(each, part)}
    known = {each.name for each in part.links_as("owner")}
    late = {each.column for each in part.sums} | {each.column for each in part.ranks}
    late |= {each.name for each in part.links_as("deferred")}
    for at, step in enumerate(steps if part.engine == "rows" else ()):
        if isinstance(step, Draw) and step.column in wanted:
            found = dict(_bounds(wanted[step.column], known, survey))
            before = old.get(step.column)
            groups = 1 if _is_unlearned(wanted[step.column], part) else NEIGHBOURHOODS
            chosen = before.usual_bounds if isinstance(before, Draw) else _cover(step, found, survey, groups)
            steps[at] = step.model_copy(update={"usual_bounds": tuple(each for each in chosen if each in found)})
        elif isinstance(step, Point) and part.link(step.column).role == "pointer":
            own = [each for name, each in wanted.items() if name in known and _is_unlearned(each, part)]
            tests = (term for each in own[-MAX_CANDIDATES:] for _, term in _bounds(each, {step.column}, survey))
            avoided = {_avoiding(term): term for term in tests}
            steps[at] = step.model_copy(update={"constraints": (*step.constraints, *_cover(step, avoided, survey))})
        known |= {step.column} - late
    return part.model_copy(update={"steps": tuple(steps)})


def _is_unlearned(variable: Variable, part: Part) -> bool:
    """Whether the network would not even learn an order that holds by a wide margin."""
    return part.is_small or variable.kind == Kind.DATETIME


def _has_many_values(variable: Variable, part: Part) -> bool:
    is_fine = variable.kind in (Kind.DATETIME, Kind.NUMERICAL) and len(variable.shares) > FEW_VALUES
    return is_fine and not part.columns[str(variable.column)].numbering.hashed


def _bounds(variable: Variable, known: set[str], survey: Survey) -> Iterator[tuple[Bound, Term]]:
    """By the columns of its kind that are known, in this row or another. Each with the test for breaking it."""
    for cell in _limits(variable, known, survey):
        low = call("date", cell) if variable.is_date else cell
        for bound in (Bound(side="low", limit=low), Bound(side="high", limit=cell)):
            yield bound, _is_broken(bound, str(variable.column))


def _limits(variable: Variable, known: set[str], survey: Survey) -> Iterator[Cell]:
    part = survey.part
    for some in (survey.own[::-1], survey.outside, survey.beside):
        alike = (each.term for each in some if each.kind == variable.kind)
        yield from [each for each in alike if isinstance(each, Cell) and needs(each) <= known][:MAX_CANDIDATES]
    if part.owner and part.owner.name in known and part.sort_by and not part.sorts_last:
        moments = [each for each in survey.own if each.kind == Kind.DATETIME and variable.kind == Kind.DATETIME]
        yield from (previous(str(each.column)) for each in dict.fromkeys([variable, *moments[:MAX_PREVIOUS]]))


def _is_broken(bound: Bound, column: str) -> Term:
    return call(SIGNS[bound.side], column, bound.limit)


def _avoiding(is_broken: Term) -> Exclusion:
    """A parent that is chosen after the value breaks the order only for want of another."""
    axis = Axis(term=is_broken, marks=(1,))
    return Exclusion.of("", axis, axis, np.diag(np.arange(axis.size) == 0))


def _cover(step: Choice, tests: Mapping[T, Term], survey: Survey, groups: int = 1) -> Iterator[T]:
    """Those that refuse most of what chance would draw. One with no exception is a rule, or was dropped as one."""
    rows = survey.sample
    by_chance = rows.proposing({step.column: _shuffled_within(rows[step.column], groups)})
    left = ~np.isnan(rows[step.column])
    for bound in step.bounds:
        left &= _is_broken(bound, step.column)(by_chance) != 1
    strays = {each: np.nansum(found := test(rows)) / max(np.isfinite(found).sum(), 1) for each, test in tests.items()}
    rare = (each for each, share in strays.items() if share <= MAX_EXCEPTIONS)
    refused = {each: tests[each](by_chance) == 1 for each in rare}
    for _ in range(MAX_BOUNDS):
        shares = {each: (some & left).sum() / max(left.sum(), 1) for each, some in refused.items()}
        clear = [each for each, share in shares.items() if share >= max(MIN_BY_CHANCE, CONTRAST * strays[each])]
        ranked = sorted(clear, key=shares.__getitem__, reverse=True)
        best = next((each for each in ranked if (tests[each](survey.whole) == 1).any()), None)
        if best is None or not survey.is_evident(shares[best] * left.mean()):
            return
        yield best
        left &= ~refused[best]


def _shuffled_within(values: np.ndarray, groups: int) -> np.ndarray:
    """Each known value gives way to another from its own of so many groups of neighbouring values."""
    mixed = values.copy()
    for rows in map(np.sort, np.array_split(np.argsort(values)[: np.count_nonzero(~np.isnan(values))], groups)):
        mixed[rows] = shuffled(values[rows])
    return mixed

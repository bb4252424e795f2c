"""Keys and rules become one kind of thing: a constraint on the last step that can still decide them."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from tablekin.codecs.calendar import moment_grid
from tablekin.codecs.grid import Grid
from tablekin.dates import DAY
from tablekin.frames import DEPTH, FAMILY_SIZE, POSITION, ROW, SUBJECT, View
from tablekin.planning.plan import (
    Bound,
    Choice,
    Constraint,
    Derive,
    Draw,
    Exists,
    Holds,
    Match,
    Part,
    Point,
    Step,
    Unique,
)
from tablekin.privacy import safe_range
from tablekin.terms import Call, Cell, Term, call, needs, previous, substitute

SIDES: dict[str, Literal["low", "high"]] = {">": "low", ">=": "low", "<": "high", "<=": "high"}
MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">=", "=": "="}


def constrain(part: Part, steps: list[Step], conditions: list[Term], view: View) -> list[Step]:
    known = definitions(steps)
    places = {step.column: place for place, step in enumerate(steps) if step.column not in known}
    found: dict[str, list[Constraint]] = {column: [] for column in places}

    def last(*terms: Term) -> str | None:
        return max(needs(*terms) & set(places), key=places.__getitem__, default=None)

    for condition in [*_key_conditions(part, view), *conditions]:
        if column := last(condition := substitute(condition, known)):
            found[column] += [Holds(condition=condition), *bounds(condition, column)]
    for key in part.unique_keys:
        terms = [substitute(Cell(column=name), known) for name in key]
        if not any(part.columns[name].unique for name in key) and (column := last(*terms)):
            found[column].append(Unique(key=terms))
    for column, constraint in [*_existence(part, steps, known), *_sort_order(part, view)]:
        if column in places and (
            isinstance(constraint, Exists) or places[last(constraint.limit) or column] <= places[column]
        ):
            found[column].append(constraint)
    return [
        step.model_copy(update={"constraints": tuple(found.get(step.column, ()))}) if isinstance(step, Choice) else step
        for step in steps
    ]


def definitions(steps: list[Step]) -> dict[str, Term]:
    """The columns that no row ever draws."""
    derived = {step.column: step.value for step in steps if isinstance(step, Derive)}
    return derived | {
        step.column: step.given for step in steps if isinstance(step, Draw) and step.given and not step.when
    }


def bounds(condition: Term, column: str) -> Iterator[Bound]:
    """The limits that a condition puts on a column, where it can be solved for it."""
    if not isinstance(condition, Call) or len(condition.arguments) != 2:
        return
    first, second = condition.arguments
    if condition.function == "and":
        yield from (*bounds(first, column), *bounds(second, column))
    elif (column in needs(first)) == (column in needs(second)):
        return
    elif condition.function == "or":
        excuse, rest = (second, first) if column in needs(first) else (first, second)
        for bound in bounds(rest, column):
            yield bound.model_copy(update={"limit": call("if", call("not", excuse), bound.limit, None)})
    elif condition.function in MIRRORED:
        flipped = column in needs(second)
        relation = MIRRORED[condition.function] if flipped else condition.function
        for each in (">=", "<=") if relation == "=" else (relation,):
            yield from _solve(*((second, each, first) if flipped else (first, each, second)), column)


def _solve(side: Term, relation: str, limit: Term, column: str) -> Iterator[Bound]:
    if side == Cell(column=column):
        yield Bound(side=SIDES[relation], limit=limit, strict="=" not in relation)
    elif isinstance(side, Call) and side.function == "date":
        next_day = relation in (">", "<=")
        relation = ">=" if SIDES[relation] == "low" else "<"
        yield from _solve(side.arguments[0], relation, call("+", limit, DAY) if next_day else limit, column)
    elif isinstance(side, Call) and side.function in ("+", "-"):
        left, right = side.arguments
        if column not in needs(right):
            yield from _solve(left, relation, call("-" if side.function == "+" else "+", limit, right), column)
        elif column not in needs(left) and side.function == "+":
            yield from _solve(right, relation, call("-", limit, left), column)
        elif column not in needs(left):
            yield from _solve(right, MIRRORED[relation], call("-", left, limit), column)


def _key_conditions(part: Part, view: View) -> Iterator[Term]:
    yield from (call("<>", first, second) for first, second in part.distinct)
    own_links = [link for link in part.links if link.parent == part.name]
    for link in own_links:
        if DEPTH in view.frame.numbers:
            yield call("or", call("=", DEPTH, 0), call("<", Cell(column=DEPTH, path=(link.name,)), DEPTH))
        elif not (view[link.name] == view[ROW]).any():
            yield call("<>", link.name, ROW)


def _existence(part: Part, steps: list[Step], known: dict[str, Term]) -> Iterator[tuple[str, Exists]]:
    order = [step.column for step in steps]
    for step in steps:
        if isinstance(step, Point) and (link := part.link(step.column)).role == "pointer" and link.share == 1:
            names = sorted(needs(*step.agree.ours), key=order.index)
            for count, name in enumerate(names, 1):
                ours = [substitute(Cell(column=name), known) for name in names[:count]]
                match = Match(ours=ours, theirs=[Cell(column=link.pairs[name]) for name in names[:count]])
                yield next(iter(needs(ours[-1])), name), Exists(parent=link.parent, match=match)


def _sort_order(part: Part, view: View) -> Iterator[tuple[str, Bound]]:
    """Each sort column is at least the previous row's while those before it are tied."""
    if not part.owner or part.anchor or not len(view):
        return
    tied: list[Term] = []
    for place, name in enumerate(part.sort_by):
        if part.columns[name].kind not in ("numerical", "datetime"):
            return
        before: Term = previous(name)
        for tie in tied:
            before = call("if", tie, before, None)
        strict = not (before(view) == view[name]).any() and (before(view) < view[name]).sum() >= 20
        strict |= any(set(key) <= {*part.owner.columns, *part.sort_by[: place + 1]} for key in part.unique_keys)
        yield name, Bound(side="low", limit=before, strict=strict)
        if strict and not tied and (known := ~np.isnan(view[name])).any():
            yield name, _room_for_the_rest(part, name, view.take(np.flatnonzero(known)))
        tied.append(call("=", previous(name), name))


def _room_for_the_rest(part: Part, name: str, view: View) -> Bound:
    """A rising column starts early enough for the whole family to end within its range."""
    grid = (moment_grid if part.columns[name].kind == "datetime" else Grid.fit)(view[name])
    gaps = view[name] - previous(name)(view)
    gap = (
        float(np.nanmin(gaps, initial=np.inf)) if (gaps == np.nanmin(gaps, initial=np.inf)).mean() > 0.1 else grid.step
    )
    _, end = safe_range(view[name], view[SUBJECT].astype(int), part.min_subjects)
    rows_to_come = call("-", call("-", FAMILY_SIZE, POSITION), 1)
    return Bound(side="high", limit=call("-", end, call("*", rows_to_come, gap)))

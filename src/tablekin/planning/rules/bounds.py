"""Solves conditions for one column, by inverting one operation after another, in time linear in a term's depth.

The result is the column's limits or its value. Fourier-Motzkin elimination pairs each lower limit with each upper one.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from tablekin.expressions.ast import Call, Cell, Constant, Term, call, constant_value, needs, new_year
from tablekin.expressions.rules.rule import Bound
from tablekin.tables.dates import DAY

SIDES: dict[str, Literal["low", "high"]] = {">": "low", ">=": "low", "<": "high", "<=": "high"}
MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">=", "=": "="}
INVERSES = {"+": "-", "-": "+", "*": "/", "/": "*"}


class Undone(NamedTuple):
    """An equation `f(inner) = x`, rewritten as `inner = value`. `slope` has the sign of f's slope."""

    inner: Term
    value: Term
    slope: Term


def bounds(condition: Term, column: str) -> Iterator[Bound]:
    """The limits that a condition puts on a column, as far as it can be solved for it."""
    if not isinstance(condition, Call) or len(condition.arguments) != 2:
        return
    first, second = condition.arguments
    if condition.function == "and":
        yield from (*bounds(first, column), *bounds(second, column))
    elif (column in needs(first)) == (column in needs(second)):
        return
    elif condition.function == "or":
        exception, rest = (second, first) if column in needs(first) else (first, second)
        for bound in bounds(rest, column):
            yield bound.model_copy(update={"limit": _where(call("not", exception), bound.limit)})
    elif condition.function in MIRRORED:
        flipped = column in needs(second)
        relation = MIRRORED[condition.function] if flipped else condition.function
        for each in (">=", "<=") if relation == "=" else (relation,):
            yield from _limits(*((second, each, first) if flipped else (first, each, second)), column)


def eliminate(conditions: Iterable[Term], column: str) -> Iterator[Term]:
    """What must hold for the column to have a value: `a < b` and `b <= 100` take `a < 100`."""
    limits = [bound for condition in conditions for bound in bounds(condition, column)]
    lows, highs = ([bound for bound in limits if bound.side == side] for side in ("low", "high"))
    for low, high in itertools.product(lows, highs):
        if needs(low.limit, high.limit) and low.limit.model_dump() != high.limit.model_dump():
            yield call("<" if low.strict or high.strict else "<=", low.limit, high.limit)


def solve(equation: Term, column: str) -> Term | None:
    """The one value of the column that meets the equation, if there is a way to it."""
    if not isinstance(equation, Call) or equation.function != "=":
        return None
    side, value = sorted(equation.arguments, key=lambda term: column not in needs(term))
    if column in needs(value):
        return None
    while undone := _undo(side, value, column):
        side, value, _ = undone
    return value if _is_column(side, column) else None


def _is_column(term: Term, column: str) -> bool:
    return isinstance(term, Cell) and term == Cell(column=column)


def _where(test: Term, limit: Term) -> Term:
    return call("if", test, limit, None)


def _limits(side: Term, relation: str, limit: Term, column: str) -> Iterator[Bound]:
    if _is_column(side, column):
        yield Bound(side=SIDES[relation], limit=limit, strict="=" not in relation)
    elif undone := _undo(side, limit, column):
        for test, turned in ((">", relation), ("<", MIRRORED[relation])):
            applies = call(test, undone.slope, 0)
            if needs(applies):
                yield from _limits(undone.inner, turned, _where(applies, undone.value), column)
            elif constant_value(applies):
                yield from _limits(undone.inner, turned, undone.value, column)
    elif isinstance(side, Call) and [column in needs(part) for part in side.arguments].count(True) == 1:
        for inner, each, value in _through(side, relation, limit, column):
            yield from _limits(inner, each, value, column)


def _undo(side: Term, value: Term, column: str) -> Undone | None:
    """Takes one step of arithmetic over to the other side."""
    if not isinstance(side, Call) or len(side.arguments) != 2:
        return None
    (left, right), operator = side.arguments, side.function.removeprefix("float ")
    if (is_left := column in needs(left)) == (column in needs(right)):
        return None
    inner, other = (left, right) if is_left else (right, left)
    if operator == "add months" and is_left:
        return Undone(inner, call(operator, value, call("-", 0, other)), Constant(value=1))
    if operator not in INVERSES or (operator == "/" and not is_left):
        return None
    if operator == "-" and not is_left:
        return Undone(inner, call(side.function, other, value), Constant(value=-1))
    inverse = side.function.replace(operator, INVERSES[operator])
    return Undone(inner, call(inverse, value, other), other if operator in "*/" else Constant(value=1))


def _through(side: Call, relation: str, limit: Term, column: str) -> Iterator[tuple[Term, str, Term]]:
    """What a limit on a function that has no inverse means for its argument."""
    inner, is_low = next(part for part in side.arguments if column in needs(part)), SIDES[relation] == "low"
    is_first, is_next = inner is side.arguments[0], relation in (">", "<=")
    if side.function == "date":
        yield inner, ">=" if is_low else "<", call("+", limit, DAY) if is_next else limit
    elif side.function == "year":
        year = call("floor" if is_next else "ceil", limit)
        yield inner, ">=" if is_low else "<", new_year(call("+", year, 1) if is_next else year)
    elif side.function == "abs" and not is_low:
        yield from ((inner, relation, limit), (inner, MIRRORED[relation], call("-", 0, limit)))
    elif side.function == "round" and is_first:
        half = call("*", call("power", 0.1, side.arguments[1]), 0.499)
        yield inner, ">=" if is_low else "<=", call("+" if is_next else "-", limit, half)
    elif (side.function == "coalesce" and is_first) or side.function == ("least" if is_low else "greatest"):
        yield inner, relation, limit

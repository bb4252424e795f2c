"""Splits a condition into clauses that each read few columns, and draws conclusions for earlier steps."""

import itertools
from collections.abc import Iterator, Sequence

from tablekin.expressions.ast import Call, Term, balanced, call, needs
from tablekin.planning.rules.bounds import bounds

MAX_CLAUSES = 64
MAX_IMPLIED = 6  # for one column
OPPOSITES = {"=": "<>", "<>": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}


def clauses(condition: Term) -> list[Term]:
    """Conditions that are all not false exactly when this one is not false."""
    return [balanced("or", each) for each in _choices(condition, False)]


def implied(conditions: Sequence[Term], column: str) -> Iterator[Term]:
    """What leaves the column a value: `a < b` and `b <= 100` take `a < 100`."""
    limits = [bound for condition in conditions for bound in bounds(condition, column)]
    pairs = itertools.product(*([bound for bound in limits if bound.side == side] for side in ("low", "high")))
    found = (
        call("<" if low.strict or high.strict else "<=", low.limit, high.limit)
        for low, high in pairs
        if needs(low.limit, high.limit) and low.limit.model_dump() != high.limit.model_dump()
    )
    return itertools.islice(found, MAX_IMPLIED)


def _choices(term: Term, negated: bool) -> list[list[Term]]:
    """An `and` of `or`s. SQL's logic of three values allows the usual laws."""
    if isinstance(term, Call) and term.function == "not":
        return _choices(term.arguments[0], not negated)
    if isinstance(term, Call) and term.function in OPPOSITES and negated:
        return [[call(OPPOSITES[term.function], *term.arguments)]]
    whole: list[list[Term]] = [[call("not", term) if negated else term]]
    if isinstance(term, Call) and term.function == "if" and needs(*term.arguments[1:]) - needs(term.arguments[0]):
        test, then, otherwise = term.arguments
        taken = call("coalesce", test, 0)
        branches = ((call("not", taken), then), (taken, otherwise))
        found = [[excuse, *each] for excuse, branch in branches for each in _choices(branch, negated)]
    elif isinstance(term, Call) and term.function in ("and", "or"):
        first, second = (_choices(part, negated) for part in term.arguments)
        is_and = (term.function == "and") != negated
        found = first + second if is_and else [ours + theirs for ours in first for theirs in second]
    else:
        return whole
    return found if len(found) <= MAX_CLAUSES else whole

"""Rewrites a condition in conjunctive normal form, so that each clause reads few columns.

The form can grow exponentially, so a part that would have more than `MAX_CLAUSES` stays whole.
"""

from tablekin.expressions.ast import Call, Term, balanced, call, needs

MAX_CLAUSES = 64
OPPOSITES = {"=": "<>", "<>": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}


def clauses(condition: Term) -> list[Term]:
    """Conditions that are all not false exactly when this one is not false."""
    return [balanced("or", each) for each in _choices(condition, False)]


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
        found = [[exception, *each] for exception, branch in branches for each in _choices(branch, negated)]
    elif isinstance(term, Call) and term.function in ("and", "or"):
        first, second = (_choices(part, negated) for part in term.arguments)
        is_and = (term.function == "and") != negated
        found = first + second if is_and else [ours + theirs for ours in first for theirs in second]
    else:
        return whole
    return found if len(found) <= MAX_CLAUSES else whole

"""Finds labels for ranges of a quantity: an age group, a grade, a flag for large orders.

Sorted by the quantity, such a label forms one run for each value. The cost is one sort for each quantity.
"""

from collections.abc import Iterator

import numpy as np

from tablekin.expressions.ast import Table, Term, balanced, call
from tablekin.expressions.rules.rule import Formula
from tablekin.kinds import Kind
from tablekin.planning.rules.discovery.survey import Survey, Variable
from tablekin.tables.frames import same_value

MAX_BANDS = 12
MAX_CAUSES = 40
VALUES_PER_BAND = 3  # with fewer, a dependency lists them one by one


def find_bands(survey: Survey) -> Iterator[Formula]:
    causes = [each for each in survey.own + survey.outside if each.is_quantity][:MAX_CAUSES]
    orders = {each: np.argsort(each.values) for each in sorted(causes, key=lambda each: len(each.shares))}
    for target in (each for each in survey.targets if each.kind in (Kind.CATEGORICAL, Kind.BOOLEAN, Kind.NUMERICAL)):
        if len(target.shares) > MAX_BANDS or not survey.is_evident((1 - target.shares.max()) / 2):
            continue
        inputs = set(survey.inputs_for(target, with_sums=True))
        # Where the date decides, a quantity that also happens to do so is not the cause.
        finest = min(
            (len(each.shares) for each in inputs if each.kind == Kind.DATETIME and _decides(each, target)),
            default=np.inf,
        )
        likely = (
            cause
            for cause, order in orders.items()
            if cause in inputs
            and VALUES_PER_BAND * len(target.shares) <= len(cause.shares) <= finest
            and np.count_nonzero(np.diff(target.codes[order])) <= len(target.shares)
        )
        if rule := next(filter(None, (_bands(survey, cause, target) for cause in likely)), None):
            yield rule


def _decides(cause: Variable, target: Variable) -> bool:
    """Values that are mostly unique decide anything, which proves nothing."""
    pairs = np.unique(cause.codes * len(target.shares) + target.codes)
    return len(pairs) == len(cause.shares) <= len(cause.values) / VALUES_PER_BAND


def _bands(survey: Survey, cause: Variable, target: Variable) -> Formula | None:
    values = cause.term(survey.whole)
    order = np.argsort(values)  # with the missing ones last
    values, labels = values[order], target.term(survey.whole)[order]
    known = ~np.isnan(values)
    starts = np.flatnonzero(np.append(True, ~same_value(labels[1:], labels[:-1]) | (known[1:] != known[:-1])))
    inner = starts[1:][known[starts[1:]]]
    if not 0 < len(inner) < MAX_BANDS or (values[inner - 1] == values[inner]).any():
        return None
    bands = np.searchsorted(starts, np.arange(len(values)), side="right") - 1
    if not survey.part.statistics(survey.whole.take(order), bands).is_common(len(starts)).all():
        return None
    passed = balanced("+", [_cut(cause, values[at - 1], values[at]) for at in inner])
    keys = passed(survey.whole.take(order[starts]))
    table = Table(arguments=[passed], keys=[keys.tolist()], values=labels[starts].tolist())
    if not survey.always(call("is", target.term, table)):
        return None
    return Formula(text=f"{cause.name} GIVES {target.name} BY RANGES", column=str(target.column), value=table)


def _cut(cause: Variable, below: float, above: float) -> Term:
    """The roundest limit between two bands, which is the likeliest, and tells nothing of the rows next to it."""
    for digits in range(-15, 16):
        if below <= (cut := round(below / 2 + above / 2, digits)) <= above:
            break
    return call(">" if cut == below else ">=", cause.term, float(cut))

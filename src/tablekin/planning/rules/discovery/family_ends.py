"""Finds families that begin or end on a value of their owner: a first season in the year of the debut.

Each quantity is compared with each of the owner's, on 2,000 families.
"""

from collections.abc import Iterator

import numpy as np

from tablekin.expressions.ast import Constant, Term, call, cells
from tablekin.expressions.rules.rule import Bound, Condition, Count, Formula, Rule, one_up
from tablekin.kinds import Kind
from tablekin.planning.rules.constraints import spacing
from tablekin.planning.rules.discovery.survey import EVIDENCE, Survey, Variable, shuffled
from tablekin.tables.frames import FAMILY_SIZE, POSITION, View

SCREENED_ROWS = 2000
MANY_FAMILIES = 0.3
ENDS = {"FIRST": call("=", POSITION, 0), "LAST": call("=", call("+", POSITION, 1), FAMILY_SIZE)}


def find_family_ends(survey: Survey) -> Iterator[Rule]:
    owner = survey.part.owner
    if not owner or not survey.part.sort_by or not survey.sample[POSITION].any():
        return
    owners = [each for each in survey.outside if each.is_quantity and next(cells(each.term)).path[0] == owner.name]
    moments = [each for each in owners if each.kind == Kind.DATETIME]
    owners += [
        survey.derived(*how) for each in moments for how in (("year", each, Kind.NUMERICAL), ("date", each, each.kind))
    ]
    for end, is_end in ENDS.items():
        rows = survey.sample.take(np.flatnonzero(is_end(survey.sample))[:SCREENED_ROWS])
        inner = survey.sample.take(np.flatnonzero(is_end(survey.sample) == 0)[:SCREENED_ROWS])
        for column in (each for each in survey.own if each.is_quantity and each.column not in survey.summed):
            gains = {each: _gain(column, each, rows, inner) for each in owners if each.kind == column.kind}
            best = max(gains, key=gains.__getitem__, default=None)
            if best and gains[best] > MANY_FAMILIES and gains[best] * len(rows) >= EVIDENCE:
                yield from _rules(survey, end, column, best)
            elif column.column == survey.part.sort_by[0] and column.column not in survey.echoed:
                yield from _orders(survey, end, column, rows, inner)


def _orders(survey: Survey, end: str, column: Variable, rows: View, inner: View) -> Iterator[Condition]:
    """A family begins by a sibling's time, or lasts until it, though its other rows lie on either side."""
    relation = "<=" if end == "FIRST" else ">="
    for other in (each for each in survey.beside if each.kind == column.kind):
        holds = call(relation, column.term, other.term)
        by_chance = holds(rows.proposing({str(column.column): shuffled(column.term(rows))})) == 0
        is_evident = min(by_chance.sum(), (holds(inner) == 0).sum()) >= EVIDENCE
        if is_evident and survey.always(there := call("or", call("not", ENDS[end]), holds)):
            yield Condition(text=f"{end} {column.name} {relation} {other.name}", holds=there)


def _gain(column: Variable, value: Variable, rows: View, inner: View) -> float:
    """How much more often the two are equal at this end than by chance, or than elsewhere in the family."""
    ours, theirs = column.term(rows), value.term(rows)
    elsewhere = (column.term(inner) == value.term(inner)).sum() / max(len(inner), 1)
    return float((ours == theirs).mean() - max((shuffled(ours) == theirs).mean(), elsewhere)) if len(rows) else 0


def _rules(survey: Survey, end: str, column: Variable, value: Variable) -> Iterator[Rule]:
    name, text = str(column.column), f"{end} {column.name} = {value.name}"
    there = call("and", ENDS[end], call("known", value.term))
    # A last value must also follow those before it, so it is only offered.
    is_fixed = end == "FIRST" and survey.always(call("or", call("not", there), call("is", column.term, value.term)))
    if is_fixed:
        yield Formula(text=text, column=name, value=value.term, when=there)
    else:
        text = f"OFTEN {text}"
        yield Formula(text=text, column=name, value=call("if", there, value.term, None), always=False)
    if end == "FIRST" and name == survey.part.sort_by[0]:
        yield from _count_limit(survey, name, one_up(value.term), text, is_fixed)


def _count_limit(survey: Survey, column: str, start: Term, text: str, is_fixed: bool) -> Iterator[Count]:
    """A family that starts late has time for few rows, and one that must start after the end for none."""
    assert survey.part.owner
    _, end = survey.part.range_of(column, survey.whole)
    if gap := spacing(column, Constant(value=end), survey.whole):
        least = 0 if is_fixed and not survey.part.owner.low else 1
        most = call("greatest", call("floor", call("+", call("/", call("-", end, start), gap), 1)), least)
        limit = call("if", call("known", start), most, None)
        yield Count(text=text, link=survey.part.owner.name, bound=Bound(side="high", limit=limit))

"""Finds periods in a family that do not overlap: stays in a hospital, or the versions of a record.

Each time is tried as the end of a period that starts at the sort column, or at another time if a number sorts the
rows. That takes a few passes.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from tablekin.expressions.ast import call, previous
from tablekin.expressions.rules.rule import Condition, Formula, Rule
from tablekin.kinds import Kind
from tablekin.planning.rules.discovery.family_ends import ENDS
from tablekin.planning.rules.discovery.survey import EVIDENCE, Survey, Variable, shuffled
from tablekin.tables.dates import DAY

MAX_STARTS = 4
SEAMS = {0: "", 1: " + 1 second", DAY: " + 1 day"}  # from the end of one period to the start of the next


def find_periods(survey: Survey) -> Iterator[Rule]:
    moments = [each for each in survey.own if each.kind == Kind.DATETIME and each.column not in survey.echoed]
    starts = [each for each in moments if each.column in survey.part.sort_by[:1]] or moments[:MAX_STARTS]
    for start, end in itertools.product(starts, moments) if survey.part.owner and survey.part.sort_by else ():
        if start is not end and _would_overlap(survey, start, end) and survey.always(call("<=", start.term, end.term)):
            yield from _rules(survey, start, end)


def _would_overlap(survey: Survey, start: Variable, end: Variable) -> bool:
    """Whether many rows would begin within the period before, if that had lasted as long as another row's."""
    began, ended = (previous(str(each.column))(survey.sample) for each in (start, end))
    known = ~np.isnan(began + ended + start.values)
    overlaps = shuffled((ended - began)[known]) > (start.values - began)[known]
    return overlaps.sum() >= EVIDENCE and survey.is_evident(overlaps.sum() / len(known))


def _rules(survey: Survey, start: Variable, end: Variable) -> Iterator[Rule]:
    ended = previous(str(end.column))
    if not survey.always(follows := call(">=", start.term, ended)):
        return
    seam = next((gap for gap in SEAMS if survey.always(call("=", start.term, call("+", ended, gap)))), None)
    if seam is not None and start in survey.free:
        text = f"{start.name} = PREVIOUS {end.name}{SEAMS[seam]}"
        yield Formula(text=text, column=str(start.column), value=call("+", ended, seam), when=call("known", ended))
    elif survey.always(later := call(">", start.term, ended)):
        yield Condition(text=f"{start.name} > PREVIOUS {end.name}", holds=later)
    else:
        yield Condition(text=f"{start.name} >= PREVIOUS {end.name}", holds=follows)
    if np.isnan(end.values).any() and survey.always(closed := call("or", call("known", end.term), ENDS["LAST"])):
        yield Condition(text=f"ONLY LAST {end.name} IS NULL", holds=closed)

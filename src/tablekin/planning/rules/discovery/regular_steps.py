"""Finds regular steps: the grid of a single series or of each family.

The commonest difference between neighbouring rows is the candidate, and one pass checks it.
"""

from collections.abc import Iterator

import numpy as np

from tablekin.columns.codecs.bins import MAX_POINTS
from tablekin.expressions.ast import Cell, Table, Term, call, previous
from tablekin.expressions.rules.rule import Formula, Rule
from tablekin.kinds import Kind
from tablekin.planning.features.public_labels import by_label, is_public_label
from tablekin.planning.rules.discovery.dependencies import lookup
from tablekin.planning.rules.discovery.survey import EVIDENCE, Survey, Variable, shuffled
from tablekin.planning.rules.discovery.weekdays import unused_weekdays
from tablekin.tables import dates
from tablekin.tables.frames import POSITION, ROW, View
from tablekin.tables.name_words import quoted

MANY_ROWS = 0.3
NEARLY_FULL = 0.8  # of a grid's places
WEEK = 7 * dates.DAY
SPANS = {"week": WEEK, "day": dates.DAY, "hour": 3600, "minute": 60, "second": 1}


def find_steps(survey: Survey) -> Iterator[Rule]:
    part = survey.part
    keyed = {name for key in (*part.unique_keys, part.sort_by) for name in key}
    linked = {name for link in part.links for name in link.columns}
    for column in (each for each in survey.free if each.is_quantity and each.column not in linked):
        if not part.owner and column.column in keyed:
            yield from _one_grid(survey, column)
        elif part.owner and part.ordered:
            yield from _family_grid(survey, column)


def _one_grid(survey: Survey, column: Variable) -> Iterator[Formula]:
    """A table that is one series, with a row for each step."""
    whole = View.whole(survey.whole.frames, survey.part.name)
    values = np.sort(column.term(whole))
    if len(values) <= EVIDENCE or np.isnan(values).any() or values[0] == values[1]:
        return
    gap, months = float(values[1] - values[0]), float(np.diff(dates.months(values[:2]))[0])
    steps: list[tuple[Term, str]] = [(call("+", float(values[0]), call("*", ROW, gap)), span_text(gap, column))]
    if column.kind == Kind.DATETIME:
        steps.append((call("add months", float(values[0]), call("*", ROW, months)), _count(months, "month")))
        steps += _grid_with_breaks(values, column)
    for term, text in steps:
        if np.array_equal(term(whole), values):
            yield Formula(text=f"{column.name} STEPS BY {text}", column=str(column.column), value=term)
            return


def _grid_with_breaks(moments: np.ndarray, column: Variable) -> Iterator[tuple[Term, str]]:
    """A grid that rests at the same times each week, and skips a few other places, as on holidays."""
    gap = _commonest(np.diff(moments))
    if not gap or ((slots := (moments - moments[0]) / gap) % 1).any():
        return
    period = WEEK / gap if not WEEK % gap and np.ptp(moments) >= 3 * WEEK else 1.0
    used, rows = np.unique(slots % period), np.arange(len(moments))
    places = slots // period * len(used) + np.searchsorted(used, slots % period)
    if len(moments) >= NEARLY_FULL * (places[-1] + 1):
        place: Term = call("+", ROW, float(places[-1] - rows[-1]))
        if places[-1] > rows[-1]:
            place = call("coalesce", _by_index(Cell(column=ROW), places), place)
        weeks = call("*", call("floor", call("/", place, len(used))), period)
        slot = call("+", weeks, _by_index(call("%", place, len(used)), used))
        yield call("+", float(moments[0]), call("*", slot, gap)), f"{span_text(gap, column)} WITH BREAKS"


def _by_index(index: Term, values: np.ndarray) -> Table:
    return Table(arguments=[index], keys=[list(range(len(values)))], values=values.tolist())


def _family_grid(survey: Survey, column: Variable) -> Iterator[Rule]:
    before = previous(str(column.column))
    earlier = before(survey.sample)
    if (known := ~np.isnan(earlier + column.values)).sum() < EVIDENCE:
        return
    gaps = (column.values - earlier)[known].round(6)
    if not gaps.any():
        return
    gap = _commonest(gaps[gaps != 0])
    steps: list[tuple[Term, str]] = [(call("+", before, gap), span_text(gap, column))]
    is_moment = column.kind == Kind.DATETIME
    if is_moment and (months := _commonest((dates.months(column.values) - dates.months(earlier))[known])):
        steps.append((call("add months", before, months), _count(months, "month")))
    if is_moment and gap == dates.DAY and (rests := list(unused_weekdays(survey, column))):
        rows = survey.sample.take(np.flatnonzero(known))
        by_weekday = lookup([call("weekday", before)], rows, gaps, survey.part)
        steps.append((call("+", before, call("coalesce", by_weekday, gap)), "1 working day"))
        yield from rests  # for a family's first row
    term, text = max(steps, key=lambda step: (step[0](survey.sample) == column.values).sum())
    hits, by_chance = (
        np.mean((term(survey.sample) == values)[known]) for values in (column.values, shuffled(column.values))
    )
    text = f"{column.name} STEPS BY {text}"
    rule = Formula(text=text, column=str(column.column), value=term, when=call("known", before))
    is_evident = (1 - by_chance) * known.sum() >= EVIDENCE
    is_varied = len(column.shares) > MAX_POINTS  # fewer values are points near a reference
    if is_evident and survey.always(call("or", call("not", rule.when), call("is", column.term, term))):
        yield rule
        yield from _starts_by_label(survey, column)
    elif is_varied and hits > MANY_ROWS * gaps.astype(bool).mean() + by_chance:
        yield Formula(text=f"OFTEN {rule.text}", column=rule.column, value=term, always=False)


def _starts_by_label(survey: Survey, column: Variable) -> Iterator[Formula]:
    """On a grid, a public label's first value says no more than the mean and the number of its rows do."""
    assert survey.part.owner
    owner = survey.parts[survey.part.owner.parent]
    if owner.table == survey.part.table and is_public_label(owner, survey.whole.frames):
        frames, name = survey.whole.frames, survey.part.name
        firsts = View(frames, name, np.flatnonzero(frames[name].numbers[POSITION] == 0))
        firsts = firsts.take(np.flatnonzero(~np.isnan(firsts[survey.part.owner.name])))
        start = by_label(firsts, owner.entity, column.term(firsts))
        text = f"{', '.join(map(quoted, owner.entity))} GIVES FIRST {column.name}"
        when = call("and", call("=", POSITION, 0), call("known", start))
        yield Formula(text=text, column=str(column.column), value=start, when=when)


def _commonest(values: np.ndarray) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])


def span_text(gap: float, column: Variable) -> str:
    if column.kind != Kind.DATETIME:
        return f"{gap:g}"
    unit = next((unit for unit, seconds in SPANS.items() if not gap % seconds), "second")
    return _count(gap / SPANS[unit], unit)


def _count(number: float, unit: str) -> str:
    return f"{number:g} {unit}{'s' * (number != 1)}"

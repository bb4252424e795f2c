"""Finds the weekdays and the hours that a time never falls on. The evidence is its different days: one sort."""

from collections.abc import Iterator

import numpy as np

from tablekin.expressions.ast import Table, call
from tablekin.expressions.rules.rule import Condition
from tablekin.kinds import Kind
from tablekin.planning.rules.discovery.survey import EVIDENCE, Survey, Variable
from tablekin.tables import dates

WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")


def find_weekdays(survey: Survey) -> Iterator[Condition]:
    for column in (each for each in survey.free if each.kind == Kind.DATETIME):
        yield from unused_weekdays(survey, column)
        yield from () if column.is_date else _unused_hours(survey, column)


def unused_weekdays(survey: Survey, column: Variable) -> Iterator[Condition]:
    days = np.unique(column.term(survey.whole) // dates.DAY)
    used = np.unique(dates.weekday(days[~np.isnan(days)] * dates.DAY)).astype(int)
    if len(used) < 7 and len(days) * np.log(7 / len(used)) >= EVIDENCE:
        never = [day for day in range(7) if day not in used]
        holds = Table(arguments=[call("weekday", column.term)], keys=[never], values=[0] * len(never))
        yield Condition(text=f"{column.name} IS NEVER A {' OR '.join(WEEKDAYS[day] for day in never)}", holds=holds)


def _unused_hours(survey: Survey, column: Variable) -> Iterator[Condition]:
    """The longest run of them, such as the night, if enough subjects have the hours on both sides."""
    hour, days = call("hour", column.term), np.unique(column.term(survey.whole) // dates.DAY)
    hours = hour(survey.whole)
    used = np.unique(hours[~np.isnan(hours)]).astype(int)
    gaps = np.diff(used, append=used[0] + 24) - 1
    last, closed = int(used[gaps.argmax()]), int(gaps.max())
    first, never = (last + closed + 1) % 24, [(last + 1 + each) % 24 for each in range(closed)]
    is_shared = all(survey.statistics(hours == each).where(np.asarray).has_enough_subjects() for each in (first, last))
    if is_shared and len(used) > 2 and len(days) * np.log(24 / (24 - closed)) >= EVIDENCE:
        holds = Table(arguments=[hour], keys=[sorted(never)], values=[0] * closed)
        yield Condition(text=f"{column.name} IS NEVER BETWEEN {never[0]}:00 AND {first}:00", holds=holds)

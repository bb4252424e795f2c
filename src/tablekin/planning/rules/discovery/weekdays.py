"""Finds the weekdays that a date never falls on. The evidence is its different days, which take one sort."""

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


def unused_weekdays(survey: Survey, column: Variable) -> Iterator[Condition]:
    days = np.unique(column.term(survey.whole) // dates.DAY)
    used = np.unique(dates.weekday(days[~np.isnan(days)] * dates.DAY)).astype(int)
    if len(used) < 7 and len(days) * np.log(7 / len(used)) >= EVIDENCE:
        never = [day for day in range(7) if day not in used]
        holds = Table(arguments=[call("weekday", column.term)], keys=[never], values=[0] * len(never))
        yield Condition(text=f"{column.name} IS NEVER A {' OR '.join(WEEKDAYS[day] for day in never)}", holds=holds)

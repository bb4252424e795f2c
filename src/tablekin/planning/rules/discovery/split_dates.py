"""Finds a date that is split into a year, a month and a day, by their ranges. At most 16 combinations are tried."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tablekin.expressions.ast import Constant, Term, call, new_year
from tablekin.expressions.rules.rule import Condition
from tablekin.kinds import Kind
from tablekin.planning.rules.discovery.survey import Survey, Variable, shuffled
from tablekin.tables.dates import DAY, YEARS

MONTHS, DAYS = np.arange(1, 13), np.arange(1, 32)
SHORTEST_MONTH = 28
MAX_CANDIDATES = 2  # for each part
ANY_YEAR = (2001, 2000)  # a common and a leap year, where the rows do not say which
EVIDENCE = 3  # chance makes only one day in 50 too late for its month


class SplitDate(NamedTuple):
    """The terms of the three parts."""

    year: Term
    month: Variable
    day: Variable

    def _start(self, months_later: int) -> Term:
        return call("add months", new_year(self.year), call("+", self.month.term, months_later - 1))

    @property
    def month_length(self) -> Term:
        return call("day", call("float -", self._start(1), DAY))

    def weekday(self, survey: Survey) -> Variable:
        term = call("weekday", call("float +", self._start(0), call("float *", call("-", self.day.term, 1), DAY)))
        return Variable(term, f"WEEKDAY({self.month.name}, {self.day.name})", Kind.CATEGORICAL, term(survey.sample))


def split_dates(survey: Survey) -> Iterator[SplitDate]:
    """All that the rows allow."""

    def within(values: np.ndarray, variables: list[Variable], reaching: int = 0) -> list[Variable]:
        known = ((each, each.values[~np.isnan(each.values)]) for each in variables if each.kind == Kind.NUMERICAL)
        fitting = (each for each, seen in known if np.isin(seen, values).all() and seen.max(initial=-1) >= reaching)
        return list(itertools.islice(fitting, MAX_CANDIDATES))

    if days := within(DAYS, survey.own, SHORTEST_MONTH):
        near = survey.own + survey.outside
        years = [*(each.term for each in within(YEARS, near)), *(Constant(value=year) for year in ANY_YEAR)]
        for date in itertools.starmap(SplitDate, itertools.product(years, within(MONTHS, near), days)):
            if survey.always(call("<=", date.day.term, date.month_length)):
                yield date


def find_month_lengths(survey: Survey) -> Iterator[Condition]:
    for date in split_dates(survey):
        if survey.is_evident((shuffled(date.day.values) > date.month_length(survey.sample)).mean(), EVIDENCE):
            holds = call("<=", date.day.term, date.month_length)
            yield Condition(text=f"{date.day.name} IS A DAY OF {date.month.name}", holds=holds)
            return

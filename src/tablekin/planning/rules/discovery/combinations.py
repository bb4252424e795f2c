"""Finds structural zeros: combinations of two categories, or of one and a gap or a zero, that never occur.

Each pair of columns costs one contingency table, and at most 14 columns of each sort are paired.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from tablekin.columns.codecs.bins import MAX_POINTS
from tablekin.expressions.ast import Table, Term, call
from tablekin.expressions.rules.rule import Condition
from tablekin.kinds import Kind
from tablekin.planning.plan import Part
from tablekin.planning.rules.discovery.survey import EVIDENCE, Survey, Variable
from tablekin.tables import dates

MAX_VARIABLES = 14
MAX_VALUES = 400
MAX_STRAYS = 0.01  # a set is closed if fewer rows than this lie in its rare combinations...
MIN_EXCLUDED = 0.2  # ...and chance would put this many outside it
MIN_ZEROS = 0.02
WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")


def find_missing_together(survey: Survey) -> Iterator[Condition]:
    for leader, *others in _gap_patterns(survey):
        missing = np.isnan(leader.values).mean()
        if not survey.is_evident(2 * missing * (1 - missing)):
            continue
        for other in others:
            if survey.always(holds := call("=", call("known", leader.term), call("known", other.term))):
                yield Condition(text=f"({other.name} IS NULL) = ({leader.name} IS NULL)", holds=holds)


def find_combinations(survey: Survey) -> Iterator[Condition]:
    part = survey.part
    periods = [
        each
        for each in survey.free
        if each.is_quantity and each.column in part.sort_by and len(each.shares) <= MAX_POINTS
    ]
    categories = [each for each in survey.free if each.is_category and len(each.shares) <= MAX_VALUES][:MAX_VARIABLES]
    gaps = [
        survey.flag(call("known", each.term), f"{each.name} IS NULL")
        for each, *_ in _gap_patterns(survey)
        if each not in categories
    ]
    zeros = [
        survey.flag(call("is", each.term, 0), f"{each.name} = 0")
        for each in survey.free
        if each.kind == Kind.NUMERICAL and (each.values == 0).mean() > MIN_ZEROS
    ]
    gaps, zeros = gaps[:MAX_VARIABLES], zeros[:MAX_VARIABLES]
    codes = {each: _Codes(each, survey) for each in periods + categories + gaps + zeros * bool(categories)}
    pairs = [*itertools.combinations(categories + gaps, 2), *itertools.product(categories, periods + zeros)]
    for first, second in pairs:
        if not _cover_a_key(part, first, second) and (holds := _closed(survey, codes[first], codes[second])):
            yield Condition(text=f"({first.name}, {second.name}) STAYS IN ITS COMBINATIONS", holds=holds)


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


def _cover_a_key(part: Part, *variables: Variable) -> bool:
    names = {
        name
        for each in variables
        for name in (part.link(each.column).columns if each.column in part.parents else (each.column,))
    }
    return any(set(key) <= names for key in part.unique_keys)


def _gap_patterns(survey: Survey) -> list[list[Variable]]:
    patterns: dict[bytes, list[Variable]] = {}
    for variable in survey.free:
        if (missing := np.isnan(variable.values)).any():
            patterns.setdefault(np.packbits(missing).tobytes(), []).append(variable)
    return list(patterns.values())


class _Codes:
    """A variable in all rows."""

    def __init__(self, variable: Variable, survey: Survey) -> None:
        self.term = variable.term
        self.values, self.rows, counts = np.unique(variable.term(survey.whole), return_inverse=True, return_counts=True)
        self.common = survey.statistics(self.rows).is_common(len(counts))
        self.shares = counts / counts.sum() * self.common

    @property
    def is_common(self) -> Table:
        return Table(arguments=[self.term], keys=[self.values[self.common].tolist()], values=[1] * self.common.sum())


def _closed(survey: Survey, first: _Codes, second: _Codes) -> Term | None:
    """A rare value is part of no listed combination, and is never refused."""
    shape = (len(first.values), len(second.values))
    cells, by_chance = first.rows * shape[1] + second.rows, np.outer(first.shares, second.shares)
    rows = np.bincount(cells, minlength=by_chance.size).reshape(shape)

    def listing(chosen: np.ndarray, value: float) -> Table:
        down, across = np.nonzero(chosen)
        keys = [first.values[down].tolist(), second.values[across].tolist()]
        return Table(arguments=[first.term, second.term], keys=keys, values=[value] * len(down), otherwise=1 - value)

    if (excluded := by_chance[rows == 0].sum()) >= MIN_EXCLUDED and survey.is_evident(excluded / 4):
        common = survey.statistics(cells).is_common(by_chance.size).reshape(shape)
        if rows[~common & (by_chance > 0)].sum() <= MAX_STRAYS * len(cells):
            return call("or", listing(common, 1), call("not", call("and", first.is_common, second.is_common)))
    impossible = (rows == 0) & (by_chance * survey.evidence >= EVIDENCE)
    return listing(impossible, 0) if impossible.any() else None

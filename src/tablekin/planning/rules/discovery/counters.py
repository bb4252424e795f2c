"""Finds columns that count the rows of a group, as SQL's ROW_NUMBER does: a season's rounds, an order's lines.

Each column of whole numbers is screened on the sample against a few groups. One that is unique within a group costs a
sort for each column that might order it.
"""

from collections.abc import Iterator

import numpy as np

from tablekin.expressions.ast import Term, call, previous
from tablekin.expressions.rules.rule import Formula, Rank, Rule
from tablekin.kinds import Kind
from tablekin.planning.plan import Part
from tablekin.planning.rules.discovery.survey import EVIDENCE, Survey, Variable
from tablekin.tables.frames import POSITION, View, fingerprints, occurrence
from tablekin.tables.name_words import quoted

MAX_LABELS, MAX_MOMENTS = 4, 3
MOST = 0.8  # of the rows; the network then chooses where the count holds
NEARLY_ALL = 0.99  # of the rows; a count from which a few rows were lost is still a count


def find_counters(survey: Survey) -> Iterator[Rule]:
    part = survey.part
    bound = {*survey.ruled, *part.first, *(name for link in part.links for name in link.columns)}
    for column in (each for each in survey.free if each.kind == Kind.NUMERICAL and each.column not in bound):
        if column.grid.step == 1 and column.values.min() in (0, 1):
            rules = (_counter(survey, column, within) for within in _groups(survey, column))
            if rule := next(filter(None, rules), None):
                yield rule


def _groups(survey: Survey, column: Variable) -> list[tuple[str, ...]]:
    """The rest of the column's key, if it has one. Otherwise the family, alone or with a link or label."""
    part = survey.part
    if keys := [_with_links(part, set(key) - {column.column}) for key in part.unique_keys if column.column in key]:
        return [key for key in keys if key and all(set(key) <= set(other) for other in keys)]
    family = (part.owner.name,) if part.owner else ()
    others = [link.name for link in part.links_as("pointer")]
    others += [str(each.column) for each in survey.own if not each.is_quantity][:MAX_LABELS]
    return [group for group in (family, *((*family, name) for name in others)) if group]


def _with_links(part: Part, columns: set[str]) -> tuple[str, ...]:
    """The columns, with a link in place of all those of its key."""
    links = [link for link in part.links_as("owner", "lookup", "pointer") if set(link.columns) <= columns]
    rest = columns.difference(*(link.columns for link in links))
    return (*(link.name for link in links), *sorted(rest))


def _counter(survey: Survey, column: Variable, within: tuple[str, ...]) -> Rule | None:
    part, name, start = survey.part, str(column.column), float(column.values.min())
    late = survey.summed.union(*(link.columns for link in part.links_as("deferred")))
    if late & set(within) or occurrence(_keys(survey.sample, (*within, name))).any():
        return None
    names = [each for group in within for each in (part.link(group).columns if group in part.parents else [group])]
    text = f"{column.name} COUNTS WITHIN {', '.join(map(quoted, names))}"
    value = _so_far(part, name, within, start) if survey.is_evident(1 - column.shares.max()) else None
    if value and survey.always(call("is", column.term, value)):
        return Formula(text=text, column=name, value=value)
    if value and name not in part.sort_by and (value(survey.whole) == survey.whole[name]).mean() >= MOST:
        return Formula(text=f"OFTEN {text}", column=name, value=value, always=False)
    if name in part.sort_by:
        return None
    groups, values = _keys(survey.whole, within), survey.whole[name]
    rows = np.lexsort((values, groups))
    is_next = groups[rows][1:] == groups[rows][:-1]
    is_dense = (values[rows] == start + occurrence(groups[rows])).mean() >= NEARLY_ALL
    if not np.diff(values[rows])[is_next].all() or not (is_dense or any(name in key for key in part.unique_keys)):
        return None
    for order in _orders(survey, within):
        steps = np.diff(survey.whole[order][rows])[is_next]
        if (steps >= 0).all() and np.count_nonzero(steps) >= 2 * EVIDENCE:
            text = f"{text} BY {quoted(order)}"
            return Rank(text=text, column=name, within=within, order=order, start=start if is_dense else None)
    if is_dense and is_next.sum() >= 2 * EVIDENCE:
        return Rank(text=text, column=name, within=within, order=name, start=start)
    return None


def _so_far(part: Part, column: str, within: tuple[str, ...], start: float) -> Term | None:
    """The count from the family's earlier rows. It is known as the row is drawn, so later columns can follow it."""
    if not part.owner or part.owner.name not in within:
        return None
    if not (same := tuple(name for name in within if name != part.owner.name)):
        return call("+", POSITION, start)
    return call("coalesce", call("+", previous(column, same), 1), start) if part.ordered else None


def _orders(survey: Survey, within: tuple[str, ...]) -> list[str]:
    part = survey.part
    moments = [str(each.column) for each in survey.own if each.kind == Kind.DATETIME][:MAX_MOMENTS]
    names = [*(name for name in part.sort_by[:1] if part.columns[name].kind.is_ordered), *moments]
    return [name for name in dict.fromkeys(names) if name not in {*within, *survey.summed}]


def _keys(view: View, columns: tuple[str, ...]) -> np.ndarray:
    return fingerprints([view[name] for name in columns], len(view))

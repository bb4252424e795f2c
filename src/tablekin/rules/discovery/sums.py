"""A parent's totals over its children: an invoice's total is the sum of its lines."""

import itertools
from collections.abc import Iterator

import numpy as np

from tablekin.frames import View, as_rows
from tablekin.planning.plan import Part, links_into
from tablekin.rules.discovery.survey import Survey, quoted
from tablekin.rules.rule import Sum
from tablekin.terms import Cell, Constant, Term, call

MAX_COLUMNS = 30
MULTIPLIED_COLUMNS = 6


def find_sums(survey: Survey) -> Iterator[Sum]:
    totals = [each for each in survey.targets if each.kind == "numerical" and survey.is_evident(1 - each.shares.max())]
    for child, link in links_into(survey.parts, survey.part.name):
        if not totals or link.role == "anchor" or link.high == 1 or child.name == survey.part.name:
            continue
        children = View.whole(survey.whole.frames, child.name)
        parents = as_rows(children[link.name]) + 1
        for term, text in _terms(child):
            sums = np.bincount(parents, np.nan_to_num(term(children)), len(survey.whole) + 1)[1:].round(8)
            for total in (each for each in totals if each.column not in survey.settled):
                if np.allclose(sums[survey.sample.rows[:50]], total.values[:50], 1e-12, 1e-7) and np.allclose(
                    sums, total.term(survey.whole), 1e-12, 1e-7
                ):
                    yield Sum(
                        text=f"{total.name} = {text}",
                        column=str(total.column),
                        child=child.name,
                        link=link.name,
                        term=term,
                    )


def _terms(child: Part) -> Iterator[tuple[Term, str]]:
    table = quoted(child.table)
    yield Constant(value=1), f"COUNT({table})"
    numbers = [name for name, column in child.columns.items() if column.kind == "numerical"][:MAX_COLUMNS]
    for a, b in itertools.combinations(numbers[:MULTIPLIED_COLUMNS], 2):
        yield call("*", a, b), f"SUM({table}.{quoted(a)} * {table}.{quoted(b)})"
    for name in numbers:
        yield Cell(column=name), f"SUM({table}.{quoted(name)})"

"""A parent's totals over its children: an invoice's total is the sum of its lines."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from tablekin.excerpts import pieces, tally
from tablekin.frames import Frame, View
from tablekin.planning.plan import Link, Part, links_into
from tablekin.rules.discovery.survey import Survey, quoted
from tablekin.rules.rule import Sum
from tablekin.terms import Cell, Constant, Term, call

MAX_COLUMNS = 30
MULTIPLIED_COLUMNS = 6
TRIED_PARENTS = 50


def find_sums(survey: Survey) -> Iterator[Sum]:
    totals = [each for each in survey.targets if each.kind == "numerical" and survey.is_evident(1 - each.shares.max())]
    for child, link in links_into(survey.parts, survey.part.name):
        if not totals or link.role == "anchor" or link.high == 1 or child.name == survey.part.name:
            continue
        frames, tried = survey.whole.frames, survey.sample.rows[:TRIED_PARENTS]
        theirs = [view.rows[np.isin(view[link.name], tried)] for view in pieces(frames, child.name)]
        children = View(frames, child.name, np.concatenate(theirs))
        for term, text in _terms(child):
            sums = tally(len(frames[link.parent]), [(children[link.name], term(children))])[tried]
            for total in (each for each in totals if each.column not in survey.settled):
                if _agree(sums, total.values[:TRIED_PARENTS]) and _holds(total.term, term, child, link, frames):
                    yield Sum(
                        text=f"{total.name} = {text}",
                        column=str(total.column),
                        child=child.name,
                        link=link.name,
                        term=term,
                    )


def _holds(total: Term, term: Term, child: Part, link: Link, frames: Mapping[str, Frame]) -> bool:
    sums = tally(len(frames[link.parent]), ((view[link.name], term(view)) for view in pieces(frames, child.name)))
    return all(_agree(sums[view.rows], total(view)) for view in pieces(frames, link.parent))


def _agree(sums: np.ndarray, totals: np.ndarray) -> bool:
    return np.allclose(sums.round(8), totals, 1e-12, 1e-7)


def _terms(child: Part) -> Iterator[tuple[Term, str]]:
    table = quoted(child.table)
    yield Constant(value=1), f"COUNT({table})"
    numbers = [name for name, column in child.columns.items() if column.kind == "numerical"][:MAX_COLUMNS]
    for a, b in itertools.combinations(numbers[:MULTIPLIED_COLUMNS], 2):
        yield call("*", a, b), f"SUM({table}.{quoted(a)} * {table}.{quoted(b)})"
    for name in numbers:
        yield Cell(column=name), f"SUM({table}.{quoted(name)})"

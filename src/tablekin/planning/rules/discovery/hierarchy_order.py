"""Finds an order along a table's link to itself: a reply comes after the post that it answers.

Each quantity is compared with its parent's, in at most two passes.
"""

from collections.abc import Iterator

import numpy as np

from tablekin.expressions.ast import Cell, call
from tablekin.expressions.rules.rule import Condition
from tablekin.kinds import Kind
from tablekin.planning.plan import Link
from tablekin.planning.rules.discovery.survey import Survey, Variable, shuffled
from tablekin.tables.frames import DEPTH
from tablekin.tables.name_words import quoted


def find_hierarchy_order(survey: Survey) -> Iterator[Condition]:
    """One column's, a time's if possible. Parents are chosen among finished rows, and more demands leave many none."""
    links = list(map(survey.part.link, survey.part.upward))
    if DEPTH not in survey.sample.frame.numbers or any(link.name in survey.ruled for link in links):
        return
    found = {
        column: orders
        for column in survey.free
        if column.is_quantity and (orders := [order for link in links for order in _order(survey, column, link)])
    }
    if found:
        best = max(found, key=lambda column: (column.kind == Kind.DATETIME, sum(share for share, _ in found[column])))
        yield from (rule for _, rule in found[best])


def _order(survey: Survey, column: Variable, link: Link) -> Iterator[tuple[float, Condition]]:
    """The rule, if there is one, and the share of rows that would break it with another row's parent."""
    above = Cell(column=str(column.column), path=(link.name,))
    known = ~np.isnan(column.values + above(survey.sample))
    ours, theirs = column.values[known], above(survey.sample)[known]
    for relation, sign in ((">", 1), ("<", -1)):
        by_chance = np.count_nonzero(sign * ours < sign * shuffled(theirs)) / max(len(known), 1)
        if (ours == theirs).all() or not survey.is_evident(by_chance, column.needed_for_order):
            continue
        for each in (relation, relation + "="):
            if survey.always(holds := call(each, column.term, above)):
                text = f"{column.name} {each} {quoted(link.columns[-1])}.{column.name}"
                yield by_chance, Condition(text=text, holds=holds)
                return

"""What is only known once all children are drawn: the parents' sums, and whether the limits on them held."""

import logging
from collections.abc import Mapping

import numpy as np

from tablekin.frames import Frame, View, as_rows
from tablekin.planning.constraints import definitions
from tablekin.planning.plan import Part
from tablekin.rules.rule import TOTAL
from tablekin.sampling.budgets import DECIMALS, Ledger, budgets_of
from tablekin.terms import needs

logger = logging.getLogger(__name__)


def fill_sums(part: Part, frames: Mapping[str, Frame]) -> None:
    view, changed = View.whole(frames, part.name), {total.column for total in part.sums}
    for total in part.sums:
        children = View.whole(frames, total.child)
        parents, terms = as_rows(children[total.link]) + 1, total.term(children)
        values = np.bincount(parents, np.nan_to_num(terms), len(view) + 1)[1:].round(DECIMALS)
        values = total.value(view.proposing({TOTAL: values})) if total.value else values
        if total.keeps:
            has_children = np.bincount(parents, minlength=len(view) + 1)[1:] > 0
            values = np.where(has_children & ~np.isnan(view[total.column] + values), values, view[total.column])
        view.frame.numbers[total.column] = values
    for column, term in definitions(list(part.steps)).items():
        if needs(term) & changed:
            view.frame.numbers[column] = term(view)
            changed.add(column)


def report_missed_limits(part: Part, frames: Mapping[str, Frame]) -> None:
    """Keys come first, so a row may have been moved or dropped against a rule on its parent."""
    rows = View.whole(frames, part.name)
    missed = [(budget.text, Ledger(budget, rows, False).overspent(rows)) for budget in budgets_of(part)]
    for link in part.links:
        parents = View.whole(frames, link.parent)
        for count in link.limits:
            spare = (
                count.bound.limit(parents) - np.bincount(as_rows(rows[link.name]) + 1, minlength=len(parents) + 1)[1:]
            )
            missed.append((count.text, int((spare > 0 if count.bound.side == "low" else spare < 0).sum())))
    for text, parents_missed in missed:
        if parents_missed:
            logger.warning("The rows of table %r break the rule `%s` for %d parents.", part.table, text, parents_missed)

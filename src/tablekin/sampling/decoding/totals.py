"""Fills in the parents' sums once all children are drawn, and reports the limits on them that are broken. O(rows)."""

from collections.abc import Mapping

import numpy as np

from tablekin.columns.codecs import Codec
from tablekin.errors import shortened
from tablekin.expressions.ast import needs
from tablekin.expressions.rules.rule import TOTAL, Count
from tablekin.expressions.values import aggregated
from tablekin.planning.plan import Link, Part
from tablekin.planning.rules.constraints import definitions
from tablekin.sampling.cardinality.cardinality_bounds import is_assigned
from tablekin.sampling.decoding.budgets import DECIMALS, BudgetCheck, budgets_of
from tablekin.tables.frames import Frame, View, as_rows
from tablekin.tables.subsample import sum_by_parent


def fill_sums(part: Part, frames: Mapping[str, Frame], codecs: Mapping[str, Codec]) -> None:
    """Where the children give no figure, a column that is never missing in the source keeps its drawn value."""
    view, changed = View.whole(frames, part.name), {total.column for total in part.sums}
    for total in part.sums:
        children = View.whole(frames, total.child)
        parents, terms = children[total.link], total.term(children)
        values = sum_by_parent(len(view), [(parents, terms)]).round(DECIMALS)
        if total.function:
            figures = aggregated(total.function, terms, as_rows(parents), len(view))
            values = np.where(np.isnan(figures), np.nan, values) if total.function == "sum" else figures
        values = total.value(view.proposing({TOTAL: values})) if total.value else values
        if total.keeps and not total.function:
            has_children = sum_by_parent(len(view), [(parents, 1.0)]) > 0
            values = np.where(has_children & ~np.isnan(view[total.column] + values), values, view[total.column])
        if total.column in codecs and not (bins := codecs[total.column].digits[0]).possible[bins.missing]:
            values = np.where(np.isnan(values), view[total.column], values)
        view.frame.numbers[total.column] = values
    for column, term in definitions(part.steps).items():
        if needs(term) & changed:
            view.frame.numbers[column] = term(view)
            changed.add(column)


def missed_limits(part: Part, frames: Mapping[str, Frame]) -> list[str]:
    """Keys come first, so a row may have been moved or dropped against a rule on its parent."""
    rows = View.whole(frames, part.name)
    missed = [(budget.text, BudgetCheck(budget, rows, False).overspent(rows)) for budget in budgets_of(part)]
    for link in part.links:
        missed += [(count.text, int(miscounted(count, link, rows).sum())) for count in link.limits]
    return [
        f"The rows of table {part.table!r} break the rule `{shortened(text)}` for {parents} parents."
        for text, parents in missed
        if parents
    ]


def miscounted(count: Count, link: Link, rows: View) -> np.ndarray:
    """The parents that have too many or too few of these rows."""
    parents = View.whole(rows.frames, link.parent)
    spare = count.bound.limit(parents) - sum_by_parent(len(parents), [(rows[link.name], 1.0)])
    return (spare > 0 if count.bound.side == "low" else spare < 0) & is_assigned(link, rows.frames)

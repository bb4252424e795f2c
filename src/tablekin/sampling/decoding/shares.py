"""Scales each family's shares to a real total, once all rows are drawn. It takes a sort of the families."""

import numpy as np

from tablekin.expressions.ast import needs
from tablekin.planning.rules.constraints import conditions_of
from tablekin.sampling.decoding.budgets import budgets_of
from tablekin.sampling.decoding.rows import RowDrawer
from tablekin.tables.grid import Grid


def scale_shares(rows: RowDrawer) -> None:
    """A family that would break a rule keeps what it drew."""
    view, owner = rows.view, rows.part.owner
    for rule in rows.part.shares if owner and not rows.imputer else ():
        drawer, budgeted = rows.columns[rule.column], needs(*(each.term for each in budgets_of(rows.part)))
        if drawer.guide or rule.column in budgeted:
            continue
        owned = view.take(np.flatnonzero(~np.isnan(view[owner.name]) & (view[rule.column] > 0)))
        drawn, families = owned[rule.column], np.unique(owned[owner.name], return_inverse=True)[1]
        rows.rewrite(owned.proposing({rule.column: _scaled(drawn, families, np.array(rule.totals), drawer.codec.grid)}))
        breaking = [families[each.condition(owned) == 0] for each in conditions_of(rows.part)]
        undone = np.flatnonzero(np.isin(families, np.concatenate([families[:0], *breaking])))
        rows.rewrite(owned.take(undone).proposing({rule.column: drawn[undone]}))


def _scaled(values: np.ndarray, families: np.ndarray, totals: np.ndarray, grid: Grid) -> np.ndarray:
    """The larger sums get the larger totals. Running sums are rounded, so the total is met. No share becomes 0."""
    sums, sizes = np.bincount(families, values), np.bincount(families)
    wanted = totals[sums.argsort().argsort() * len(totals) // max(len(sums), 1)]
    if not grid.step:
        return values * (wanted / sums)[families]
    spare = np.maximum(np.rint(wanted / grid.step) - sizes, 0)
    steps = np.diff(np.rint(np.cumsum(values * (spare / sums)[families])), prepend=0) + 1
    return np.round(steps * grid.step, grid.decimals)

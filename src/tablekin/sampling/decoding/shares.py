"""Scales each family's shares to a real total, once all rows are drawn. It takes a sort of the families."""

import numpy as np

from tablekin.expressions.ast import needs
from tablekin.expressions.rules.rule import Shares
from tablekin.planning.rules.constraints import conditions_of
from tablekin.sampling.decoding.budgets import budgets_of
from tablekin.sampling.decoding.rows import RowDrawer
from tablekin.tables.grid import Grid

ROUND_STEPS = (5, 10, 30, 100)


def scale_shares(rows: RowDrawer) -> None:
    """Unless the values were asked for, or a declared rule limits their sum."""
    budgeted = needs(*(each.term for each in budgets_of(rows.part)))
    for rule in rows.part.shares:
        if not (rows.imputer or rows.columns[rule.column].guide or rule.column in budgeted):
            _scale(rows, rule)


def _scale(rows: RowDrawer, rule: Shares) -> None:
    """A family that would break a rule keeps what it drew."""
    assert rows.part.owner
    view, column, owner = rows.view, rule.column, rows.part.owner.name
    view = view.take(np.flatnonzero(~np.isnan(view[owner]) & (view[column] > 0)))
    drawn, families = view[column], np.unique(view[owner], return_inverse=True)[1]
    scaled = _scaled(drawn, families, np.array(rule.totals), rows.columns[column].codec.grid)
    rows.rewrite(view.proposing({column: scaled}))
    broken = [families[each.condition(view) == 0] for each in conditions_of(rows.part)]
    undone = np.flatnonzero(np.isin(families, np.concatenate([families[:0], *broken])))
    rows.rewrite(view.take(undone).proposing({column: drawn[undone]}))


def _scaled(values: np.ndarray, families: np.ndarray, totals: np.ndarray, grid: Grid) -> np.ndarray:
    """The larger sums get the larger totals. A share stays as round as it was, if the largest can take up the rest."""
    sums = np.bincount(families, values)
    wanted = totals[sums.argsort().argsort() * len(totals) // max(len(sums), 1)]
    scaled = values * (wanted / sums)[families]
    if not grid.step:
        return scaled
    drawn, scaled, wanted = np.rint(values / grid.step), scaled / grid.step, np.rint(wanted / grid.step)
    largest, steps = np.lexsort((drawn, families))[np.bincount(families).cumsum() - 1], drawn
    for units in (1, np.max([np.where(drawn % unit, 1, unit) for unit in ROUND_STEPS], 0)):
        rounded = np.rint(scaled / units).clip(1) * units
        rounded[largest] += wanted - np.bincount(families, rounded)
        steps = np.where((rounded[largest] > scaled[largest] / 2)[families], rounded, steps)
    return np.round(steps * grid.step, grid.decimals)

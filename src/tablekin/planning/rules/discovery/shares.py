"""Finds the shares of a whole: numbers whose sum is about the same in every family. Each costs a pass over the rows."""

from collections.abc import Iterator

import numpy as np

from tablekin.expressions.rules.rule import Shares
from tablekin.kinds import Kind
from tablekin.planning.rules.discovery.survey import EVIDENCE, Survey
from tablekin.seeds import generator
from tablekin.tables.frames import FAMILY_SIZE, POSITION, as_rows
from tablekin.tables.subsample import sum_by_parent

FEWEST_VALUES = 6
MAX_SPREAD = 0.15  # of the totals' middle 80%, against their median and against that of shuffled rows
TOTALS = 20


def find_shares(survey: Survey) -> Iterator[Shares]:
    """Families of one size are left out if they hold the same values, as the places in a race are."""
    whole, owner = survey.whole, survey.part.owner
    if not owner:
        return
    firsts = whole.take(np.flatnonzero((whole[POSITION] == 0) & ~np.isnan(whole[owner.name])))
    if (firsts[FAMILY_SIZE] > 1).sum() < 2 * EVIDENCE:
        return
    parents, rng = len(whole.frames[owner.parent]), generator(0, "shares")
    bound = survey.summed.union(survey.inputs, *survey.inputs.values())
    for column in (each for each in survey.targets if each.kind == Kind.NUMERICAL and each.column not in bound):
        values = column.term(whole)
        if len(column.shares) < FEWEST_VALUES or (values < 0).any():
            continue
        totals, squares, by_chance = (
            sum_by_parent(parents, [(whole[owner.name], each)])[as_rows(firsts[owner.name])]
            for each in (values, values**2, rng.permutation(values))
        )
        if (is_filled := totals > 0).sum() < 2 * EVIDENCE or not _spread(squares[is_filled]):
            continue
        if _spread(totals[is_filled]) < MAX_SPREAD * min(np.median(totals[is_filled]), _spread(by_chance[is_filled])):
            usual = survey.part.statistics(firsts, np.where(is_filled, totals, np.nan)).quantile_means(TOTALS)
            text = f"{column.name} ADDS UP TO ABOUT THE SAME IN EACH FAMILY"
            yield Shares(text=text, column=str(column.column), totals=usual.tolist())


def _spread(totals: np.ndarray) -> float:
    return float(np.ptp(np.quantile(totals, [0.1, 0.9])))

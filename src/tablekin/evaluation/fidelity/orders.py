"""Orders and equalities between two quantities that real rows keep and synthetic ones lose. O(pairs * sampled rows).

Bins cannot show them: a delivery on the day before its order, or a price that is near the list price but seldom equal.
"""

from collections.abc import Iterator

import numpy as np

from tablekin.evaluation.comparison import Comparison
from tablekin.evaluation.estimates import compare_shares, excess
from tablekin.evaluation.fidelity.impossible import LISTED, OWN_COLUMNS, PARENT_COLUMNS
from tablekin.evaluation.joined_columns import JoinedColumn, own_columns, parent_columns
from tablekin.evaluation.scales import Quantity
from tablekin.evaluation.scores import Impossible
from tablekin.expressions.ast import FUNCTIONS
from tablekin.kinds import Kind

MAX_ROWS = 10_000
ODDS_RATIO = 4  # by which both chance and the synthetic rows must break a relation more often than real rows do
LEAST_BY_CHANCE = 0.1  # of the rows, beyond the real ones that break it


def find_lost_orders(comparison: Comparison, name: str) -> tuple[Impossible, ...]:
    """The worst one of each column."""
    rows = [view.sample(name, min(comparison.settings.max_rows, MAX_ROWS)) for view in comparison.views]
    keys = [key for key in comparison.schema.tables[name].foreign_keys if comparison.has_rows(key.parent)]
    columns = [*own_columns(comparison, name, OWN_COLUMNS), *parent_columns(comparison, name, keys, PARENT_COLUMNS)]
    values = {
        each: [each.values(comparison.scales, *pair) for pair in zip(comparison.views, rows, strict=True)]
        for each in columns
        if isinstance(each.scale(comparison.scales), Quantity)
    }
    years = {
        each: [FUNCTIONS["year"](moments) for moments in both]
        for each, both in values.items()
        if comparison.schema.tables[each.table].columns[each.column] == Kind.DATETIME
    }
    subjects = [view.subjects(name)[some] for view, some in zip(comparison.views, rows, strict=True)]
    strangers = comparison.real.random("orders", name).permutation(len(rows[0]))

    def lost(left: JoinedColumn, right: JoinedColumn) -> Iterator[Impossible]:
        by_year = years if (left in years) != (right in years) else {}  # a number is compared with a date's year
        (ours, made), (theirs, made_too) = (by_year.get(each, values[each]) for each in (left, right))
        real, synthetic, by_chance = (
            _breaks(*pair) for pair in ((ours, theirs), (made, made_too), (ours, theirs[strangers]))
        )
        known, known_too = ~np.isnan(ours + theirs), ~np.isnan(made + made_too)
        if not all(len(each["below"]) for each in (real, synthetic, by_chance)):
            return
        for kind, hits in synthetic.items():
            usual, share, chance = real[kind].mean(), hits.mean(), by_chance[kind].mean()
            if chance > usual + LEAST_BY_CHANCE and _has_higher_odds(min(share, chance), usual):
                shares = compare_shares(
                    real[kind], subjects[0][known], hits, subjects[1][known_too], rows[1][known_too]
                )
                about = {"kind": kind, "left": left.label, "right": right.label, "concentration": 0}
                yield from [Impossible.model_validate(dict(shares) | about)] if excess(shares) > 0 else ()

    ordered, found = list(values), []
    for at, left in enumerate(each for each in ordered if not each.key):
        found += sorted((each for right in ordered[at + 1 :] for each in lost(left, right)), key=excess)[-1:]
    return tuple(sorted(found, key=excess, reverse=True)[:LISTED])


def _breaks(left: np.ndarray, right: np.ndarray) -> dict[str, np.ndarray]:
    """Of the rows that have both values."""
    known = ~np.isnan(left + right)
    below, above = left[known] < right[known], left[known] > right[known]
    return {"below": below, "above": above, "unequal": below | above}


def _has_higher_odds(share: float, usual: float) -> bool:
    return share * (1 - usual) > ODDS_RATIO * usual * (1 - share)

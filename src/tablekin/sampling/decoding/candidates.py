"""Draws each family several times and keeps one, so that families as wholes are spread as the real ones are.

A network sees one row at a time, and its small errors add up: a balance drifts, or a family repeats too little. The
choice is a sampling-importance-resampling, with weights that are raked to the part's profiles. The candidates lie side
by side in the same batches, so where batches are small they cost little.
"""

import numpy as np

from tablekin.planning.plan import Part, Plan, Unique
from tablekin.planning.profile import families_of, of_families
from tablekin.planning.rules.constraints import constraints_of
from tablekin.sampling.cardinality.key_space import key_capacities
from tablekin.sampling.decoding.budgets import budgets_of
from tablekin.sampling.decoding.categorical import choose
from tablekin.sampling.foreign_keys.groups import repeats
from tablekin.tables.frames import CANDIDATE, Frame, View

CANDIDATES, MAX_ROWS = 3, 120_000  # the latter with all candidates
ROUNDS = 100
RIDGE = 3.0  # in families, so that the noise in small counts is not matched


def with_candidates(frame: Frame, part: Part, plan: Plan) -> Frame:
    """The empty rows several times over, unless families compete for budgets or the values of a key."""
    competes = any(key_capacities(part, plan)) or budgets_of(part)
    count = min(CANDIDATES, MAX_ROWS // len(frame)) if part.profiles and len(frame) and not competes else 1
    if count < 2:
        return frame
    numbers = {name: np.tile(values, count) for name, values in frame.numbers.items()}
    return Frame(frame.parents, numbers | {CANDIDATE: np.arange(count, dtype=float).repeat(len(frame))})


def candidate_count(frame: Frame) -> int:
    return int(frame.numbers[CANDIDATE][-1]) + 1 if CANDIDATE in frame.numbers else 1


def chosen_rows(view: View, part: Part, filled: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Those of one candidate for each family. One with rows that are not `filled` is a last resort."""
    count, families = candidate_count(view.frame), families_of(view)
    is_whole = (np.bincount(families, ~filled) == 0).reshape(count, -1).T
    allowed = is_whole | ~is_whole.any(1, keepdims=True)
    chosen, own = choose(_raked(view, families, part, allowed), allowed, rng), np.arange(len(view) // count)
    keys = [each.key for each in constraints_of(part) if isinstance(each, Unique)]
    while True:  # a key may span families. The first candidates keep it together, so both sides of a clash go back
        rows = chosen[families[own]] * len(own) + own
        kept = own[filled[rows]]
        clashing = [order[repeats(key, view.take(rows[order]))] for key in keys for order in (kept, kept[::-1])]
        if not chosen[back := families[np.concatenate([kept[:0], *clashing])]].any():
            return rows
        chosen[back] = 0


def _raked(view: View, families: np.ndarray, part: Part, allowed: np.ndarray) -> np.ndarray:
    """[families, candidates] logits, each a sum of one weight for each profile."""
    sizes, starts = np.bincount(families), np.cumsum([0, *(each.cell_count for each in part.profiles)])
    cells = np.array(
        [
            start + each.cells(of_families(each.statistic, view[each.column], families), sizes)
            for start, each in zip(starts, part.profiles, strict=False)
        ]
    ).reshape(len(part.profiles), -1, len(allowed))
    wanted, weights = np.concatenate([each.counts for each in part.profiles]), np.zeros(starts[-1])
    scale = sum(part.profiles[0].counts) / len(allowed)
    for _ in range(ROUNDS):
        logits = np.where(allowed.T, weights[cells].sum(0), -np.inf)
        chances = np.exp(logits - logits.max(0))
        found = scale * np.bincount(cells.ravel(), np.resize(chances / chances.sum(0), cells.size), len(wanted))
        weights += (wanted - found - RIDGE * weights) / (wanted + found + 2 * RIDGE) * min(8 / len(cells), 1)
    return weights[cells].sum(0).T

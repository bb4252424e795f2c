"""Finds drawn parents for new rows whose real parents are not at hand: those whose families they continue best.

Minimum-cost bipartite matching (linear sum assignment), in blocks of candidates at O(BLOCK³) each.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.planning.plan import Part, Plan
from tablekin.tables import chunks
from tablekin.tables.keys import Database, plain

BLOCK = 2000  # parents that are matched at a time
MOST_COLUMNS = 24
SORT_WEIGHT = 3  # a family that went on until lately is the likeliest to go on
UNLIKE = 0.3  # what a different label counts, or a missing value, against the whole range of a quantity


def match_parents(
    unknown: pa.Array,
    candidates: pa.Array,
    new: Database,
    drawn: Database,
    children: list[tuple[str, str]],
    plan: Plan,
    random: np.random.Generator,
) -> np.ndarray:
    """For each of the unknown ids, the position of a different candidate."""
    from scipy.optimize import linear_sum_assignment

    order = random.permutation(len(candidates))
    if not children:
        return order[: len(unknown)]
    table, key = max(children, key=lambda place: len(new[place[0]]))
    part = plan.parts[table]
    firsts = _first_or_last_rows(new[table], key, unknown, part, last=False)
    lasts = _first_or_last_rows(drawn[table], key, candidates, part, last=True)
    chosen, blocks = np.zeros(len(unknown), np.int64), -(-len(candidates) // BLOCK)
    for block in range(blocks):
        ours, theirs = np.arange(block, len(unknown), blocks), order[block::blocks]
        chosen[ours] = theirs[linear_sum_assignment(_distances(firsts, lasts, ours, theirs, part))[1]]
    return chosen


def _first_or_last_rows(table: pa.Table, key: str, ids: pa.Array, part: Part, last: bool) -> dict[str, np.ndarray]:
    """By column, the numbers of each id's first or last row; NaN where it has none."""
    owners = pc.index_in(plain(table[key]).cast(ids.type), ids).fill_null(-1).to_numpy()
    times = [part.columns[name].numbering.numbers(table[name]) for name in reversed(part.sort_by)]
    order = np.lexsort([np.arange(len(table)), *times])[:: 1 if last else -1]
    rows = np.full(len(ids) + 1, -1)
    rows[owners[order]] = order
    found = rows[:-1] >= 0
    taken, ends = chunks.take(table, rows[:-1][found]), {}
    learned = [name for name, column in part.columns.items() if column.kind.is_learned]
    for name in sorted(learned, key=lambda name: name not in part.sort_by)[:MOST_COLUMNS]:
        ends[name] = np.full(len(ids), np.nan)
        ends[name][found] = part.columns[name].numbering.numbers(taken[name])
    return ends


def _distances(
    firsts: dict[str, np.ndarray], lasts: dict[str, np.ndarray], ours: np.ndarray, theirs: np.ndarray, part: Part
) -> np.ndarray:
    total = np.zeros((len(ours), len(theirs)), np.float32)
    for name in firsts:
        first, last = firsts[name][ours], lasts[name][theirs]
        if part.columns[name].kind.is_nominal:
            total += UNLIKE * (first[:, None] != last)
            continue
        scale = np.sort(np.r_[first, last])
        apart = np.abs(np.searchsorted(scale, first)[:, None] - np.searchsorted(scale, last)) / len(scale)
        if name in part.sort_by[:1]:
            total += SORT_WEIGHT * np.sqrt(len(firsts)) * np.where(first[:, None] >= last, apart, 1)
        else:
            total += np.where(np.isnan(first)[:, None] != np.isnan(last), UNLIKE, apart)
    return total

"""Makes the depths of a self-reference feasible, so that every row can find a parent one level above it.

Depths are drawn row by row, then dense-ranked within each group and permuted to suit an ordering rule. Both are sorts,
O(rows log rows); the permutation also takes a pass for each level.
"""

from itertools import product

import numpy as np

from tablekin.expressions.ast import Cell, call, needs
from tablekin.planning.plan import Link, Part, Point
from tablekin.planning.rules.bounds import MIRRORED, SIDES
from tablekin.planning.rules.constraints import conditions_of
from tablekin.sampling.foreign_keys.groups import keys_of
from tablekin.tables.frames import DEPTH, View, fingerprints, occurrence


def compact_depths(rows: View, step: Point, link: Link) -> np.ndarray:
    """Each group of rows that point at each other has a root and skips no level."""
    groups = _groups(rows, step)
    order = np.lexsort((rows[DEPTH], groups))
    groups, drawn = groups[order], rows[DEPTH][order]
    levels = np.cumsum(np.diff(drawn, prepend=drawn[:1]) != 0)
    levels -= levels[np.searchsorted(groups, groups)]
    depths = np.empty(len(rows))
    depths[order] = _as_chains(groups, levels) if link.high == 1 else levels
    return depths


def rising_values(rows: View, part: Part) -> np.ndarray | None:
    """Values that a rule such as `created > parent_id.created` makes rise on the way down, if there is such a rule."""
    for condition in (each.condition for each in conditions_of(part)):
        for name, link, relation in product(needs(condition) & part.columns.keys(), part.upward, SIDES):
            above = Cell(column=name, path=(link,))
            if condition in (call(relation, name, above), call(MIRRORED[relation], above, name)):
                return rows[name] if SIDES[relation] == "low" else -rows[name]
    return None


def depth_permutation(rows: View, step: Point, link: Link, ranks: np.ndarray) -> np.ndarray:
    """Whose depth each row takes, so that one of lower rank stands a level above it. Each level keeps its size."""
    groups, depths, donors = _groups(rows, step), rows[DEPTH], np.arange(len(rows))
    order = np.lexsort((ranks, groups))
    if link.high == 1:  # each needs a parent of its own: the nth rows of all levels make a chain
        turns = np.empty(len(rows))
        turns[order] = occurrence(fingerprints([groups[order], depths[order]], len(rows)))
        donors[np.lexsort((ranks, turns, groups))] = np.lexsort((depths, turns, groups))
        return donors
    for level in range(int(depths.max(initial=0))):
        order = order[depths[donors[order]] >= level]
        first, first_of_level = (
            some[np.diff(groups[some], prepend=-1) > 0] for some in (order, order[depths[donors[order]] == level])
        )
        donors[first], donors[first_of_level] = donors[first_of_level], donors[first]
    return donors


def _groups(rows: View, step: Point) -> np.ndarray:
    return np.unique(keys_of((step.agree + step.always).ours, rows)[0], return_inverse=True)[1]


def _as_chains(groups: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """With one child at most, a level holds no more rows than there are roots, and the others move down."""
    roots = np.bincount(groups, levels == 0).astype(np.int64)[groups]
    turn, chain = np.divmod(occurrence(groups), roots)
    chains = np.searchsorted(groups, groups) + chain
    order = np.argsort(chains, kind="stable")
    apart = 2 * len(levels) * chains[order]  # keeps one chain's running maximum out of the next one's
    deepened = np.empty_like(levels)
    deepened[order] = np.maximum.accumulate((levels - turn)[order] + apart) - apart + turn[order]
    return deepened

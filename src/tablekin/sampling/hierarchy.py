"""Depths are drawn row by row. They are then closed up, so that every row finds a parent above it."""

import numpy as np

from tablekin.frames import DEPTH, View, occurrence
from tablekin.planning.plan import Link, Point
from tablekin.sampling.groups import keys_of


def closed_depths(rows: View, step: Point, link: Link) -> np.ndarray:
    """Each group of rows that point at each other has a root and skips no level."""
    groups = np.unique(keys_of((step.agree + step.always).ours, rows)[0], return_inverse=True)[1]
    order = np.lexsort((rows[DEPTH], groups))
    groups, drawn = groups[order], rows[DEPTH][order]
    levels = np.cumsum(np.diff(drawn, prepend=drawn[:1]) != 0)
    levels -= levels[np.searchsorted(groups, groups)]
    depths = np.empty(len(rows))
    depths[order] = _as_chains(groups, levels) if link.high == 1 else levels
    return depths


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

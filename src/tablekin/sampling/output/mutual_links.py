"""Gives rows their reverse by stub matching, as in the configuration model of a graph. A round costs a few sorts.

Every row keeps its first parent, so that each parent keeps its number of rows. A row leads another by giving it its own
first parent as the second. The follower is sought under the parent that the leader drew, and failing that anywhere.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.planning.conventions.records import MutualLinks
from tablekin.sampling.output.values import GIVEN
from tablekin.tables import chunks
from tablekin.tables.frames import find, fingerprints, occurrence

DRAWN_ROUNDS, ROUNDS = 8, 60


def with_reverses(table: pa.Table, links: MutualLinks, rng: np.random.Generator) -> pa.Table:
    """Where all real rows have a reverse, one that is left without is dropped, as the last of an odd number is."""
    first, second = (table[name].to_numpy() for name in links.columns)
    is_wanted = (rng.random(len(table)) < links.share) & (first != second)
    leaders, followers = _matched(first, second, is_wanted, links.share == 1, rng)
    mates, donors, kept = np.full(len(table), -1), np.arange(len(table)), ~is_wanted | (links.share < 1)
    mates[leaders], mates[followers], donors[followers] = followers, leaders, leaders
    kept[mates >= 0], (ours, theirs) = True, links.columns
    for prefix in ("", GIVEN):  # the keys of given parents lie beside their numbers
        for name in (name for name in (theirs, *links.shared) if prefix + name in table.column_names):
            old = table[prefix + name]
            new = table[prefix + ours].take(mates.clip(0)).cast(old.type) if name == theirs else old.take(donors)
            table = table.set_column(
                table.column_names.index(prefix + name), prefix + name, pc.if_else(mates < 0, old, new)
            )
    return table if kept.all() else chunks.take(table, np.flatnonzero(kept))


def _matched(
    first: np.ndarray, second: np.ndarray, is_wanted: np.ndarray, are_all: bool, rng: np.random.Generator
) -> np.ndarray:
    """[2, matches] leaders and followers. No match repeats another, or the pair of a third row that may stay."""
    matches, drawn = np.empty((2, 0), np.int64), _pairs(first, second)
    for round in range(ROUNDS):
        is_free = is_wanted.copy()
        is_free[matches] = False
        if len(free := rng.permutation(np.flatnonzero(is_free))) < 2:
            break
        if round >= 2 * DRAWN_ROUNDS and are_all:  # the last rows may all be one parent's, so other matches are undone
            undone, matches = np.split(rng.permutation(matches, axis=1), [len(free)], axis=1)
            free = rng.permutation(np.append(free, undone))
        leaders, followers = np.array_split(free[len(free) % 2 :], 2)
        if round < DRAWN_ROUNDS:
            leaders, followers = _under_drawn(leaders, followers, first, second)
        pairs = _pairs(first[leaders], first[followers])
        is_new = (occurrence(pairs) == 0) & ~np.isin(pairs, _pairs(*first[matches]))
        if not are_all:
            staying = np.sort(np.delete(drawn, matches.ravel()))
            others = np.searchsorted(staying, pairs, "right") - np.searchsorted(staying, pairs)
            is_new &= others == (drawn[leaders] == pairs).astype(int) + (drawn[followers] == pairs)
        is_new &= first[leaders] != first[followers]
        matches = np.hstack([matches, [leaders[is_new], followers[is_new]]])
    return matches


def _under_drawn(
    leaders: np.ndarray, followers: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The n-th leader that drew a parent, with that parent's n-th follower."""
    asked, offered = (
        fingerprints([each, occurrence(each).astype(float)], len(each)) for each in (second[leaders], first[followers])
    )
    order = np.argsort(offered)
    at = find(offered[order], asked)
    return leaders[at >= 0], followers[order[at[at >= 0]]]


def _pairs(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The same for a pair and its reverse."""
    return fingerprints([np.minimum(ours, theirs), np.maximum(ours, theirs)], len(ours))

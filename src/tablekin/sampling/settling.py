"""Keeps a pointer's hard bounds where its quotas could not: moves a few rows to the parents that lack them."""

import numpy as np

from tablekin.frames import View, as_link, as_rows, occurrence
from tablekin.sampling.checks import Checks
from tablekin.sampling.groups import Groups
from tablekin.sampling.pointers import PointerDrawer
from tablekin.sampling.rows import RowDrawer

ROUNDS_PER_SCOPE = 4
MAX_ROUNDS = 120
SHUFFLE_EVERY = 5  # rounds; a row may then leave a parent that cannot spare it, which opens new moves


def settle(rows: RowDrawer, pointer: PointerDrawer) -> int:
    """Returns how many parents are still out of bounds."""
    quota, rng, view = pointer.quota, rows.rng, View.whole(rows.frames, rows.part.name)
    low = np.minimum(pointer.link.low, quota.most)
    checks = Checks(
        [check for drawer in rows.drawers.values() for check in drawer.checks if pointer.column in check.reads]
    )
    for round in range(MAX_ROUNDS):
        parents = as_rows(view[pointer.column])
        used = np.bincount(parents[parents >= 0], minlength=len(low))
        short, over = used < low, used > quota.most
        if not short.any() and not over.any():
            break
        # Narrow scopes are tried first, so that a moved row still agrees with its parent where it can.
        match = quota.matches[min(round // ROUNDS_PER_SCOPE, len(quota.matches) - 1)]
        givers = over if over.any() else used > low
        shuffling = round > ROUNDS_PER_SCOPE * len(quota.matches) and round % SHUFFLE_EVERY == 0
        movable = view.take(
            np.flatnonzero(np.append(givers | (shuffling and short.any()), shuffling and short.any())[parents])
        )
        takers = np.flatnonzero(short if short.any() else used < quota.most)
        moving = Groups(match.ours, movable).pick(
            match.theirs, View(rows.frames, pointer.link.parent, takers := rng.permutation(takers)), rng
        )
        takers, moving = takers[found := (moving >= 0) & (occurrence(moving) == 0)], moving[found]
        spare = np.append(np.maximum(used - (quota.most if over.any() else low), shuffling), len(view))
        spared = occurrence(parents[moving]) < spare[parents[moving]]
        _move(rows, checks, view.take(moving[spared]), pointer, takers[spared])
    return int((short | over).sum())


def _move(rows: RowDrawer, checks: Checks, view: View, pointer: PointerDrawer, parents: np.ndarray) -> None:
    won = np.flatnonzero(checks.claim(view.proposing({pointer.column: as_link(parents)})))
    checks.release(view.take(won))
    pointer.write(view.take(won), as_link(parents[won]))
    rows.recompute(view.take(won))

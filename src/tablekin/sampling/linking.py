"""Finishes a part's links: settles its pointers, and points those that had to wait for their parents."""

import numpy as np

from tablekin.frames import DEPTH
from tablekin.sampling.dead_ends import broken_rules, obstacles
from tablekin.sampling.evening import even_out
from tablekin.sampling.hierarchy import closed_depths, seniority, traded_places
from tablekin.sampling.pointers import DeferredDrawer
from tablekin.sampling.rows import RowDrawer
from tablekin.sampling.settling import Settler
from tablekin.sampling.sizes import TooFewParents

BATCH_ROWS = 2048
RANKED_BATCHES = 16


def settle_pointers(rows: RowDrawer) -> list[str]:
    """Drawn rows that still break a key are dropped. Warns of each bound and discovered rule that is broken."""
    settlers = [Settler(rows, pointer.chooser) for name, pointer in rows.pointers.items() if name not in rows.known]
    for settler in settlers:
        even_out(rows, settler, rows.pointers[settler.link.name].fields)
        settler.settle()
    for settler in settlers:
        settler.yield_discovered()
    warnings = [warning for settler in settlers for warning in _broken_bounds(settler)]
    if not rows.filler:
        warnings += broken_rules(rows)
        rows.dead_ends |= {settler.link.name for settler in settlers if settler.broken().any()}
        rows.drop(np.any([np.zeros(len(rows.frame), bool), *(settler.broken() for settler in settlers)], axis=0))
    return warnings


def point_deferred(rows: RowDrawer, pointer: DeferredDrawer) -> list[str]:
    """Other tables may hang on these rows by now, so none can be dropped."""
    view, link = rows.view, pointer.link
    ranks = seniority(view, rows.part) if pointer.is_hierarchy else None
    if pointer.is_hierarchy and link == next(each for each in rows.part.links if each.parent == link.parent):
        rows.rewrite(view.proposing({DEPTH: closed_depths(view, pointer.step, link)}))
        if ranks is not None:
            _trade(rows, traded_places(view, pointer.step, link, ranks))
    scopes, queries = pointer.noted(view)
    chooser = pointer.open(view, scopes)
    order, batches = rows.rng.permutation(len(view)), len(view) // BATCH_ROWS + 1
    if ranks is not None:  # the rows with the fewest possible parents choose first
        order, batches = order[np.argsort(ranks[order], kind="stable")], max(batches, min(RANKED_BATCHES, len(view)))
    for batch in np.array_split(order, batches):
        some = view.take(batch)
        chooser.point(some, chooser.quota.spans(some), scopes[batch], queries[batch], last_resort=True)
    rows.rewrite(view.proposing({link.name: view[link.name]}))
    settler = Settler(rows, chooser)
    settler.settle()
    if pointer.is_hierarchy and pointer.step.given and (broken := settler.broken()).any():
        roots = view.take(np.flatnonzero(broken))
        rows.rewrite(roots.proposing({DEPTH: np.zeros(len(roots)), link.name: pointer.step.given(roots)}))
    settler.yield_discovered()
    if settler.broken().any() or (link.share == 1 and np.isnan(view[link.name]).any()):
        raise TooFewParents(rows.part, rows.part.links, obstacles(rows.part, {link.name}))
    return _broken_bounds(settler) + broken_rules(rows, link.name)


def _trade(rows: RowDrawer, donors: np.ndarray) -> None:
    """With a depth goes what the row looked for in its parents: a root looked for none."""
    rows.rewrite(rows.view.proposing({DEPTH: rows.view[DEPTH][donors]}))
    for pointer in rows.deferred.values():
        if pointer.is_hierarchy and pointer.notes in rows.frame.codes:
            rows.frame.codes[pointer.notes] = rows.frame.codes[pointer.notes][donors]


def _broken_bounds(settler: Settler) -> list[str]:
    if not (parents := np.count_nonzero(settler.misplaced())):
        return []
    return [
        f"{parents} rows of table {settler.link.parent!r} have fewer or more children in {settler.part.table!r} than "
        "any row of the source: no rows could be moved."
    ]

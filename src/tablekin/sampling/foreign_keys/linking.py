"""Finishes a part's links: repairs its pointers, and chooses the parents of deferred links once those are drawn."""

import numpy as np

from tablekin.sampling.cardinality.sizes import TooFewParents
from tablekin.sampling.decoding.dead_ends import broken_rules, obstacles
from tablekin.sampling.decoding.rows import RowDrawer
from tablekin.sampling.foreign_keys.hierarchy import compact_depths, depth_permutation, rising_values
from tablekin.sampling.foreign_keys.match_parent_totals import even_out
from tablekin.sampling.foreign_keys.pointers import DeferredDrawer
from tablekin.sampling.foreign_keys.repair import ForeignKeyRepair
from tablekin.tables.frames import DEPTH

BATCH_ROWS = 2048
RANKED_BATCHES = 16


def repair_pointers(rows: RowDrawer) -> list[str]:
    """Drawn rows that still break a key are dropped. Warns of each bound and discovered rule that is broken."""
    repairs = [
        ForeignKeyRepair(rows, pointer.selector) for name, pointer in rows.pointers.items() if name not in rows.known
    ]
    for repair in repairs:
        even_out(rows, repair, rows.pointers[repair.link.name].fields)
        repair.search()
    for repair in repairs:
        repair.relax_discovered()
    warnings = [warning for repair in repairs for warning in _broken_bounds(repair)]
    if not rows.imputer:
        warnings += broken_rules(rows)
        rows.dead_ends |= {repair.link.name for repair in repairs if repair.broken().any()}
        rows.drop(np.any([np.zeros(len(rows.frame), bool), *(repair.broken() for repair in repairs)], axis=0))
    return warnings


def point_deferred(rows: RowDrawer, pointer: DeferredDrawer) -> list[str]:
    """Chooses and repairs a deferred link. Other tables may refer to its rows by now, so none can be dropped."""
    view, link = rows.view, pointer.link
    ranks = rising_values(view, rows.part) if pointer.is_hierarchy else None
    if pointer.is_hierarchy and link.name == rows.part.upward[0]:
        rows.rewrite(view.proposing({DEPTH: compact_depths(view, pointer.step, link)}))
        if ranks is not None:
            _permute_depths(rows, depth_permutation(view, pointer.step, link, ranks))
    scopes, queries = pointer.noted(view)
    selector = pointer.open(view, scopes)
    order, batches = rows.rng.permutation(len(view)), len(view) // BATCH_ROWS + 1
    if ranks is not None:  # the rows with the fewest possible parents choose first
        order, batches = order[np.argsort(ranks[order], kind="stable")], max(batches, min(RANKED_BATCHES, len(view)))
    for batch in np.array_split(order, batches):
        some = view.take(batch)
        selector.point(some, selector.quota.spans(some), scopes[batch], queries[batch], last_resort=True)
    rows.rewrite(view.proposing({link.name: view[link.name]}))
    repair = ForeignKeyRepair(rows, selector)
    repair.search()
    if pointer.is_hierarchy and pointer.step.given and (broken := repair.broken()).any():
        roots = view.take(np.flatnonzero(broken))
        rows.rewrite(roots.proposing({DEPTH: np.zeros(len(roots)), link.name: pointer.step.given(roots)}))
    repair.relax_discovered()
    if repair.broken().any() or (link.share == 1 and np.isnan(view[link.name]).any()):
        raise TooFewParents(rows.part, rows.part.links, obstacles(rows.part, {link.name}))
    return _broken_bounds(repair) + broken_rules(rows, link.name)


def _permute_depths(rows: RowDrawer, donors: np.ndarray) -> None:
    """A row's scope and query move with its depth, as a root has none."""
    rows.rewrite(rows.view.proposing({DEPTH: rows.view[DEPTH][donors]}))
    for pointer in rows.deferred.values():
        if pointer.is_hierarchy and pointer.notes in rows.frame.codes:
            rows.frame.codes[pointer.notes] = rows.frame.codes[pointer.notes][donors]


def _broken_bounds(repair: ForeignKeyRepair) -> list[str]:
    if not (parents := np.count_nonzero(repair.bound_violations())):
        return []
    return [
        f"{parents} rows of table {repair.link.parent!r} have fewer or more children in {repair.part.table!r} than "
        "any row of the source: no rows could be moved."
    ]

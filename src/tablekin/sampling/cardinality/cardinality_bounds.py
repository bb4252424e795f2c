"""Bounds on the rows under each owner that follow from a table's other links. O(rows log rows) for each link.

Two links of a row are tied by the columns that they share and, less strictly, by the diamonds that always agree in the
source. Their parents then fall into groups (the tenants, or the customers), and each group must add up alone.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from tablekin.columns.codecs import Limits
from tablekin.expressions.ast import Cell, Term
from tablekin.planning.plan import Link, Match, Part, Plan, Point, links_into
from tablekin.sampling.cardinality.counts import UNBOUNDED, sums
from tablekin.sampling.cardinality.key_space import finite_keys, must_differ, pair_keys
from tablekin.sampling.decoding.budgets import affordable_rows, budgets_of
from tablekin.sampling.foreign_keys.groups import group_numbers, keys_of, repeats
from tablekin.tables.frames import Frame, View

Frames = Mapping[str, Frame]


class GroupBounds(NamedTuple):
    """The group of each owner, and the bounds on each group's rows."""

    groups: np.ndarray
    bounds: Limits


def assigned_column(link: Link) -> str:
    """The column that marks, among parents that are held in common, those that a shard or a round has to serve."""
    return f"tablekin:dealt:{link.count}"


def is_assigned(link: Link, frames: Frames) -> np.ndarray:
    """Which parents this shard or round has to serve."""
    parents = frames[link.parent]
    return (
        parents.numbers[assigned_column(link)] > 0
        if assigned_column(link) in parents.numbers
        else np.ones(len(parents), bool)
    )


def child_bounds(part: Part, link: Link, frames: Frames) -> Limits:
    """The link's own bounds for each parent, but no children without a key, or where a unique key would repeat."""
    parents = View.whole(frames, link.parent)
    usable = keys_of([Cell(column=name) for name in link.parent_columns], parents)[1]
    for key in part.unique_keys:
        if set(key) <= set(link.columns):
            usable &= ~repeats([Cell(column=link.pairs[name]) for name in key], parents)
    low, high = link.low * usable, (link.high or UNBOUNDED) * usable
    for count in link.limits:
        limit = np.clip(count.bound.limit(parents), 0, UNBOUNDED)
        low, high = (np.fmax(low, limit), high) if count.bound.side == "low" else (low, np.fmin(high, limit))
    here = is_assigned(link, frames)
    low, high = low * here, high * (here | (link.role != "owner"))
    return Limits(np.minimum(low, high).astype(np.int64), high.astype(np.int64))


def partner_limit(part: Part, owner: Link, frames: Frames, diamonds: bool) -> np.ndarray:
    """How many rows each owner can have, given the parents that its rows must also point at."""
    most = np.full(len(frames[owner.parent]), float(UNBOUNDED))
    for link in part.links_as("pointer", "lookup"):
        if link.share == 1:
            most = np.minimum(most, _partners(part, owner, link, link.columns, frames, diamonds) * (link.high or most))
        if link.share == 1 and must_differ(part, owner, link):
            differing = tuple(name for pair in part.distinct for name in pair)
            most *= _partners(part, owner, link, differing, frames, diamonds) > 0
    for key in finite_keys(part, known=set(owner.pairs)):
        if all(link.role != "deferred" for link in key.links):
            partners = [_partners(part, owner, link, key.columns, frames, diamonds) for link in key.links]
            most = np.minimum(most, np.prod(partners, axis=0, dtype=float) * 2**key.flags)
    return most.astype(np.int64)


def group_bounds(part: Part, plan: Plan, frames: Frames, diamonds: bool) -> Iterator[GroupBounds]:
    """What the table's own further parents need and can take, and what the tables that point at it will need."""
    owner = part.owner
    assert owner
    owners = View.whole(frames, owner.parent)
    for link in part.links_as("pointer"):
        shared = tie(part, owner, link, diamonds)
        if shared.ours:
            groups, theirs, size = group_numbers(shared, owners, View.whole(frames, link.parent))
            low, high = (sums(theirs, bound, size) for bound in child_bounds(part, link, frames))
            yield GroupBounds(groups, Limits(low, high if link.share == 1 else np.full(size, UNBOUNDED)))
    for budget in budgets_of(part):
        if budget.path[0] == owner.name and budget.least > 0:
            payers = owners.follow(*budget.path[1:])
            most = np.fmin(affordable_rows(budget, View.whole(frames, payers.name)), UNBOUNDED).astype(np.int64)
            yield GroupBounds(payers.rows + 1, Limits(np.zeros(len(most) + 1, np.int64), np.r_[UNBOUNDED, most]))
    for child, link in links_into(plan.parts, part.name):
        if child.name != part.name and child.rows and link.role != "anchor":
            yield from _bounds_for_child(part, child, link, frames, diamonds)


def _bounds_for_child(part: Part, child: Part, link: Link, frames: Frames, diamonds: bool) -> Iterator[GroupBounds]:
    if link.role == "deferred":
        step = point_step(child, link)
        own = step.agree + step.always if diamonds else step.agree
        yield from _bounds_for_link(
            part, link, Match(ours=own.theirs, theirs=own.ours), View.whole(frames, child.name), frames
        )
        return
    for other in child.links_as("owner", "pointer"):
        if other != link:
            shared, others = tie(child, link, other, diamonds), View.whole(frames, other.parent)
            yield from _bounds_for_link(
                part, link, shared, others, frames, other, paired=other in pair_keys(child, link)
            )


def _bounds_for_link(
    part: Part, link: Link, shared: Match, others: View, frames: Frames, other: Link | None = None, paired: bool = False
) -> Iterator[GroupBounds]:
    """The rows that a child's link needs: for its other parents' children or, with no `other`, for its own rows."""
    assert part.owner
    shared = Match.of((term, theirs) for ours, theirs in shared.pairs if (term := seen_from(part.owner, ours)))
    if not shared.ours or not len(others):
        return
    groups, theirs, size = group_numbers(shared, View.whole(frames, part.owner.parent), others)
    counts = np.bincount(theirs, minlength=size)
    each_low, each_high, share = (other.low, other.high or UNBOUNDED, other.share) if other else (1, 1, 1)
    low, high = np.zeros(size, np.int64), np.full(size, UNBOUNDED)
    if link.share == 1:
        low = np.maximum(-(-counts * each_low // (link.high or UNBOUNDED)), (counts > 0) * each_low * paired)
        fullest = np.argmax(counts * np.isin(np.arange(size), groups))
        low[fullest] = max(low[fullest], 1)  # or the child might stay empty
    if link.low and share == 1:
        high = np.minimum(counts * each_high // link.low, UNBOUNDED) * (counts >= link.low * paired)
    yield GroupBounds(groups, Limits(low, high))


def point_step(part: Part, link: Link) -> Point:
    return next(step for step in part.steps if isinstance(step, Point) and step.column == link.name)


def seen_from(link: Link, term: Term) -> Cell | None:
    """The same value as a cell of the link's parent, if the link alone settles it."""
    if not isinstance(term, Cell) or term.earlier is not None:
        return None
    if term.path:
        return Cell(column=term.column, path=term.path[1:]) if term.path[0] == link.name else None
    return Cell(column=link.pairs[term.column]) if term.column in link.pairs else None


def tie(part: Part, first: Link, second: Link, diamonds: bool) -> Match:
    """What is equal in the first link's parent and the second's, in any row that has both."""
    shared = [name for name in first.pairs if name in second.pairs]
    pairs: list[tuple[Term, Term]] = [
        (Cell(column=first.pairs[name]), Cell(column=second.pairs[name])) for name in shared
    ]
    if diamonds and second.role == "pointer":
        always = point_step(part, second).always.pairs
        pairs += [(cell, theirs) for ours, theirs in always if (cell := seen_from(first, ours))]
    if diamonds and first.role == "pointer":
        always = point_step(part, first).always.pairs
        pairs += [(theirs, cell) for ours, theirs in always if (cell := seen_from(second, ours))]
    return Match.of(pairs)


def _partners(
    part: Part, owner: Link, link: Link, columns: tuple[str, ...], frames: Frames, diamonds: bool
) -> np.ndarray:
    """For each owner, how many different values the link's parents offer for these columns."""
    shared, parents = tie(part, owner, link, diamonds), View.whole(frames, link.parent)
    offered = [*shared.theirs, *(Cell(column=link.pairs[name]) for name in columns if name in link.pairs)]
    groups, theirs, size = group_numbers(shared, View.whole(frames, owner.parent), parents)
    counts = sums(theirs, keys_of(offered, parents)[1] & ~repeats(offered, parents), size)
    return np.maximum(counts[groups] - must_differ(part, owner, link), 0)

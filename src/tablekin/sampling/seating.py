"""Lays out a part's empty rows: how many there are, and under which owner each one sits."""

from collections.abc import Mapping

import numpy as np

from tablekin.frames import Frame, View, as_link, as_rows, family_columns, occurrence
from tablekin.keys import follow
from tablekin.planning.constraints import definitions
from tablekin.planning.plan import Link, Part, Plan, Point, links_into
from tablekin.sampling.counts import UNBOUNDED, with_total
from tablekin.sampling.groups import Groups, keys_of
from tablekin.sampling.sizes import Sizes, must_differ, pair_keys
from tablekin.terms import Cell, needs, substitute

TOLERANCE = 0.02


def seat(part: Part, plan: Plan, frames: Mapping[str, Frame], sizes: Sizes, rng: np.random.Generator) -> Frame:
    fewest, most = _range_of_rows(part, plan, frames)
    rows = int(np.clip(sizes.rows[part.name], fewest, most))
    owner, anchor = part.owner, part.anchor
    if not owner:
        return Frame(part.parents, family_columns(np.full(rows, -1), part.ordered))
    unowned = min(round(rows * (1 - owner.share)), rows - owner.low * len(frames[owner.parent]))
    unowned = max(unowned, 0) if len(frames[owner.parent]) else rows * (owner.share < 1)
    anchors = owners = np.empty(0, np.int64)
    if anchor:
        anchors = _children(part, anchor, frames, round(rows * anchor.share), (0, rows - unowned), rng)
        sibling = plan.parts[anchor.parent].owner
        assert sibling
        owners = follow(anchors, as_rows(frames[anchor.parent].numbers[sibling.name]))
    rest = rows - unowned - len(owners)
    room = (rest, rest) if part.name in sizes.exact else (max(fewest, min(rows, 1)) - rows + rest, most - rows + rest)
    owners = np.r_[owners, _children(part, owner, frames, rest, room, rng), np.full(unowned, -1)]
    order = np.argsort(owners.astype(np.uint64), kind="stable")
    numbers = family_columns(owners[order], part.ordered) | {owner.name: as_link(owners[order])}
    if anchor:
        numbers[anchor.name] = as_link(np.r_[anchors, np.full(len(owners) - len(anchors), -1)][order])
    return Frame(part.parents, numbers)


def most_children(part: Part, link: Link, frames: Mapping[str, Frame]) -> np.ndarray:
    """Each parent's hard limit: the link's own, none without a key, and no more than there are partners."""
    parents = View.whole(frames, link.parent)
    most = np.where(keys_of([Cell(column=name) for name in link.parent_columns], parents)[1], link.high or UNBOUNDED, 0)
    for key in (key for key in part.unique_keys if set(key) <= set(link.columns)):
        most[occurrence(keys_of([Cell(column=link.pairs[name]) for name in key], parents)[0]) > 0] = 0
    return most


def _children(
    part: Part, link: Link, frames: Mapping[str, Frame], total: int, room: tuple[int, int], rng: np.random.Generator
) -> np.ndarray:
    """Each row's parent. The drawn counts stay if their sum is near the total and within `room`."""
    most = most_children(part, link, frames)
    if link.role == "owner":
        most = np.minimum(most, _partners(part, link, frames))
    drawn = frames[link.parent].numbers[str(link.count)]
    near = abs(drawn.sum() - total) <= max(TOLERANCE * total, min(drawn.max(initial=0), 0.2 * total))
    counts = with_total(drawn, int(np.clip(drawn.sum() if near else total, *room)), link.low, most, rng)
    drawn[:] = counts
    return np.arange(len(counts)).repeat(counts)


def _partners(part: Part, owner: Link, frames: Mapping[str, Frame]) -> np.ndarray:
    """How many rows each owner can have, given the parents that its rows must also point at."""
    owners = np.arange(len(frames[owner.parent]))
    trial = View({**frames, part.name: Frame(part.parents, {})}, part.name, owners, {owner.name: as_link(owners)})
    most = np.full(len(owners), UNBOUNDED)
    known = definitions(list(part.steps))
    for link in (link for link in part.links_as("pointer", "lookup") if link.share == 1):
        step = next(step for step in part.steps if step.column == link.name)
        pairs = zip(step.agree.ours, step.agree.theirs, strict=True) if isinstance(step, Point) else ()
        settled = [(term, theirs) for ours, theirs in pairs if needs(term := substitute(ours, known)) == {owner.name}]
        groups = Groups([theirs for _, theirs in settled], View.whole(frames, link.parent))
        start, end = groups.spans([ours for ours, _ in settled], trial)
        partners = np.maximum(end - start - must_differ(part, owner, link), 0)
        each = 1 if link in pair_keys(part, owner) else link.high or UNBOUNDED
        most = np.minimum(most, partners * each)
    return most


def _range_of_rows(part: Part, plan: Plan, frames: Mapping[str, Frame]) -> tuple[int, int]:
    """What the hard bounds of links to and from the tables drawn so far allow."""
    fewest, most = 0, UNBOUNDED
    for link in part.links_as("pointer"):
        fewest = max(fewest, link.low * len(frames[link.parent]))
        if link.high and link.share == 1:
            most = min(most, int(most_children(part, link, frames).sum()))
    for child, link in links_into(plan.parts, part.name):
        if link.role == "deferred" and child.name in frames and link.share == 1:
            rows = len(frames[child.name])
            fewest = max(fewest, -(-rows // (link.high or UNBOUNDED)))
            most = min(most, max(rows // link.low, 1) if link.low else most)
    return min(fewest, most), most

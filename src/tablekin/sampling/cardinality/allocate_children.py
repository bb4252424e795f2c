"""Lays out a part's empty rows: how many there are, and under which owner each one lies.

The owners' counts are rescaled to the table's size, fitted to the bounds of groups by alternating projection (at most 6
passes of O(owners log owners)), and written back to the owners. docs/keys.md has the whole sequence.
"""

from collections.abc import Mapping

import numpy as np

from tablekin.columns.codecs import Bins, Limits
from tablekin.errors import TablekinError
from tablekin.planning.plan import Link, Part, Plan, links_into
from tablekin.sampling.cardinality.cardinality_bounds import (
    Frames,
    child_bounds,
    group_bounds,
    is_assigned,
    partner_limit,
)
from tablekin.sampling.cardinality.counts import UNBOUNDED, adjusted, sums, with_total, with_totals
from tablekin.sampling.cardinality.sizes import Sizes
from tablekin.tables.frames import Frame, as_link, as_rows, family_columns, occurrence
from tablekin.tables.keys import follow
from tablekin.tokenization.fitting import PartCodecs

TOLERANCE = 0.02  # a total is left as the families fell if it is this near
MANY_FAMILIES = 20  # enough to show which sizes a family can have
LARGEST_FAMILY = 0.2  # of the total: what it may miss so that families keep those sizes
PASSES = 6  # over bounds of groups that may undo each other


def allocate_rows(
    part: Part,
    plan: Plan,
    codecs: Mapping[str, PartCodecs],
    frames: Frames,
    sizes: Sizes,
    rng: np.random.Generator,
    is_free: bool,
) -> Frame:
    """The part's frame. The parents' counts become those allocated. If `is_free`, the total is the one they drew."""
    fewest, most = _range_of_rows(part, plan, frames)
    named = part.name in sizes.named
    rows = sizes.rows[part.name] if named else int(np.clip(sizes.rows[part.name], fewest, most))
    if not part.owner:
        return Frame(part.parents, family_columns(np.full(rows, -1), part.segment))
    if is_free := is_free and part.name not in sizes.exact:
        drawn = [frames[link.parent].numbers[str(link.count)].sum() for link in part.links_as("owner", "anchor")]
        rows = round(sum(drawn) / part.owner.share)
    anchors, anchored = _anchored_rows(part, plan, frames, rows, rng, is_free)
    allocation = _OwnerCounts(part, plan, frames, anchored, rng)
    owned = round(rows * part.owner.share)
    bins = codecs[part.owner.parent].codecs[str(part.owner.count)].digits[0]
    if part.name not in sizes.exact:
        total = allocation.drawn.sum() if is_free else allocation.total_near(owned, bins)
        if is_free or total != owned:
            owned = int(np.clip(total, max(fewest, min(rows, 1)), most))
            rows = round(owned / part.owner.share)
    counts = allocation.counts(min(owned, rows), bins, exact=named)
    unowned = max(rows - counts.sum(), 0) if part.owner.share < 1 else 0
    if named and counts.sum() + unowned != rows:
        raise TablekinError(
            f"Table {part.table!r} cannot have {rows:,} rows: the parents that were drawn for it allow "
            f"{counts.sum():,}. Set --rows to that, or set it for the parent tables too."
        )
    free = counts - allocation.anchored
    frames[part.owner.parent].numbers[str(part.owner.count)][:] = free
    owners = np.r_[anchored, np.arange(len(free)).repeat(free), np.full(unowned, -1)]
    order = np.argsort(owners.astype(np.uint64), kind="stable")
    numbers = family_columns(owners[order], part.segment) | {part.owner.name: as_link(owners[order])}
    if part.anchor:
        numbers[part.anchor.name] = as_link(np.r_[anchors, np.full(len(owners) - len(anchors), -1)][order])
    return Frame(part.parents, numbers)


class _OwnerCounts:
    """The number of rows under each owner, those with an anchor included."""

    def __init__(self, part: Part, plan: Plan, frames: Frames, anchored: np.ndarray, rng: np.random.Generator) -> None:
        assert part.owner
        self.part, self.owner, self.plan, self.frames, self.rng = part, part.owner, plan, frames, rng
        owners = frames[self.owner.parent]
        self.anchored = np.bincount(anchored, minlength=len(owners))
        self.drawn = self.anchored + owners.numbers[str(self.owner.count)].astype(np.int64)

    def total_near(self, total: int, bins: Bins) -> int:
        """Where all families are about equally long, as series are, the total is that of whole families."""
        if abs((drawn := int(self.drawn.sum())) - total) <= TOLERANCE * total:
            return drawn
        if (families := self.plan.parts[self.owner.parent].rows) < MANY_FAMILIES or self.part.anchor:
            return total
        mean = self.part.rows * self.owner.share / families
        shortest, longest = min(bins.low[0], mean), max(bins.high[-1], mean)
        whole = round(min(max(total, len(self.drawn) * shortest), len(self.drawn) * longest))
        return whole if abs(whole - total) <= min(mean, LARGEST_FAMILY * total) else total

    def counts(self, total: int, bins: Bins, exact: bool) -> np.ndarray:
        """Keys come first, then hard bounds, then diamonds, and the total last unless it must be exact."""
        hard = self._bounds(diamonds=False)
        bounds = Limits(hard.low, np.maximum(self._bounds(diamonds=True).high, np.minimum(*hard)))
        if bounds.high.sum() < (total if exact else min(total, 1)):
            bounds = hard
        rest, room = total - self.anchored.sum(), Limits(*(bound - self.anchored for bound in bounds))
        counts = self.anchored + with_total(
            adjusted(self.drawn - self.anchored, rest, bins, self.rng), rest, room, self.rng
        )
        counts = self._within_group_bounds(counts, bounds, hard, total)
        if exact or not counts.any():
            return with_total(counts, total if exact else min(total, 1), bounds, self.rng)
        return counts

    def _bounds(self, diamonds: bool) -> Limits:
        low, high = child_bounds(self.part, self.owner, self.frames)
        high = np.minimum(high, partner_limit(self.part, self.owner, self.frames, diamonds))
        return Limits(np.maximum(low, self.anchored), np.maximum(high, self.anchored))

    def _within_group_bounds(self, counts: np.ndarray, soft: Limits, hard: Limits, total: int) -> np.ndarray:
        asked = [
            (each, soft if diamonds else hard)
            for diamonds in (True, False)
            for each in group_bounds(self.part, self.plan, self.frames, diamonds)
        ]
        for _ in range(PASSES):
            before = counts
            for (groups, wanted), bounds in asked:
                size = len(wanted.low)
                found = sums(groups, counts, size)
                low, high = sums(groups, np.minimum(*bounds), size), sums(groups, bounds.high, size)
                allowed = Limits(np.clip(wanted.low, low, high), np.clip(wanted.high, low, high))
                if (found < np.minimum(*allowed)).any() or (found > allowed.high).any():
                    counts = with_totals(counts, groups, with_total(found, total, allowed, self.rng), bounds, self.rng)
            if counts is before:
                break
        return counts


def _anchored_rows(
    part: Part, plan: Plan, frames: Frames, rows: int, rng: np.random.Generator, is_free: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The anchor and the owner of each row that echoes a sibling's."""
    anchor, owner = part.anchor, part.owner
    if not anchor or not owner:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    sibling, their_owner = frames[anchor.parent], plan.parts[anchor.parent].owner
    assert their_owner
    owners, drawn = as_rows(sibling.numbers[their_owner.name]), sibling.numbers[str(anchor.count)]
    low, high = child_bounds(part, anchor, frames)
    bounds = Limits(low, high * np.append(partner_limit(part, owner, frames, diamonds=False) > 0, False)[owners])
    counts = with_total(drawn, int(drawn.sum()) if is_free else round(rows * anchor.share), bounds, rng)
    # Owners that need a row and have no anchored one must still fit into the total.
    while (excess := counts.sum() + _unserved(owner, owners[counts > 0], frames) - rows) > 0 and counts.any():
        counts = with_total(counts, counts.sum() - excess, bounds, rng)
    anchors = np.arange(len(counts)).repeat(counts)
    if owner.limits:
        anchors = anchors[occurrence(owners[anchors]) < child_bounds(part, owner, frames).high[owners[anchors]]]
    drawn[:] = np.bincount(anchors, minlength=len(counts))
    return anchors, follow(anchors, owners)


def _unserved(owner: Link, served: np.ndarray, frames: Frames) -> int:
    return owner.low * (int(is_assigned(owner, frames).sum()) - len(np.unique(served)))


def _range_of_rows(part: Part, plan: Plan, frames: Frames) -> tuple[int, int]:
    """What the hard bounds of links to and from the tables drawn so far allow."""
    fewest, most = 0, UNBOUNDED
    for link in part.links_as("pointer", "lookup"):
        low, high = child_bounds(part, link, frames)
        fewest = max(fewest, int(low.sum()))
        most = min(most, int(high.sum())) if link.share == 1 else most
    for child, link in links_into(plan.parts, part.name):
        if link.role == "deferred" and (rows := len(frames[child.name])):
            fewest = max(fewest, -(-rows // (link.high or UNBOUNDED))) if link.share == 1 else fewest
            most = min(most, max(rows // link.low, 1)) if link.low else most
    return min(fewest, most), most

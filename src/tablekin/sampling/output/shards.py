"""Partitions a large database horizontally into shards, each of them the whole database at a fraction of its size.

Parts that cannot be cut, or are too small to be worth it, are drawn once and held in common. Their rows are assigned to
shards as owners, and their quotas as further parents. Memory then grows with a shard and the common parts.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from tablekin.planning.features.siblings import sibling_cells
from tablekin.planning.plan import Link, Part, Plan, Summary, links_into, part_at
from tablekin.sampling.cardinality.cardinality_bounds import assigned_column, tie
from tablekin.sampling.cardinality.key_space import finite_keys
from tablekin.sampling.cardinality.sizes import Sizes, is_tight
from tablekin.sampling.conditional.splicing import Frames, shallow
from tablekin.sampling.decoding.budgets import budgets_of
from tablekin.sampling.output.ordinals import Ordinals
from tablekin.sampling.request import ValidatedRequest
from tablekin.sampling.settings import SamplingSettings
from tablekin.tables import chunks
from tablekin.tables.frames import SEGMENT_ROWS
from tablekin.tokenization.fitting import PartCodecs

FEWEST_ROWS, MOST_ROWS = 250_000, 1_000_000
SIDE_BY_SIDE = 1000  # rows in a batch that are worth its overhead
SMALL = 1 / 8  # of a shard
FEWEST_IN_A_SHARD = 8
PARTNERS = 1 / 150  # of a shard: the further parents that it needs for a fair choice


def shard_rows(plan: Plan, codecs: Mapping[str, PartCodecs], settings: SamplingSettings) -> int:
    """A family's rows are drawn one after another, so long families need a large shard to fill the batches."""
    sorted_ = [part.owner for part in plan.parts.values() if part.ordered and part.owner and part.rows]
    longest = max([SEGMENT_ROWS, *(codecs[link.parent].codecs[str(link.count)].span[1] for link in sorted_)])
    widest = max(len(part.columns) for part in plan.parts.values() if not part.copied)
    narrowness = min(chunks.COLUMNS / max(widest, 1), 1)
    return settings.shard_rows or int(np.clip(SIDE_BY_SIDE * longest, FEWEST_ROWS, MOST_ROWS) * narrowness)


@dataclass(frozen=True)
class Sharding:
    """The parts that are cut into shards, and the number of shards."""

    parts: tuple[str, ...] = ()  # in the plan's order
    shards: int = 0

    def assign(self, plan: Plan, common: Frames, sizes: Sizes, shard: int) -> tuple[Frames, Sizes]:
        """One shard's view of the common frames, and its sizes."""
        frames, rows = {name: shallow(frame) for name, frame in common.items()}, dict(sizes.rows)
        stretches: dict[str, np.ndarray] = {}
        for part in map(plan.parts.__getitem__, self.parts):
            stretch = stretches.get(part.owner.parent if part.owner else "", np.array([shard, shard + 1]) / self.shards)
            for link in (link for link in part.links if link.count and link.parent not in self.parts):
                counts = common[link.parent].numbers[link.count or ""]
                if link.role == "owner":
                    turns = self._turns(plan, common, link.parent)
                    weights = counts if counts.any() else np.ones(len(counts))
                    stretch = np.array([weights[turns < end].sum() for end in (shard, shard + 1)]) / weights.sum()
                    here, counts = turns == shard, counts * (turns == shard)
                else:  # round robin
                    wait = (shard - np.arange(len(counts))) % self.shards
                    here, counts = wait == 0, (counts + self.shards - 1 - wait) // self.shards
                frames[link.parent].numbers |= {str(link.count): counts, assigned_column(link): here.astype(float)}
            ends = np.rint(stretch * sizes.rows[part.name])
            rows[part.name] = int(ends[1] - ends[0])
            stretches[part.name] = ends / sizes.rows[part.name] if sizes.rows[part.name] else stretch
        return frames, Sizes(rows, sizes.named, sizes.exact)

    def _turns(self, plan: Plan, common: Frames, parent: str) -> np.ndarray:
        """Each owner's shard: runs of owners with about as many children."""
        links = [
            link for part, link in links_into(plan.parts, parent) if part.name in self.parts and link.role == "owner"
        ]
        weights = np.sum([common[parent].numbers[str(link.count)] for link in links], axis=0) + 1e-3
        return ((weights.cumsum() - weights / 2) * self.shards // weights.sum()).astype(np.int64)


def plan_shards(request: ValidatedRequest, sizes: Sizes, given: Collection[str]) -> Sharding:
    """It depends on the sizes alone, and not on who draws the shards."""
    plan, codecs = request.plan, request.codecs
    drawn = [name for name, part in plan.parts.items() if not part.copied]
    size = shard_rows(plan, codecs, request.settings) if drawn else 1
    if (shards := _shards(sum(sizes.rows[name] for name in drawn), size)) < 2:
        return Sharding()
    finder = _CommonParts(request, sizes, shards, size)
    common = finder.closed({*given, *(plan.parts.keys() - drawn)})
    for name in drawn:
        if sizes.rows[name] < SMALL * size and finder.closed(common | {name}) == common | {name}:
            common.add(name)
    parts = [plan.parts[name] for name in drawn if name not in common]
    owners = [sizes.rows[part.owner.parent] for part in parts if part.owner and part.owner.parent in common]
    shards = min([_shards(sum(sizes.rows[part.name] for part in parts), size), *(rows // 2 for rows in owners)])
    return Sharding(tuple(part.name for part in parts), shards) if shards > 1 else Sharding()


def _shards(rows: int, size: int) -> int:
    """One, or an even number, so that the last is not drawn while a second core waits."""
    return 2 * math.ceil(rows / size / 2) if rows > size else 1


@dataclass
class _CommonParts:
    """The search for the parts that cannot be cut."""

    request: ValidatedRequest
    sizes: Sizes
    shards: int
    size: int

    def closed(self, common: set[str]) -> set[str]:
        """These parts, and all that must then be held in common too."""
        plan, before = self.request.plan, None
        while before != common:
            before, cut = common, [name for name in plan.parts if name not in common]
            ordinals = Ordinals(cut, plan, self.request.codecs)
            common = common | {name for name in cut if not self._can_cut(plan.parts[name], common, ordinals)}
            common = common | {name for each in common for name in _read_by(plan.parts[each], plan)}
            common = common.union(*(each.parts for each in self.request.rejection_groups if common & set(each.parts)))
        return common

    def _can_cut(self, part: Part, common: set[str], ordinals: Ordinals) -> bool:
        plan, rows = self.request.plan, self.sizes.rows
        is_partner = any(link.role == "pointer" and not link.high for _, link in links_into(plan.parts, part.name))
        is_top = not part.owner or part.owner.parent in common
        if is_top and rows[part.name] < self.shards * max(FEWEST_IN_A_SHARD, PARTNERS * self.size * is_partner):
            return False
        has_tight_link = any(is_tight(link, rows[part.name], rows[link.parent]) for link in part.links)
        if part.name in self.sizes.named and has_tight_link:
            return False
        for child, link in links_into(plan.parts, part.name):
            for key in (key for key in finite_keys(child) if link.role == "pointer" and link in key.links):
                pairs = math.prod(rows[each.parent] for each in key.links)
                if len(key.links) > 1 and 4 * self.shards * rows[child.name] > pairs:
                    return False  # a shard would have too few pairs
        payers = {part_at(plan.parts, part, budget.path).name for budget in budgets_of(part)}
        return (
            not payers & common
            and all(part.owner and part.owner.name in rank.within for rank in part.ranks)
            and all(_can_share(part, link) for link in part.links if link.parent in common)
            and all(ordinals.keep_apart(part, key) for key in part.unique_keys)
        )


def _can_share(part: Part, link: Link) -> bool:
    """Whether the shards can keep this link's bounds, each by itself."""
    if link.role in ("owner", "lookup"):
        return link.role == "owner" or not link.limits
    others = [other for other in part.links_as("owner", "pointer") if other != link]
    is_tied = link.role == "pointer" and any(tie(part, other, link, diamonds=True).ours for other in others)
    return link.role == "pointer" and not (link.high or link.limits or (link.low and is_tied))


def _read_by(part: Part, plan: Plan) -> Iterator[str]:
    yield from part.parents.values()
    yield from (source.part for source in part.context if isinstance(source, Summary))
    yield from (part_at(plan.parts, part, cell.path).name for cell in sibling_cells(part, plan.parts))
    yield from (total.child for total in part.sums)

"""Draws the whole database: the parts that are held in common, and then the shards."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tablekin.errors import TablekinError
from tablekin.planning.plan import Plan
from tablekin.progress import progress
from tablekin.sampling.cardinality.sizes import Sizes, TooFewParents, with_more_parents
from tablekin.sampling.conditional.given import Given
from tablekin.sampling.conditional.guides import Guide
from tablekin.sampling.conditional.impute_parents import with_hindsight
from tablekin.sampling.conditional.rejection_sampling import select
from tablekin.sampling.conditional.splicing import Frames
from tablekin.sampling.decoding.rows import Steer
from tablekin.sampling.foreign_keys.orphans import with_orphans
from tablekin.sampling.output.assembly import Assembly, Notes, Shard, as_given_table, as_table, numbers_of
from tablekin.sampling.output.ordinals import Ordinals
from tablekin.sampling.output.shards import Split, split
from tablekin.sampling.request import ValidatedRequest
from tablekin.sampling.state import Networks, SamplingState
from tablekin.seeds import derive_seed
from tablekin.tables import chunks
from tablekin.tables.keys import Database
from tablekin.tokenization.encoder import RowEncoder, table_vocabulary
from tablekin.training import TrainedNetwork
from tablekin.training.networks.compute import one_thread

logger = logging.getLogger(__name__)

Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

MAX_REDRAWS, MAX_REDRAWN_ROWS = 8, 50_000  # in a small database, a dead end is often bad luck


@dataclass(frozen=True)
class Start:
    """What drawing begins with."""

    order: ValidatedRequest
    networks: Mapping[str, TrainedNetwork]
    frames: Frames
    placed: Frames
    given: Given

    def __post_init__(self) -> None:
        plan, codecs = self.order.read.plan, self.order.read.values.fitted
        for table, network in self.networks.items():
            encoders = [RowEncoder(part, plan, codecs) for part in plan.parts_of(table)]
            if network.config.vocabulary != table_vocabulary(encoders):
                raise TablekinError(
                    f"The network of table {table!r} was trained on another version of the plan or the vocabulary. "
                    "Train it again, or load the versions that belong together."
                )

    def steers(self) -> dict[str, Steer]:
        """A gap that the user wants filled gets a value, unless a rule forbids one."""
        steers = {}
        for name in self.placed:
            codecs = self.order.read.values.fitted[name].codecs
            gaps = (
                self.given.gaps[self.order.plan.parts[name].table]
                if self.order.plan.parts[name].table in self.given.extras
                else set()
            )
            sizes = {column: codecs[column].digits[0].missing for column in gaps & codecs.keys()}
            steers[name] = Steer(guides={column: Guide(np.append(np.ones(size), 0)) for column, size in sizes.items()})
        return steers

    def draft(self, choose: Callable[[Sizes], list[str]], steers: Mapping[str, Steer]) -> SamplingState:
        """With the parts that are chosen for its sizes. A handful of parents may have to grow, or be drawn again."""
        sizes, networks, redraws = self.order.sizes, Networks(self.order, self.networks), 0
        while True:
            seed = derive_seed(self.order.seed, "redraw", redraws) if redraws else self.order.seed
            draft = SamplingState(networks, dict(self.frames), sizes, seed)
            try:
                _draw_parts(draft, choose(sizes), self.placed, steers)
                return draft
            except TooFewParents as shortage:
                if larger := with_more_parents(shortage.parents, self.order.plan, sizes):
                    sizes = larger
                elif (redraws := redraws + 1) > min(MAX_REDRAWS, MAX_REDRAWN_ROWS // sum(sizes.rows.values())):
                    raise

    def tables(self, draft: SamplingState, names: Iterable[str]) -> Database:
        read, parts = self.order.read, map(self.order.plan.parts.__getitem__, names)
        return {
            part.name: as_given_table(part, draft.frames, read, self.given)
            if part.name in self.placed
            else as_table(part, numbers_of(part, read.plan, draft.frames), read)
            for part in parts
        }


def sample_database(start: Start, checkpoint: Path | None, spread: Spread) -> Database:
    order, plan = start.order, start.order.plan
    cut = partial(split, order, given=start.placed)
    draft = start.draft(lambda sizes: _drawn(plan, without=cut(sizes).parts), start.steers())
    pieces = cut(draft.sizes)
    assembly = Assembly(Ordinals(pieces.parts, plan, draft.codecs), order.read)
    if pieces.shards:
        draw = partial(draw_shard, order, start.networks, pieces, draft.frames, draft.sizes, draft.skewed)
        with progress("Sampling", pieces.shards) as advance:
            for shard in _shards(draw, pieces.shards, checkpoint, spread):
                assembly.add(shard)
                chunks.release()
                advance(1)
    draft.finish(_drawn(plan, without=pieces.parts))
    for warning in (*_caps(order), *draft.warnings, *assembly.summary()):
        logger.warning("%s", warning)
    tables = assembly.tables()
    tables |= start.tables(draft, [name for name in plan.database_schema.tables if name not in tables])
    return with_orphans({name: tables[name] for name in plan.database_schema.tables}, order.read, start.given)


def _caps(order: ValidatedRequest) -> Iterator[str]:
    for name, reason in order.sizes.capped.items():
        if not (part := order.plan.parts[name]).entity:
            yield (
                f"Table {part.table!r} stops at {order.sizes.rows[name]:,} rows, as {reason}. "
                "A copied table does not grow unless it has `synthesize: true`."
            )


def draw_shard(
    order: ValidatedRequest,
    networks: Mapping[str, TrainedNetwork],
    pieces: Split,
    common: Frames,
    sizes: Sizes,
    skewed: set[str],
    shard: int,
) -> Shard:
    frames, sizes = pieces.deal(order.plan, common, sizes, shard)
    seed = derive_seed(order.seed, "shard", shard)
    draft = SamplingState(Networks(order, networks), frames, sizes, seed, share=1 / pieces.shards, skewed=set(skewed))
    _draw_parts(draft, pieces.parts, {}, {})
    draft.finish(pieces.parts)
    parts = [order.plan.parts[name] for name in pieces.parts if not order.plan.parts[name].entity]
    tables = {part.name: numbers_of(part, order.plan, frames, pieces.parts, shard) for part in parts}
    spans = Ordinals(pieces.parts, order.plan, draft.codecs).spans(frames)
    return Shard(tables, Notes(tables=list(tables), spans=spans, warnings=draft.warnings))


def _shards(draw: Callable[[int], Shard], count: int, checkpoint: Path | None, spread: Spread) -> Iterator[Shard]:
    """In order. Those that an interrupted run finished are read, and not drawn again."""
    folders = [checkpoint and checkpoint / f"shard-{shard}" for shard in range(count)]
    missing = [shard for shard, folder in enumerate(folders) if not (folder and folder.is_dir())]
    if len(missing) < count:
        logger.info("Sampling goes on from %d of %d shards", count - len(missing), count)
    drawn = spread(draw, missing)
    try:
        for shard, folder in enumerate(folders):
            if folder and shard not in missing:
                yield Shard.load(folder)
                continue
            result = next(drawn)
            if folder:
                result.save(folder)
            yield result
    finally:
        getattr(drawn, "close", lambda: None)()


def _drawn(plan: Plan, without: tuple[str, ...]) -> list[str]:
    return [name for name, part in plan.parts.items() if not part.copied and name not in without]


def _draw_parts(draft: SamplingState, names: Iterable[str], placed: Frames, steers: Mapping[str, Steer]) -> None:
    with one_thread():
        for part in map(draft.plan.parts.__getitem__, names):
            selection = next((each for each in draft.order.selections if part.name in each.parts), None)
            if selection:
                if part.name == selection.parts[-1]:
                    select(draft, selection)
                if part.name != selection.parts[-1] or selection.reads_deferred:
                    continue
            elif part.name in placed:
                draft.fill(part, with_hindsight(draft, part, placed, steers), steers[part.name])
            else:
                draft.draw(part, Steer())
            draft.point(part.name)

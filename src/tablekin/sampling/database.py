"""Draws the whole database by ancestral sampling, parents first: the parts held in common, and then the shards.

This is the outermost of four retry loops, each with its own scope: a value (`decoding/columns.py`), a row
(`decoding/rows.py`), a family (`conditional/rejection_sampling.py`) and the database. If a table cannot be filled, a
handful of parents is doubled, or a small database is drawn again, up to 8 times.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tablekin.errors import TablekinError
from tablekin.planning.plan import Plan
from tablekin.progress import progress
from tablekin.sampling.cardinality.sizes import Sizes, TooFewParents, with_more_parents
from tablekin.sampling.conditional.added import with_added
from tablekin.sampling.conditional.guides import Conditioning, Guide
from tablekin.sampling.conditional.impute_parents import impute_from_children
from tablekin.sampling.conditional.rejection_sampling import rejection_sample
from tablekin.sampling.conditional.splicing import Frames
from tablekin.sampling.foreign_keys.orphans import with_orphans
from tablekin.sampling.output.assembly import Assembly, Shard, ShardInfo, as_given_table, as_table, numbers_of
from tablekin.sampling.output.conventions import with_conventions, with_counters
from tablekin.sampling.output.inverse import Sampled, by_source_table
from tablekin.sampling.output.moving import moved
from tablekin.sampling.output.ordinals import Ordinals
from tablekin.sampling.output.shards import Sharding, plan_shards
from tablekin.sampling.request import Request, ValidatedRequest, validate_request
from tablekin.sampling.state import DecoderCache, Networks, SamplingState
from tablekin.seeds import derive_seed
from tablekin.tables import chunks
from tablekin.tables.keys import Database
from tablekin.tokenization.encoder import RowEncoder, table_vocabulary
from tablekin.training.networks.compute import one_thread

logger = logging.getLogger(__name__)

Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

MAX_REDRAWS, MAX_REDRAWN_ROWS = 30, 50_000  # in a small database, a dead end is often bad luck


class DatabaseSampler:
    """A validated request with its networks, and the frames that every draw starts from."""

    def __init__(self, request: Request, networks: Networks) -> None:
        self.request, self.frames, self.observed = validate_request(request)
        self.networks, self.given = networks, request.given
        plan, codecs = request.plan, self.request.codecs
        for table, network in networks.items():
            encoders = [RowEncoder(part, plan, codecs) for part in plan.parts_of(table)]
            if network.config.vocabulary != table_vocabulary(encoders):
                raise TablekinError(
                    f"The network of table {table!r} was trained on another version of the plan or the vocabulary. "
                    "Train it again, or load the versions that belong together."
                )

    def conditionings(self) -> dict[str, Conditioning]:
        """For each given part. A gap that the user wants filled gets a value, unless a rule forbids one."""
        conditionings = {}
        for name in self.observed:
            codecs = self.request.codecs[name].codecs
            table = self.request.plan.parts[name].table
            gaps = self.given.gaps[table] if table in self.given.extras else set()
            sizes = {column: codecs[column].digits[0].missing for column in gaps & codecs.keys()}
            guides = {column: Guide(np.append(np.ones(size), 0)) for column, size in sizes.items()}
            conditionings[name] = Conditioning(guides=guides)
        return conditionings

    def draw(self, choose: Callable[[Sizes], list[str]], conditionings: Mapping[str, Conditioning]) -> SamplingState:
        """Draws the parts that `choose` names for the sizes, with more parents or another seed if that fails."""
        sizes, networks, redraws = self.request.sizes, DecoderCache(self.request, self.networks), 0
        while True:
            seed = derive_seed(self.request.seed, "redraw", redraws) if redraws else self.request.seed
            state = SamplingState(networks, dict(self.frames), sizes, seed)
            try:
                _draw_parts(state, choose(sizes), self.observed, conditionings)
                return state
            except TooFewParents as shortage:
                if larger := with_more_parents(shortage.parents, self.request.plan, sizes):
                    sizes = larger
                elif (redraws := redraws + 1) > min(MAX_REDRAWS, MAX_REDRAWN_ROWS // sum(sizes.rows.values())):
                    raise

    def tables(self, state: SamplingState, names: Iterable[str]) -> Database:
        read, parts = self.request.read, map(self.request.plan.parts.__getitem__, names)
        return {
            part.name: as_given_table(part, state.frames, read, self.given)
            if part.name in self.observed
            else as_table(part, numbers_of(part, read.plan, state.frames), read)
            for part in parts
        }


def sample(
    asked: Request, networks: Networks, checkpoint: Path | None = None, spread: Spread = map
) -> dict[str, Sampled]:
    """Every table of the source as numbers, which `restore` turns into the source's types.

    Finished shards are kept in the `checkpoint` folder, and `spread` is the `map` that draws them.
    """
    sampler = DatabaseSampler(asked, networks)
    request, plan = sampler.request, sampler.request.plan
    cut = partial(plan_shards, request, given=sampler.observed)
    state = sampler.draw(lambda sizes: _drawn(plan, without=cut(sizes).parts), sampler.conditionings())
    sharding = cut(state.sizes)
    assembly = Assembly(Ordinals(sharding.parts, plan, request.codecs), request.read)
    if sharding.shards:
        draw = partial(draw_shard, request, networks, sharding, state.frames, state.sizes, state.biased)
        with progress("Sampling", sharding.shards) as advance:
            for shard in _shards(draw, sharding.shards, checkpoint, spread):
                assembly.add(shard)
                chunks.release()
                advance(1)
    state.finish(_drawn(plan, without=sharding.parts))
    for warning in (*_caps(request), *state.warnings, *assembly.summary()):
        logger.warning("%s", warning)
    tables = assembly.tables()
    tables |= sampler.tables(state, [name for name in plan.database_schema.tables if name not in tables])
    return by_source_table(
        _finished({name: tables[name] for name in plan.database_schema.tables}, sampler, asked.added), plan
    )


def _finished(tables: Database, sampler: DatabaseSampler, added: Database) -> Database:
    """With all that needs the whole database."""
    read, until = sampler.request.read, sampler.request.settings.until
    tables = with_conventions(tables, read, sampler.observed, sampler.request.settings.where)
    tables = with_added(with_orphans(moved(tables, read, until) if until else tables, read, sampler.given), added, read)
    return with_counters(tables, read.plan, sampler.observed)


def _caps(request: ValidatedRequest) -> Iterator[str]:
    for name, reason in request.sizes.capped.items():
        if not (part := request.plan.parts[name]).entity:
            yield (
                f"Table {part.table!r} stops at {request.sizes.rows[name]:,} rows, as {reason}. "
                "A copied table does not grow unless it has `synthesize: true`."
            )


def draw_shard(
    request: ValidatedRequest,
    networks: Networks,
    sharding: Sharding,
    common: Frames,
    sizes: Sizes,
    biased: set[str],
    shard: int,
) -> Shard:
    frames, sizes = sharding.assign(request.plan, common, sizes, shard)
    seed = derive_seed(request.seed, "shard", shard)
    state = SamplingState(
        DecoderCache(request, networks), frames, sizes, seed, share=1 / sharding.shards, biased=set(biased)
    )
    _draw_parts(state, sharding.parts, {}, {})
    state.finish(sharding.parts)
    parts = [request.plan.parts[name] for name in sharding.parts if not request.plan.parts[name].entity]
    tables = {part.name: numbers_of(part, request.plan, frames, sharding.parts, shard) for part in parts}
    spans = Ordinals(sharding.parts, request.plan, request.codecs).spans(frames)
    return Shard(tables, ShardInfo(tables=list(tables), spans=spans, warnings=state.warnings))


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


def _draw_parts(
    state: SamplingState, names: Iterable[str], observed: Frames, conditionings: Mapping[str, Conditioning]
) -> None:
    with one_thread(), torch.inference_mode():
        for part in map(state.plan.parts.__getitem__, names):
            group = next((each for each in state.request.rejection_groups if part.name in each.parts), None)
            if group:
                if part.name == group.parts[-1]:
                    rejection_sample(state, group)
                if part.name != group.parts[-1] or group.reads_deferred:
                    continue
            elif part.name in observed:
                state.impute(part, impute_from_children(state, part, observed, conditionings), conditionings[part.name])
            else:
                state.draw(part, Conditioning())
            state.point(part.name)

"""The state of one draw of a database, and its stages: draw or impute a part, point deferred links, fill in sums."""

import contextlib
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

import numpy as np

from tablekin.errors import TablekinError, shortened
from tablekin.expressions.ast import needs
from tablekin.planning.plan import Part, Plan, links_into
from tablekin.planning.rules.constraints import conditions_of
from tablekin.progress import progress
from tablekin.sampling.cardinality.allocate_children import allocate_rows
from tablekin.sampling.cardinality.sizes import Sizes, TooFewParents, with_more_parents
from tablekin.sampling.conditional.given_frames import KEPT, observed_mask
from tablekin.sampling.conditional.guides import Conditioning
from tablekin.sampling.conditional.splicing import Frames
from tablekin.sampling.decoding.candidates import with_candidates
from tablekin.sampling.decoding.dead_ends import obstacles
from tablekin.sampling.decoding.ranks import fill_ranks
from tablekin.sampling.decoding.rows import RowDrawer
from tablekin.sampling.decoding.shares import scale_shares
from tablekin.sampling.decoding.totals import fill_sums, missed_limits
from tablekin.sampling.foreign_keys.linking import point_deferred, repair_pointers
from tablekin.sampling.request import ValidatedRequest
from tablekin.seeds import derive_seed, generator
from tablekin.tables.frames import Frame
from tablekin.tokenization.encoder import RowEncoder
from tablekin.training import TrainedNetwork
from tablekin.training.networks.compute import choose_device, is_out_of_memory
from tablekin.training.networks.engine import Decoding, load_decoder

Networks = Mapping[str, TrainedNetwork]


class DecoderCache:
    """Each part's encoder and decoder, made when they are first needed."""

    def __init__(self, request: ValidatedRequest, trained: Networks) -> None:
        self.request, self.trained, self.device = request, trained, choose_device(request.settings.device)
        self._made: dict[str, tuple[RowEncoder, Decoding]] = {}

    def __getitem__(self, name: str) -> tuple[RowEncoder, Decoding]:
        if name not in self._made:
            part = self.request.plan.parts[name]
            encoder = RowEncoder(part, self.request.plan, self.request.codecs)
            self._made[name] = (
                encoder,
                load_decoder(encoder.layout, part.label, self.trained[part.source_table], self.device),
            )
        return self._made[name]

    def leave_gpu(self) -> bool:
        """Later decoders are on the CPU. False if they already were."""
        was_on_gpu, self.device, self._made = self.device.type == "cuda", choose_device("cpu"), {}
        return was_on_gpu


@dataclass
class SamplingState:
    """The frames drawn so far, with their sizes and seed. Warnings are collected, as the draw may be thrown away."""

    networks: DecoderCache
    frames: Frames
    sizes: Sizes
    seed: int
    share: float = 1  # of the database, for a shard
    is_trial: bool = False  # most of it will be thrown away
    biased: set[str] = field(default_factory=set)  # the parts whose rows are no fair sample
    warnings: list[str] = field(default_factory=list)

    @property
    def request(self) -> ValidatedRequest:
        return self.networks.request

    @property
    def plan(self) -> Plan:
        return self.request.plan

    def fork(self, sizes: Sizes, *purpose: str | int) -> "SamplingState":
        """A trial copy with a seed of its own."""
        seed, frames, biased = derive_seed(self.seed, *purpose), dict(self.frames), set(self.biased)
        return SamplingState(self.networks, frames, sizes, seed, self.share, is_trial=True, biased=biased)

    def progress(self, description: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
        is_quiet = self.is_trial or self.share < 1
        return contextlib.nullcontext(lambda _: None) if is_quiet else progress(description, total)

    def draw(self, part: Part, conditioning: Conditioning) -> None:
        """Allocates the part's rows to their owners, draws their values, and repairs their links."""
        frames, rng = self.frames, generator(self.seed, part.name, "sampling", 0)
        is_free = part.owner is not None and part.owner.parent in self.biased
        if conditioning.guides or self.biased & set(part.parents.values()):
            conditioning = replace(conditioning, is_fair=not self.biased & set(part.parents.values()))
            self.biased.add(part.name)
        frames[part.name] = allocate_rows(part, self.plan, self.request.codecs, frames, self.sizes, rng, is_free)
        for link in part.links_as("owner", "anchor"):  # allocation has changed these counts, which later tables read
            parent, count = frames[link.parent], str(link.count)
            parent.codes[count] = self.request.codecs[link.parent].codecs[count].encode(parent.numbers[count])
        planned = len(frames[part.name])
        if part.name not in self.biased and not self.is_trial and self.share == 1:
            frames[part.name] = with_candidates(frames[part.name], part, self.plan)
        rows = self._draw_rows(part, rng, conditioning)
        rows.reshape_counts()
        if not self.is_trial:
            self._check_size(part, planned, len(frames[part.name]), is_free, obstacles(part, rows.dead_ends))

    def impute(self, part: Part, observed: Frame, conditioning: Conditioning) -> None:
        """Completes given rows."""
        self.frames[part.name] = Frame(observed.parents, {name: each.copy() for name, each in observed.numbers.items()})
        self.biased.add(part.name)
        rows = self._draw_rows(part, generator(self.seed, part.name, "sampling", 0), conditioning).view
        if self.is_trial:
            return
        for link in part.links_as("pointer"):
            parents = rows.follow(link.name)
            named = ~np.isnan(sum(rows[name] for name in link.columns))
            agreeing = np.all([rows[name] == parents[theirs] for name, theirs in link.pairs.items()], axis=0)
            lost = ~agreeing & (named | (link.share == 1))
            if observed_mask(link.name) not in rows.frame.numbers and lost.any():
                raise TablekinError(
                    f"{lost.sum()} of the rows given for table {part.table!r} fit no row that was drawn for "
                    f"{self.plan.parts[link.parent].table!r}. Give them the whole key {list(link.columns)}."
                )
        waiting = {link.name for link in part.links_as("deferred")}
        tests = [each.condition for each in conditions_of(part) if not needs(each.condition) & waiting]
        if broken := np.any([np.zeros(len(rows), bool), *(test(rows) == 0 for test in tests)], axis=0).sum():
            self.warnings.append(
                f"{broken} of the rows given for table {part.table!r} break a rule that the source keeps. They stay."
            )

    def point(self, parent: str, among: Collection[tuple[str, str]] | None = None) -> None:
        """The deferred links into a part that has just been drawn: all, or those `among` these parts and links."""
        for child, link in links_into(self.plan.parts, parent):
            if among is not None and (child.name, link.name) not in among:
                continue
            numbers = self.frames[child.name].numbers
            if link.role == "deferred" and len(self.frames[child.name]) and observed_mask(link.name) not in numbers:
                rng = generator(self.seed, child.name, "pointing", link.name)
                rows = RowDrawer(*self.networks[child.name], self.frames, rng, Conditioning())
                self.warnings += point_deferred(rows, rows.deferred[link.name])

    def finish(self, names: Iterable[str]) -> None:
        """Fills in these parts' sums, children first, and warns of the limits and given sums that are missed."""
        for part in reversed([self.plan.parts[name] for name in names]):
            frame = self.frames[part.name]
            given = [total for total in part.sums if observed_mask(total.column) in frame.numbers]
            before = {total.column: frame.numbers[total.column] for total in given}
            fill_sums(part, self.frames, self.request.codecs[part.name].codecs)
            self.warnings += missed_limits(part, self.frames)
            for total in given:
                known = frame.numbers[observed_mask(total.column)] == KEPT
                is_equal = np.isclose(before[total.column], frame.numbers[total.column], equal_nan=True)
                if off := (known & ~is_equal).sum():
                    self.warnings.append(
                        f"{off} of the rows given for table {part.table!r} break the rule "
                        f"`{shortened(total.text)}`, as their children are not drawn to add up. "
                        f"Leave column {total.column!r} out to have it computed."
                    )

    def _draw_rows(self, part: Part, rng: np.random.Generator, conditioning: Conditioning) -> RowDrawer:
        try:
            rows = RowDrawer(*self.networks[part.name], self.frames, rng, conditioning)
            with self.progress(f"Sampling {part.table}", len(rows.frame)) as advance:
                rows.draw(advance)
        except RuntimeError as error:
            if not (is_out_of_memory(error) and self.networks.leave_gpu()):
                raise
            self.warnings.append(f"The GPU ran out of memory at table {part.table!r}, so sampling went on on the CPU.")
            return self._draw_rows(part, rng, conditioning)
        self.warnings += repair_pointers(rows)
        scale_shares(rows)
        fill_ranks(rows)
        return rows

    def _check_size(self, part: Part, planned: int, drawn: int, is_free: bool, cause: str) -> None:
        if self.sizes.rows[part.name] and not drawn and not is_free and self.share == 1:
            raise TooFewParents(part, part.links, cause)
        if drawn == planned:
            return
        shortage = TooFewParents(part, part.links_as("pointer"), cause)
        if self.share == 1 and with_more_parents(shortage.parents, self.plan, self.sizes):
            raise shortage
        if part.name in self.sizes.named:
            raise TablekinError(
                f"Table {part.table!r} cannot have so many rows: {cause} left values for {drawn:,} of "
                f"{planned:,}. Ask for fewer, or for more rows in its parents."
            )
        self.warnings.append(
            f"Table {part.table!r} has {planned - drawn} rows fewer than planned: {cause} left no values. "
            "Ask for fewer rows or for more in its parents, or loosen the key or rule in the schema file."
        )

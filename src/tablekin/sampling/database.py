"""Draws the parts one after another, parents first, and ties up the links that had to wait."""

import logging

import numpy as np
import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.frames import ROW, Frame, View, as_link
from tablekin.keys import Database
from tablekin.network.compute import choose_device, one_thread
from tablekin.planning.outline import link_rows
from tablekin.planning.plan import Part, Plan
from tablekin.sampling.inverse import FAMILY, check_capacity
from tablekin.sampling.linking import point_deferred, settle_pointers
from tablekin.sampling.pointers import DeferredDrawer
from tablekin.sampling.rows import RowDrawer
from tablekin.sampling.seating import seat
from tablekin.sampling.settings import SamplingSettings
from tablekin.sampling.sizes import Sizes, TooFewParents, check_sizes, with_more_parents
from tablekin.sampling.totals import fill_sums, report_missed_limits
from tablekin.seeds import generator
from tablekin.tokenization.encoder import RowEncoder, table_vocabulary
from tablekin.tokenization.fitting import TableCodecs, by_part
from tablekin.training import TrainedNetwork
from tablekin.training.engine import Decoding, load_decoder

logger = logging.getLogger(__name__)


def sample_database(
    plan: Plan,
    codecs: dict[str, TableCodecs],
    networks: dict[str, TrainedNetwork],
    copied: Database,
    settings: SamplingSettings,
    seed: int,
) -> Database:
    sizes, fitted = check_sizes(plan, settings), by_part(codecs)
    check_capacity(plan, fitted, sizes.rows)
    encoders = {name: RowEncoder(part, plan, fitted) for name, part in plan.parts.items()}
    for table, network in networks.items():
        _check_vocabulary(table, network, [encoders[part.name] for part in plan.parts_of(table)])
    device = choose_device(settings.device)
    with one_thread():
        while True:
            attempt = _Attempt(plan, copied, sizes, seed)
            try:
                for name, part in plan.parts.items():
                    if not part.copied:
                        decoder = load_decoder(encoders[name].layout, part.label, networks[part.table], device)
                        attempt.draw(encoders[name], decoder)
                return attempt.finish()
            except TooFewParents as shortage:
                if not (larger := with_more_parents(shortage.parents, plan, sizes)):
                    raise
                sizes = larger


class _Attempt:
    """The database at one set of sizes. Its warnings wait until it is known to be the one that is kept."""

    def __init__(self, plan: Plan, copied: Database, sizes: Sizes, seed: int) -> None:
        self.plan, self.sizes, self.seed = plan, sizes, seed
        # Until a part is drawn its frame is empty, and whatever is read from it is missing.
        self.frames = {name: Frame(part.parents, {ROW: np.empty(0)}) for name, part in plan.parts.items()}
        self.frames |= {name: _copied_frame(plan.parts[name], copied) for name in copied}
        self.waiting: list[tuple[RowDrawer, DeferredDrawer]] = []
        self.warnings: list[str] = []

    def draw(self, encoder: RowEncoder, decoder: Decoding) -> None:
        part, frames = encoder.part, self.frames
        rng = generator(self.seed, part.name, "sampling", 0)
        frames[part.name] = seat(part, self.plan, encoder.codecs, frames, self.sizes, rng)
        for link in part.links_as("owner", "anchor"):  # seating has changed these counts, which later tables read
            parent, count = frames[link.parent], str(link.count)
            parent.codes[count] = encoder.codecs[link.parent].codecs[count].encode(parent.numbers[count])
        planned, rows = len(frames[part.name]), RowDrawer(encoder, decoder, frames, rng)
        rows.draw()
        self.warnings += settle_pointers(rows)
        rows.reshape_counts()
        self._check_size(part, planned, len(rows.frame))
        self.waiting += [(rows, pointer) for pointer in rows.deferred.values()]
        for child, pointer in self.waiting:
            if pointer.link.parent == part.name:
                self.warnings += point_deferred(child, pointer)

    def finish(self) -> Database:
        for warning in self.warnings:
            logger.warning("%s", warning)
        for part in reversed(self.plan.parts.values()):
            fill_sums(part, self.frames)
            report_missed_limits(part, self.frames)
        tables = self.plan.database_schema.tables
        return {table: _as_table(self.plan.parts[table], self.plan, self.frames) for table in tables}

    def _check_size(self, part: Part, planned: int, drawn: int) -> None:
        if self.sizes.rows[part.name] and not drawn:
            raise TooFewParents(part, part.links)
        if drawn == planned:
            return
        shortage = TooFewParents(part, part.links_as("pointer"))
        if with_more_parents(shortage.parents, self.plan, self.sizes):
            raise shortage
        if part.name in self.sizes.named:
            raise TablekinError(
                f"Table {part.table!r} cannot have {planned:,} rows: its keys and rules left values for {drawn:,}. "
                "Ask for fewer, or for more rows in its parents."
            )
        self.warnings.append(
            f"Table {part.table!r} has {planned - drawn} rows fewer than planned: its keys and rules left no values."
        )


def _check_vocabulary(table: str, network: TrainedNetwork, encoders: list[RowEncoder]) -> None:
    if network.config.vocabulary != table_vocabulary(encoders):
        raise TablekinError(
            f"The network of table {table!r} was trained on another version of the plan or the vocabulary. "
            "Train it again, or load the versions that belong together."
        )


def _copied_frame(part: Part, copied: Database) -> Frame:
    numbers = {name: column.numbering.numbers(copied[part.name][name]) for name, column in part.columns.items()}
    links = {link.name: as_link(link_rows(part, link, copied)) for link in part.links}
    return Frame(part.parents, numbers | links | {ROW: np.arange(part.rows, dtype=float)})


def _as_table(part: Part, plan: Plan, frames: dict[str, Frame]) -> pa.Table:
    view = View.whole(frames, part.name)
    owner = part.owner
    # Entities are the plan's doing: the source's families are those of the entities' owner, if they have one.
    above = plan.parts[owner.parent].owner if owner and plan.parts[owner.parent].entity else None
    family = view.follow(owner.name, *([above.name] if above else [])).rows if owner else np.zeros(len(view), np.int64)
    return pa.table({name: view[name] for name in part.columns} | {FAMILY: family})

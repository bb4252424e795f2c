"""Draws the parts one after another, parents first, and ties up the links that had to wait."""

import logging

import numpy as np
import pyarrow as pa
import torch

from tablekin.errors import TablekinError
from tablekin.frames import ROW, Frame, View, as_link, as_rows
from tablekin.keys import Database
from tablekin.network.compute import one_thread
from tablekin.network.decoder import Decoder
from tablekin.network.rows import RowNetwork
from tablekin.planning.outline import link_rows
from tablekin.planning.plan import Part, Plan
from tablekin.sampling.counts import with_total
from tablekin.sampling.inverse import FAMILY, check_capacity
from tablekin.sampling.pointers import DeferredDrawer, PointerDrawer
from tablekin.sampling.rows import BATCH_ROWS, RowDrawer
from tablekin.sampling.seating import most_children, seat
from tablekin.sampling.settings import SamplingSettings
from tablekin.sampling.settling import settle
from tablekin.sampling.sizes import Sizes, check_sizes
from tablekin.seeds import generator
from tablekin.tokenization.encoder import RowEncoder, table_vocabulary
from tablekin.tokenization.fitting import TableCodecs, by_part
from tablekin.training import TrainedNetwork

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
        if network.config.vocabulary != table_vocabulary([encoders[part.name] for part in plan.parts_of(table)]):
            raise TablekinError(
                f"The network of table {table!r} was trained on another version of the plan or the vocabulary. "
                "Train it again, or load the versions that belong together."
            )
    frames = {name: _copied_frame(plan.parts[name], copied) for name in copied}
    waiting: list[tuple[RowDrawer, DeferredDrawer]] = []
    with one_thread():
        for name, part in plan.parts.items():
            if not part.copied:
                decoder = _decoder(encoders[name], networks[part.table])
                rows = _draw_part(encoders[name], decoder, frames, sizes, generator(seed, name, "sampling", 0))
                waiting += [(rows, drawer) for drawer in rows.drawers.values() if isinstance(drawer, DeferredDrawer)]
                for child, pointer in (each for each in waiting if each[1].link.parent == name):
                    _point_deferred(child, pointer)
    for part in reversed(plan.parts.values()):
        _fill_sums(part, frames)
    return {table: _as_table(plan.parts[table], plan, frames) for table in plan.database_schema.tables}


def _copied_frame(part: Part, copied: Database) -> Frame:
    numbers = {name: column.numbering.numbers(copied[part.name][name]) for name, column in part.columns.items()}
    links = {link.name: as_link(link_rows(part, link, copied)) for link in part.links}
    return Frame(part.parents, numbers | links | {ROW: np.arange(part.rows, dtype=float)})


def _decoder(encoder: RowEncoder, trained: TrainedNetwork) -> Decoder:
    network, prefix = RowNetwork(encoder.layout, trained.config.width), f"{encoder.part.label}."
    weights = {
        name.removeprefix(prefix): torch.tensor(value)
        for name, value in trained.weights.items()
        if name.startswith(prefix)
    }
    if encoder.layout.has_lessons:
        network.load_state_dict(weights)
    return Decoder(network)


def _draw_part(
    encoder: RowEncoder, decoder: Decoder, frames: dict[str, Frame], sizes: Sizes, rng: np.random.Generator
) -> RowDrawer:
    part = encoder.part
    frames[part.name] = seat(part, encoder.plan, frames, sizes, rng)
    for link in part.links_as("owner", "anchor"):
        _encode_again(encoder, frames, link.parent, str(link.count))
    rows = RowDrawer(encoder, decoder, frames, rng)
    pointers = [drawer for drawer in rows.drawers.values() if type(drawer) is PointerDrawer]
    for pointer in pointers:
        _open(rows, pointer, round(len(rows.frame) * pointer.link.share))
    rows.draw()
    if lost := int((~rows.kept).sum()):
        logger.warning(
            "Table %r has %d rows fewer than planned: its keys and rules left no values for them.", part.table, lost
        )
        _compact(rows)
    for pointer in pointers:
        _settle(rows, pointer)
    rows.reshape_counts()
    return rows


def _encode_again(encoder: RowEncoder, frames: dict[str, Frame], part: str, column: str) -> None:
    frames[part].codes[column] = encoder.codecs[part].codecs[column].encode(frames[part].numbers[column])


def _compact(rows: RowDrawer) -> None:
    frame = rows.frame
    frame.numbers = {name: values[rows.kept] for name, values in frame.numbers.items()}
    frame.codes = {name: codes[rows.kept] for name, codes in frame.codes.items()}
    frame.numbers[ROW] = np.arange(len(frame), dtype=float)


def _open(rows: RowDrawer, pointer: PointerDrawer, children: int) -> None:
    link, parents = pointer.link, View.whole(rows.frames, pointer.link.parent)
    most = most_children(rows.part, link, rows.frames)
    wanted = with_total(
        parents[link.count] if link.count else np.ones(len(parents)), children, link.low, most, rows.rng
    )
    pointer.open(parents, rows.encoder.describe(pointer.step, parents), wanted, most)


def _point_deferred(rows: RowDrawer, pointer: DeferredDrawer) -> None:
    view, scopes, queries = (
        View.whole(rows.frames, rows.part.name),
        pointer.scopes[rows.kept],
        pointer.queries[rows.kept],
    )
    _open(rows, pointer, int((scopes != pointer.fields.nowhere).sum()))
    for batch in np.array_split(rows.rng.permutation(len(view)), len(view) // BATCH_ROWS + 1):
        if not pointer.point(view.take(batch), scopes[batch], queries[batch], last_resort=True).all():
            raise TablekinError(
                f"Some rows of table {rows.part.table!r} find no parent for {list(pointer.link.columns)} in "
                f"{pointer.link.parent!r} at this size. Ask for more rows."
            )
    rows.recompute(view)
    _settle(rows, pointer)


def _settle(rows: RowDrawer, pointer: PointerDrawer) -> None:
    if out_of_bounds := settle(rows, pointer):
        logger.warning(
            "%d rows of table %r have fewer or more children in %r than any row of the source: no rows could be moved.",
            out_of_bounds,
            pointer.link.parent,
            rows.part.table,
        )


def _fill_sums(part: Part, frames: dict[str, Frame]) -> None:
    for total in part.sums:
        children, frame = View.whole(frames, total.child), frames[part.name]
        parents, terms = as_rows(children[total.link]), np.nan_to_num(total.term(children))
        frame.numbers[total.column] = np.bincount(parents[parents >= 0], terms[parents >= 0], len(frame)).round(8)


def _as_table(part: Part, plan: Plan, frames: dict[str, Frame]) -> pa.Table:
    view = View.whole(frames, part.name)
    owner = part.owner
    # Entities are the plan's doing: the source's families are those of the entities' owner, if they have one.
    above = plan.parts[owner.parent].owner if owner and plan.parts[owner.parent].entity else None
    family = view.follow(owner.name, *([above.name] if above else [])).rows if owner else np.zeros(len(view), np.int64)
    return pa.table({name: view[name] for name in part.columns} | {FAMILY: family})

"""Draws the rows of one part: many families side by side, each row step by step."""

import logging
from collections.abc import Iterator

import numpy as np

from tablekin.codecs import Presence
from tablekin.frames import PLACE, ROW, Frame, View
from tablekin.network.decoder import Decoder
from tablekin.network.rows import KEY_WIDTH
from tablekin.planning.plan import Derive, Draw
from tablekin.progress import progress
from tablekin.sampling.checks import Checks
from tablekin.sampling.columns import ColumnDrawer, CountDrawer, StandInDrawer
from tablekin.sampling.counts import reshaped
from tablekin.sampling.pointers import DeferredDrawer, PointerDrawer
from tablekin.standins import draw_ordinals
from tablekin.tokenization.encoder import RowEncoder
from tablekin.tokenization.fields import DrawFields, PointFields

logger = logging.getLogger(__name__)

BATCH_ROWS = 2048
ATTEMPTS = 5


class RowDrawer:
    def __init__(
        self, encoder: RowEncoder, decoder: Decoder, frames: dict[str, Frame], rng: np.random.Generator
    ) -> None:
        self.part, self.encoder, self.decoder, self.frames, self.rng = encoder.part, encoder, decoder, frames, rng
        self.frame = frames[self.part.name]
        self.frame.numbers |= {step.column: np.full(len(self.frame), np.nan) for step in self.part.steps}
        self.drawers = {column: self._drawer(fields) for column, fields in encoder.steps.items()}
        self.kept = np.ones(len(self.frame), bool)

    def draw(self) -> None:
        """Fills the frame. A family ends early at a row that no values can be found for."""
        view = View.whole(self.frames, self.part.name)
        context, first = self.encoder.context(view), view[PLACE] == 0
        strand = np.cumsum(first) - 1
        ticks = self._ticks(strand)
        # A strand's memory is only kept while it is being drawn.
        lanes, memory = np.empty(0, np.int64), np.zeros((1, self.decoder.memory_size), np.float32)
        previous = np.full((1, len(self.decoder.fields)), -1)
        with progress(f"Sampling {self.part.table}", len(view)) as advance:
            for rows in ticks:
                self.kept[rows] = first[rows] | self.kept[rows - 1]
                advance(len(rows))
                rows = rows[self.kept[rows]]
                lane = np.where(first[rows], -1, np.searchsorted(lanes, strand[rows]))
                lanes, memory, previous = strand[rows], memory[np.append(lane, -1)], previous[np.append(lane, -1)]
                self._draw_batch(view.take(rows), context[rows], memory, previous)

    def reshape_counts(self) -> None:
        view = View.whole(self.frames, self.part.name)
        for drawer in self.drawers.values():
            if isinstance(drawer, CountDrawer):
                drawer.write(
                    view, reshaped(view[drawer.column], drawer.expected[self.kept], drawer.codec.digits[0], self.rng)
                )

    def recompute(self, view: View) -> None:
        """Brings the columns that no row draws up to date."""
        for step in self.part.steps:
            if isinstance(step, Derive):
                self.frame.numbers[step.column][view.rows] = step.value(view)
            elif isinstance(step, Draw) and step.given and not step.when:
                self.drawers[step.column].write(view, step.given(view))

    def _ticks(self, strand: np.ndarray) -> Iterator[np.ndarray]:
        """The rows to draw together. Strands start at random ticks, so that quotas run down evenly for all positions."""
        lengths = np.bincount(strand)
        count = max(lengths.max(initial=1), -(-len(strand) // BATCH_ROWS))
        count *= 2 if self.part.links_as("pointer") and count < 100 else 1
        starts = (self.rng.random(len(lengths)) * (count - lengths + 1)).astype(np.int64)
        tick = starts[strand] + self.frame.numbers[PLACE].astype(np.int64)
        order = np.argsort(tick, kind="stable")
        return (rows for rows in np.split(order, np.flatnonzero(np.diff(tick[order])) + 1) if len(rows))

    def _draw_batch(self, view: View, context: np.ndarray, memory: np.ndarray, previous: np.ndarray) -> None:
        """A row that meets a dead end starts again. `memory` and `previous` are updated in place."""
        pending = np.arange(len(view))
        for attempt in range(ATTEMPTS):
            if not len(pending):
                return
            state = self.decoder.begin(context[pending], memory[pending], previous[pending])
            alive, trial = pending, view.take(pending)
            for place, step in enumerate(self.part.steps):
                if isinstance(step, Derive):
                    self.frame.numbers[step.column][trial.rows] = step.value(trial)
                    continue
                drawer = self.drawers[step.column]
                done = drawer.draw(trial, state, last_resort=attempt == ATTEMPTS - 1)
                if type(drawer) is PointerDrawer:
                    self.decoder.join(
                        state, drawer.index, self.encoder.describe(drawer.step, trial.follow(step.column))
                    )
                if not done.all():
                    self._release(trial.take(np.flatnonzero(~done)), place)
                    alive, trial, state = (
                        alive[done],
                        trial.take(np.flatnonzero(done)),
                        state.take(np.flatnonzero(done)),
                    )
                    if not len(alive):
                        break
            memory[alive], previous[alive] = self.decoder.remember(state, memory[alive]), state.codes.numpy()
            pending = np.setdiff1d(pending, alive, assume_unique=True)
        self.kept[view.rows[pending]] = False

    def _release(self, view: View, steps: int) -> None:
        for drawer in (self.drawers.get(step.column) for step in self.part.steps[:steps]):
            if drawer and not isinstance(drawer, DeferredDrawer):
                drawer.checks.release(view)
            if type(drawer) is PointerDrawer:
                drawer.quota.count(view.follow(drawer.column).rows, -1)

    def _drawer(self, fields: DrawFields | PointFields) -> ColumnDrawer | PointerDrawer:
        column, rows = fields.step.column, len(self.frame.numbers[ROW])
        tools = (self.decoder, Checks.of(fields.step.constraints, self.frames), self.rng)
        if isinstance(fields, PointFields):
            pointing = (fields, self.encoder.pointers.index(fields), self.part.link(column), *tools)
            if self.part.link(column).role != "deferred":
                return PointerDrawer(*pointing)
            deferred = DeferredDrawer(*pointing)
            deferred.scopes, deferred.queries = np.zeros(rows, int), np.zeros((rows, KEY_WIDTH), np.float32)
            return deferred
        self.frame.codes[column] = np.zeros((rows, len(fields.codec.digits)), np.int16)
        if isinstance(fields.codec, Presence):
            made, standin = StandInDrawer(fields, *tools), self.encoder.codecs[self.part.name].standins[column]
            made.ordinals, made.unique = draw_ordinals(standin, rows, self.rng), self.part.columns[column].unique
            return made
        if column.startswith("tablekin:count:"):
            counted = CountDrawer(fields, *tools)
            counted.expected = np.zeros(rows)
            return counted
        return ColumnDrawer(fields, *tools)

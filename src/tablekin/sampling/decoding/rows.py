"""Draws the rows of one part autoregressively, many families side by side. This is the row retry loop.

A row that meets a dead end starts again, with rising `Effort`. Without dead ends, the cost is one pass over the steps
for each batch, and there are at least as many batches as the longest family has rows.
"""

from collections.abc import Callable, Collection, Iterator
from enum import IntEnum
from functools import partial

import numpy as np

from tablekin.columns.codecs import Presence
from tablekin.columns.fakers import draw_ordinals
from tablekin.expressions.ast import Term, needs
from tablekin.planning.plan import Derive, Draw, Part, Point, Step, Unique, links_into
from tablekin.planning.rules.constraints import definitions
from tablekin.sampling.cardinality.counts import reshaped
from tablekin.sampling.conditional.given_frames import GIVEN_ROW
from tablekin.sampling.conditional.guides import Conditioning
from tablekin.sampling.conditional.importance import LOG_WEIGHT
from tablekin.sampling.conditional.impute_rows import RowImputer
from tablekin.sampling.decoding.candidates import candidate_count, chosen_rows
from tablekin.sampling.decoding.columns import ColumnDrawer, CountDrawer, Evidence, StandInDrawer
from tablekin.sampling.decoding.step_checks import StepChecks, compile_checks
from tablekin.sampling.foreign_keys.pointers import DeferredDrawer, ParentDrawer, PointerDrawer
from tablekin.tables.frames import CANDIDATE, PLACE, POSITION, ROW, Frame, View
from tablekin.tokenization.encoder import RowEncoder
from tablekin.tokenization.exclusions import ExclusionMask
from tablekin.tokenization.fields import DrawFields
from tablekin.training.networks.engine import Decoding, State

PLACES = {ROW, POSITION, PLACE}
MIN_BATCHES_FOR_QUOTAS = 100
ATTEMPTS, LAST_RESORTS = 3, 12  # the latter are counted from the last one that helped a row
LAST_RESORTS_ONCE_RELAXED = 2  # a table with one true dead end tends to have many


class Effort(IntEnum):
    """How far an attempt at a row may depart from what was learned."""

    PLAIN = 0
    LAST_RESORT = 1  # values from outside the learned ones, and parents over their bounds
    RELAXED = 2  # discovered rules, the sort order and observed limits give way


class RowDrawer:
    """The sampler of one part's rows, which holds a drawer for each step."""

    def __init__(
        self,
        encoder: RowEncoder,
        decoder: Decoding,
        frames: dict[str, Frame],
        rng: np.random.Generator,
        conditioning: Conditioning,
    ) -> None:
        """Values that are in the frame already stay there."""
        self.part, self.encoder, self.decoder, self.frames, self.rng = encoder.part, encoder, decoder, frames, rng
        self.frame = frames[self.part.name]
        blank = {step.column: np.full(len(self.frame), np.nan) for step in self.part.steps}
        self.frame.numbers = blank | self.frame.numbers
        self.original_rows = np.arange(len(self.frame))  # where each row was before any was dropped
        self.has_relaxed = False  # whether any row gave up an undeclared constraint
        self.dead_ends: set[str] = set()  # the steps at which rows were lost all the same
        checks = compile_checks(self.part, encoder.plan, self.view)
        self.pointers: dict[str, PointerDrawer] = {}
        self.deferred: dict[str, DeferredDrawer] = {}
        for fields in encoder.pointers:
            tools = (self.view, fields, encoder, decoder, checks[fields.step.column], rng)
            if self.part.link(fields.step.column).role == "deferred":
                self.deferred[fields.step.column] = DeferredDrawer(*tools)
            else:
                self.pointers[fields.step.column] = PointerDrawer(*tools)
        self.columns = {
            column: self._column_drawer(fields, checks[column])
            for column, fields in encoder.steps.items()
            if isinstance(fields, DrawFields)
        }
        self.drawers: dict[str, ColumnDrawer | ParentDrawer] = {**self.columns, **self.pointers, **self.deferred}
        self.lone_keys = {step.column for step in self.part.steps if _is_lone_key(step, self.part)}
        self._condition(conditioning)

    def _condition(self, conditioning: Conditioning) -> None:
        self.imputer = None
        if GIVEN_ROW in self.frame.numbers:
            self.imputer = RowImputer(
                self.part, self.view, self.drawers, self.rng, conditioning, self.decoder.most_rows
            )
        if self.imputer or conditioning.guides:
            self.frame.numbers[LOG_WEIGHT] = np.zeros(len(self.frame))
        self.known = set(self.imputer.known if self.imputer else ())
        self.is_fair = conditioning.is_fair and not self.imputer
        for column, drawer in self.columns.items():
            if column in conditioning.guides:
                drawer.guide, drawer.log_weights = conditioning.guides[column], np.zeros(len(self.frame))
                self.is_fair = False
            drawer.keeps_shares &= self.is_fair and not self.encoder.layout.history

    @property
    def view(self) -> View:
        return View.whole(self.frames, self.part.name)

    def draw(self, advance: Callable[[int], None]) -> None:
        """Fills the frame. A family ends early at a row that no values can be found for."""
        view = self.view
        context, first = self.encoder.context(view), view[PLACE] == 0
        segment, filled = np.cumsum(first) - 1, np.zeros(len(view), bool)
        # A segment's memory is only kept while it is being drawn. The last lane is a blank one, for new segments.
        lanes, memory = np.empty(0, np.int64), np.zeros((1, self.decoder.memory_size), np.float32)
        previous = np.full((1, len(self.encoder.layout.fields)), -1)
        for batch in self._batches(segment):
            rows = batch[first[batch] | filled[batch - 1]]
            lane = np.append(np.where(first[rows], -1, np.searchsorted(lanes, segment[rows])), -1)
            lanes, memory, previous = segment[rows], memory[lane], previous[lane]
            filled[rows] = self._draw_batch(view.take(rows), context[rows], memory, previous)
            advance(len(batch))
        for drawer in self.columns.values():
            if drawer.guide and not self.imputer:
                self.frame.numbers[LOG_WEIGHT] += drawer.log_weights
        if CANDIDATE in self.frame.numbers:
            self._keep(rows := chosen_rows(view, self.part, filled, self.rng))
            filled = filled[rows]
            del self.frame.numbers[CANDIDATE]
        if self.part.sorts_last and not self.imputer:
            filled = filled[self._sort_families()]
        self.drop(~filled)

    def drop(self, lost: np.ndarray) -> None:
        if lost.any():
            self._keep(np.flatnonzero(~lost))
            self.frame.numbers[ROW] = np.arange(len(self.frame), dtype=float)

    def _sort_families(self) -> np.ndarray:
        """Ids and running numbers stay in their places. Gives the order."""
        numbers = self.frame.numbers
        counted = [step.column for step in self.part.steps if isinstance(step, Derive) and needs(step.value) <= PLACES]
        order = np.lexsort([*(numbers[name] for name in self.part.sort_by[::-1]), numbers[ROW] - numbers[POSITION]])
        self._keep(order)
        self.frame.numbers |= {name: numbers[name] for name in (*PLACES, *counted)}
        return order

    def _keep(self, rows: np.ndarray) -> None:
        self.frame.numbers = {name: values[rows] for name, values in self.frame.numbers.items()}
        self.frame.codes = {name: codes[rows] for name, codes in self.frame.codes.items()}
        self.original_rows = self.original_rows[rows]

    def reshape_counts(self) -> None:
        """Rank-matches each child count to its real distribution."""
        view, drawers = self.view, [each for each in self.columns.values() if isinstance(each, CountDrawer)]
        exclusions = [exclusion for each in drawers for exclusion in each.step.exclusions]
        for drawer in drawers if self.is_fair else ():
            conflicts = partial(ExclusionMask(drawer.column, exclusions).conflicts, view)
            expected, bins = drawer.expected[self.original_rows], drawer.codec.digits[0]
            drawer.write(view, reshaped(view[drawer.column], expected, bins, conflicts, self.rng))

    def computed_from(self, columns: Collection[str]) -> dict[str, Term]:
        """The columns that no row draws and that change with these, in the order of their steps."""
        computed: dict[str, Term] = {}
        for column, term in definitions(list(self.part.steps)).items():
            if needs(term) & {*columns, *computed}:
                computed[column] = term
        return computed

    def rewrite(self, trial: View) -> None:
        """Writes the proposed values, and all that is computed from them."""
        view = View(self.frames, trial.name, trial.rows)
        for column, values in trial.proposed.items():
            self._write(view, column, values)
        for column, term in self.computed_from(trial.proposed).items():
            self._write(view, column, term(view))

    def _write(self, view: View, column: str, values: np.ndarray) -> None:
        if column in self.columns:
            self.columns[column].write(view, values)
        else:
            self.frame.numbers[column][view.rows] = values

    def _batches(self, segment: np.ndarray) -> Iterator[np.ndarray]:
        """The rows to draw together. Segments start at random batches, so quotas run down evenly for all positions."""
        lengths, most_rows = np.bincount(segment), self.decoder.most_rows
        count = max(lengths.max(initial=1), -(-len(segment) // most_rows))
        if self.pointers and count < MIN_BATCHES_FOR_QUOTAS:
            count *= 2
        starts = self.rng.integers(count - lengths + 1)
        batch = starts[segment] + self.frame.numbers[PLACE].astype(np.int64)
        order = np.argsort(batch, kind="stable")
        return (rows for rows in np.split(order, np.flatnonzero(np.diff(batch[order])) + 1) if len(rows))

    def _draw_batch(self, view: View, context: np.ndarray, memory: np.ndarray, previous: np.ndarray) -> np.ndarray:
        """Which rows got values. One that meets a dead end starts again. `memory` and `previous` are updated."""
        filled, evidence = np.zeros(len(view), bool), dict[str, Evidence]()
        stops = np.zeros(len(view), np.int64)
        for effort in self._efforts(filled):
            pending = np.flatnonzero(~filled)
            state = self.decoder.begin(context[pending], memory[pending], previous[pending])
            if self.imputer:
                evidence = evidence or self.imputer.evidence(view, state)
            pending_evidence = {column: each.take(pending) for column, each in evidence.items()}
            stops[pending], state = self._draw_steps(view.take(pending), state, effort, pending_evidence)
            evidence = {column: each._replace(offered=np.zeros(len(view), bool)) for column, each in evidence.items()}
            if len(rows := pending[stops[pending] == len(self.part.steps)]):
                memory[rows], previous[rows] = self.decoder.remember(state, memory[rows]), self.decoder.codes(state)
                filled[rows] = True
                self.has_relaxed |= effort == Effort.RELAXED
        self.dead_ends |= {self.part.steps[place].column for place in np.unique(stops[~filled])}
        return filled

    def _efforts(self, filled: np.ndarray) -> Iterator[Effort]:
        """One for each attempt, until the caller has `filled` all rows or nothing helps any more."""
        resorts = LAST_RESORTS_ONCE_RELAXED if self.has_relaxed else LAST_RESORTS
        for effort, patience in zip(Effort, (ATTEMPTS, resorts, LAST_RESORTS), strict=True):
            left = patience
            while left and not filled.all():
                before = filled.sum()
                yield effort
                left = patience if effort > Effort.PLAIN and filled.sum() > before else left - 1

    def _draw_steps(
        self, view: View, state: State, effort: Effort, evidence: dict[str, Evidence]
    ) -> tuple[np.ndarray, State]:
        """How many steps each row passes, and the state of those that pass all. As a last resort, a given row does."""
        alive, stops = np.arange(len(view)), np.full(len(view), len(self.part.steps))
        last_resort = effort > Effort.PLAIN
        for place, step in enumerate(self.part.steps):
            known = evidence[step.column].take(alive) if step.column in evidence else None
            if isinstance(step, Derive):
                values = step.value(view)
                self._write(view, step.column, np.where(known.kept, known.values, values) if known else values)
                continue
            if isinstance(drawer := self.drawers[step.column], ColumnDrawer):
                is_last = last_resort or step.column in self.lone_keys
                done = drawer.draw(view, state, is_last, known, relaxed=effort == Effort.RELAXED)
            else:
                done = drawer.draw(view, state, last_resort, known)
            if not (done.all() or (last_resort and self.imputer)):
                self._release(view.take(np.flatnonzero(~done)), place)
                stops[alive[~done]], kept = place, np.flatnonzero(done)
                alive, view, state = alive[kept], view.take(kept), state.take(kept)
            if not len(alive):
                break
        return stops, state

    def _release(self, view: View, steps: int) -> None:
        for step in self.part.steps[:steps]:
            if isinstance(step, Draw):
                self.columns[step.column].checks.release(view)
            elif isinstance(step, Point) and step.column in self.pointers.keys() - self.known:
                self.pointers[step.column].selector.release(view)

    def _column_drawer(self, fields: DrawFields, checks: StepChecks) -> ColumnDrawer:
        column, rows = fields.step.column, len(self.frame)
        tools = (fields, self.decoder, checks, self.rng)
        self.frame.codes.setdefault(column, np.zeros((rows, len(fields.codec.digits)), np.int16))
        if isinstance(fields.codec, Presence):
            standin, candidates = self.encoder.codecs[self.part.name].standins[column], candidate_count(self.frame)
            ordinals = np.tile(draw_ordinals(standin, rows // candidates, self.rng), candidates)
            return StandInDrawer(*tools, ordinals, self.part.columns[column].unique or column in self.part.confined)
        if any(link.count == column for _, link in links_into(self.encoder.plan.parts, self.part.name)):
            return CountDrawer(*tools, np.zeros(rows))
        drawer = ColumnDrawer(*tools)
        drawer.type_range = self.encoder.codecs[self.part.name].type_ranges.get(column)
        return drawer


def _is_lone_key(step: Step, part: Part) -> bool:
    """Whether the step ends a key that no earlier draw has a share in, so that starting again would not help it."""
    if not isinstance(step, Draw) or step.given:
        return False
    keys = [needs(*constraint.key) for constraint in step.constraints if isinstance(constraint, Unique)]
    return bool(keys) and all(key <= {step.column, part.owner and part.owner.name} for key in keys)

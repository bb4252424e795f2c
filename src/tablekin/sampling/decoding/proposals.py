"""Proposes values for one column: a shortcut, or ancestral sampling digit by digit. One network call for each digit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tablekin.columns.codecs import Bins, Category, Limits
from tablekin.planning.interval import Difference, Interval
from tablekin.planning.limits import EXCEPTION, possible_exceptions, within_exceptions
from tablekin.sampling.conditional.guides import Guide
from tablekin.sampling.decoding import calibrate_marginals
from tablekin.sampling.decoding.categorical import choose, choose_any
from tablekin.sampling.decoding.compensation import Compensation
from tablekin.sampling.decoding.intervals import IntervalRows
from tablekin.sampling.decoding.masks import allowed_codes, choose_guided, narrowed, present
from tablekin.sampling.decoding.step_checks import StepChecks
from tablekin.tables.dates import DAY
from tablekin.tables.frames import View, find
from tablekin.tables.grid import MAX_DECIMALS
from tablekin.tokenization.fields import DrawFields
from tablekin.tokenization.priors import shortcut_options

if TYPE_CHECKING:
    from tablekin.training.networks.engine import Decoding, State

NO_REFERENCES = np.empty((1, 0), int)
TRIED_ROWS = 128  # of a lookup table
MANY_CELLS = 20_000  # of rows and codes; a mask over fewer costs less than a second draw

Logits = Callable[[np.ndarray], Tensor]  # of the rows that are asked for, on the decoder's device


class StepInputs(NamedTuple):
    """The rows of a batch as they stand before one column: their values, the network's state, and their limits."""

    view: View
    state: "State"
    limits: Limits
    references: np.ndarray  # [rows, references, digits]
    places: np.ndarray  # among the batch's rows
    asked: list[tuple[np.ndarray, Tensor]]  # some places and their first digit's logits, for a second draw

    def take(self, rows: np.ndarray) -> "StepInputs":
        """`rows` rise, and none repeats."""
        if len(rows) == len(self.view):
            return self
        view, state, limits = self.view.take(rows), self.state.take(rows), self.limits.take(rows)
        return StepInputs(view, state, limits, self.references[rows], self.places[rows], self.asked)


class Proposal(NamedTuple):
    """A value for each row, with its importance weight."""

    values: np.ndarray
    log_weights: np.ndarray  # which undo the guide and the limits; zero without a guide


@dataclass
class Proposer:
    """The proposal distribution of one column: the network's, within the limits and tilted by a guide."""

    fields: DrawFields
    decoder: "Decoding"
    checks: StepChecks
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.step, self.codec, self.column = self.fields.step, self.fields.codec, self.fields.step.column
        self.prior, self.keeps_shares = self.fields.prior, False
        self.calibrations = [calibrate_marginals.MarginalCalibration(bins.shares) for bins in self.codec.digits]
        is_masked_label = isinstance(self.codec, Category) and self.checks.exclusions.tables and not self.step.shortcuts
        self.compensation = Compensation(len(self.codec.digits[0].shares)) if is_masked_label else None

    def step_inputs(self, view: View, state: "State") -> StepInputs:
        limits, references = self.checks.limits(view, self.codec.grid), self.fields.reference_digits(view)
        return StepInputs(view, state, limits, references, np.arange(len(view)), [])

    def propose(self, inputs: StepInputs, guide: Guide | None, masked: bool) -> Proposal:
        """If `masked`, only codes that the checks would admit are drawn. The network's state stays as it is.

        A value that makes an excluded combination is drawn again under a mask.
        """
        proposal, rows = self._draw(inputs, guide, masked), np.arange(len(inputs.view))
        # A mask is exact for one digit. With several it judges each by a random completion, and may miss.
        tries = min(len(self.codec.digits), 2) - masked if self.checks.exclusions.tables else 0
        drawn = proposal.values.copy()
        for _ in range(tries):
            rows = rows[self.checks.exclusions.conflicts(inputs.view.take(rows), proposal.values[rows, None]).any(1)]
            if not len(rows):
                break
            proposal.values[rows], proposal.log_weights[rows] = self._draw(inputs.take(rows), guide, masked=True)
        if self.compensation and not masked:
            self.compensation.count(*(self.codec.encode(values)[:, 0] for values in (drawn, proposal.values)))
        return proposal

    def _after_exceptions(self, inputs: StepInputs) -> StepInputs:
        """Draws which usual bound each value is to break, if any, and narrows its limits to that side."""
        bounds, view, field = self.step.usual_bounds, inputs.view, self.fields.first
        logits = self.decoder.logits(inputs.state, field, NO_REFERENCES).numpy(force=True)
        codes = choose(logits[:, :-1], possible_exceptions(bounds, view, inputs.limits, self.codec), self.rng)
        self.decoder.advance(state := inputs.state.take(np.arange(len(view))), field, codes, NO_REFERENCES)
        view = view.proposing({EXCEPTION: codes})
        limits = within_exceptions(bounds, view, inputs.limits, self.codec.grid)
        return inputs._replace(view=view, state=state, limits=limits, asked=[])

    def _draw(self, inputs: StepInputs, guide: Guide | None, masked: bool) -> Proposal:
        inputs = self._after_exceptions(inputs) if self.step.usual_bounds else inputs
        if not self.step.shortcuts:
            return self._draw_free(inputs, guide, masked)
        view = inputs.view
        options, allowed = shortcut_options(self.step, self.codec, view, inputs.limits)
        if masked:
            allowed &= self._admitted(view, options) & (self.checks.exclusions.conflicts(view, options) == 0)
        allowed[:, 0] = True
        choice = np.zeros(len(view), np.int64)
        if len(rows := np.flatnonzero(allowed[:, 1:].any(1))):
            some = inputs.take(rows)
            logits = self.decoder.logits(some.state, self.fields.shortcut_field, NO_REFERENCES).numpy(force=True)
            logits = logits + self.prior.shortcuts(some.view) if self.prior else logits
            choice[rows] = choose(logits[:, :-1], allowed[rows], self.rng)
        values, weights = options[np.arange(len(view)), choice], np.zeros(len(view))
        if len(rows := np.flatnonzero(choice == 0)):
            rest = inputs.take(rows)
            rest = rest._replace(state=inputs.state.take(rows)) if rest is inputs else rest
            self.decoder.advance(rest.state, self.fields.shortcut_field, choice[rows], NO_REFERENCES)
            values[rows], weights[rows] = self._draw_free(rest, guide, masked)
        return Proposal(values, weights)

    def _draw_free(self, inputs: StepInputs, guide: Guide | None, masked: bool) -> Proposal:
        """A row with a base draws an interval, and then only the digits that the interval leaves open."""
        if not (interval := self.step.interval):
            return self._draw_digits(inputs, guide, masked)
        bases, near = interval.base(inputs.view), self.fields.interval_references(interval, inputs.view)
        codes, weights = np.full(len(bases), interval.bins.missing), np.zeros(len(bases))
        limits, has_base = Limits(*map(np.copy, inputs.limits)), ~np.isnan(bases)
        if len(rows := np.flatnonzero(has_base)):
            some = inputs.take(rows)
            based = IntervalRows.of(interval, self.codec, bases[rows], some.limits)
            logits = self.decoder.logits(some.state, self.fields.interval_field, near[rows]).numpy(force=True)
            logits = logits + self.prior.interval(some.view) if self.prior else logits
            codes[rows], weights[rows], uniform = self._choose_intervals(based, some.view, logits, guide, masked)
            limits.low[rows], limits.high[rows] = based.windows(codes[rows], uniform)
        values, is_rough = limits.low.copy(), limits.low < limits.high
        if isinstance(interval, Difference):  # a number may yet be rounded, or get an ending
            limits, is_rough = inputs.limits, ~np.isnan(values) & (len(self.codec.digits) > 1 or bool(self.step.unit))
        for is_open, is_settled in ((~has_base, False), (has_base & is_rough, True)):
            if len(rows := np.flatnonzero(is_open)):
                rest = inputs.take(rows)._replace(state=inputs.state.take(rows), limits=limits.take(rows))
                self.decoder.advance(rest.state, self.fields.interval_field, codes[rows], near[rows])
                known = self.codec.split(values[rows])[:, : self.fields.settled_digits] if is_settled else None
                values[rows], more = self._draw_digits(rest, None if is_settled else guide, masked, known)
                weights[rows] += more
        return Proposal(values, weights)

    def _choose_intervals(
        self, rows: IntervalRows, view: View, logits: np.ndarray, guide: Guide | None, masked: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The codes, their log weights, and a place within each."""
        bins, uniform, factors = rows.interval.bins, self.rng.random(len(view)), None
        allowed = allowed_codes(bins, rows.interval_limits)
        if not (guide or masked):
            codes = choose(logits, allowed, self.rng)
            return codes, np.zeros(len(view)), rows.on_usual_weekdays(codes, uniform, self.rng)
        candidates = rows.candidates(uniform)
        if guide:
            factors = guide.factors[self.codec.encode(candidates.ravel())[:, 0]].reshape(candidates.shape)
            slack = DAY * isinstance(rows.interval, Interval)
            factors = factors * ~((candidates < guide.low - slack) | (candidates > guide.high + slack))
        if masked:
            allowed = narrowed(allowed, self._admitted(view, candidates))
            allowed = present(self.checks.exclusions.narrowed(allowed, view, candidates))
        return *choose_guided(logits, bins, allowed, factors, self.rng), uniform

    def _draw_digits(
        self, inputs: StepInputs, guide: Guide | None, masked: bool, known: np.ndarray | None = None
    ) -> Proposal:
        """The first digits may be `known`."""
        view, state, limits, references, places, asked = inputs
        leading, weights = np.empty((len(view), 0)), np.zeros(len(view))
        last = max((digit for digit in self.fields.digit_fields if self.codec.is_learned(digit)), default=0)
        for digit, bins in enumerate(self.codec.digits):
            within, uniform = self.codec.digit_limits(leading, limits), self.rng.random(len(view))
            field, near = self.fields.digit_fields.get(digit), self.fields.reference_codes(references, leading)
            is_learned = field is not None and self.codec.is_learned(digit)
            digit_inputs = StepInputs(view, state, within, near, places, [] if digit else asked)
            logits = partial(self._logits_of, digit_inputs, field if is_learned else None, leading)
            if known is not None and digit < known.shape[1]:
                within, codes = Limits(known[:, digit], known[:, digit]), bins.encode(known[:, digit])
            elif masked or guide:
                allowed, factors = allowed_codes(bins, within), guide.of(self.codec, leading) if guide else None
                if masked:
                    candidates = self._candidates(view, leading, limits, uniform)
                    allowed = narrowed(allowed, self._admitted(view, candidates))
                    allowed = narrowed(allowed, factors > 0) if factors is not None else allowed
                    allowed = present(self.checks.exclusions.narrowed(allowed, view, candidates))
                unmasked = logits(np.arange(len(view))).numpy(force=True)
                codes, weight = choose_guided(unmasked, bins, allowed, factors, self.rng)
                weights += np.where(np.isnan(within.low), 0, weight * is_learned)
            else:
                codes = self._plain(logits, digit, within, is_learned)
            codes[np.isnan(within.low)] = bins.missing
            drawn = bins.draw(codes, *within, uniform)
            leading = np.column_stack([leading, drawn])
            if field is not None and digit < last:
                state = state.take(np.arange(len(view))) if state is inputs.state else state
                self.decoder.advance(state, field, codes, near)
        return Proposal(self._join(view, leading, limits, masked), weights)

    def _plain(self, logits_of: Logits, digit: int, within: Limits, is_learned: bool) -> np.ndarray:
        """The network is only asked about rows that have a choice."""
        bins, applies = self.codec.digits[digit], ~np.isnan(within.low)
        codes = np.zeros(len(applies), np.int64)
        if is_learned and self.keeps_shares and len(rows := np.flatnonzero(applies)) >= calibrate_marginals.MIN_ROWS:
            codes[rows] = self.calibrations[digit].draw(
                logits_of(rows), allowed_codes(bins, within.take(rows)), self.rng
            )
            return codes
        only = np.fmax(within.low, bins.lows[0])
        is_forced = (only == within.high) & ~bins.possible[-1]
        codes[is_forced] = bins.encode(only[is_forced])
        if len(rows := np.flatnonzero(applies & ~is_forced)):
            codes[rows] = self._within(logits_of(rows), bins, within.take(rows))
        return codes

    def _within(self, logits: Tensor, bins: Bins, limits: Limits) -> np.ndarray:
        if logits.numel() < MANY_CELLS:
            return choose(logits.numpy(force=True), allowed_codes(bins, limits), self.rng)
        # The network has learned most limits. Drawing again where it has not gives what a mask would.
        codes, low, high = choose_any(logits, self.rng), bins.grid.up(limits.low), bins.grid.down(limits.high)
        beyond = np.maximum(bins.lows[codes], low) > np.minimum(bins.highs[codes], high)
        if len(rows := np.flatnonzero(beyond | ~bins.possible[codes])):
            codes[rows] = choose(logits[rows].numpy(force=True), allowed_codes(bins, limits.take(rows)), self.rng)
        return codes

    def _logits_of(self, inputs: StepInputs, field: int | None, leading: np.ndarray, rows: np.ndarray) -> Tensor:
        if field is None:
            return torch.zeros(len(rows), self.codec.digits[leading.shape[1]].missing + 1, device=self.decoder.device)
        if inputs.asked and (at := find(inputs.asked[0][0], inputs.places[rows])).min(initial=0) >= 0:
            logits = inputs.asked[0][1][at]
        else:
            some = inputs.take(rows)
            logits = self._logits(some.view, some.state, field, some.references)
            if self.prior and self.prior.covers(leading.shape[1]):
                logits = logits + logits.new_tensor(self.prior.digit(some.view, leading[rows]))
            inputs.asked.append((some.places, logits))
        return logits + logits.new_tensor(self.compensation.logits) if self.compensation else logits

    def _logits(self, view: View, state: "State", field: int, references: np.ndarray) -> Tensor:
        if self.fields.fields[field - self.fields.first].recalls:
            references = np.hstack([references, self.fields.recalled(view)], dtype=np.int16)
        return self.decoder.logits(state, field, references)

    def _join(self, view: View, leading: np.ndarray, limits: Limits, again: bool) -> np.ndarray:
        values = self.codec.join(leading, limits, self.rng)
        if isinstance(self.codec, Category) and self.codec.choices and self.checks.checks:
            rare = np.flatnonzero(leading[:, 0] >= len(self.codec.kept))
            values[rare] = self._admitted_rows(view.take(rare), values[rare], self.codec.choices)
        return _in_units(values, self.step.unit(view), self.codec.within_span(limits)) if self.step.unit else values

    def _admitted_rows(self, view: View, rows: np.ndarray, choices: int) -> np.ndarray:
        """The rare code stands for any lookup row, so one that the checks refuse gives way to another."""
        if len(refused := np.flatnonzero(~self._admitted(view, rows[:, None])[:, 0])):
            tried = self.rng.integers(choices, size=(len(refused), min(2 * choices, TRIED_ROWS))).astype(float)
            rows[refused] = tried[np.arange(len(refused)), self._admitted(view.take(refused), tried).argmax(1)]
        return rows

    def _candidates(self, view: View, leading: np.ndarray, limits: Limits, uniform: np.ndarray) -> np.ndarray:
        """[rows, codes]: the value that each code of the next digit would lead to."""
        bins = self.codec.digits[leading.shape[1]]
        rows, codes = np.divmod(np.arange(len(view) * (bins.missing + 1)), bins.missing + 1)
        digits = bins.draw(codes, *self.codec.digit_limits(leading, limits).take(rows), uniform[rows])
        values = self._join(view.take(rows), np.column_stack([leading[rows], digits]), limits.take(rows), again=True)
        return values.reshape(len(view), -1)

    def _admitted(self, view: View, candidates: np.ndarray) -> np.ndarray:
        repeated = view.take(np.arange(len(view)).repeat(candidates.shape[1]))
        return self.checks.admits(repeated.proposing({self.column: candidates.ravel()})).reshape(candidates.shape)


def _in_units(values: np.ndarray, units: np.ndarray, limits: Limits) -> np.ndarray:
    """The nearest multiples within the limits, where there are any."""
    first, last = np.ceil(np.round(limits.low / units, 6)), np.floor(np.round(limits.high / units, 6))
    return np.where(first <= last, np.round(np.rint(values / units).clip(first, last) * units, MAX_DECIMALS), values)

"""Draws one column for a batch of rows, within its constraints."""

import copy
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tablekin.columns.codecs import Limits
from tablekin.expressions.ast import needs
from tablekin.planning.plan import Unique
from tablekin.sampling.conditional.guides import Guide
from tablekin.sampling.decoding.categorical import log_total
from tablekin.sampling.decoding.checks import Checks, ConditionCheck
from tablekin.sampling.decoding.proposals import Proposal, Proposer, StepInputs
from tablekin.tables.frames import ROW, View
from tablekin.tokenization.fields import DrawFields, is_given

if TYPE_CHECKING:
    from tablekin.training.networks.engine import Decoding, State

MAX_ROUNDS = 40
STRIKES = 3
MAX_DOUBLINGS = 34
BROKEN_RULE = -30.0  # its logarithmic weight


class SeedValues(NamedTuple):
    """Values that are `offered` to the checks before any is drawn, or `kept` whatever the checks say."""

    values: np.ndarray
    offered: np.ndarray
    kept: np.ndarray

    def take(self, index: np.ndarray) -> "SeedValues":
        return SeedValues(*(each[index] for each in self))


class _Found(NamedTuple):
    """Each row's latest value, and whether the checks took it."""

    values: np.ndarray
    done: np.ndarray


class ColumnDrawer(Proposer):
    """The first draw only heeds limits. A row that is refused draws again, among the codes that would be admitted."""

    def __init__(self, fields: DrawFields, decoder: "Decoding", checks: Checks, rng: np.random.Generator) -> None:
        super().__init__(fields, decoder, checks, rng)
        self.is_key = any(isinstance(constraint, Unique) for constraint in self.step.constraints)
        # A column's shares are a fair aim for a batch only if its rows are a fair sample, and all of them draw it.
        self.keeps_shares = not (self.step.given or self.step.shortcuts or self.is_key)
        self.guide: Guide | None = None
        self.type_range: tuple[float, float] | None = None  # of a key
        self.steps_over: int | None = None
        self.log_weights = np.empty(0)  # for each row of the frame, if there is a guide

    def draw(
        self,
        view: View,
        state: "State",
        last_resort: bool,
        seed_values: SeedValues | None = None,
        yielding: bool = False,
    ) -> np.ndarray:
        """Writes the values, tells the network, and says which rows got one.

        If `yielding`, a row that finds no value goes without what nobody declared, and as little of it as it can.
        """
        found, step_inputs = (
            _Found(np.full(len(view), np.nan), np.zeros(len(view), bool)),
            self.step_inputs(view, state),
        )
        if seed_values:
            found.values[seed_values.kept], found.done[seed_values.kept] = seed_values.values[seed_values.kept], True
            self.checks.impose(view.take(np.flatnonzero(seed_values.kept)))
            self._offer(view, found, np.flatnonzero(seed_values.offered), seed_values.values[seed_values.offered])
        given = is_given(self.step, view)
        if self.step.given and len(rows := np.flatnonzero(given & ~found.done)):
            self._offer(view, found, rows, self.step.given(self._shifted(view.take(rows))))
        free = ~given | (last_resort and self.step.when is not None)
        self._search(step_inputs, found, free, last_resort)
        for checks in self.checks.fallbacks(self.column) if yielding else ():
            if (free & ~found.done).any():
                lenient = copy.copy(self)
                lenient.checks = checks
                lenient._search(lenient.step_inputs(view, state), found, free, last_resort)
        self.write(view, found.values)
        self._tell(step_inputs, view)
        return found.done

    def _search(self, step_inputs: StepInputs, found: _Found, free: np.ndarray, last_resort: bool) -> None:
        view, (values, done), strikes = step_inputs.view, found, np.zeros(len(free), int)
        for round in range(MAX_ROUNDS):
            if not len(rows := np.flatnonzero(free & ~done & (strikes < STRIKES))):
                break
            proposed, log_weights = self.propose(step_inputs.take(rows), self.guide, masked=round > 0)
            if self.guide:
                self.log_weights[view.rows[rows]] = log_weights
            # Missing is never taken, so a key would end up missing wherever its value was.
            fair = ~(self.is_key & np.isnan(proposed) & ~np.isnan(values[rows]))
            self._offer(view, found, rows[fair], proposed[fair])
            # Losing a value to another row of the batch is no sign that none is left.
            strikes[rows] += round > 0 and not done[rows].any()
        for doubling in range(MAX_DOUBLINGS * last_resort):
            rows = np.flatnonzero(free & ~done)
            if len(rows) and (rescued := self._rescue(view.take(rows), doubling)) is not None:
                self._offer(view, found, rows, rescued)
        if last_resort and self.is_key and self.codec.digits[0].possible[-1]:
            self._offer(view, found, rows := np.flatnonzero(free & ~done), np.full(len(rows), np.nan))

    def _offer(self, view: View, found: _Found, rows: np.ndarray, proposed: np.ndarray) -> None:
        if self.type_range:
            proposed = np.clip(proposed, *self.type_range)
        found.values[rows] = proposed
        found.done[rows] = self.checks.claim(view.take(rows).proposing({self.column: proposed}))

    def _shifted(self, view: View) -> View:
        """A series that would run past the end of its type starts so many steps earlier."""
        if not self.type_range or not self.step.given or needs(self.step.given) != {ROW}:
            return view
        if self.steps_over is None:
            self.steps_over = int((self.step.given(View.whole(view.frames, view.name)) > self.type_range[1]).sum())
        return view.proposing({ROW: view[ROW] - self.steps_over})

    def trial(self, view: View, state: "State", fixed: np.ndarray, weighed: np.ndarray) -> Proposal:
        """Like `draw`, but nothing is written or claimed. A `weighed` row's weight is the chance of its fixed value."""
        step_inputs, given = self.step_inputs(view, state), is_given(self.step, view)
        values, weights = view[self.column].copy(), np.zeros(len(view))
        if self.step.given:
            values = np.where(given & ~fixed, self.step.given(view), values)
        if len(rows := np.flatnonzero(~given & ~fixed)):
            guide = self.guide or Guide(np.ones(self.codec.digits[0].missing + 1))
            values[rows], weights[rows] = self.propose(step_inputs.take(rows), guide, masked=False)
        view = view.proposing({self.column: values})
        for check in self.checks:
            if isinstance(check, ConditionCheck):
                weights += BROKEN_RULE * ~check.admits(view)
        return Proposal(values, weights + self._tell(step_inputs, view, weighed))

    def write(self, view: View, values: np.ndarray) -> None:
        view.frame.numbers[self.column][view.rows] = values
        view.frame.codes[self.column][view.rows] = self.codec.encode(values)

    def _tell(self, step_inputs: StepInputs, view: View, weighed: np.ndarray | None = None) -> np.ndarray:
        """Advances the step_inputs's state. Gives the logarithm of the chance of each `weighed` row's codes."""
        chances = np.zeros(len(view))
        for place, (codes, learn, references) in enumerate(self.fields.encode(view, step_inputs.references)):
            field = self.fields.first + place
            if weighed is not None and self.fields.fields[place].learned and (scored := weighed & learn).any():
                logits = self.decoder.logits(step_inputs.state, field, references)
                chances += scored * (logits[np.arange(len(view)), codes] - log_total(logits, np.ones(1, np.float32)))
            self.decoder.advance(step_inputs.state, field, codes, references)
        return chances

    def _rescue(self, view: View, doubling: int) -> np.ndarray | None:
        """Values from outside the learned ones: a parent's, or new ones for a key that has run out."""
        if (suggested := self.checks.suggest(view, self.rng)) is not None:
            return suggested
        return self._beyond(self.rng.integers(2**doubling, size=len(view))) if self.is_key else None

    def _beyond(self, taken: np.ndarray) -> np.ndarray:
        values = self.codec.beyond(taken, self.rng)
        return self.codec.folded(values, *self.type_range) if self.type_range else values


class StandInDrawer(ColumnDrawer):
    """A cell that is present gets its row's ordinal or, if that is refused and may repeat, another row's."""

    def __init__(
        self,
        fields: DrawFields,
        decoder: "Decoding",
        checks: Checks,
        rng: np.random.Generator,
        ordinals: np.ndarray,
        unique: bool,
    ) -> None:
        super().__init__(fields, decoder, checks, rng)
        self.ordinals, self.unique = ordinals, unique

    def _join(self, view: View, leading: np.ndarray, limits: Limits, again: bool) -> np.ndarray:
        rows = self.rng.integers(len(self.ordinals), size=len(view)) if again and not self.unique else view.rows
        return leading[:, 0] + self.ordinals[rows]

    def _beyond(self, taken: np.ndarray) -> np.ndarray:
        return self.ordinals.max() + 1.0 + taken


class CountDrawer(ColumnDrawer):
    """Also notes how large a count the network expected, which ranks the parents that drew the same one."""

    def __init__(
        self, fields: DrawFields, decoder: "Decoding", checks: Checks, rng: np.random.Generator, rows: int
    ) -> None:
        super().__init__(fields, decoder, checks, rng)
        self.expected = np.zeros(rows)

    def _logits(self, view: View, state: "State", field: int, references: np.ndarray) -> np.ndarray:
        logits = super()._logits(view, state, field, references)
        if field == self.fields.digit_fields.get(0):
            weights = np.exp(logits[:, :-1] - logits[:, :-1].max(1, keepdims=True))
            self.expected[view.rows] = (weights * np.arange(weights.shape[1])).sum(1) / weights.sum(1)
        return logits

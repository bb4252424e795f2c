"""Draws one column for a batch of rows, by rejection sampling with a masked retry. This is the value retry loop.

The first draw heeds only the bounds. A refused row draws again among the codes that the checks admit, for at most 40
rounds. That gives the distribution of a mask, and pays for the mask only in the refused rows.
"""

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tablekin.columns.codecs import Category, Limits
from tablekin.expressions.ast import needs
from tablekin.planning.plan import Unique
from tablekin.sampling.conditional.guides import Guide
from tablekin.sampling.decoding.categorical import log_probability
from tablekin.sampling.decoding.checks import ConditionCheck
from tablekin.sampling.decoding.proposals import Proposal, Proposer, StepInputs
from tablekin.tables.frames import ROW, View

if TYPE_CHECKING:
    from tablekin.training.networks.engine import State

MAX_ROUNDS = 40
MAX_FAILURES = 3
MAX_DOUBLINGS = 34
BROKEN_RULE = -30.0  # the log weight of a particle that breaks a rule
EXCLUDED = -10.0  # and of one with a combination that the real rows avoid


class Evidence(NamedTuple):
    """A column's values in given rows: `offered` to the checks before any is drawn, or `kept` whatever they say."""

    values: np.ndarray
    offered: np.ndarray
    kept: np.ndarray

    def take(self, index: np.ndarray) -> "Evidence":
        return Evidence(*(each[index] for each in self))


class _Found(NamedTuple):
    """Each row's latest value, and whether the checks took it."""

    values: np.ndarray
    done: np.ndarray


class ColumnDrawer(Proposer):
    """The sampler of one column, which proposes values until the step's checks accept them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.is_key = any(isinstance(constraint, Unique) for constraint in self.step.constraints)
        # A column's shares are a fair aim for a batch only if its rows are a fair sample, and all of them draw it.
        self.keeps_shares = not (self.step.given or self.step.shortcuts or self.step.interval or self.is_key)
        self.guide: Guide | None = None
        self.type_range: tuple[float, float] | None = None  # of a key
        self.steps_over: int | None = None
        self.log_weights = np.empty(0)  # for each row of the frame, if there is a guide

    def draw(
        self, view: View, state: "State", last_resort: bool, evidence: Evidence | None = None, relaxed: bool = False
    ) -> np.ndarray:
        """Writes the values, advances the network, and says which rows got one.

        If `relaxed`, a row that finds no value gives up as few of the undeclared constraints as it can.
        """
        found = _Found(np.full(len(view), np.nan), np.zeros(len(view), bool))
        inputs = self.step_inputs(view, state)
        if evidence:
            found.values[evidence.kept], found.done[evidence.kept] = evidence.values[evidence.kept], True
            self.checks.impose(view.take(np.flatnonzero(evidence.kept)))
            self._offer(view, found, np.flatnonzero(evidence.offered), evidence.values[evidence.offered])
        given = self.step.is_given(view)
        if self.step.given and len(rows := np.flatnonzero(given & ~found.done)):
            self._offer(view, found, rows, self.step.given(self._shifted(view.take(rows))))
        free = ~given | (last_resort and self.step.when is not None)
        self._search(inputs, found, free, last_resort)
        for checks in self.checks.relaxations(self.column) if relaxed else ():
            if (free & ~found.done).any():
                lenient = copy.copy(self)
                lenient.checks = checks
                lenient._search(lenient.step_inputs(view, state), found, free, last_resort)
        self.write(view, found.values)
        self._advance(inputs, view)
        return found.done

    def _search(self, inputs: StepInputs, found: _Found, free: np.ndarray, last_resort: bool) -> None:
        view, (values, done), failures = inputs.view, found, np.zeros(len(free), int)
        for round in range(MAX_ROUNDS):
            if not len(rows := np.flatnonzero(free & ~done & (failures < MAX_FAILURES))):
                break
            proposed, log_weights = self.propose(inputs.take(rows), self.guide, masked=round > 0)
            if self.guide:
                self.log_weights[view.rows[rows]] = log_weights
            # Missing is never taken, so a key would end up missing wherever its value was.
            fair = ~(self.is_key & np.isnan(proposed) & ~np.isnan(values[rows]))
            self._offer(view, found, rows[fair], proposed[fair])
            # Losing a value to another row of the batch is no sign that none is left.
            failures[rows] += round > 0 and not done[rows].any()
        for doubling in range(MAX_DOUBLINGS * last_resort):
            rows = np.flatnonzero(free & ~done)
            if len(rows) and (rescued := self._fallback_values(view.take(rows), doubling, values[done])) is not None:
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
            values = self.step.given(whole := View.whole(view.frames, view.name))
            self.steps_over = len(np.unique(whole[ROW][values > self.type_range[1]]))
        return view.proposing({ROW: view[ROW] - self.steps_over})

    def trial(self, view: View, state: "State", fixed: np.ndarray, weighed: np.ndarray) -> Proposal:
        """Like `draw`, but nothing is written or claimed. A `weighed` row's weight is the chance of its fixed value."""
        inputs, given = self.step_inputs(view, state), self.step.is_given(view)
        values, weights = view[self.column].copy(), np.zeros(len(view))
        if self.step.given:
            values = np.where(given & ~fixed, self.step.given(view), values)
        if len(rows := np.flatnonzero(~given & ~fixed)):
            guide = self.guide or Guide(np.ones(self.codec.digits[0].missing + 1))
            values[rows], weights[rows] = self.propose(inputs.take(rows), guide, masked=False)
        view = view.proposing({self.column: values})
        for check in self.checks.checks:
            if isinstance(check, ConditionCheck):
                weights += BROKEN_RULE * ~check.admits(view)
        weights += EXCLUDED * (~given & self.checks.exclusions.conflicts(view, values[:, None]).any(1))
        return Proposal(values, weights + self._advance(inputs, view, weighed))

    def write(self, view: View, values: np.ndarray) -> None:
        view.frame.numbers[self.column][view.rows] = values
        view.frame.codes[self.column][view.rows] = self.codec.encode(values)

    def _advance(self, inputs: StepInputs, view: View, weighed: np.ndarray | None = None) -> np.ndarray:
        """Feeds the values to the network. Gives the log probability of each `weighed` row's codes."""
        chances, priors = np.zeros(len(view)), self.fields.priors(view) if weighed is not None and weighed.any() else {}
        for place, (codes, learn, references) in enumerate(self.fields.encode(view, inputs.references)):
            field = self.fields.first + place
            if weighed is not None and self.fields.fields[place].learned and (scored := weighed & learn).any():
                logits = self._logits(view, inputs.state, field, references).numpy(force=True) + priors.get(field, 0)
                chances += scored * log_probability(logits, codes)
            self.decoder.advance(inputs.state, field, codes, references)
        return chances

    def _fallback_values(self, view: View, doubling: int, taken: np.ndarray) -> np.ndarray | None:
        """Values from outside the learned ones: a parent's, any lookup row, or new ones for a key that has run out."""
        if (suggested := self.checks.suggest(view, self.rng)) is not None:
            return suggested
        if isinstance(self.codec, Category) and self.codec.choices:
            rows = np.arange(self.codec.choices, dtype=float)
            if self.is_key and doubling % 2:  # among many lookup rows, chance would not find the last ones
                unused = np.setdiff1d(rows, np.append(view.frame.numbers[self.column], taken))
                rows = unused if len(unused) else rows
            return self._admitted_rows(view, np.resize(self.rng.permutation(rows), len(view)), self.codec.choices)
        return self._beyond(self.rng.integers(2**doubling, size=len(view))) if self.is_key else None

    def _beyond(self, taken: np.ndarray) -> np.ndarray:
        values = self.codec.beyond(taken, self.rng)
        return self.codec.folded(values, *self.type_range) if self.type_range else values


@dataclass
class StandInDrawer(ColumnDrawer):
    """The sampler of a made-up column: a row's own ordinal or, if that is refused and may repeat, another row's."""

    ordinals: np.ndarray  # for each row of the frame
    unique: bool

    def _join(self, view: View, leading: np.ndarray, limits: Limits, again: bool) -> np.ndarray:
        rows = self.rng.integers(len(self.ordinals), size=len(view)) if again and not self.unique else view.rows
        return leading[:, 0] + self.ordinals[rows]

    def _beyond(self, taken: np.ndarray) -> np.ndarray:
        return self.ordinals.max() + 1.0 + taken


@dataclass
class CountDrawer(ColumnDrawer):
    """The sampler of a child count, which also keeps its expectation to rank parents that drew the same count."""

    expected: np.ndarray  # for each row of the frame

    def _logits(self, view: View, state: "State", field: int, references: np.ndarray) -> Tensor:
        logits = super()._logits(view, state, field, references)
        if field == self.fields.digit_fields.get(0):
            chances = logits[:, :-1].softmax(1)
            self.expected[view.rows] = (chances @ torch.arange(chances.shape[1]).to(chances)).numpy(force=True)
        return logits

"""Draws one column for a batch of rows, within its constraints."""

import numpy as np

from tablekin.codecs import Limits
from tablekin.frames import View
from tablekin.network.decoder import Decoder, RowState
from tablekin.planning.plan import Unique
from tablekin.sampling import balance
from tablekin.sampling.chance import choose
from tablekin.sampling.checks import Checks
from tablekin.tokenization.fields import DrawFields, is_given

MAX_ROUNDS = 40
STRIKES = 3
MAX_DOUBLINGS = 34
NO_REFERENCES = np.empty((1, 0), int)


class ColumnDrawer:
    """The first draw only heeds limits. A row that is refused draws again, among the codes that would be admitted."""

    def __init__(self, fields: DrawFields, decoder: Decoder, checks: Checks, rng: np.random.Generator) -> None:
        self.fields, self.decoder, self.checks, self.rng = fields, decoder, checks, rng
        self.step, self.codec, self.column = fields.step, fields.codec, fields.step.column
        self.is_key = any(isinstance(constraint, Unique) for constraint in self.step.constraints)
        # A column's shares are a fair aim for a batch only if its rows are a fair sample, and all of them draw it.
        self.keeps_shares = not (decoder.memory_size or self.step.given or self.step.shortcuts or self.is_key)

    def draw(self, view: View, state: RowState, last_resort: bool) -> np.ndarray:
        """Writes the values, tells the network, and says which rows got one."""
        values, done = np.full(len(view), np.nan), np.zeros(len(view), bool)

        def offer(rows: np.ndarray, proposed: np.ndarray) -> None:
            values[rows] = proposed
            done[rows] = self.checks.claim(view.take(rows).proposing({self.column: proposed}))

        given = is_given(self.step, view)
        if self.step.given and len(rows := np.flatnonzero(given)):
            offer(rows, self.step.given(view.take(rows)))
        free = ~given | (last_resort and self.step.when is not None)
        limits = self.checks.narrow(view, Limits.none(len(view)), self.codec.grid)
        strikes = np.zeros(len(view), int)
        for round in range(MAX_ROUNDS):
            if not len(rows := np.flatnonzero(free & ~done & (strikes < STRIKES))):
                break
            proposed = self._propose(view.take(rows), state.take(rows), limits.take(rows), sieve=round > 0)
            # Missing is never taken, so a key would end up missing wherever its value was.
            fair = ~(self.is_key & np.isnan(proposed) & ~np.isnan(values[rows]))
            offer(rows[fair], proposed[fair])
            # Losing a value to another row of the batch is no sign that none is left.
            strikes[rows] += round > 0 and not done[rows].any()
        for doubling in range(MAX_DOUBLINGS * last_resort):
            if (
                len(rows := np.flatnonzero(free & ~done))
                and (rescued := self._rescue(view.take(rows), doubling)) is not None
            ):
                offer(rows, rescued)
        if last_resort and self.is_key and self.codec.digits[0].possible[-1]:
            offer(rows := np.flatnonzero(free & ~done), np.full(len(rows), np.nan))
        self.write(view, values)
        for index, field in enumerate(self.fields.encode(view), self.fields.first):
            self.decoder.advance(state, index, field.codes, field.references)
        return done

    def write(self, view: View, values: np.ndarray) -> None:
        view.frame.numbers[self.column][view.rows] = values
        view.frame.codes[self.column][view.rows] = self.codec.encode(values)

    def _propose(self, view: View, state: RowState, limits: Limits, sieve: bool) -> np.ndarray:
        if not self.step.shortcuts:
            return self._draw_digits(view, state, limits, sieve)
        options = np.column_stack([np.full(len(view), np.nan), *(term(view) for term in self.step.shortcuts)])
        low, high = self.codec.span
        allowed = (options >= np.fmax(limits.low, low)[:, None]) & (options <= np.fmin(limits.high, high)[:, None])
        allowed &= (self.codec.grid.down(options) == options) & (self._admitted(view, options) if sieve else True)
        allowed[:, 0] = True
        choice = choose(self.decoder.logits(state, self.fields.first, NO_REFERENCES)[:, :-1], allowed, self.rng)
        values, rows = options[np.arange(len(view)), choice], np.flatnonzero(choice == 0)
        if len(rows):
            self.decoder.advance(state := state.take(rows), self.fields.first, choice[rows], NO_REFERENCES)
            values[rows] = self._draw_digits(view.take(rows), state, limits.take(rows), sieve)
        return values

    def _draw_digits(self, view: View, state: RowState, limits: Limits, sieve: bool) -> np.ndarray:
        leading, references = np.empty((len(view), 0)), self.fields.reference_digits(view)
        for digit, bins in enumerate(self.codec.digits):
            low, high = self.codec.digit_limits(leading, limits)
            field, near = self.fields.digit_fields.get(digit), self.fields.reference_codes(references, leading)
            allowed = bins.allowed(low, high)
            if len(cornered := np.flatnonzero(~allowed[:, :-1].any(1))) and bins.possible[:-1].any():
                allowed[cornered, bins.encode(np.clip(bins.low[0], low[cornered], high[cornered]))] = True
            uniform = self.rng.random(len(view))
            if sieve:
                admitted = allowed & self._admitted(view, self._candidates(view, leading, limits, uniform))
                allowed = np.where(admitted.any(1, keepdims=True), admitted, allowed)
            logits = (
                self._logits(view, state, field, near)
                if field is not None and self.codec.is_learned(digit)
                else np.zeros(allowed.shape)
            )
            codes, rows = np.full(len(view), bins.missing), np.flatnonzero(~np.isnan(low))
            if self.keeps_shares and not sieve and len(rows) >= balance.MIN_ROWS and self.codec.is_learned(digit):
                codes[rows] = balance.balanced(logits[rows], allowed[rows], np.array(bins.shares), self.rng)
            else:
                codes[rows] = choose(logits[rows], allowed[rows], self.rng)
            leading = np.column_stack([leading, bins.draw(codes, low, high, uniform)])
            if field is not None and digit + 1 < len(self.codec.digits):
                self.decoder.advance(state, field, codes, near)
        return self._join(view, leading, limits, sieve)

    def _logits(self, view: View, state: RowState, field: int, references: np.ndarray) -> np.ndarray:
        return self.decoder.logits(state, field, references)

    def _join(self, view: View, leading: np.ndarray, limits: Limits, again: bool) -> np.ndarray:
        return self.codec.join(leading, limits, self.rng)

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

    def _rescue(self, view: View, doubling: int) -> np.ndarray | None:
        """Values from outside the learned ones: a parent's, or new ones for a key that has run out."""
        if (suggested := self.checks.suggest(view, self.rng)) is not None:
            return suggested
        return self._beyond(self.rng.integers(2**doubling, size=len(view))) if self.is_key else None

    def _beyond(self, taken: np.ndarray) -> np.ndarray:
        return self.codec.beyond(taken, self.rng)


class StandInDrawer(ColumnDrawer):
    """A cell that is present gets its row's ordinal or, if that is refused and may repeat, another row's."""

    def __init__(
        self,
        fields: DrawFields,
        decoder: Decoder,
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
        self, fields: DrawFields, decoder: Decoder, checks: Checks, rng: np.random.Generator, rows: int
    ) -> None:
        super().__init__(fields, decoder, checks, rng)
        self.expected = np.zeros(rows)

    def _logits(self, view: View, state: RowState, field: int, references: np.ndarray) -> np.ndarray:
        logits = super()._logits(view, state, field, references)
        if field == self.fields.digit_fields.get(0):
            weights = np.exp(logits[:, :-1] - logits[:, :-1].max(1, keepdims=True))
            self.expected[view.rows] = weights @ np.arange(weights.shape[1]) / weights.sum(1)
        return logits

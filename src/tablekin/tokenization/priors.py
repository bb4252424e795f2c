"""A step's prior as logits, [rows, codes], which training and sampling both add to the network's. O(rows * codes).

Without it a network spreads chances over codes that the sampler refuses. They would go to the codes that are left, so
that values drift away from their bounds or go missing.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tablekin.columns.codecs import Category, Codec, Limits
from tablekin.columns.codecs.category import MAX_CODES
from tablekin.planning.limits import possible_exceptions, within_exceptions
from tablekin.planning.plan import Draw
from tablekin.planning.prior import Prior
from tablekin.tables.frames import View
from tablekin.tokenization.exclusions import ExclusionMask

STEPS_PER_NAT = 8  # examples hold a logit in one byte
REFUSED = -127 / STEPS_PER_NAT


@dataclass
class PriorLogits:
    """The prior of each field of one step."""

    prior: Prior
    step: Draw
    codec: Codec

    @cached_property
    def exclusions(self) -> ExclusionMask:
        return ExclusionMask(self.step.column, self.step.exclusions)

    def covers(self, digit: int) -> bool:
        has_bounds = bool(self.prior.bounds or self.step.usual_bounds or self.prior.arrivals)
        is_bounded = has_bounds and self.codec.digits[digit].ordered
        is_shaped = bool(self.exclusions.tables) and not digit
        return self.codec.is_learned(digit) and (is_bounded or is_shaped)

    def exceptions(self, view: View) -> np.ndarray:
        limits = self.prior.limits(view, self.codec.grid)
        allowed = possible_exceptions(self.step.usual_bounds, view, limits, self.codec)
        return _logits(np.pad(allowed, ((0, 0), (0, 1))))

    def shortcuts(self, view: View) -> np.ndarray:
        options, allowed = shortcut_options(self.step, self.codec, view, self._limits(view))
        allowed[:, 1:] &= self.exclusions.conflicts(view, options[:, 1:]) == 0
        return _logits(np.pad(allowed, ((0, 0), (0, 1))))

    def interval(self, view: View) -> np.ndarray:
        interval = self.step.interval
        assert interval
        bases, ends = interval.base(view), self.codec.within_span(self._limits(view))
        chances = interval.bins.allowed(*(interval.between(bases, end) for end in ends)).astype(float)
        if self.prior.arrivals:
            step = self.codec.grid.step
            reach = Limits(ends.low, ends.high + step)
            chances[:, :-1] *= self.prior.arrivals.densities(view, reach, *interval.cells(bases, step))
        return _logits(self._missing_kept(chances, view))

    def digit(self, view: View, leading: np.ndarray) -> np.ndarray:
        bins, limits = self.codec.digits[digit := leading.shape[1]], self._limits(view)
        chances = bins.allowed(*self.codec.digit_limits(leading, limits)).astype(float)
        if self.prior.arrivals and (cells := self.codec.cells(leading)):
            reach = Limits(limits.low, limits.high + self.codec.grid.step)
            found = self.prior.arrivals.chances(view, reach, *cells) + 1e-5
            chances[:, :-1] *= found / found.sum(1, keepdims=True)
        if isinstance(self.codec, Category):
            labels = np.array(self.codec.kept[:MAX_CODES])
            chances[:, : len(labels)] *= self.exclusions.conflicts(view, np.tile(labels, (len(view), 1))) == 0
        return _logits(chances if digit else self._missing_kept(chances, view))

    def _limits(self, view: View) -> Limits:
        grid = self.codec.grid
        return within_exceptions(self.step.usual_bounds, view, self.prior.limits(view, grid), grid)

    def _missing_kept(self, chances: np.ndarray, view: View) -> np.ndarray:
        chances[:, -1:] *= self.exclusions.conflicts(view, np.full((len(view), 1), np.nan)) == 0
        return chances


def shortcut_options(step: Draw, codec: Codec, view: View, limits: Limits) -> tuple[np.ndarray, np.ndarray]:
    """[rows, 1 + shortcuts] values, and whether the limits allow them. The first stands for taking none."""
    options = np.column_stack([np.full(len(view), np.nan), *(term(view) for term in step.shortcuts)])
    low, high = codec.span
    allowed = (options >= np.fmax(limits.low, low)[:, None]) & (options <= np.fmin(limits.high, high)[:, None])
    allowed &= codec.grid.down(options) == options
    allowed[:, 0] = True
    return options, allowed


def as_bytes(logits: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """A row whose own code is refused gets no prior."""
    holds = logits[np.arange(len(codes)), codes] > REFUSED
    return np.rint(logits * STEPS_PER_NAT * holds[:, None]).astype(np.int8)


def _logits(chances: np.ndarray) -> np.ndarray:
    return np.log(np.nan_to_num(chances.astype(np.float32)) + np.float32(1e-30)).clip(REFUSED, 0)

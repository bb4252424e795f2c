"""The way from a base to a value, such as from an order to its delivery, which is drawn in place of the value."""

from abc import abstractmethod

import numpy as np

from tablekin.columns.codecs import Bins, Limits, Number
from tablekin.expressions.ast import FUNCTIONS, Term, cells
from tablekin.record import Record
from tablekin.tables.dates import DAY

NEAR = DAY / 4


class _FromBase(Record):
    """A base, and the codec of the distances from it."""

    base: Term
    codec: Number

    @property
    def bins(self) -> Bins:
        return self.codec.digits[0]

    @abstractmethod
    def between(self, bases: np.ndarray, values: np.ndarray, /) -> np.ndarray: ...

    @abstractmethod
    def window(self, bases: np.ndarray, intervals: np.ndarray, step: float) -> Limits: ...

    def cells(self, bases: np.ndarray, step: float) -> Limits:
        """[rows, codes but missing]: where the values that each code leads to start and stop."""
        first, last = (self.window(bases[:, None], end[:-1], step) for end in (self.bins.lows, self.bins.highs))
        return Limits(first.low, last.high + step)

    def reads(self, term: Term) -> bool:
        """Whether the base reads all that the term does."""
        return set(cells(term)) <= set(cells(self.base))


class Interval(_FromBase):
    """Seconds from the base. A timestamp that is not near it has only whole days, and draws its own time of day."""

    has_clock: bool

    def between(self, bases: np.ndarray, moments: np.ndarray) -> np.ndarray:
        return intervals_between(bases, moments, self.has_clock)

    def is_exact(self, intervals: np.ndarray) -> np.ndarray:
        """Whether the interval leaves the moment no choice."""
        return ~(np.abs(intervals) >= NEAR) | (not self.has_clock)

    def window(self, bases: np.ndarray, intervals: np.ndarray, step: float) -> Limits:
        """The first and the last moment with each interval."""
        midnights = (bases // DAY + np.trunc(intervals / DAY)) * DAY
        first = np.where(intervals > 0, np.maximum(midnights, bases + NEAR), midnights)
        last = np.minimum(midnights + DAY - step, np.where(intervals < 0, bases - NEAR, np.inf))
        ends = np.where(first <= last, (first, last), (midnights, midnights + DAY - step))
        return Limits(*np.where(self.is_exact(intervals), bases + intervals, ends))


class Difference(_FromBase):
    """The interval of a number: how far it lies from the base. With a `unit`, larger numbers differ by a ratio."""

    unit: float | None

    def between(self, bases: np.ndarray, values: np.ndarray) -> np.ndarray:
        return differences_between(bases, values, self.unit)

    def window(self, bases: np.ndarray, intervals: np.ndarray, step: float) -> Limits:
        """Each difference leaves one number. Half a step more makes it the nearest when it is rounded down."""
        moved = self.unit * np.sinh(np.arcsinh(bases / self.unit) + intervals) if self.unit else bases + intervals
        values = np.where(intervals == 0, bases, moved) + step / 2
        return Limits(values, values)


def differences_between(bases: np.ndarray, values: np.ndarray, unit: float | None) -> np.ndarray:
    return np.arcsinh(values / unit) - np.arcsinh(bases / unit) if unit else FUNCTIONS["-"](values, bases)


def intervals_between(bases: np.ndarray, moments: np.ndarray, has_clock: bool) -> np.ndarray:
    """They rise with the moments. Whole days get half a day more, which sets them apart from the near intervals."""
    if not has_clock:
        return moments - bases
    with np.errstate(invalid="ignore"):
        days = (moments // DAY - bases // DAY + np.sign(moments - bases) / 2) * DAY
    return np.where(np.abs(moments - bases) < NEAR, np.round(moments - bases, 6), days)

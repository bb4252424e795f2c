"""The interval from a base to a moment, such as from an order to its delivery, which is drawn in place of the date."""

import numpy as np

from tablekin.columns.codecs import Bins, Limits, Number
from tablekin.expressions.ast import Term
from tablekin.record import Record
from tablekin.tables.dates import DAY

NEAR = DAY / 4


class Interval(Record):
    """Seconds from the base. A timestamp that is not near it has only whole days, and draws its own time of day."""

    base: Term
    has_clock: bool
    codec: Number

    @property
    def bins(self) -> Bins:
        return self.codec.digits[0]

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


def intervals_between(bases: np.ndarray, moments: np.ndarray, has_clock: bool) -> np.ndarray:
    """They rise with the moments. Whole days get half a day more, which sets them apart from the near intervals."""
    if not has_clock:
        return moments - bases
    with np.errstate(invalid="ignore"):
        days = (moments // DAY - bases // DAY + np.sign(moments - bases) / 2) * DAY
    return np.where(np.abs(moments - bases) < NEAR, np.round(moments - bases, 6), days)

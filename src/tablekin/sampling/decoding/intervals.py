"""The values that each code of an interval leads to, within a row's limits. O(rows * codes)."""

from typing import NamedTuple

import numpy as np

from tablekin.columns.codecs import Calendar, Codec, Limits
from tablekin.planning.interval import Difference, Interval
from tablekin.tables import dates

WEEKDAY_ROUNDS = 4


class IntervalRows(NamedTuple):
    """Rows that draw an interval, with their bases and the limits of their values."""

    interval: Interval | Difference
    codec: Codec
    bases: np.ndarray
    limits: Limits

    @classmethod
    def of(cls, interval: Interval | Difference, codec: Codec, bases: np.ndarray, limits: Limits) -> "IntervalRows":
        return cls(interval, codec, bases, codec.within_span(limits))

    def take(self, rows: np.ndarray) -> "IntervalRows":
        return self._replace(bases=self.bases[rows], limits=self.limits.take(rows))

    @property
    def interval_limits(self) -> Limits:
        return Limits(*(self.interval.between(self.bases, end) for end in self.limits))

    def windows(self, codes: np.ndarray, uniform: np.ndarray) -> Limits:
        """The first and the last value that an interval within each code leaves. The row's limits win."""
        intervals = self.interval.bins.draw(codes, *self.interval_limits, uniform)
        window = self.interval.window(self.bases, intervals, self.codec.grid.step)
        return Limits(*(np.clip(self.codec.grid.down(end), *self.limits) for end in window))

    def candidates(self, uniform: np.ndarray) -> np.ndarray:
        """[rows, codes]: a value for each code."""
        size = self.interval.bins.missing + 1
        rows, codes = np.divmod(np.arange(len(uniform) * size), size)
        low, high = self.take(rows).windows(codes, uniform[rows])
        return self.codec.grid.down(low + (high - low) * (uniform[rows] * 97 % 1)).reshape(-1, size)

    def on_usual_weekdays(self, codes: np.ndarray, uniform: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Rejection sampling of the places within the codes, as the network cannot choose a weekday in a wide one."""
        if not (isinstance(self.codec, Calendar) and self.codec.weekly):
            return uniform
        week = self.codec.digits[self.codec.units.index("weekday")]
        chances, rows, uniform = np.array(week.shares) / max(week.shares), np.arange(len(codes)), uniform.copy()
        for _ in range(WEEKDAY_ROUNDS):
            days = dates.weekday(self.take(rows).windows(codes[rows], uniform[rows]).low)
            rows = rows[rng.random(len(rows)) > chances[week.encode(days)]]
            uniform[rows] = rng.random(len(rows))
        return uniform

"""Dates and timestamps, digit by digit as a calendar and a clock show them, so that their habits can be learned."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from tablekin.columns.codecs.bins import MAX_POINTS, Bins
from tablekin.columns.codecs.codec import Codec, Limits
from tablekin.privacy import Extent, Statistics
from tablekin.tables import dates
from tablekin.tables.dates import DAY
from tablekin.tables.grid import Grid

READINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "days": lambda seconds: seconds // DAY,
    "months": dates.months,
    "years": lambda seconds: dates.months(seconds) // 12,
    "month": lambda seconds: dates.months(seconds) % 12,
    "day": dates.day_or_last,
    "weekday": dates.weekday,
    "hour": lambda seconds: seconds % DAY // 3600,
    "minute": lambda seconds: seconds % 3600 // 60,
    "second": lambda seconds: np.round(seconds % 60, 6),
}
CLOCK = {"hour": 3600, "minute": 60, "second": 1}
LAST_MOMENT = 253_402_300_799.999  # as a float, the last microsecond of 9999 is in the year 10000
UNBOUNDED = np.array([[-np.inf], [np.inf]])
MANY_ROWS, MANY_SHARE = 10, 0.02
UNEVEN_WEEK = 25  # chi-squared with six degrees of freedom passes this once in 3,000 times


class Calendar(Codec):
    """A codec of moments, with one digit for each of its `units`."""

    kind: Literal["calendar"] = "calendar"
    units: tuple[str, ...]
    precision: Grid
    first: float
    last: float
    weekly: bool
    placeholders: tuple[float, ...] = ()  # these lie outside `first` to `last`

    @classmethod
    def fit(cls, statistics: Statistics) -> "Calendar":
        statistics = statistics.map(lambda seconds: np.minimum(seconds, LAST_MOMENT))
        precision = moment_grid(present := statistics.present())
        extent = present.extent(precision) if present.rows else Extent(0, 0)
        statistics, present = statistics.map(extent.clip), present.map(extent.clip)
        ordinary = present.where(lambda seconds: ~np.isin(seconds, extent.placeholders))
        units = (*_date_units(ordinary, extent, precision), "weekday", *_clock_units(present))
        digits = [Bins.fit(statistics.map(READINGS[units[0]]))]
        digits += [
            Bins.fit((present.public() if unit == "weekday" else present).map(READINGS[unit])) for unit in units[1:]
        ]
        week = ordinary.map(dates.weekday).counts(7)
        weekly = ((week - week.mean()) ** 2).sum() > UNEVEN_WEEK * week.mean()
        return cls(
            digits=digits,
            units=units,
            precision=precision,
            first=extent.low,
            last=extent.high,
            weekly=weekly,
            placeholders=extent.placeholders,
        )

    @property
    def grid(self) -> Grid:
        return self.precision

    @property
    def span(self) -> tuple[float, float]:
        return Extent(self.first, self.last, self.placeholders).ends

    @property
    def date_digits(self) -> int:
        """How many digits tell the day. Those of the clock follow."""
        return self.units.index("weekday") + 1

    def training_values(self, values: np.ndarray, statistics: Statistics) -> np.ndarray:
        """A rare moment that many rows repeat would be learned by heart, digit by digit."""
        if self.units[-1] not in CLOCK:
            return values
        _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
        is_frequent = (counts[places] > max(MANY_ROWS, MANY_SHARE * len(values))) & ~np.isnan(values)
        return np.where(is_frequent, statistics.blurred_rows(), values) if is_frequent.any() else values

    def split(self, values: np.ndarray) -> np.ndarray:
        return np.column_stack([READINGS[unit](values) for unit in self.units])

    def is_learned(self, digit: int) -> bool:
        return self.units[digit] != "weekday" and super().is_learned(digit)

    def digit_limits(self, leading: np.ndarray, limits: Limits) -> Limits:
        digit = leading.shape[1]
        if self.units[digit] == "weekday":
            weekday = dates.weekday(self._start(leading))
            return Limits(weekday, weekday)
        # A limit binds a digit only while the digits before it are the limit's own.
        ends, binds = np.array(self._clipped(self._reach(leading), limits)), np.True_
        for unit, drawn in zip(self.units, leading.T, strict=False):
            binds = binds & (READINGS[unit](ends) == drawn)
        return Limits(*(np.where(binds, READINGS[self.units[digit]](ends), UNBOUNDED) + 0 * leading.sum(1)))

    def landmarks(self, leading: np.ndarray) -> list[np.ndarray]:
        if self.units[leading.shape[1]] != "day" or not self.weekly:
            return []
        first_sunday = 1 + (7 - dates.weekday(self._start(leading))) % 7
        return [np.minimum(first_sunday + 7 * week, dates.LAST_DAY) for week in range(5)]

    def cells(self, leading: np.ndarray) -> Limits | None:
        if self.units[digit := leading.shape[1]] in ("day", "weekday", *CLOCK):
            return None
        bins, repeated = self.digits[digit], leading.repeat(self.digits[digit].missing, 0)
        ends = (np.column_stack([repeated, np.tile(end, len(leading))]) for end in (bins.low, np.add(bins.high, 1)))
        return Limits(*(self._start(end).reshape(len(leading), bins.missing) for end in ends))

    def join(self, leading: np.ndarray, limits: Limits, rng: np.random.Generator) -> np.ndarray:
        rest = [
            bins.draw(
                rng.integers(bins.missing or 1, size=len(leading)), *Limits.none(len(leading)), rng.random(len(leading))
            )
            for bins in self.digits[leading.shape[1] :]
        ]
        return np.clip(
            self.precision.down(self._start(np.column_stack([leading, *rest]))),
            *self._clipped(self._reach(leading), limits),
        )

    def _reach(self, leading: np.ndarray) -> Limits | tuple[float, float]:
        """The first digit tells a placeholder from an ordinary moment, and so settles the other digits."""
        if not (leading.size and self.placeholders):
            return self.span
        starts = np.array([self.first, *self.placeholders])
        ends = np.array([self.last, *self.placeholders])
        read = READINGS[self.units[0]]
        within = (leading[:, :1] >= read(starts)) & (leading[:, :1] <= read(ends))
        within[~within.any(1)] = True
        return Limits(np.where(within, starts, np.inf).min(1), np.where(within, ends, -np.inf).max(1))

    def _start(self, leading: np.ndarray) -> np.ndarray:
        read = dict(zip(self.units, leading.T, strict=False))
        if "days" in read:
            start = read["days"] * DAY
        else:
            month = read["months"] if "months" in read else read["years"] * 12 + read.get("month", 0)
            start = dates.midnight(month, read.get("day", np.ones(len(leading))))
        return start + sum(read[unit] * seconds for unit, seconds in CLOCK.items() if unit in read)


def moment_grid(moments: Statistics) -> Grid:
    """Like any grid, but even a few moments show whether they are whole days, hours or minutes."""
    grid = moments.map(lambda seconds: np.round(seconds, 6)).grid()
    whole = next((unit for unit in (DAY, 3600, 60) if not moments.share(partial(_is_within, unit))), 0)
    return Grid(step=whole) if whole > grid.step else grid if grid.step else Grid(step=1e-6, decimals=6)


def _is_within(unit: int, seconds: np.ndarray) -> np.ndarray:
    return seconds % unit > 0


def _date_units(moments: Statistics, extent: Extent, precision: Grid) -> tuple[str, ...]:
    days, reach = moments.map(READINGS["days"]).distinct, extent.high // DAY - extent.low // DAY
    if reach <= MAX_POINTS or precision.step > DAY or (days <= MAX_POINTS and moments.rows >= 10 * days):
        return ("days",)
    months = moments.map(READINGS["months"]).distinct
    is_in_bursts = months <= MAX_POINTS and moments.rows >= 10 * months and 30 * months < reach / 2
    return ("months", "day") if reach <= MAX_POINTS * 30 or is_in_bursts else ("years", "month", "day")


def _clock_units(moments: Statistics) -> list[str]:
    return [unit for unit in CLOCK if moments.map(READINGS[unit]).share(lambda reading: reading > 0)]

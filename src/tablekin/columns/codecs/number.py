"""Numbers: a bin and, in a column with a habit of round values, how round."""

from functools import partial
from typing import Literal

import numpy as np

from tablekin.columns.codecs.bins import Bins
from tablekin.columns.codecs.codec import Codec, Limits
from tablekin.columns.codecs.ending import Ending
from tablekin.columns.codecs.tails import with_tails
from tablekin.privacy import Statistics

MIN_ROUND_EXCESS = 0.03
UNITS = tuple(float(f"{lead}e{power}") for power in range(-6, 10) for lead in (1, 5))


class Number(Codec):
    """A codec of numbers, whose first digit is a bin."""

    kind: Literal["number"] = "number"
    units: tuple[float, ...] = ()  # the second digit counts how many of these divide the value

    @classmethod
    def fit(cls, statistics: Statistics) -> "Number | Ending":
        bins = with_tails(Bins.fit(statistics), statistics)
        is_wide = bins.lows < bins.highs
        spread = statistics.where(lambda values: is_wide[bins.encode(values)])
        if ending := Ending.fit(bins, spread):
            return ending
        largest = np.abs([bins.lows[is_wide], bins.highs[is_wide]]).max(initial=0)
        if not spread.has_enough_subjects() or not (units := _round_units(spread, bins.grid.step, largest)):
            return cls(digits=(bins,))
        shares = spread.map(partial(_roundness, units=units)).counts(len(units) + 2) / spread.rows
        return cls(digits=(bins, Bins.points(np.arange(len(units) + 1), shares, ordered=False)), units=units)

    def split(self, values: np.ndarray) -> np.ndarray:
        if not self.units:
            return values[:, None]
        low, high = self._room(values, Limits.none(len(values)))
        return np.column_stack([values, np.where(low < high, _roundness(values, self.units), np.nan)])

    def digit_limits(self, leading: np.ndarray, limits: Limits) -> Limits:
        if not leading.shape[1]:
            return limits
        low, high = self._room(leading[:, 0], limits)
        fitting = sum(np.ceil(low / unit) <= np.floor(high / unit) for unit in self.units)
        return Limits(np.where(low < high, 0, np.nan), np.where(low < high, fitting, np.nan))

    def join(self, leading: np.ndarray, limits: Limits, rng: np.random.Generator) -> np.ndarray:
        values = leading[:, 0]
        if leading.shape[1] < 2:
            return values
        low, high = self._room(values, limits)
        level = np.nan_to_num(leading[:, 1]).astype(int)
        unit = np.array([self.grid.step or np.nan, *self.units])[level]
        first, last = np.ceil(low / unit), np.floor(high / unit)
        nearest = np.clip(np.rint(values / unit), first, last)
        too_round = _roundness(nearest * unit, self.units) > level
        nearest = np.clip(nearest + too_round * rng.choice([-1, 1], len(values)), first, last)
        rounded = np.round(nearest * unit, self.grid.decimals if self.grid.step else 6)
        return np.where((first <= last) & (low < high), self.grid.down(rounded), values)

    def _room(self, values: np.ndarray, limits: Limits) -> Limits:
        bins = self.digits[0]
        codes = bins.encode(values)
        return Limits(np.maximum(bins.lows[codes], limits.low), np.minimum(bins.highs[codes], limits.high))


def _divides(unit: float, values: np.ndarray) -> np.ndarray:
    return np.round(np.rint(values / unit) * unit, 6) == values


def _roundness(values: np.ndarray, units: tuple[float, ...]) -> np.ndarray:
    return np.sum([_divides(unit, values) for unit in units], axis=0)


def _round_units(spread: Statistics, step: float, largest: float) -> tuple[float, ...]:
    """The units that divide clearly more values than the finer ones would by chance."""
    units: list[float] = []
    finer, share = step, 1.0
    for unit in (unit for unit in UNITS if max(step, largest * 1e-12) < unit <= largest):
        found, by_chance = spread.share(partial(_divides, unit)), share * finer / unit
        if found - by_chance > MIN_ROUND_EXCESS + 3 * np.sqrt(found / spread.rows):
            units.append(unit)
            finer, share = unit, found
    return tuple(units)

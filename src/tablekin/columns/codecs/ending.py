"""Numbers with a habit in their last digits, such as prices that end in .99: a bin, and an ending."""

from functools import partial
from typing import Literal

import numpy as np

from tablekin.columns.codecs.bins import Bins
from tablekin.columns.codecs.codec import Codec, Limits
from tablekin.privacy import Statistics
from tablekin.tables.frames import find

PERIODS = (0.1, 1.0, 10.0, 100.0, 1000.0)
MAX_ENDINGS = 8
MIN_SHARE = 0.02  # of one ending, beyond chance
MIN_HABIT = 0.15  # of all endings that are not round, beyond chance
MIN_ROWS = 50


class Ending(Codec):
    """A codec of numbers, whose second digit is one of the `endings`, or one more code for any other."""

    kind: Literal["ending"] = "ending"
    period: float
    endings: tuple[float, ...]  # remainders, ascending

    @classmethod
    def fit(cls, bins: Bins, spread: Statistics) -> "Ending | None":
        """`spread` has the values that are no point of the bins. None if they only have a habit of being round."""
        step, found = bins.grid.step, []
        for period in (each for each in PERIODS if step and 5 * step <= each and spread.rows >= MIN_ROWS):
            frequent = spread.map(partial(_remainders, period)).frequent()
            excess = frequent.rows / spread.rows - step / period
            chosen = np.sort(
                np.argsort(-excess)[
                    : min((excess > MIN_SHARE + 4 * np.sqrt(step / period / spread.rows)).sum(), MAX_ENDINGS)
                ]
            )
            is_round = _remainders(period / 20 if period >= 100 * step else period / 2, frequent.values[chosen]) == 0
            # Values that all lie within a period or two have a distribution, and no endings.
            is_wide = spread.map(partial(_periods, period)).distinct >= 2 * MAX_ENDINGS
            if is_wide and excess[chosen][~is_round].sum() >= MIN_HABIT:
                found.append((excess[chosen].sum(), period, frequent.values[chosen], frequent.rows[chosen]))
        if not found:
            return None
        _, period, endings, rows = max(found, key=lambda each: each[0])
        digit = Bins.points(
            np.arange(len(rows) + 1), np.r_[rows, spread.rows - rows.sum(), 0] / spread.rows, ordered=False
        )
        return cls(digits=(bins, digit), period=period, endings=endings.tolist())

    def split(self, values: np.ndarray) -> np.ndarray:
        place = find(np.array(self.endings), _remainders(self.period, values)) % (len(self.endings) + 1)
        return np.column_stack([values, np.where(self._is_spread(values), place, np.nan)])

    def digit_limits(self, leading: np.ndarray, limits: Limits) -> Limits:
        if not leading.shape[1]:
            return limits
        absent = np.where(self._is_spread(leading[:, 0]), 0, np.nan)
        return Limits(absent, absent + len(self.endings))

    def join(self, leading: np.ndarray, limits: Limits, rng: np.random.Generator) -> np.ndarray:
        """The nearest value with the ending, which may lie in a neighbouring bin."""
        values = leading[:, 0]
        if leading.shape[1] < 2:
            return values
        endings = np.append(self.endings, np.nan)[np.nan_to_num(leading[:, 1], nan=-1).astype(int)]
        low, high = np.maximum(limits.low, self.span[0]), np.minimum(limits.high, self.span[1])
        first, last = np.ceil((low - endings) / self.period - 1e-9), np.floor((high - endings) / self.period + 1e-9)
        ended = np.clip(np.rint((values - endings) / self.period), first, last) * self.period + endings
        return np.where(first <= last, np.round(ended, self.grid.decimals), values)

    def _is_spread(self, values: np.ndarray) -> np.ndarray:
        codes = self.digits[0].encode(values)
        return self.digits[0].lows[codes] < self.digits[0].highs[codes]


def _periods(period: float, values: np.ndarray) -> np.ndarray:
    return values // period


def _remainders(period: float, values: np.ndarray) -> np.ndarray:
    return np.round(np.round(values % period, 6) % period, 6)

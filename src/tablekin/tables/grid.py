"""The precision of a column: the evenly spaced values that it can take.

The step is the gaps' greatest common divisor, which takes one sort to find.
"""

from collections.abc import Callable

import numpy as np

from tablekin.record import Record

MAX_DECIMALS = 9
TINY = np.finfo(float).smallest_normal
MIN_VALUES_FOR_A_STEP = 6  # fewer may share a divisor by chance, which would give them away
SLACK = 1e-4  # of a step, for floating-point error
ROUNDING, MOST_SLACK = 2 * np.finfo(float).eps, 0.49  # it grows with the steps, as with a date's milliseconds


def just_above(values: np.ndarray) -> np.ndarray:
    """The next floats, but no denormal one: where torch runs, those are flushed, and so equal zero."""
    return np.select([values == 0, values == -TINY], [TINY, 0.0], np.nextafter(values, np.inf))


def _slack(steps: np.ndarray) -> np.ndarray:
    return np.minimum(SLACK + ROUNDING * np.abs(steps), MOST_SLACK)


class Grid(Record):
    """The values `offset` + n * `step`."""

    step: float = 0  # 0 for a column with no fixed precision
    offset: float = 0
    decimals: int = 0

    @classmethod
    def fit(cls, values: np.ndarray) -> "Grid":
        distinct = np.unique(values[~np.isnan(values)])
        largest = np.abs(distinct).max(initial=0)
        for decimals in range(MAX_DECIMALS + 1):
            if largest >= 2**53 / 10**decimals:
                break
            if (np.round(distinct, decimals) == distinct).all():
                whole = np.rint(distinct * 10**decimals).astype(np.int64)
                step = int(np.gcd.reduce(np.diff(whole))) if len(whole) >= MIN_VALUES_FOR_A_STEP else 1
                offset = whole[0] % step if len(whole) else 0
                return cls(step=step / 10**decimals, offset=offset / 10**decimals, decimals=decimals)
        return cls()

    def down(self, values: np.ndarray) -> np.ndarray:
        return self._snap(values, lambda steps: np.floor(steps + _slack(steps)))

    def up(self, values: np.ndarray) -> np.ndarray:
        return self._snap(values, lambda steps: np.ceil(steps - _slack(steps)))

    @np.errstate(over="ignore")
    def above(self, values: np.ndarray) -> np.ndarray:
        return self.down(self.down(values) + self.step) if self.step else just_above(values)

    @np.errstate(over="ignore")
    def below(self, values: np.ndarray) -> np.ndarray:
        return self.up(self.up(values) - self.step) if self.step else 0.0 - just_above(-values)

    def _snap(self, values: np.ndarray, whole: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        if not self.step:
            return values
        if self.step == 1 and not self.offset:
            return whole(values) + 0.0
        return np.round(whole((values - self.offset) / self.step) * self.step + self.offset, self.decimals) + 0.0

"""What every codec does. The defaults are those of a codec whose one digit is the value itself."""

from typing import NamedTuple

import numpy as np

from tablekin.columns.codecs.bins import Bins
from tablekin.privacy import Statistics
from tablekin.record import Record
from tablekin.tables.grid import Grid


class Limits(NamedTuple):
    """The lowest and highest value that each row may take."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def none(cls, rows: int) -> "Limits":
        return cls(np.full(rows, -np.inf), np.full(rows, np.inf))

    def take(self, index: np.ndarray) -> "Limits":
        return Limits(self.low[index], self.high[index])


class Codec(Record):
    """A way to write values as a few digits and to read them back. The first digit says whether a value is missing.

    Arrays named `leading` are [rows, digits so far].
    """

    digits: tuple[Bins, ...]

    @property
    def grid(self) -> Grid:
        return self.digits[0].grid

    @property
    def span(self) -> tuple[float, float]:
        """The lowest and highest value that was learned."""
        first = self.digits[0]
        return (first.low[0], first.high[-1]) if first.low else (-np.inf, np.inf)

    def within_span(self, limits: Limits) -> Limits:
        """The first and the last learned value within each row's limits."""
        return self._clipped(self.span, limits)

    def _clipped(self, ends: Limits | tuple[float, float], limits: Limits) -> Limits:
        low, high = self.grid.up(limits.low), self.grid.down(limits.high)
        return Limits(*(np.clip(end, low, high) for end in ends))

    def encode(self, values: np.ndarray) -> np.ndarray:
        """[rows, digits] codes."""
        split = self.split(values)
        return np.column_stack([bins.encode(split[:, j]) for j, bins in enumerate(self.digits)]).astype(np.int16)

    def training_values(self, values: np.ndarray, statistics: Statistics) -> np.ndarray:
        """Real values as a network may learn them. Most codecs hide the rare ones in their codes."""
        return values

    def split(self, values: np.ndarray) -> np.ndarray:
        """[rows, digits], NaN where a digit does not apply."""
        return values[:, None]

    def join(self, leading: np.ndarray, limits: Limits, rng: np.random.Generator) -> np.ndarray:
        """The inverse of `split`. Digits that are left out are drawn evenly."""
        return leading[:, 0]

    def digit_limits(self, leading: np.ndarray, limits: Limits) -> Limits:
        """What the value's limits mean for the next digit: NaN where the digit does not apply."""
        return limits

    def is_learned(self, digit: int) -> bool:
        """False for a digit that can only be its lower limit, or only has one code."""
        return sum(share > 0 for share in self.digits[digit].shares) > 1

    def landmarks(self, leading: np.ndarray) -> list[np.ndarray]:
        """Values of the next digit around which habits gather."""
        return []

    def cells(self, leading: np.ndarray) -> Limits | None:
        """[rows, codes but missing]: where the values of each code of the next digit start and stop, if in one span."""
        first = self.digits[0]
        return None if leading.shape[1] else Limits(first.lows[None, :-1], first.highs[None, :-1] + first.grid.step)

    def beyond(self, taken: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Values past the learned ones, for a key that has run out: for each row, about the `taken`-th such value."""
        low, high = self.span
        return self.grid.up(high + (taken + 1) * (self.grid.step or (high - low or abs(high) or 1) * 1e-6))

    def folded(self, values: np.ndarray, least: float, most: float) -> np.ndarray:
        """Values from `beyond`, within a type's range. Those past its end count down from the highest learned one."""
        low, high = self.grid.up(np.array(least)), self.grid.down(np.array(most))
        turned = high - (values - np.minimum(self.span[1], high) - self.grid.step) % (high - low + self.grid.step)
        return np.where(values <= high, values, np.clip(self.grid.down(turned), low, high))

"""Numbers as they are written: zero-padded digits, cut into parts, each with a vocabulary of its own.

With parts of two, 1234.5 in a column that reaches 99,999.9 is `01|23|45`. The first part also holds the sign. A column
that spans many powers of ten is shorter in scientific notation, where the sign and the power come first.
"""

from operator import itemgetter
from typing import Literal

import numpy as np
from pydantic import Field

from tablekin.columns.codecs.bins import Bins
from tablekin.columns.codecs.codec import Codec, Limits
from tablekin.columns.codecs.number import Number
from tablekin.privacy import Statistics
from tablekin.record import Record
from tablekin.tables.decimals import FLOAT_DIGITS, compose, digit_range, leading_power, mantissas
from tablekin.tables.grid import Grid


class DigitSettings(Record):
    """How numbers are cut into tokens."""

    precision: int | None = Field(None, ge=0, le=FLOAT_DIGITS, description="The most decimals; by default all.")
    length: int = Field(FLOAT_DIGITS, ge=1, le=FLOAT_DIGITS, description="The most significant digits.")
    part: int = Field(2, ge=1, le=3, description="Digits to a token.")
    bins: int | None = Field(
        None, ge=2, le=1000, description="A column with more values is one token: one of so many k-means bins."
    )

    def rounded(self, values: np.ndarray) -> np.ndarray:
        if self.precision is None:
            return values
        has_decimals = np.abs(values) < 10.0 ** (FLOAT_DIGITS - self.precision)
        return np.where(has_decimals, np.round(values * has_decimals, self.precision), values)


class Notation(Record):
    """A fixed-point or scientific way to write a column's numbers.

    In scientific notation, the first part is 0 for zero, and otherwise counts powers of ten from `power`.
    """

    widths: tuple[int, ...]  # of the mantissa's parts, in digits
    power: int  # of the last digit; in scientific notation, the lowest of a first digit
    scientific: bool = False

    @classmethod
    def fit(cls, statistics: Statistics, length: int, part: int) -> "Notation":
        """The notation with fewer tokens, among those that lose least."""
        magnitudes = statistics.where(lambda values: values != 0).map(np.abs)
        if not magnitudes.rows:
            return cls(widths=(1,), power=0)
        lowest, highest = magnitudes.map(leading_power).extremes()
        last, _ = magnitudes.map(lambda values: digit_range(values)[1]).extremes()
        _, longest = magnitudes.map(lambda values: np.subtract(*digit_range(values)) + 1).extremes()
        scientific, fixed = (
            cls(widths=_parts(min(longest, length), part), power=lowest, scientific=True),
            highest - last + 1,
        )
        if fixed > length or len(_parts(fixed, part)) > len(scientific.widths) + 1:
            return scientific
        return cls(widths=_parts(fixed, part), power=last)

    @property
    def _units(self) -> np.ndarray:
        return 10 ** (sum(self.widths) - np.cumsum(self.widths))

    def write(self, values: np.ndarray) -> np.ndarray:
        """[rows, tokens]. Only the first has a sign, and it rises with the value."""
        magnitudes, width = np.abs(np.nan_to_num(values)), sum(self.widths)
        if self.scientific:
            first = np.maximum(leading_power(magnitudes), self.power)
            whole = mantissas(magnitudes, first - width + 1)
            carried = whole == 10**width
            first, whole = first + carried, np.where(carried, whole // 10, whole)
            # Below the lowest power, the nearest values are zero and the smallest one.
            whole = np.where(2 * whole < 10 ** (width - 1), 0, np.maximum(whole, 10 ** (width - 1)))
        else:
            whole = mantissas(np.minimum(magnitudes, float(f"{10**width - 1}e{self.power}")), self.power)
        tokens = (whole[:, None] // self._units % 10 ** np.array(self.widths)).astype(float)
        negative = (values < 0) & (whole > 0)
        if self.scientific:
            power = np.where(negative, -1, 1) * (first - self.power + 1)
            tokens = np.where(whole[:, None] > 0, np.column_stack([power, tokens]), [0, *tokens.shape[1] * [np.nan]])
        else:
            tokens[:, 0] = np.where(negative, -1 - tokens[:, 0], tokens[:, 0])
        return np.where(np.isnan(values)[:, None], np.nan, tokens)

    def read(self, tokens: np.ndarray) -> np.ndarray:
        whole = np.nan_to_num(tokens).astype(np.int64)
        first = whole[:, 0]
        if self.scientific:
            powers = np.abs(first) + self.power - sum(self.widths)
            magnitudes = compose((first != 0) * (whole[:, 1:] @ self._units), powers)
        else:
            parts = np.column_stack([np.where(first < 0, -1 - first, first), whole[:, 1:]])
            magnitudes = compose(parts @ self._units, self.power)
        return np.where(first < 0, -magnitudes, magnitudes) + (0 * tokens[:, 0] + 0.0)


class Digits(Codec):
    """A codec of numbers, with one digit for each part of their notation."""

    kind: Literal["digits"] = "digits"
    notation: Notation
    precision: Grid
    lowest: float
    highest: float

    @classmethod
    def fit(cls, statistics: Statistics, settings: DigitSettings) -> "Digits":
        present = statistics.map(settings.rounded).present()
        grid, (low, high) = present.grid(), present.range() if present.rows else (0.0, 0.0)
        inner = np.sort([grid.up(np.array(low)), grid.down(np.array(high))])
        within = present.where(lambda values: (values >= inner[0]) & (values <= inner[1]))
        within = within if within.rows else present.map(lambda values: np.clip(values, *inner))
        notation = Notation.fit(within, settings.length, settings.part)
        ends = notation.read(notation.write(inner))
        tokens = present.map(lambda values: notation.write(np.clip(values, *ends)))
        digits = [
            _vocabulary(tokens.map(itemgetter((..., place))), missing=0 if place else statistics.rows - present.rows)
            for place in range(len(notation.widths) + notation.scientific)
        ]
        return cls(digits=digits, notation=notation, precision=grid, lowest=ends[0], highest=ends[1])

    @property
    def grid(self) -> Grid:
        return self.precision

    @property
    def span(self) -> tuple[float, float]:
        return self.lowest, self.highest

    def split(self, values: np.ndarray) -> np.ndarray:
        return self.notation.write(np.clip(values, *self.span))

    def training_values(self, values: np.ndarray, statistics: Statistics) -> np.ndarray:
        blurred = statistics.map(lambda values: np.clip(values, *self.span)).blurred_rows()
        return self.precision.down(blurred + self.precision.step / 2)

    def digit_limits(self, leading: np.ndarray, limits: Limits) -> Limits:
        digit = leading.shape[1]
        low, high = (self.split(limit) for limit in self._within_span(limits))
        if not digit:
            return Limits(low[:, 0], high[:, 0])
        # Below zero, higher digits make a lower value.
        low, high = np.where(leading[:, :1] < 0, [high, low], [low, high])
        absent = np.where((leading[:, 0] == 0) & self.notation.scientific, np.nan, 0 * leading[:, 0])
        # A limit binds a digit only while the digits before it are the limit's own.
        return Limits(
            np.where((leading == low[:, :digit]).all(1), low[:, digit], -np.inf) + absent,
            np.where((leading == high[:, :digit]).all(1), high[:, digit], np.inf) + absent,
        )

    def join(self, leading: np.ndarray, limits: Limits, rng: np.random.Generator) -> np.ndarray:
        rest = [rng.choice(bins.lows[bins.possible], len(leading)) for bins in self.digits[leading.shape[1] :]]
        values = self.notation.read(np.column_stack([leading, *rest]))
        return np.clip(self.precision.down(values), *self._within_span(limits))

    def _within_span(self, limits: Limits) -> Limits:
        low, high = self.precision.up(limits.low), self.precision.down(limits.high)
        return Limits(np.clip(self.lowest, low, high), np.clip(self.highest, low, high))


def fit_written(statistics: Statistics, settings: DigitSettings) -> Digits | Number:
    """Digits, unless the settings ask for bins and the column has more values than that."""
    rounded = statistics.map(settings.rounded)
    if settings.bins and rounded.present().distinct > settings.bins:
        return Number(digits=(Bins.fit(rounded, rounded.cluster_borders(settings.bins)),))
    return Digits.fit(statistics, settings)


def _parts(digits: int, part: int) -> tuple[int, ...]:
    return tuple(min(part, digits - start) for start in range(0, digits, part))


def _vocabulary(tokens: Statistics, missing: int) -> Bins:
    """A code for each token from the lowest to the highest. The rare and the unseen ones cannot be told apart."""
    if not (tokens := tokens.present()).rows:
        return Bins.points(np.array([]), np.array([1.0]))
    lowest, highest = tokens.extremes()
    counts = tokens.map(lambda values: values - lowest).pooled_counts(highest - lowest + 1)
    used = np.flatnonzero(counts)
    return Bins.points(float(lowest) + used, np.append(counts[used], missing) / (counts.sum() + missing))

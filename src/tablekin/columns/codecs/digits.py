"""Numbers as they are written: zero-padded digits, cut into parts, each with a vocabulary of its own.

With parts of two, 1234.5 in a column that reaches 99,999.9 is `01|23|45`. The first part also holds the sign. A column
that spans many powers of ten is shorter in scientific notation, where the sign and the power come first.
"""

from typing import Literal

import numpy as np
from pydantic import Field

from tablekin.columns.codecs.bins import Bins
from tablekin.columns.codecs.blurring import blur
from tablekin.columns.codecs.clusters import fit_clusters
from tablekin.columns.codecs.codec import Codec, Limits
from tablekin.columns.codecs.decimals import FLOAT_DIGITS, compose, digit_range, leading_power, mantissas
from tablekin.columns.codecs.grid import Grid
from tablekin.columns.codecs.number import Number
from tablekin.privacy import count_subjects, safe_range
from tablekin.record import Record


class DigitSettings(Record):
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
    """In scientific notation, the first part is 0 for zero, and otherwise counts powers of ten from `power`."""

    widths: tuple[int, ...]  # of the mantissa's parts, in digits
    power: int  # of the last digit; in scientific notation, the lowest of a first digit
    scientific: bool = False

    @classmethod
    def fit(cls, values: np.ndarray, length: int, part: int) -> "Notation":
        """The notation with fewer tokens, among those that lose least."""
        magnitudes = np.unique(np.abs(values[values != 0]))
        if not len(magnitudes):
            return cls(widths=(1,), power=0)
        first, last = digit_range(magnitudes)
        fixed, significant = int(first.max() - last.min()) + 1, min(int((first - last).max()) + 1, length)
        scientific = cls(widths=_parts(significant, part), power=int(first.min()), scientific=True)
        if fixed > length or len(_parts(fixed, part)) > len(scientific.widths) + 1:
            return scientific
        return cls(widths=_parts(fixed, part), power=int(last.min()))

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
    kind: Literal["digits"] = "digits"
    notation: Notation
    precision: Grid
    lowest: float
    highest: float

    @classmethod
    def fit(cls, values: np.ndarray, subjects: np.ndarray, min_subjects: int, settings: DigitSettings) -> "Digits":
        values = settings.rounded(values)
        known, grid = ~np.isnan(values), Grid.fit(values)
        present, subjects = values[known], subjects[known]
        low, high = safe_range(present, subjects, min_subjects) if known.any() else (0.0, 0.0)
        ends = np.sort([grid.up(np.array(low)), grid.down(np.array(high))])
        inner = present[(present >= ends[0]) & (present <= ends[1])]
        notation = Notation.fit(inner if len(inner) else ends, settings.length, settings.part)
        ends = notation.read(notation.write(ends))
        first, *rest = notation.write(np.clip(present, *ends)).T
        digits = [
            _vocabulary(first, subjects, min_subjects, missing=(~known).sum()),
            *(_vocabulary(tokens, subjects, min_subjects) for tokens in rest),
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

    def blurred(self, values: np.ndarray, subjects: np.ndarray, min_subjects: int) -> np.ndarray:
        blurred = blur(np.clip(values, *self.span), subjects, min_subjects)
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


def fit_written(
    values: np.ndarray, subjects: np.ndarray, min_subjects: int, settings: DigitSettings
) -> Digits | Number:
    """Digits, unless the settings ask for bins and the column has more values than that."""
    if settings.bins and len(np.unique((rounded := settings.rounded(values))[~np.isnan(values)])) > settings.bins:
        return fit_clusters(rounded, subjects, min_subjects, settings.bins)
    return Digits.fit(values, subjects, min_subjects, settings)


def _parts(digits: int, part: int) -> tuple[int, ...]:
    return tuple(min(part, digits - start) for start in range(0, digits, part))


def _vocabulary(tokens: np.ndarray, subjects: np.ndarray, min_subjects: int, missing: int = 0) -> Bins:
    """A code for each token from the lowest to the highest. The rare and the unseen ones cannot be told apart."""
    applies = ~np.isnan(tokens)
    if not applies.any():
        return Bins.points(np.array([]), np.array([1.0]))
    lowest = tokens[applies].min()
    codes = (tokens[applies] - lowest).astype(np.int64)
    counts = np.bincount(codes).astype(float)
    rare = count_subjects(codes, subjects[applies], len(counts)) < min_subjects
    counts[rare] = counts[rare].sum() / max(rare.sum(), 1)
    used = np.flatnonzero(counts)
    return Bins.points(lowest + used, np.append(counts[used], missing) / (counts.sum() + missing))

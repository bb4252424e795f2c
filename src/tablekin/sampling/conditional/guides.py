"""What a draw is conditioned on, and the guides that tilt it: proposal distributions for importance sampling."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tablekin.columns.codecs import Category, Codec, Ending, Limits, Number, Presence


@dataclass(frozen=True)
class Guide:
    """A tilt of one column's draw towards the wanted values, which the row's importance weight undoes.

    It may let through what is not wanted, but never keeps out what is.
    """

    factors: np.ndarray  # for each code of the first digit
    low: float = -np.inf
    high: float = np.inf

    def __mul__(self, other: "Guide") -> "Guide":
        return Guide(self.factors * other.factors, max(self.low, other.low), min(self.high, other.high))

    def of(self, codec: Codec, leading: np.ndarray) -> np.ndarray:
        """[rows, codes]: the factors of the next digit."""
        rows, digit = leading.shape
        bins = codec.digits[digit]
        factors = np.broadcast_to(1.0 if digit else self.factors, (rows, bins.missing + 1))
        if not bins.ordered or (self.low, self.high) == (-np.inf, np.inf):
            return factors
        limits = Limits(np.full(rows, self.low), np.full(rows, self.high))
        return factors * bins.allowed(*codec.digit_limits(leading, limits))


class ClassQuery(NamedTuple):
    """A request for the probability of each of these values of a column, in each given row."""

    column: str
    values: np.ndarray


@dataclass(frozen=True)
class Conditioning:
    """The ways in which a part's draw differs from a plain sample."""

    is_fair: bool = True  # whether the rows' parents are a fair sample, so that the real shares apply
    guides: Mapping[str, Guide] = field(default_factory=dict)
    query: ClassQuery | None = None
    weighs: bool = False  # whether each given row's log weight is to be the likelihood of all its cells


def code_values(codec: Codec) -> tuple[np.ndarray, np.ndarray]:
    """A value for each code of the first digit, and whether it is the only one that the code stands for."""
    bins = codec.digits[0]
    is_missing = np.arange(bins.missing + 1) == bins.missing
    if isinstance(codec, Category):
        values = np.array([*codec.kept, np.nan])[np.fmin(bins.lows, len(codec.kept)).astype(int)]
        return values, is_missing | ((bins.lows == bins.highs) & ~np.isnan(values))
    if isinstance(codec, Presence):
        return bins.lows, np.ones(len(bins.lows), bool)
    if not isinstance(codec, Number | Ending):
        return np.full(len(is_missing), np.nan), is_missing
    return bins.lows / 2 + bins.highs / 2, is_missing | (bins.lows == bins.highs)

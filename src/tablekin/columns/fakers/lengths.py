"""The lengths of texts and lists, drawn by inverse transform sampling from a few quantiles."""

from typing import Self

import numpy as np

from tablekin.columns.fakers.scramble import uniform
from tablekin.privacy import Statistics
from tablekin.record import Record

QUANTILES = (0, 0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1)


class Lengths(Record):
    """A distribution of lengths."""

    quantiles: tuple[int, ...]

    @classmethod
    def of(cls, length: int) -> Self:
        return cls(quantiles=(length,) * len(QUANTILES))

    @classmethod
    def fit(cls, lengths: Statistics, default: int) -> Self:
        return cls(quantiles=lengths.quantiles(QUANTILES).round().tolist()) if lengths.rows else cls.of(default)

    def within(self, least: int, most: int) -> "Lengths":
        return Lengths(quantiles=tuple(min(max(length, least), most) for length in self.quantiles))

    def draw(self, ordinals: np.ndarray, seed: int) -> np.ndarray:
        return np.interp(uniform(ordinals, seed, "length"), QUANTILES, self.quantiles).round().astype(np.int64)

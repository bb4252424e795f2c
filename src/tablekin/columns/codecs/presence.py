"""Ids, personal data and text: only whether a value is there is learned. The value is an ordinal for a stand-in."""

from typing import Literal

import numpy as np

from tablekin.columns.codecs.bins import Bins
from tablekin.columns.codecs.codec import Codec, Limits
from tablekin.privacy import Statistics


class Presence(Codec):
    """A codec whose one digit says whether a value is there."""

    kind: Literal["presence"] = "presence"

    @classmethod
    def fit(cls, statistics: Statistics) -> "Presence":
        missing = statistics.share(np.isnan) if statistics.rows else 1.0
        return cls(digits=(Bins.points(np.zeros(1), np.array([1 - missing, missing]), ordered=False),))

    @property
    def span(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def split(self, values: np.ndarray) -> np.ndarray:
        return 0 * values[:, None]

    def digit_limits(self, leading: np.ndarray, limits: Limits) -> Limits:
        return Limits.none(len(leading))

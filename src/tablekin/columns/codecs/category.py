"""Categories, booleans and the rows of lookup tables: the common ones by rank, and one code for all the rare."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from tablekin.columns.codecs.bins import Bins
from tablekin.columns.codecs.codec import Codec, Limits
from tablekin.privacy import Statistics
from tablekin.tables.float_encoding import EXACT
from tablekin.tables.frames import find
from tablekin.tables.grid import Grid

MAX_CODES = 1500  # further categories share codes with others about as frequent
SHARED_CODES = 64
VARIETY = 0.2  # once this share of a column is rare, common values alone would misrepresent it


class Category(Codec):
    """A codec of labels, whose one digit is the label's rank by frequency."""

    kind: Literal["category"] = "category"
    kept: tuple[float, ...]  # most frequent first
    invented: int  # how many labels stand in for the rare values; with none, common values take their place
    choices: int | None = None  # the values are 0..choices-1 and public, so none is invented

    @classmethod
    def fit(
        cls,
        statistics: Statistics,
        choices: int | None = None,
        invents: bool = False,
        variety: float = VARIETY,
        released: Sequence[float] = (),
    ) -> "Category":
        frequent = statistics.frequent(capped=True, released=released)
        order, kept = np.argsort(-frequent.rows, kind="stable"), len(frequent.values)
        rows = frequent.rows.sum() + frequent.rare_rows
        invented = frequent.rare_values if invents or frequent.rare_rows > variety * rows else 0
        shared = np.geomspace(MAX_CODES, kept, SHARED_CODES, dtype=int) if kept > MAX_CODES else np.empty(0)
        starts = np.unique(np.r_[np.arange(min(kept, MAX_CODES)), shared, kept]).astype(int)
        sizes = np.add.reduceat(np.append(frequent.rows[order], frequent.rare_rows if invented else 0), starts)
        shares = np.append(sizes, statistics.capped().where(np.isnan).rows if rows else 1)
        bins = Bins(
            low=starts.tolist(),
            high=np.append(starts[1:] - 1, kept + max(invented - 1, 0)).tolist(),
            tilt=(0,) * len(starts),
            shares=(shares / shares.sum()).tolist(),
            ordered=False,
        )
        return cls(digits=(bins,), kept=frequent.values[order].tolist(), invented=invented, choices=choices)

    @property
    def grid(self) -> Grid:
        return Grid()

    @property
    def span(self) -> tuple[float, float]:
        return -np.inf, np.inf

    @cached_property
    def _by_value(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.kept)
        return np.array(self.kept)[order], np.append(order, len(order))

    def split(self, values: np.ndarray) -> np.ndarray:
        kept, ranks = self._by_value
        return np.where(np.isnan(values), np.nan, ranks[find(kept, values)])[:, None]

    def digit_limits(self, leading: np.ndarray, limits: Limits) -> Limits:
        return Limits.none(len(leading))

    def join(self, leading: np.ndarray, limits: Limits, rng: np.random.Generator) -> np.ndarray:
        ranks = leading[:, 0]
        values = np.array([*self.kept, np.nan])[np.fmin(ranks, len(self.kept)).astype(int)]
        rare = ranks >= len(self.kept)
        # Dealt like cards, so that labels which were nearly unique stay so, and contradict no dependency.
        dealt = rng.choice(max(rare.sum(), self.invented), rare.sum(), replace=False) % max(self.invented, 1)
        values[rare] = self._unlearned(dealt, rng)
        return values

    def beyond(self, taken: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._unlearned(self.invented + taken, rng)

    def _unlearned(self, ordinals: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.choices is None:
            return -float(EXACT) - ordinals
        return rng.integers(self.choices, size=len(ordinals)).astype(float)

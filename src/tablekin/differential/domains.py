"""A column's domain: the cells into which its values fall, with a noisy share for each. Cell 0 is for missing."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tablekin.kinds import Kind

YEAR = 365.2425 * 86_400


@dataclass(frozen=True)
class Scale:
    """Numbers and moments are counted in whole units, such as cents or days."""

    unit: float
    is_moment: bool = False


@dataclass(frozen=True, eq=False)
class Domain:
    """With a `scale`, a cell for each span between two `edges`. Otherwise one for each label, and one for the rest."""

    kind: Kind
    shares: np.ndarray
    labels: tuple[str, ...] = ()
    scale: Scale | None = None
    edges: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @property
    def varies(self) -> bool:
        return int(np.count_nonzero(self.shares)) > 1

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each cell's middle, as a share of the present values. NaN if it has no order."""
        present = self.shares[1:] / (self.shares[1:].sum() or 1)
        return np.append(np.nan, np.cumsum(present) - present / 2) + (0 if self.scale else np.nan)

    def middles(self, in_years: bool) -> np.ndarray:
        """Each cell's middle value. A moment is in seconds, or as its year."""
        assert self.scale
        middles = np.append(np.nan, self.edges[:-1] + self.edges[1:] - 1) / 2 * self.scale.unit
        return np.floor(1970 + middles / YEAR) if in_years and self.scale.is_moment else middles

    def groups(self, count: int) -> np.ndarray:
        """A coarser code for each cell: about `count` equal shares in order, or the commonest labels."""
        if not self.scale:
            places = np.argsort(np.argsort(-self.shares, kind="stable"))
            return np.minimum(places, min(count, int(np.count_nonzero(self.shares))) - 1)
        if np.count_nonzero(self.shares) <= count:
            return np.maximum(np.cumsum(self.shares > 0) - 1, 0)
        is_heavy = self.shares[1:] > self.shares[1:].sum() / count
        light = self.shares[1:] * ~is_heavy
        parts = max(count * light.sum(), (count + 1) // 2)  # so that those beside a very common value are told apart
        slots = np.floor((np.cumsum(light) - light / 2) / (light.sum() or 1) * parts * 0.999)
        starts = (np.diff(slots, prepend=-1) > 0) | is_heavy | np.roll(is_heavy, 1)
        return np.append(0, np.cumsum(starts) - (self.shares[0] == 0))

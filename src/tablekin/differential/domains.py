"""A column's domain: the cells into which its values fall, with a noisy share for each. Cell 0 is for missing."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tablekin.kinds import Kind

YEAR = 365.2425 * 86_400
FINER = 8  # the parts of a unit in which an expected amount is counted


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

    @property
    def is_amount(self) -> bool:
        return bool(self.scale and not self.scale.is_moment and self.edges[0] >= 0 and self.mean > 0)

    @cached_property
    def amounts(self) -> np.ndarray:
        """Each cell's middle in units, and 0 for missing."""
        return np.append(0, self.edges[:-1] + self.edges[1:] - 1) / 2

    @cached_property
    def mean(self) -> float:
        return float(self.amounts @ self.shares / (self.shares[1:].sum() or 1))

    @cached_property
    def finer(self) -> "Domain":
        """Of an expected amount, in parts of a unit. It tells apart what lies between none and one."""
        assert self.scale
        coarse = ((self.edges - 0.5) * FINER).clip(0)
        edges = np.union1d(coarse, [part for part in (1, 2, FINER - 1, FINER + 1) if coarse[0] < part < coarse[-1]])
        shares = np.diff(np.interp(edges, coarse, np.append(0, np.cumsum(self.shares[1:]))))
        return Domain(self.kind, np.append(self.shares[0], shares), scale=Scale(self.scale.unit / FINER), edges=edges)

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

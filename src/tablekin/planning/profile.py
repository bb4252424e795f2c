"""Profiles: how a statistic of each family's rows, such as a column's mean, is spread over the real families."""

from typing import Literal

import numpy as np

from tablekin.record import Record
from tablekin.tables.frames import POSITION, View, fingerprints, occurrence

Statistic = Literal["mean", "spread", "variety", "missing"]


class Profile(Record):
    """The number of real families in each bin of one statistic, for each class of their sizes."""

    column: str
    statistic: Statistic
    borders: tuple[float, ...]
    sizes: tuple[float, ...]  # the borders between the classes
    counts: tuple[float, ...] = ()  # [classes, bins], flattened. The last bin is for families without the statistic

    @property
    def cell_count(self) -> int:
        return (len(self.sizes) + 1) * (len(self.borders) + 2)

    def cells(self, statistics: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        bins = np.where(np.isnan(statistics), len(self.borders) + 1, np.searchsorted(self.borders, statistics, "right"))
        return np.searchsorted(self.sizes, sizes, "right") * (len(self.borders) + 2) + bins


def families_of(view: View) -> np.ndarray:
    """The number of each row's family, in a view of whole families."""
    return np.cumsum(view[POSITION] == 0) - 1


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def of_families(statistic: Statistic, values: np.ndarray, families: np.ndarray) -> np.ndarray:
    """For each family, and NaN where it has too few values."""
    sizes, known = np.bincount(families), ~np.isnan(values)
    present = np.bincount(families, known)
    if statistic == "missing":
        return 1 - present / sizes
    if statistic == "variety":
        is_new = known & (occurrence(fingerprints([families, values], len(values))) == 0)
        return np.bincount(families, is_new) / present
    means = np.bincount(families, np.where(known, values, 0)) / present
    if statistic == "mean":
        return means
    squares = np.bincount(families, np.where(known, values - means[families], 0) ** 2)
    return np.sqrt(squares / (present - 1).clip(0))

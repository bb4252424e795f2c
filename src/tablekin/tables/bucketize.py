"""Finds each value's bucket among fixed borders, by a lookup table over equal cells, in O(1) a value.

Binary search, which spends most of its time on mispredicted branches, is left for cells with several borders.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

FEWEST_CELLS, CELLS_PER_BORDER = 4096, 16
MANY_VALUES = 300  # fewer are searched faster


@dataclass(eq=False)  # comparing what holds one must not compare these arrays
class Bucketizer:
    """A function from values to their buckets among sorted borders."""

    borders: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """How many borders are at or below each value. The count for NaN means nothing."""
        if values.size < MANY_VALUES or not len(self.borders):
            return np.searchsorted(self.borders, values, side="right")
        cells, (before, first, crowded) = self._cells(values), self._cell_table
        passed = before.take(cells)
        passed += values >= first.take(passed)
        unsure = crowded.take(cells)
        passed[unsure] = np.searchsorted(self.borders, values[unsure], side="right")
        return passed

    @cached_property
    def _cell_table(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """How many borders lie before each cell; the border after so many; and whether a cell has several."""
        counts = np.bincount(self._cells(self.borders), minlength=self._size + 1)
        return counts.cumsum() - counts, np.append(self.borders, np.nan), counts > 1

    @property
    def _size(self) -> int:
        return max(FEWEST_CELLS, CELLS_PER_BORDER * len(self.borders))

    @np.errstate(all="ignore")
    def _cells(self, values: np.ndarray) -> np.ndarray:
        first, last = self.borders[0], self.borders[-1]
        scaled = (values - first) * min(max(self._size / (last - first), 1e-300), 1e300)
        return np.fmax(np.fmin(scaled, self._size), 0).astype(np.intp)

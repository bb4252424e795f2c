"""Finds values among fixed borders. A binary search would spend most of its time on mispredicted branches."""

from dataclasses import dataclass, field

import numpy as np

CELLS = 4096
MANY_VALUES = 300  # fewer are searched faster


@dataclass(eq=False)  # comparing bins must not compare these arrays
class Ruler:
    """The range of the borders is cut into equal cells. Where a cell has one border at most, one comparison decides."""

    borders: np.ndarray
    before: np.ndarray = field(init=False)  # how many borders lie in earlier cells
    crowded: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        counts = np.bincount(self._cells(self.borders), minlength=CELLS + 1) if len(self.borders) else np.zeros(0, int)
        self.before, self.crowded = counts.cumsum() - counts, counts > 1

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """How many borders are at or below each value. The count for NaN means nothing."""
        if values.size < MANY_VALUES or not len(self.borders):
            return np.searchsorted(self.borders, values, side="right")
        cells = self._cells(values)
        passed = self.before.take(cells)
        passed += values >= np.append(self.borders, np.nan).take(passed)
        unsure = self.crowded.take(cells)
        passed[unsure] = np.searchsorted(self.borders, values[unsure], side="right")
        return passed

    @np.errstate(all="ignore")
    def _cells(self, values: np.ndarray) -> np.ndarray:
        first, last = self.borders[0], self.borders[-1]
        scaled = (values - first) * np.clip(CELLS / (last - first), 1e-300, 1e300)
        return np.fmax(np.fmin(scaled, CELLS), 0).astype(np.intp)

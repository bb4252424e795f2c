"""What is known of a step before training. The network learns only how its rows depart from that."""

import numpy as np

from tablekin.columns.codecs import Limits
from tablekin.expressions.rules.rule import Bound
from tablekin.planning.limits import within_bound
from tablekin.record import Record
from tablekin.tables.frames import FAMILY_SIZE, POSITION, View
from tablekin.tables.grid import Grid

STRAYS = 0.1  # the share of rows that a prior lets lie anywhere
NARROWEST, LEAST_DENSITY = 1e-9, 1e-4  # shares of the whole range, and of the highest density


class Arrivals(Record):
    """The law of a sort column if a family's values were independent: the next is the least of those to come."""

    quantiles: tuple[float, ...]  # evenly spaced, from end to end
    pulls: tuple[float, float]  # how much each row to come counts, for a family's first row and for the others

    def chances(self, view: View, limits: Limits, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """Of the [rows, cells] spans of values."""
        low, high = (self._ranks(end)[:, None] for end in limits)
        ahead = [((high - self._ranks(each)) / np.maximum(high - low, 1e-9)).clip(0, 1) for each in (starts, stops)]
        pulls = np.where(view[POSITION] == 0, *self.pulls)
        count = (1 + pulls * (view[FAMILY_SIZE] - view[POSITION] - 1))[:, None]
        return (1 - STRAYS) * (ahead[0] ** count - ahead[1] ** count) + STRAYS * (ahead[0] - ahead[1])

    def densities(self, view: View, limits: Limits, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """The same for each unit of a span's width, as a share of the row's highest. 1 where the spans are unknown."""
        stops = np.maximum(stops, starts + NARROWEST * (self.quantiles[-1] - self.quantiles[0]))
        found = np.nan_to_num(self.chances(view, limits, starts, stops) / (stops - starts)) + 1e-300
        return np.maximum(found / found.max(1, keepdims=True), LEAST_DENSITY)

    def _ranks(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self.quantiles, np.linspace(0, 1, len(self.quantiles)))


class Prior(Record):
    """The bounds that the network was trained under, which a condition on the sample does not add to."""

    bounds: tuple[Bound, ...] = ()
    arrivals: Arrivals | None = None

    def limits(self, view: View, grid: Grid) -> Limits:
        limits = Limits.none(len(view))
        for bound in self.bounds:
            limits = within_bound(limits, bound, view, grid)
        return limits

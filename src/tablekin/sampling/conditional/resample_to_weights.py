"""Makes a table follow its weights: rejection by weight, then stratified subsampling of cells. O(rows log rows)."""

import numpy as np

from tablekin.planning.plan import Part
from tablekin.planning.weighting.settings import Weighting
from tablekin.planning.weighting.weights import Histogram, ready_weights
from tablekin.sampling.conditional.importance import importance_weights
from tablekin.seeds import stratified
from tablekin.tables.frames import View, as_rows, occurrence

SLACK, MISSED = 0.002, 0.01  # of a share


class WeightResampler:
    """The choice of the rows of one table that stay, round after round. Without a histogram, there is one cell."""

    def __init__(self, part: Part, weighting: Weighting | None = None, histogram: Histogram | None = None) -> None:
        self.part, self.weighting, self.histogram = part, weighting, histogram
        size = histogram.size if histogram else 1
        self.heaviest = np.zeros(size)
        self.natural, self.seen = np.zeros(size), 0  # the former in proportion to a plain sample's rows

    @property
    def shares(self) -> np.ndarray:
        if not self.histogram:
            return np.ones(1)
        wanted = self.histogram.wanted(self.natural)
        is_awaited = self.histogram.weighting.shares and wanted[self.natural == 0].any()
        return wanted if is_awaited else self.histogram.target(self.natural)

    def cells(self, rows: View) -> np.ndarray:
        return self.histogram.cells(rows) if self.histogram else np.zeros(len(rows), np.int64)

    def accept_by_weight(self, rows: View, rng: np.random.Generator) -> np.ndarray:
        """Each row stays by the chance of its weight, against the heaviest in its cell."""
        cells, weights = self.cells(rows), importance_weights(rows)
        if self.weighting and self.weighting.column:
            weights = weights * ready_weights(self.weighting, self.part, rows)
        np.maximum.at(self.heaviest, cells, weights)
        return stratified(len(rows), rng) * self.heaviest[cells] < weights

    def match_shares(self, rows: View, earlier: View, rng: np.random.Generator) -> np.ndarray:
        """As many rows stay, with the `earlier` ones, as the scarcest cell allows."""
        cells, size = self.cells(rows), len(self.natural)
        found, kept = np.bincount(cells, minlength=size), np.bincount(self.cells(earlier), minlength=size)
        self.natural, self.seen = self.natural + found * self.heaviest, self.seen + len(rows)
        shares, at_hand = self.shares, found + kept
        total = ((at_hand + (self.natural > 0))[shares > 0] / shares[shares > 0]).min(initial=at_hand.sum())
        room = np.rint(shares * total) - kept
        order = rng.permutation(len(rows))
        return (occurrence(cells[order]) < room[cells[order]])[np.argsort(order)]

    def turns(self, rows: View) -> np.ndarray:
        """An order in which the first rows, however many, have the shares."""
        cells = self.cells(rows)
        return (occurrence(cells) + 0.5) / self.shares[cells].clip(1e-12)

    def trim_to_shares(self, rows: View, rng: np.random.Generator) -> np.ndarray:
        """After whole families were taken, a few more rows go. Each family keeps one."""
        cells, shares = self.cells(rows), self.shares
        found, order = np.bincount(cells, minlength=len(shares)), rng.permutation(len(rows))
        total = (found[shares > SLACK] / (shares[shares > SLACK] - SLACK)).min(initial=len(rows))
        order = order[np.argsort(found[cells[order]] / shares[cells[order]].clip(1e-12), kind="stable")]
        is_first = np.ones(len(rows), bool)
        if self.part.owner:
            is_first[order] = occurrence(as_rows(rows[self.part.owner.name])[order]) == 0
        order = order[np.argsort(~is_first[order], kind="stable")]
        return is_first | (occurrence(cells[order]) < np.ceil(shares * total)[cells[order]])[np.argsort(order)]

    def warnings(self, rows: View) -> list[str]:
        """Where the shares are not those that were asked for."""
        if not self.histogram or not len(rows):
            return []
        found = np.bincount(self.cells(rows), minlength=len(self.natural)) / len(rows)
        asked, reasons = self.histogram.weighting, []
        if asked.histogram and self.histogram.heights[self.natural[:-1] == 0].any():
            reasons.append("bins that the model gives no rows stay empty")
        if not asked.cap and np.abs(self.histogram.wanted(self.natural) - self.shares).max() > MISSED:
            reasons.append(f"no bin is boosted more than {self.histogram.cap:g} times, unless `cap` says so")
        if np.abs(found - self.shares).max() > MISSED + 1 / len(rows):
            reasons.append("there are too few rows, or too few in a family")
        return [f"Table {self.part.table!r} misses its target shares: {reason}." for reason in reasons]

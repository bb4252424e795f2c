"""Weighted sampling of candidate parents, in proportion to the children that each is still to get.

Candidates are drawn from prefix sums by stratified inverse CDF, at O(log parents) each. The sums are renewed only now
and then, and importance weights correct for that.
"""

from typing import NamedTuple

import numpy as np

from tablekin.columns.codecs import Limits
from tablekin.planning.plan import Match
from tablekin.sampling.foreign_keys.groups import Groups
from tablekin.tables.frames import View, occurrence

OVERDRAFT = 1e-3  # the weight of a parent whose quota is used up, so that it is chosen only for want of another
STALE = 0.1  # sums are renewed once this share of the open places is gone: a logarithmic number of times


class Spans(NamedTuple):
    """The ranges of the index that hold the parents which match each row."""

    start: np.ndarray
    end: np.ndarray

    def at(self, rows: np.ndarray, matches: np.ndarray) -> "Spans":
        return Spans(self.start[rows, matches], self.end[rows, matches])


class Quota:
    """The children that each parent is to get and has got, with an index to draw parents from.

    The index lists the parents once for each match, group by group, beside a running sum of their weights.
    """

    def __init__(self, parents: View, matches: list[Match], wanted: np.ndarray, bounds: Limits) -> None:
        self.matches, self.wanted, self.bounds = matches, wanted, bounds
        self.used = np.zeros(len(wanted), np.int64)
        usable = parents.take(np.flatnonzero(bounds.high > 0))
        self.groups = [Groups(match.theirs, usable) for match in matches]
        self.offsets = np.cumsum([0, *(len(group.members) for group in self.groups[:-1])])
        self.index = np.concatenate([group.members for group in self.groups])
        self.places = np.full((len(parents), len(matches)), -1)
        for match, group in enumerate(self.groups):
            self.places[group.members, match] = self.offsets[match] + np.arange(len(group.members))
        self._renew()

    def spans(self, view: View) -> Spans:
        """[rows, matches]"""
        edges = [group.spans(match.ours, view) for group, match in zip(self.groups, self.matches, strict=True)]
        return Spans(*(np.column_stack(side) + self.offsets for side in zip(*edges, strict=True)))

    def is_open(self, spans: Spans) -> np.ndarray:
        return self.cumulative[spans.end] > self.cumulative[spans.start]

    def first_match(self, parents: np.ndarray, spans: Spans) -> np.ndarray:
        """[rows, candidates]: the first match that each candidate meets."""
        places = self.places[parents]
        return ((places >= spans.start[:, None]) & (places < spans.end[:, None])).argmax(2)

    def candidates(
        self, spans: Spans, count: int, evenly: bool, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """[rows, candidates] parents within the spans, and the weights that make up for how they were drawn."""
        start, end = spans.start[:, None], spans.end[:, None]
        count = int(np.clip((end - start).max(), 1, count))
        at = start + np.arange(count)
        drawn = np.flatnonzero(spans.end - spans.start > count)
        along = (np.arange(count) + rng.random((len(drawn), count))) / count
        if evenly:
            at[drawn] = start[drawn] + along * (end - start)[drawn]
        else:
            low, high = self.cumulative[start[drawn]], self.cumulative[end[drawn]]
            at[drawn] = np.searchsorted(self.cumulative, low + along * (high - low), "right") - 1
        parents = self.index[np.minimum(at, len(self.index) - 1)]
        weights = self.weights(parents) * (at < end)
        if not evenly:
            weights[drawn] /= self.snapshot[parents[drawn]] + 1e-30
        return parents, weights

    def weights(self, parents: np.ndarray) -> np.ndarray:
        wanted, used = self.wanted[parents], self.used[parents]
        weights = np.maximum(wanted - used, 0) + OVERDRAFT * (wanted + 0.01) / (1 + used)
        return weights * (used < self.bounds.high[parents])

    def fits(self, parents: np.ndarray) -> np.ndarray:
        """Which rows get the parents that they chose at the same time."""
        used = self.used[parents]
        left = self.wanted[parents] - used
        return occurrence(parents) < np.where(left > 0, left, self.bounds.high[parents] - used)

    def count(self, parents: np.ndarray, change: int) -> None:
        parents = parents[parents >= 0]
        np.add.at(self.used, parents, change)
        self.changes += len(parents)
        if self.changes > STALE * max(self.open_places, STALE * len(self.used)):
            self._renew()

    def _renew(self) -> None:
        self.snapshot = self.weights(np.arange(len(self.used)))
        self.cumulative = np.append(0, self.snapshot[self.index].cumsum())
        self.open_places, self.changes = np.maximum(self.wanted - self.used, 0).sum(), 0

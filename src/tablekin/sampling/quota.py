"""How many children each parent is still to get, and candidates drawn in proportion to that."""

import numpy as np

from tablekin.frames import View, occurrence
from tablekin.planning.plan import Match
from tablekin.sampling.groups import Groups

OVERDRAFT = 1e-3  # the weight of a parent whose quota is used up, so that it is chosen only for want of another
STALE = 0.1  # sums are renewed once this share of the open places is gone: a logarithmic number of times


class Quota:
    def __init__(self, parents: View, matches: list[Match], wanted: np.ndarray, most: np.ndarray) -> None:
        self.matches, self.wanted, self.most = matches, wanted, most
        self.groups = [Groups(match.theirs, parents) for match in matches]
        self.used = np.zeros(len(wanted), np.int64)
        self._renew()

    def is_open(self, scope: int, view: View) -> np.ndarray:
        start, end = self.groups[scope].spans(self.matches[scope].ours, view)
        return self.cumulative[scope][end] > self.cumulative[scope][start]

    def candidates(
        self, scope: int, view: View, count: int, evenly: bool, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """[rows, candidates] parents in the scope, and the weights that make up for how they were drawn."""
        group, cumulative = self.groups[scope], self.cumulative[scope]
        start, end = (edge[:, None] for edge in group.spans(self.matches[scope].ours, view))
        count = int(np.clip((end - start).max(), 1, count))
        if not len(group.members):
            return np.full((len(view), 1), -1), np.zeros((len(view), 1))
        along = (np.arange(count) + rng.random((len(view), count))) / count
        listed = end - start <= count
        by_weight = (
            np.searchsorted(cumulative, cumulative[start] + along * (cumulative[end] - cumulative[start]), "right") - 1
        )
        at = np.where(
            listed, start + np.arange(count), start + (along * (end - start)).astype(int) if evenly else by_weight
        )
        parents = group.members[np.clip(at, 0, len(group.members) - 1)]
        weights = self.weights(parents) / np.where(listed | evenly, 1, self.snapshot[parents] + 1e-30)
        return parents, weights * ((at >= start) & (at < end))

    def weights(self, parents: np.ndarray) -> np.ndarray:
        wanted, used = self.wanted[parents], self.used[parents]
        return (np.maximum(wanted - used, 0) + OVERDRAFT * (wanted + 0.01) / (1 + used)) * (used < self.most[parents])

    def fits(self, parents: np.ndarray) -> np.ndarray:
        """Which rows get the parents that they chose at the same time."""
        left = self.wanted[parents] - self.used[parents]
        return occurrence(parents) < np.where(left > 0, left, self.most[parents] - self.used[parents])

    def count(self, parents: np.ndarray, change: int) -> None:
        np.add.at(self.used, parents[parents >= 0], change)
        self.changes += len(parents)
        if self.changes > STALE * max(self.open_places, STALE * len(self.used) * STALE):
            self._renew()

    def _renew(self) -> None:
        self.snapshot = self.weights(np.arange(len(self.used)))
        self.cumulative = [np.append(0, self.snapshot[group.members].cumsum()) for group in self.groups]
        self.open_places, self.changes = np.maximum(self.wanted - self.used, 0).sum(), 0

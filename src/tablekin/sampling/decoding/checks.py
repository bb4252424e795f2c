"""The tests of a proposed value: a condition, a unique key, a parent's existence, and a key's capacity."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np

from tablekin.expressions.ast import Term, call, constants, joined, needs
from tablekin.planning.plan import Exists, Holds
from tablekin.sampling.cardinality.key_space import KeyCapacity
from tablekin.sampling.foreign_keys.groups import Groups, keys_of
from tablekin.tables.frames import Frame, View, as_rows, find, occurrence


class Check(ABC):
    """A constraint's test of proposed values, with a count of those that it has accepted if it needs one."""

    @abstractmethod
    def admits(self, view: View) -> np.ndarray:
        """Which rows could have what they propose, each taken alone."""

    def claim(self, view: View) -> np.ndarray:
        """Which rows get what they propose, given each other."""
        return self.admits(view)

    def release(self, view: View) -> None:  # noqa: B027
        """Takes back what these rows claimed."""

    def suggest(self, view: View, rng: np.random.Generator) -> np.ndarray | None:
        """Values that it admits, for rows where the network found none."""
        return None


class ConditionCheck(Check):
    """A condition that must not be false."""

    def __init__(self, holds: Holds) -> None:
        self.condition, self.discovered = holds.condition, holds.discovered

    def admits(self, view: View) -> np.ndarray:
        return self.condition(view) != 0

    def suggest(self, view: View, rng: np.random.Generator) -> np.ndarray | None:
        """A list of numbers names its own values, which may all be too rare to have been learned."""
        options, values = joined(self.condition, "or"), list(constants(self.condition))
        column = next(iter(needs(self.condition)))
        is_list = len(options) > 1 and options == [call("=", column, value) for value in values]
        return rng.choice(values, len(view)) if is_list else None


class UniqueCheck(Check):
    """A unique key.

    Taken keys are kept as in a log-structured merge tree: sorted runs that double in length, with +1 for a claim and -1
    for a release. A look-up costs O(log² rows).
    """

    def __init__(self, key: Sequence[Term]) -> None:
        self.key = key
        self.runs: list[tuple[np.ndarray, np.ndarray]] = []

    def admits(self, view: View) -> np.ndarray:
        return self._free(keys_of(self.key, view)[0])

    def claim(self, view: View) -> np.ndarray:
        keys, whole = keys_of(self.key, view)
        won = self._free(keys) & (occurrence(keys) == 0)
        self._record(keys[won & whole], 1)
        return won | ~whole

    def release(self, view: View) -> None:
        keys, whole = keys_of(self.key, view)
        self._record(keys[whole], -1)

    def _free(self, keys: np.ndarray) -> np.ndarray:
        holders = np.zeros(len(keys))
        for run, changes in self.runs:
            holders += np.where((at := find(run, keys)) < 0, 0, changes[at])
        return holders <= 0

    def _record(self, keys: np.ndarray, change: int) -> None:
        if not len(keys):
            return
        changes = np.full(len(keys), change)
        while self.runs and len(self.runs[-1][0]) <= max(2 * len(keys), 1024):
            keys, changes = map(np.append, self.runs.pop(), (keys, changes))
        distinct, inverse = np.unique(keys, return_inverse=True)
        self.runs.append((distinct, np.bincount(inverse, changes)))


class ParentCheck(Check):
    """A foreign key's first columns, which must leave some parent to point at."""

    def __init__(self, exists: Exists, frames: Mapping[str, Frame]) -> None:
        self.match, self.parents = exists.match, View.whole(frames, exists.parent)
        self.complete = Groups(self.match.theirs, self.parents)
        self.so_far = Groups(self.match.theirs[:-1], self.parents)

    def admits(self, view: View) -> np.ndarray:
        start, end = self.complete.spans(self.match.ours, view)
        return start < end

    def suggest(self, view: View, rng: np.random.Generator) -> np.ndarray:
        parents = View(view.frames, self.parents.name, self.so_far.pick(self.match.ours[:-1], view, rng))
        return self.match.theirs[-1](parents)


class CapacityCheck(Check):
    """A limit on how often each value of a column occurs, so that the rest of its key can still differ."""

    def __init__(self, capacity: KeyCapacity) -> None:
        self.column = capacity.column
        self.room = np.append(np.full(capacity.values, capacity.rows_each), np.inf)  # missing is never full

    def admits(self, view: View) -> np.ndarray:
        return self.room[as_rows(view[self.column])] > 0

    def claim(self, view: View) -> np.ndarray:
        values = as_rows(view[self.column])
        won = occurrence(values) < self.room[values]
        np.subtract.at(self.room, values[won], 1)
        return won

    def release(self, view: View) -> None:
        np.add.at(self.room, as_rows(view[self.column]), 1)

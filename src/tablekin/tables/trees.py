"""A forest as each row's parent, and what follows from that. Each measure takes one pass over the levels, O(rows)."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()


class Forest:
    """`parents` are row positions, with -1 for a root. Siblings stand in the order of their rows."""

    def __init__(self, parents: np.ndarray) -> None:
        self.rows = np.arange(len(parents))
        self.parents = np.where(parents == self.rows, -1, parents)
        above, self.depths = self.parents, (self.parents >= 0).astype(np.int64)
        for _ in range(len(parents).bit_length()):  # pointer jumping
            self.depths = self.depths + np.where(above < 0, 0, self.depths[above])
            above = np.where(above < 0, -1, above[above])
            if (above < 0).all():
                break
        self.has_loops = bool((above >= 0).any())
        self.parents[above >= 0], self.depths[above >= 0] = -1, 0

    @cached_property
    def levels(self) -> list[np.ndarray]:
        """The rows at each depth."""
        return np.split(np.argsort(self.depths, kind="stable"), np.cumsum(np.bincount(self.depths))[:-1])

    @cached_property
    def roots(self) -> np.ndarray:
        roots = self.rows.copy()
        for level in self.levels[1:]:
            roots[level] = roots[self.parents[level]]
        return roots

    @cached_property
    def children(self) -> np.ndarray:
        return np.bincount(self.parents + 1, minlength=len(self.rows) + 1)[1:]

    @cached_property
    def descendants(self) -> np.ndarray:
        counts = np.zeros(len(self.rows), np.int64)
        for level in self.levels[:0:-1]:
            np.add.at(counts, self.parents[level], counts[level] + 1)
        return counts

    def before(self, weights: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
        """The sum of the weights of each row's earlier siblings. Roots are siblings within their group."""
        family = self.parents if groups is None else np.where(self.parents < 0, -2 - groups, self.parents)
        order = np.argsort(family, kind="stable")
        sums, found = np.cumsum(weights[order]) - weights[order], np.empty(len(order), np.int64)
        found[order] = sums - sums[np.searchsorted(family[order], family[order])]
        return found

    def lefts(self, groups: np.ndarray | None) -> np.ndarray:
        """The left numbers of nested sets, which count from 0 in each group."""
        lefts = self.before(2 * self.descendants + 2, groups)
        for level in self.levels[1:]:
            lefts[level] += lefts[self.parents[level]] + 1
        return lefts

    def paths(self, steps: pa.Array, separator: str, skipped: int = 0) -> pa.Array:
        """The steps from the top down to each row, less those of the `skipped` top levels. Missing if none is left."""
        steps, places, pieces = steps.cast(TEXT).fill_null(""), np.empty(len(self.rows), np.int64), list[pa.Array]()
        for depth, level in enumerate(self.levels):
            places[level], own = np.arange(len(level)), steps.take(level)
            if depth > skipped:
                above = pieces[-1].take(places[self.parents[level]])
                own = pc.binary_join_element_wise(above, own, pa.scalar(separator, TEXT))
            pieces.append(own if depth >= skipped else pa.nulls(len(level), TEXT))
        return pa.concat_arrays(pieces).take(np.argsort(np.concatenate(self.levels)))

    def pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every ancestor, descendant and their distance. A row is its own ancestor at distance 0."""
        above, below, found = self.rows, self.rows, list[tuple[np.ndarray, ...]]()
        while len(below) or not found:
            found.append((above, below, np.full(len(below), len(found))))
            goes_on = self.parents[above] >= 0
            above, below = self.parents[above][goes_on], below[goes_on]
        ancestors, descendants, distances = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(descendants, kind="stable")
        return ancestors[order], descendants[order], distances[order]

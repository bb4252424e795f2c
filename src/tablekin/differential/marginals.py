"""Marginals: a column counted against a feature of its row. Real rows and drawn ones have them alike.

A feature reads the row itself, its owners, or the earlier rows of its family, and so only its own subject's rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from tablekin.differential.domains import Domain, Scale
from tablekin.kinds import Kind

RECENT_ROWS = 6
LEVELS = 48  # of the mean rank of those
PLACES = 32  # in a family; later ones count as the last
MOST_COLUMNS = 30  # the latest of a row, which are offered as features
GRAINS = ((3, 4), (6, 8), (12, 24), (24, 64), (48, 200))  # how many groups an order and labels are counted in
RANK_STEPS = np.array([0.008, 0.025, 0.05, 0.09, 0.15, 0.25, 0.45])
CELL_STEPS = np.array([0.5, 1.5, 2.5, 4.5, 8.5, 16.5, 32.5])
LOG_STEPS = np.array([0.05, 0.16, 0.32, 0.6, 1.1, 1.9, 3.2])
HEAVY = 0.12  # a value with such a share is counted apart from its neighbours


@dataclass
class Rows:
    """A table's rows as cells, family by family."""

    places: np.ndarray  # in the family, from 0
    weights: np.ndarray
    parent: "Rows | None" = None
    owners: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # rows of the parent
    cells: dict[str, np.ndarray] = field(default_factory=dict)
    domains: dict[str, Domain] = field(default_factory=dict)

    @cached_property
    def later(self) -> np.ndarray:
        """How many rows follow each in its family."""
        return np.searchsorted(self.owners, self.owners, "right") - np.arange(len(self.owners)) - 1


def places_in(families: np.ndarray) -> np.ndarray:
    """For sorted family numbers."""
    return np.arange(len(families)) - np.searchsorted(families, families)


class Feature(NamedTuple):
    """What a column is counted against.

    | Form | Its value |
    |---|---|
    | `cell`, `start` | The column's cell in the row, or in an owner `up` levels above; for `start` in first rows only |
    | `previous` | That in the row before. With `other`, apart by whether that column stayed, stepped or jumped |
    | `recent` | Its mean rank in the rows before. With `other`, moved as far as that column's rank has moved |
    | `place`, `left` | How many of the family's rows come before, or after |
    """

    form: Literal["cell", "start", "previous", "recent", "place", "left"]
    column: str = ""
    up: int = 0
    other: str = ""

    def values(self, rows: Rows, at: np.ndarray) -> np.ndarray:
        """0 stands for none."""
        places = rows.places[at]
        if self.form in ("place", "left"):
            return np.minimum(places if self.form == "place" else rows.later[at], PLACES - 1) + 1
        if self.form == "previous":
            steps = np.abs(rows.cells[self.other][at] - rows.cells[self.other][at - 1]).clip(0, 2) if self.other else 0
            return np.where(
                places > 0, rows.cells[self.column][at - 1] + steps * len(rows.domains[self.column].shares), 0
            )
        if self.form == "recent":
            ranks = _recent(rows, self.column, at)
            if self.other:
                ranks += rows.domains[self.other].ranks[rows.cells[self.other][at]] - _recent(rows, self.other, at)
            return np.nan_to_num((ranks * LEVELS).clip(0, LEVELS - 1) + 1).astype(int)
        for _ in range(self.up):
            assert rows.parent
            rows, at = rows.parent, rows.owners[at]
        return rows.cells[self.column][at] * (self.form == "cell" or places == 0)

    def domain(self, rows: Rows) -> Domain:
        if self.form in ("place", "left"):
            counts = np.bincount(self.values(rows, np.arange(len(rows.places))), rows.weights, PLACES + 1)
            return Domain(Kind.NUMERICAL, counts / counts.sum(), scale=Scale(1))
        if self.form == "recent":
            return Domain(Kind.NUMERICAL, np.full(LEVELS + 1, 1 / (LEVELS + 1)), scale=Scale(1))
        for _ in range(self.up):
            assert rows.parent
            rows = rows.parent
        own = rows.domains[self.column]
        shares = own.shares if self.form == "cell" else np.append(1, own.shares[1:]) / (1 + own.shares[1:].sum())
        return Domain(own.kind, shares, scale=own.scale, edges=own.edges)


def _recent(rows: Rows, column: str, at: np.ndarray) -> np.ndarray:
    """NaN where the family has no earlier value."""
    back = np.arange(1, RECENT_ROWS + 1)[:, None]
    ranks = rows.domains[column].ranks[rows.cells[column][np.maximum(at - back, 0)]]
    weights = ((back <= rows.places[at]) & ~np.isnan(ranks)) / back
    return (np.nan_to_num(ranks) * weights).sum(0) / np.where(weights.any(0), weights.sum(0), np.nan)


class Marginal(NamedTuple):
    """`bins` says where a row is counted, by the value of its feature and by its column's cell."""

    feature: Feature
    bins: np.ndarray

    @property
    def size(self) -> int:
        return int(self.bins.max()) + 1

    @property
    def is_table(self) -> bool:
        """Whether the cells are grouped alike for every value of the feature."""
        return not np.diff(self.bins - self.bins[:, :1], axis=0).any()

    def tally(self, joint: np.ndarray) -> np.ndarray:
        return np.bincount(self.bins.ravel(), joint.ravel())


def candidates(rows: Rows, column: str, sort_by: str, most_bins: int) -> list[Marginal]:
    """For the next column of drawn rows."""
    found = {}
    for feature in _features(rows, column, sort_by):
        for bins in _binnings(feature, feature.domain(rows), rows.domains[column]):
            if feature.form == "previous" and feature.other:
                bins = np.vstack([bins + step * (bins.max() + 1) for step in range(3)])
            is_used = np.bincount(bins.ravel()) > 0
            if 1 < is_used.sum() <= most_bins:
                numbers = (np.cumsum(is_used, dtype=np.int32) - 1)[bins]
                found[feature, numbers.tobytes()] = Marginal(feature, numbers)
    return list(found.values())


def _features(rows: Rows, column: str, sort_by: str) -> Iterator[Feature]:
    def drawn(each: Rows) -> list[str]:
        names = [name for name in each.cells if each.domains[name].varies and (each is not rows or name != column)]
        return names[-MOST_COLUMNS:]

    has_families = rows.places.any()
    if has_families:
        yield from (Feature("place"), Feature("left"), Feature("previous", column))
        yield from [Feature("previous", column, other=sort_by)] * (sort_by in drawn(rows))
    if has_families and rows.domains[column].scale and column != sort_by:
        ordered = [name for name in drawn(rows) if rows.domains[name].scale]
        yield from (Feature("recent", column, other=name) for name in ("", *ordered))
    for up, each in enumerate(filter(None, (rows, rows.parent, rows.parent and rows.parent.parent))):
        # Later rows of a sort column follow from the first.
        form: Literal["cell", "start"] = "start" if has_families and column == sort_by else "cell"
        yield from (Feature(form, name, up) for name in drawn(each))


def _binnings(feature: Feature, given: Domain, own: Domain) -> Iterator[np.ndarray]:
    """Tables of groups at each grain. Between two orders also the distance, which is sharper at the same size."""

    def groups(domain: Domain, grain: tuple[int, int]) -> np.ndarray:
        return domain.groups(grain[not domain.scale])

    width = 2 * len(own.shares) + 2 * len(RANK_STEPS) + 2
    for grain in GRAINS:
        yield groups(given, grain)[:, None] * width + groups(own, grain)
    for gap, steps in _distances(feature, given, own):
        distances = np.searchsorted(np.append(-np.flip(steps), steps), gap)
        is_apart = np.isnan(gap) | (bool(own.scale) & (own.shares > HEAVY))
        bins = np.where(is_apart, 2 * len(RANK_STEPS) + 1 + groups(own, GRAINS[1]), distances)
        bins[0] = 2 * len(RANK_STEPS) + 1 + (0 if feature.form == "start" else groups(own, GRAINS[1]))
        yield (np.arange(len(bins)) > 0)[:, None] * width + bins
        for grain in GRAINS[:3]:
            yield groups(given, grain)[:, None] * width + bins


def _distances(feature: Feature, given: Domain, own: Domain) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Of each cell from each value of the feature, with the steps to count them in: in cells, ranks, values or logs."""
    if feature.form == "previous":
        cells = np.append(np.nan, np.arange(1, len(own.shares)))
        yield (cells - cells[:, None], CELL_STEPS) if own.scale else (np.abs(cells - cells[:, None]), CELL_STEPS[:1])
    if not given.scale or not own.scale:
        return
    yield own.ranks - given.ranks[:, None], RANK_STEPS
    if not len(given.edges):
        return
    in_years = given.scale.is_moment != own.scale.is_moment
    ours, theirs = own.middles(in_years), given.middles(in_years)
    a, b = (values[1:][np.abs(each.ranks[1:] - 0.5).argmin()] for values, each in ((ours, own), (theirs, given)))
    width = np.diff(ours[1:]).dot(own.shares[2:]) or 1
    width = max(round(width), 1) if in_years or own.scale.unit == 1 else width
    for middle in (0, a - b) if feature.form != "previous" else ():
        yield ours - theirs[:, None] - middle, CELL_STEPS * width
    if min(own.edges[0], given.edges[0]) >= 0 and not own.scale.is_moment and not given.scale.is_moment:
        a, b = (values[1:].dot(each.shares[1:]) or 1 for values, each in ((ours, own), (theirs, given)))
        yield np.log(ours / a + 0.01) - np.log(theirs / b + 0.01)[:, None], LOG_STEPS

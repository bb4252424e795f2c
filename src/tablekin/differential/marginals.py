"""Marginals: a column counted against a feature of its row. Real rows and drawn ones have them alike.

A feature reads the row itself, its owners, or the earlier rows of its family, and so only its own subject's rows.
Its sums are running ones, which round alike however many rows are worked on at once.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from tablekin.differential.domains import FINER, Domain, Scale
from tablekin.kinds import Kind

RECENT_ROWS = 8
LEVELS = 48  # of the mean rank of those
PLACES = 32  # in a family; later ones count as the last
MOST_COLUMNS = 30  # the latest of a row, which are offered as features
GRAINS = ((3, 4), (6, 8), (12, 24), (24, 64), (48, 200))  # how many groups an order and labels are counted in
RANK_STEPS = np.array([0.008, 0.025, 0.05, 0.09, 0.15, 0.25, 0.45])
CELL_STEPS = np.array([0.5, 1.5, 2.5, 4.5, 8.5, 16.5, 32.5])
LOG_STEPS = np.array([0.05, 0.16, 0.32, 0.6, 1.1, 1.9, 3.2])
DISTANCES = 2 * len(RANK_STEPS) + 1  # the bins that those steps make
FADE, LEAN = 0.85, 0.15  # in a rate, the weight of a row beside that of the next, and that of a usual row
SMALL = 50  # bins, of a marginal that is cheap at any grain
HEAVY = 0.12  # a value with such a share is counted apart from its neighbours


@dataclass
class Rows:
    """A table's rows as cells, family by family."""

    places: np.ndarray  # in the family, from 0
    weights: np.ndarray
    subjects: np.ndarray
    parent: "Rows | None" = None
    owners: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # rows of the parent
    cells: dict[str, np.ndarray] = field(default_factory=dict)
    domains: dict[str, Domain] = field(default_factory=dict)
    partners: dict[str, str] = field(default_factory=dict)  # for an order, the one that it was found to follow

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
    | `gap` | How far that column's rank lies above the rank of the `other` one, as an age follows from two dates |
    | `previous` | That in the row before. With `other`, apart by whether that column stayed, stepped or jumped |
    | `recent` | Its mean rank in the rows before. With `other`, moved as far as that column's rank has moved |
    | `rate` | The `other` amount times the ratio of the two in the rows before, as sales follow from customers |
    | `place`, `left`, `size` | How many of the family's rows come before, come after, or there are |
    """

    form: Literal["cell", "start", "gap", "previous", "recent", "rate", "place", "left", "size"]
    column: str = ""
    up: int = 0
    other: str = ""
    by: "Feature | None" = None  # its values are then told apart by the `groups` of that one
    groups: tuple[int, ...] = ()

    @property
    def source(self) -> tuple[str, str, int]:
        """What it has in common with features of the table's other columns."""
        if self.form == "gap":
            return self.form, self.column, self.up
        if self.form in ("cell", "start") or self.other:
            return "cell", self.other or self.column, self.up
        return self.form, "", 0

    @property
    def looks_back(self) -> bool:
        """Whether it reads its own column in earlier rows."""
        return self.form in ("previous", "recent", "rate")

    @property
    def odds(self) -> float:
        """How likely it is to matter, before anything is measured."""
        if self.form == "recent" and not self.other and not self.by:
            return 6  # a small error in it adds up along a family
        return (
            0.3**self.up * (2 if self.form in ("gap", "rate") else 0.5 if self.other else 1) * (0.5 if self.by else 1)
        )

    def values(self, rows: Rows, at: np.ndarray) -> np.ndarray:
        """0 stands for none."""
        if self.by:
            ours = self._replace(by=None).values(rows, at)
            return ours * (max(self.groups) + 1) + np.array(self.groups)[self.by.values(rows, at)]
        places = rows.places[at]
        if self.form in ("place", "left", "size"):
            count = places * (self.form != "left") + rows.later[at] * (self.form != "place")
            return np.minimum(count, PLACES - 1) + 1
        if self.form == "rate":
            return _at_earlier_rate(rows, self.column, self.other, at)
        if self.form == "previous":
            steps = np.abs(rows.cells[self.other][at] - rows.cells[self.other][at - 1]).clip(0, 2) if self.other else 0
            return np.where(
                places > 0, rows.cells[self.column][at - 1] + steps * len(rows.domains[self.column].shares), 0
            )
        if self.form == "recent":
            ranks = _recent(rows, self.column, at)
            if self.other:
                ranks += rows.domains[self.other].ranks[rows.cells[self.other][at]] - _recent(rows, self.other, at)
            return _levels(ranks)
        for _ in range(self.up):
            assert rows.parent
            rows, at = rows.parent, rows.owners[at]
        if self.form == "gap":
            gaps = np.subtract(*(rows.domains[name].ranks[rows.cells[name][at]] for name in (self.column, self.other)))
            return _levels((np.sign(gaps) * np.abs(gaps) ** 0.5 + 1) / 2)
        return rows.cells[self.column][at] * (self.form == "cell" or places == 0)

    def domain(self, rows: Rows) -> Domain:
        if self.form in ("place", "left", "size", "gap"):
            size = LEVELS if self.form == "gap" else PLACES
            counts = np.bincount(self.values(rows, np.arange(len(rows.places))), rows.weights, size + 1)
            return Domain(Kind.NUMERICAL, counts / counts.sum(), scale=Scale(1))
        if self.form == "recent":
            return Domain(Kind.NUMERICAL, np.full(LEVELS + 1, 1 / (LEVELS + 1)), scale=Scale(1))
        for _ in range(self.up):
            assert rows.parent
            rows = rows.parent
        own = rows.domains[self.column]
        if self.form == "rate":
            return own.finer
        shares = own.shares if self.form == "cell" else np.append(1, own.shares[1:]) / (1 + own.shares[1:].sum())
        return Domain(own.kind, shares, scale=own.scale, edges=own.edges)


def _levels(ranks: np.ndarray) -> np.ndarray:
    return np.nan_to_num((ranks * LEVELS).clip(0, LEVELS - 1) + 1).astype(int)


def _recent(rows: Rows, column: str, at: np.ndarray) -> np.ndarray:
    """NaN where the family has no earlier value."""
    back = np.arange(1, RECENT_ROWS + 1)[:, None]
    cells = rows.cells[column][np.maximum(at - back, 0)] * (back <= rows.places[at])
    total = np.count_nonzero(cells, axis=0)
    return np.append(0, rows.domains[column].ranks[1:])[cells].cumsum(0)[-1] / np.where(total > 0, total, np.nan)


def _at_earlier_rate(rows: Rows, column: str, other: str, at: np.ndarray) -> np.ndarray:
    """As a cell of the column's finer domain. The ratio leans to the usual one where the earlier amounts are small."""
    own, theirs = rows.domains[column], rows.domains[other]
    back = np.arange(1, RECENT_ROWS + 1)[:, None]
    before = np.maximum(at - back, 0)
    x, y = rows.cells[column][before], rows.cells[other][before]
    weights = FADE ** (back - 1) * ((back <= rows.places[at]) & (x > 0) & (y > 0))
    x, y = ((each.amounts[cells] * weights).cumsum(0)[-1] + LEAN * each.mean for each, cells in ((own, x), (theirs, y)))
    now = rows.cells[other][at]
    return (np.searchsorted(own.finer.edges[1:-1], FINER * theirs.amounts[now] * x / y + 0.5, "right") + 1) * (now > 0)


def clipped(subjects: np.ndarray, counts: np.ndarray, clip: float) -> np.ndarray:
    """Each subject's counts, scaled down to a Euclidean length of at most `clip`."""
    return counts * (clip / np.maximum(np.sqrt(np.bincount(subjects, counts**2)), clip))[subjects]


class Marginal(NamedTuple):
    """`bins` says where a row is counted, by the value of its feature and by its column's cell."""

    feature: Feature
    bins: np.ndarray
    runs: tuple[np.ndarray, ...] = ()  # of the bins that count ascending distances

    @property
    def size(self) -> int:
        return int(self.bins.max()) + 1

    @property
    def is_table(self) -> bool:
        """Whether the cells are grouped alike for every value of the feature."""
        return not np.diff(self.bins - self.bins[:, :1], axis=0).any()

    def by_subject(self, rows: Rows, column: str, at: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each subject and bin that have some of these rows, and their weight. `values` are the feature's."""
        cells = rows.cells[column][at]
        is_counted = (rows.domains[column].shares[cells] > 0) & ((values > 0) | (self.feature.form != "start"))
        pairs, places = np.unique(rows.subjects[at] * self.size + self.bins[values, cells], return_inverse=True)
        return *np.divmod(pairs, self.size), np.bincount(places, rows.weights[at] * is_counted, len(pairs))

    def tally(self, joint: np.ndarray) -> np.ndarray:
        return np.bincount(self.bins.ravel(), joint.ravel())


def candidates(rows: Rows, column: str, sort_by: str, most_bins: int) -> list[Marginal]:
    """For the next column of drawn rows."""
    found = {}
    for feature in features(rows, column, sort_by):
        for groups, bins, has_distances in _binnings(
            feature, feature.domain(rows), rows.domains[column], column == sort_by
        ):
            width = max(int(bins.max()) + 1, DISTANCES)
            bins = groups[:, None] * width + bins
            if feature.form == "previous" and feature.other:
                bins = np.vstack([bins + step * width * (groups.max() + 1) for step in range(3)])
            is_used = np.bincount(bins.ravel()) > 0
            if 1 < is_used.sum() <= most_bins:
                numbers = (np.cumsum(is_used, dtype=np.int32) - 1)[bins]
                run, step = np.divmod(np.flatnonzero(is_used), width)
                run[step >= DISTANCES * has_distances] = -1
                runs = tuple(np.flatnonzero(run == each) for each in np.unique(run[run >= 0]))
                found[feature, numbers.tobytes()] = Marginal(feature, numbers, runs)
    finest = Counter[Feature]()
    for each in (each for each in found.values() if not each.runs and each.size <= min(SMALL, most_bins / 8)):
        finest[each.feature] = max(finest[each.feature], each.size)
    return [each for each in found.values() if each.runs or each.size >= finest[each.feature]]


def crossings(rows: Rows, marginals: list[Marginal], first: Feature, second: Feature) -> Iterator[Marginal]:
    """The small marginals of each of two features, apart by a few groups of the other."""
    for own, by in ((first, second), (second, first)):
        if own.by or by.by or own.form == "start" or by.form in ("start", "previous"):
            continue
        domain = by.domain(rows)
        groups = domain.groups(GRAINS[0][not domain.scale])
        feature, count = own._replace(by=by, groups=tuple(groups.tolist())), groups.max() + 1
        for each in (each for each in marginals if each.feature == own and each.size <= SMALL):
            bins = each.bins[:, None] + each.size * np.arange(count, dtype=np.int32)[:, None]
            runs = tuple(run + each.size * group for run in each.runs for group in range(count))
            yield Marginal(feature, bins.reshape(-1, bins.shape[-1]), runs)


def features(rows: Rows, column: str, sort_by: str) -> Iterator[Feature]:
    def drawn(each: Rows) -> list[str]:
        names = [name for name in each.cells if each.domains[name].varies and (each is not rows or name != column)]
        return names[-MOST_COLUMNS:]

    has_families = rows.places.any()
    if has_families:
        yield from (Feature("place"), Feature("left"), Feature("previous", column))
        yield from [Feature("previous", column, other=sort_by)] * (sort_by in drawn(rows))
    if has_families and rows.domains[column].scale and column != sort_by:
        ordered = [name for name in drawn(rows) if rows.domains[name].scale and name != sort_by]
        yield from (Feature("recent", column, other=name) for name in ("", *ordered))
        amounts = [name for name in ordered if rows.domains[name].is_amount and rows.domains[column].is_amount]
        yield from (Feature("rate", column, other=name) for name in amounts)
    for up, each in enumerate(filter(None, (rows, rows.parent, rows.parent and rows.parent.parent))):
        # Later rows of a sort column follow from the first.
        form: Literal["cell", "start"] = "start" if has_families and column == sort_by else "cell"
        yield from (Feature(form, name, up) for name in drawn(each))
        pairs = each.partners.items() if form == "cell" else ()
        yield from (Feature("gap", name, up, other) for name, other in pairs if name in drawn(each))


def _binnings(
    feature: Feature, given: Domain, own: Domain, is_sorted: bool
) -> Iterator[tuple[np.ndarray, np.ndarray, bool]]:
    """Groups of the feature, the bins within each, and whether the first of those count distances.

    There is a table at each grain. Between two orders there is also the distance, which is sharper at the same size.
    """

    def groups(domain: Domain, grain: tuple[int, int]) -> np.ndarray:
        return domain.groups(grain[not domain.scale])

    for grain in GRAINS:
        yield groups(given, grain), groups(own, grain), False
    for gap, steps in _distances(feature, given, own, is_sorted):
        distances = np.searchsorted(np.append(-np.flip(steps), steps), gap)
        is_apart = np.isnan(gap) | (bool(own.scale) & (own.shares > HEAVY))
        bins = np.where(is_apart, DISTANCES + groups(own, GRAINS[1]), distances)
        bins[0] = DISTANCES + (0 if feature.form == "start" else groups(own, GRAINS[1]))
        yield np.arange(len(bins)).clip(0, 1), bins, True
        for grain in GRAINS[:3]:
            yield groups(given, grain), bins, True


def _distances(
    feature: Feature, given: Domain, own: Domain, is_sorted: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Of each cell from each value of the feature, with the steps to count them in: in cells, ranks, values or logs."""
    if feature.form == "previous":
        cells = np.append(np.nan, np.arange(1, len(own.shares)))
        yield (cells - cells[:, None], CELL_STEPS) if own.scale else (np.abs(cells - cells[:, None]), CELL_STEPS[:1])
    if not given.scale or not own.scale:
        return
    if feature.form != "previous" or not is_sorted:  # there, steps are alike in a thin stretch and in a dense one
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

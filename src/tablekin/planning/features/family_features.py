"""Aggregates of a parent's children that are drawn with the parent, as latent variables that they then keep to.

A *level* is their mean rank in a quantity. It keeps a long family from drifting, and gives a further parent a nature of
its own, as a film has its ratings. Choosing levels reads a subsample of the rows, and computing one is a pass over
all. Plans of format 1 may also have *traits*: a family's first
value of a label.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from tablekin.kinds import Kind
from tablekin.planning.features.references import MIN_PAIRS, explained, rank_correlation
from tablekin.planning.plan import Draw, Link, Part
from tablekin.tables.chunks import spill_to_disk
from tablekin.tables.frames import FAMILY_SIZE, PLACE, POSITION, Frame, View, as_rows
from tablekin.tables.subsample import pieces, subsample, sum_by_parent

TRAIT = "tablekin:trait:"
MAX_LEVELS = 3
LONG_FAMILY = 16  # rows. Shorter ones hardly drift, and miss a level by more than it helps
MAX_CANDIDATES = 30
MIN_PERSISTENCE = 0.4  # the rank correlation of a row with an earlier one
LAGS = (3, 7, 12)  # the longer ones see through the cycles of daily and monthly rows
MIN_EXPLAINED = 0.08  # of a quantity's variance, by the further parent
MIN_CHILDREN = 4  # of the further parent that the median row has
MAX_OVERLAP = 0.8
JUDGED_ROWS = 60_000
STEPS = 32  # of a level
QUANTILES = 2000

Ranking = Callable[[np.ndarray], np.ndarray]  # each value's place among all, from 0 to 1


class FamilyFeature(NamedTuple):
    """An aggregate of one column over each parent's children. It is a column of the parent."""

    aggregate: Literal["level", "trait"]
    part: Part
    link: Link
    column: str

    @property
    def name(self) -> str:
        through = "" if self.link.role == "owner" else f"{self.link.name}:"
        return f"tablekin:{self.aggregate}:{self.part.name}:{through}{self.column}"

    def compute(self, frames: dict[str, Frame], ranking: Ranking | None = None) -> np.ndarray:
        """For each parent, and NaN if it has no value. By default a level ranks the values among themselves."""
        link, owners, column = self.link.name, len(frames[self.link.parent]), self.column
        views = partial(pieces, frames, self.part.name)
        if self.aggregate == "trait":
            traits = np.full(owners + 1, np.nan)  # the last is for rows with no owner
            for firsts in (view.take(np.flatnonzero(view[POSITION] == 0)) for view in views()):
                traits[as_rows(firsts[link])] = firsts[column]
            return traits[:-1]
        ranking = ranking or partial(_ranks, scale=_scale(subsample(frames, self.part.name)[column]))
        totals = sum_by_parent(owners, ((view[link], ranking(view[column])) for view in views()))
        sizes = sum_by_parent(owners, ((view[link], ~np.isnan(view[column])) for view in views()))
        return np.rint(STEPS * totals / np.where(sizes, sizes, np.nan))


def family_features(part: Part) -> list[FamilyFeature]:
    owners = part.links_as("owner")
    return [
        *(FamilyFeature("level", part, link, name) for link in owners for name in part.levels),
        *(FamilyFeature("trait", part, link, name) for link in owners for name in part.traits),
        *(FamilyFeature("level", part, link, name) for link in part.links for name in link.levels),
    ]


def add_family_features(part: Part, frames: dict[str, Frame]) -> None:
    for feature in family_features(part):
        frames[feature.link.parent].numbers[feature.name] = spill_to_disk(feature.compute(frames))


def with_family_features(
    part: Part, parts: dict[str, Part], frames: dict[str, Frame], earlier: Part | None
) -> dict[str, Part]:
    """The part, and its parents, which draw the levels last."""

    def levels(link: Link) -> tuple[str, ...]:
        if earlier and link.name in earlier.parents:
            kept = earlier.levels if link.role == "owner" else earlier.link(link.name).levels
            if set(kept) <= frames[part.name].numbers.keys():
                return kept
        is_summed = any((total.child, total.link) == (part.name, link.name) for total in parts[link.parent].sums)
        return () if is_summed and link.role == "pointer" else choose_levels(part, link, frames)

    links = [
        each.model_copy(update={"levels": levels(each)}) if each.role == "pointer" else each for each in part.links
    ]
    part = part.model_copy(update={"levels": levels(part.owner) if part.owner else (), "links": tuple(links)})
    add_family_features(part, frames)
    changed = {part.name: part}
    for feature in family_features(part):
        parent = changed.get(feature.link.parent, parts[feature.link.parent])
        changed[parent.name] = parent.model_copy(update={"steps": (*parent.steps, Draw(column=feature.name))})
    return changed


def choose_levels(part: Part, link: Link, frames: dict[str, Frame]) -> tuple[str, ...]:
    """The quantities that a parent's children share most, and that do not merely repeat one another."""
    view = subsample(frames, part.name)
    if not _has_many_children(link, view):
        return ()
    keyed = {*part.sort_by, *(name for link in part.links for name in link.pairs)}
    own = [name for name, column in part.columns.items() if column.kind == Kind.NUMERICAL and name not in keyed]
    counts = [name for name in view.frame.numbers if name.startswith("tablekin:count:")]
    view = view.take(np.arange(0, len(view), len(view) // JUDGED_ROWS + 1))
    ranks, shared = {}, {}
    for name in (*own[:MAX_CANDIDATES], *counts):
        ranks[name] = _ranks(view[name], _scale(view[name]))
        if link.role == "owner":
            lagged = (rank_correlation(view[name], view.earlier(nth=lag)[name]) for lag in LAGS)
            shared[name] = max(lagged) / MIN_PERSISTENCE
        else:
            shared[name] = explained(ranks[name], view[link.name]) / MIN_EXPLAINED
    chosen: list[str] = []
    for name in sorted(ranks, key=lambda name: -shared[name]):
        is_new = all(abs(rank_correlation(ranks[name], ranks[other])) < MAX_OVERLAP for other in chosen)
        if shared[name] >= 1 and is_new and len(chosen) < MAX_LEVELS:
            chosen.append(name)
    return tuple(chosen)


def _has_many_children(link: Link, view: View) -> bool:
    if link.role == "owner":
        return bool((view[PLACE] >= 3).sum() >= MIN_PAIRS and np.median(view[FAMILY_SIZE]) >= LONG_FAMILY)
    counts = view.follow(link.name)[link.count] if link.count else np.empty(0)
    return bool((counts >= MIN_CHILDREN).sum() >= max(MIN_PAIRS, np.isfinite(counts).sum() / 2))


def _scale(values: np.ndarray) -> np.ndarray:
    """Evenly spaced quantiles."""
    return np.sort(values[~np.isnan(values)])[:: len(values) // QUANTILES + 1]


def _ranks(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    middles = (np.searchsorted(scale, values) + np.searchsorted(scale, values, side="right")) / 2
    return np.where(np.isnan(values), np.nan, middles / max(len(scale), 1))

"""Aggregates of a family that are drawn with its owner, as latent variables that its rows then keep to.

A *level* is a family's mean rank in a quantity, which keeps a long family from drifting. Choosing levels reads a
subsample of the rows, and computing one is a pass over all. Plans of format 1 may also have *traits*: a family's first
value of a label.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from tablekin.kinds import Kind
from tablekin.planning.plan import Draw, Part
from tablekin.tables.chunks import spill_to_disk
from tablekin.tables.frames import FAMILY_SIZE, PLACE, POSITION, Frame, as_rows
from tablekin.tables.subsample import pieces, subsample, sum_by_parent

TRAIT = "tablekin:trait:"
MAX_LEVELS = 3
MIN_PAIRS = 200
LONG_FAMILY = 16  # rows. Shorter ones hardly drift, and miss a level by more than it helps
MAX_CANDIDATES = 30
MIN_PERSISTENCE = 0.4  # the rank correlation of a row with an earlier one
LAGS = (3, 7, 12)  # the longer ones see through the cycles of daily and monthly rows
MAX_OVERLAP = 0.8
JUDGED_ROWS = 60_000
STEPS = 32  # of a level
QUANTILES = 2000

Ranking = Callable[[np.ndarray], np.ndarray]  # each value's place among all, from 0 to 1


class FamilyFeature(NamedTuple):
    """An aggregate of one column over each family of a part. It is a column of the owner."""

    aggregate: Literal["level", "trait"]
    part: Part
    column: str

    @property
    def name(self) -> str:
        return f"tablekin:{self.aggregate}:{self.part.name}:{self.column}"

    def compute(self, frames: dict[str, Frame], ranking: Ranking | None = None) -> np.ndarray:
        """For each owner, and NaN if it has no value. By default a level ranks the values among themselves."""
        assert self.part.owner
        link, owners, column = self.part.owner.name, len(frames[self.part.owner.parent]), self.column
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
    return [
        *(FamilyFeature("level", part, column) for column in part.levels),
        *(FamilyFeature("trait", part, column) for column in part.traits),
    ]


def add_family_features(part: Part, frames: dict[str, Frame]) -> None:
    for feature in family_features(part):
        assert part.owner
        frames[part.owner.parent].numbers[feature.name] = spill_to_disk(feature.compute(frames))


def with_family_features(
    part: Part, parts: dict[str, Part], frames: dict[str, Frame], earlier: Part | None
) -> dict[str, Part]:
    """The part, and its owner, which draws the levels last."""
    if not part.owner:
        return {}
    owner = parts[part.owner.parent]
    is_kept = earlier and set(earlier.levels) <= frames[part.name].numbers.keys()
    part = part.model_copy(update={"levels": earlier.levels if earlier and is_kept else choose_levels(part, frames)})
    add_family_features(part, frames)
    drawn = [Draw(column=each.name) for each in family_features(part)]
    return {part.name: part, owner.name: owner.model_copy(update={"steps": (*owner.steps, *drawn)})}


def choose_levels(part: Part, frames: dict[str, Frame]) -> tuple[str, ...]:
    """The quantities that persist most within families, and do not merely repeat one another."""
    view = subsample(frames, part.name)
    if not part.owner or (view[PLACE] >= 3).sum() < MIN_PAIRS or np.median(view[FAMILY_SIZE]) < LONG_FAMILY:
        return ()
    keyed = {*part.sort_by, *(name for link in part.links for name in link.pairs)}
    own = [name for name, column in part.columns.items() if column.kind == Kind.NUMERICAL and name not in keyed]
    counts = [name for name in view.frame.numbers if name.startswith("tablekin:count:")]
    view = view.take(np.arange(0, len(view), len(view) // JUDGED_ROWS + 1))
    ranks, persistence = {}, {}
    for name in (*own[:MAX_CANDIDATES], *counts):
        ranks[name] = _ranks(view[name], scale := _scale(view[name]))
        persistence[name] = max(_correlation(ranks[name], _ranks(view.earlier(nth=lag)[name], scale)) for lag in LAGS)
    chosen: list[str] = []
    for name in sorted(ranks, key=lambda name: -persistence[name]):
        is_new = all(abs(_correlation(ranks[name], ranks[other])) < MAX_OVERLAP for other in chosen)
        if persistence[name] >= MIN_PERSISTENCE and is_new and len(chosen) < MAX_LEVELS:
            chosen.append(name)
    return tuple(chosen)


def _scale(values: np.ndarray) -> np.ndarray:
    """Evenly spaced quantiles."""
    return np.sort(values[~np.isnan(values)])[:: len(values) // QUANTILES + 1]


def _ranks(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    middles = (np.searchsorted(scale, values) + np.searchsorted(scale, values, side="right")) / 2
    return np.where(np.isnan(values), np.nan, middles / max(len(scale), 1))


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    known = ~np.isnan(first + second)
    if known.sum() < MIN_PAIRS or not np.ptp(first[known]) or not np.ptp(second[known]):
        return 0
    return float(np.corrcoef(first[known], second[known])[0, 1])

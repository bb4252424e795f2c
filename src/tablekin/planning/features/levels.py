"""A family's level in a column is drawn with its owner, so that the rows keep to it instead of drifting."""

import numpy as np

from tablekin.planning.plan import Part
from tablekin.tables.chunks import spill_to_disk
from tablekin.tables.frames import FAMILY_SIZE, PLACE, Frame
from tablekin.tables.subsample import excerpt, pieces, sum_by_parent

MAX_LEVELS = 3
LONG_FAMILY = 16  # rows. Shorter ones hardly drift, and miss a level by more than it helps
MAX_CANDIDATES = 30
MIN_PERSISTENCE = 0.4  # the rank correlation of a row with an earlier one
LAGS = (3, 7, 12)  # the longer ones see through the cycles of daily and monthly rows
MAX_OVERLAP = 0.8
MIN_PAIRS = 200
JUDGED_ROWS = 60_000
STEPS = 32
QUANTILES = 2000


def level_column(child: Part, column: str) -> str:
    return f"tablekin:level:{child.name}:{column}"


def choose_levels(part: Part, frames: dict[str, Frame]) -> tuple[str, ...]:
    """The quantities that persist most within families, and do not merely repeat one another."""
    view = excerpt(frames, part.name)
    if not part.owner or (view[PLACE] >= 3).sum() < MIN_PAIRS or np.median(view[FAMILY_SIZE]) < LONG_FAMILY:
        return ()
    keyed = {*part.sort_by, *(name for link in part.links for name in link.pairs)}
    own = [name for name, column in part.columns.items() if column.kind == "numerical" and name not in keyed]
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


def add_levels(part: Part, frames: dict[str, Frame]) -> None:
    """Gives each owner its family's mean rank."""
    for name in part.levels:
        assert part.owner
        scale, owner, parent = _scale(excerpt(frames, part.name)[name]), part.owner.name, frames[part.owner.parent]
        totals = sum_by_parent(
            len(parent), ((view[owner], _ranks(view[name], scale)) for view in pieces(frames, part.name))
        )
        sizes = sum_by_parent(len(parent), ((view[owner], ~np.isnan(view[name])) for view in pieces(frames, part.name)))
        parent.numbers[level_column(part, name)] = spill_to_disk(
            np.rint(STEPS * totals / np.where(sizes, sizes, np.nan))
        )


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

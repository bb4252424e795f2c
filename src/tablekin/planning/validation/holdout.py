"""Chooses the rows that training never learns from, by a grouped random split: whole subjects with their families.

With a `Coverage`, the split is also stratified by its bins.
"""

import math

import numpy as np
import pandas as pd

from tablekin.planning.features.public_labels import is_label
from tablekin.planning.plan import Part
from tablekin.planning.validation.coverage import Coverage, ValidationBins
from tablekin.seeds import generator
from tablekin.tables.frames import HELD_OUT, HOLDOUT, ROW, SUBJECT, TRAINING, VALIDATION, Frame, View, as_rows
from tablekin.tables.subsample import pieces, subsample

HELD_OUT_SHARE = 0.1
EXTREME_SHARE = 0.025  # of the families, at each end
MAX_HELD_OUT = 5000
MIN_FAMILIES = 30  # with fewer, a tenth of them is too few to validate on


def hold_out(part: Part, frames: dict[str, Frame], seed: int, coverage: Coverage | None) -> None:
    """Rows follow their owner, so whole families are held out; at the top, whole subjects are."""
    frame, rng = frames[part.name], generator(seed, part.name, "held out")
    if part.copied or is_label(part):  # nothing can be said of a label that was never seen
        return
    subjects = _distinct(frames, part.name, SUBJECT)
    unit = SUBJECT if len(subjects) >= MIN_FAMILIES else ROW
    units = subjects if unit == SUBJECT else _distinct(frames, part.name, ROW)
    count = min(round(HELD_OUT_SHARE * len(units)), MAX_HELD_OUT) if len(units) >= MIN_FAMILIES else 0
    lots = np.zeros(units.max(initial=0) + 1, np.int8)
    # A unit's draw does not depend on later ones, so an update mostly validates on what the old model did.
    chosen = units[np.argsort(rng.random(len(lots), np.float32)[units])[:count]]
    lots[chosen] = np.resize([VALIDATION, HOLDOUT], count)
    owner = part.owner if part.owner and frames[part.owner.parent].numbers[HELD_OUT].any() else None
    if owner and len(_distinct(frames, part.name, owner.name)) < MIN_FAMILIES:
        owner = None
    for view in pieces(frames, part.name):
        inherited = view.follow(owner.name)[HELD_OUT] if owner else np.full(len(view), np.nan)
        frame.numbers[HELD_OUT][view.rows] = np.where(np.isnan(inherited), lots[as_rows(view[unit])], inherited)
    if coverage:
        _cover(coverage, part, View.whole(frames, part.name), owner.name if owner else unit, rng)


def _cover(coverage: Coverage, part: Part, view: View, unit: str, rng: np.random.Generator) -> None:
    """Holds out further families: a share of each bin's, or those with the most extreme values."""
    bins, held_out = ValidationBins(coverage, part, subsample(view.frames, part.name)), view.frame.numbers[HELD_OUT]
    families, cells = np.where(np.isnan(view[unit]), -1 - view.rows, view[unit]), bins.of(view)
    if coverage.cover == "extremes":
        values, count = view[coverage.column], math.ceil(EXTREME_SHARE * len(np.unique(families)))
        rising = families[np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]]
        ends = [*pd.unique(rising)[:count], *pd.unique(rising[::-1])[:count]]
        held_out[np.isin(families, ends)] = VALIDATION
        return
    for cell in np.argsort(np.bincount(cells[cells >= 0]), kind="stable"):
        members, scored = (np.unique(families[(cells == cell) & among]) for among in (True, held_out == VALIDATION))
        free = np.unique(families[(cells == cell) & (held_out == TRAINING)])
        wanted = min(np.ceil(HELD_OUT_SHARE * len(members)), MAX_HELD_OUT / coverage.bins) - len(scored)
        added = rng.permutation(free if len(free) else members)[: int(max(wanted, 0))]
        held_out[np.isin(families, added)] = VALIDATION


def _distinct(frames: dict[str, Frame], name: str, column: str) -> np.ndarray:
    """Of a column of row numbers."""
    seen = np.zeros(int(np.fmax.reduce(frames[name].numbers[column], initial=0)) + 2, bool)
    for view in pieces(frames, name):
        seen[as_rows(view[column])] = True
    return np.flatnonzero(seen[:-1])

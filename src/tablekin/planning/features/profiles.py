"""Measures a part's profiles, by which the sampler chooses among draws of a family. A few sorts for each column."""

from collections.abc import Iterator
from typing import get_args

import numpy as np

from tablekin.planning.plan import Draw, Part
from tablekin.planning.profile import Profile, Statistic, families_of, of_families
from tablekin.planning.rules.constraints import known_after_children
from tablekin.tables.frames import FAMILY_SIZE, POSITION, View, occurrence

MAX_COLUMNS, MAX_ROWS = 24, 100_000
FEWEST_FAMILIES, FEWEST_ROWS = 40, 2  # the latter in the mean family
BINS, SIZE_CLASSES = 8, 3


def with_profiles(part: Part, sample: View) -> Part:
    """A part with further parents gets none: its families compete for those, so each is drawn only once."""
    if not part.has_history or part.links_as("pointer", "deferred"):
        return part
    firsts = sample.take(np.flatnonzero(sample[POSITION] == 0))
    firsts = firsts.take(np.arange(0, len(firsts), int(firsts[FAMILY_SIZE].sum() // MAX_ROWS) + 1))
    if len(firsts) < FEWEST_FAMILIES or firsts[FAMILY_SIZE].mean() < FEWEST_ROWS:
        return part
    return part.model_copy(update={"profiles": tuple(_profiles(part, firsts))})


def _profiles(part: Part, firsts: View) -> Iterator[Profile]:
    sizes = firsts[FAMILY_SIZE].astype(np.int64)
    rows = View(firsts.frames, part.name, (starts := firsts.rows.repeat(sizes)) + occurrence(starts))
    families, classes = families_of(rows), part.statistics(firsts, firsts[FAMILY_SIZE]).quantile_borders(SIZE_CLASSES)
    for column in _columns(part)[:MAX_COLUMNS]:
        is_quantity = column in part.columns and part.columns[column].kind.is_ordered
        for statistic in get_args(Statistic) if is_quantity else ("variety", "missing"):
            values = of_families(statistic, rows[column], families)
            borders = part.statistics(firsts, values).where(np.isfinite).quantile_borders(BINS)
            profile = Profile(column=column, statistic=statistic, borders=borders.tolist(), sizes=classes.tolist())
            if len(borders):
                counts = part.statistics(firsts, profile.cells(values, sizes)).pooled_counts(profile.cell_count)
                yield profile.model_copy(update={"counts": tuple(counts.round(1).tolist())})


def _columns(part: Part) -> list[str]:
    """The learned ones and the links to lookup tables, if their values are final when a family is drawn."""
    later = known_after_children(part) | {each.column for each in part.ranks} | {each.column for each in part.shares}
    learned = {name for name, column in part.columns.items() if column.kind.is_learned}
    wanted = (learned | {link.name for link in part.links_as("lookup")}) - later
    return [step.column for step in part.steps if isinstance(step, Draw) and step.column in wanted]

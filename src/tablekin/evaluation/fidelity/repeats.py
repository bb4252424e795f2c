"""How often a family repeats a value or a further parent, such as one driver twice in a race. One sort a column."""

from collections.abc import Iterator

import numpy as np

from tablekin.evaluation.comparison import Comparison, most_correlated_columns
from tablekin.evaluation.database_view import DatabaseView
from tablekin.evaluation.estimates import compare_shares
from tablekin.evaluation.groups import came_before, group_sizes, positions_in, subsample_groups
from tablekin.evaluation.scales import Categories
from tablekin.evaluation.scores import Repeats

MAX_COLUMNS = 30
MAX_FAMILY_ROWS = 500


def measure_repeats(comparison: Comparison, name: str) -> Iterator[Repeats]:
    table = comparison.schema.tables[name]
    if not (table.entity or (table.foreign_keys and comparison.schema.tables[table.foreign_keys[0].parent].synthesize)):
        return
    (ours, our_families), (theirs, their_families) = (
        _whole_families(view, name, comparison.settings.max_rows) for view in comparison.views
    )
    if not (len(ours) and len(theirs)):
        return
    real, synthetic = (
        _values(comparison, comparison.real, name, ours),
        _values(comparison, comparison.synthetic, name, theirs),
    )
    subjects = comparison.real.subjects(name)[ours], comparison.synthetic.subjects(name)[theirs]
    for column in real:
        real_hits, hits = came_before(real[column], our_families), came_before(synthetic[column], their_families)
        if real_hits.any() or hits.any():
            yield Repeats(**dict(compare_shares(real_hits, subjects[0], hits, subjects[1], theirs)), column=column)


def _whole_families(view: DatabaseView, name: str, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """About `limit` rows, and their families."""
    families = view.families(name)
    sizes = group_sizes(families, families.max(initial=0) + 1).clip(max=MAX_FAMILY_ROWS)
    order = view.random("families", name).permutation(len(sizes))
    chosen = order[: np.searchsorted(sizes[order].cumsum(), limit) + 1]
    rows = subsample_groups(positions_in(chosen, families), MAX_FAMILY_ROWS)
    return rows, families[rows]


def _values(comparison: Comparison, view: DatabaseView, name: str, rows: np.ndarray) -> dict[str, np.ndarray]:
    """NaN for what cannot repeat: a missing value, and a rare label, as those share one code."""
    table, found = comparison.schema.tables[name], {}
    for column in most_correlated_columns(comparison, name, MAX_COLUMNS):
        if column not in (*table.entity, *table.foreign_key_columns):
            scale, values = comparison.scales.of(name)[column], comparison.scales.values(view, name, column, rows)
            found[column] = (
                np.where(values < len(scale.common), values, np.nan) if isinstance(scale, Categories) else values
            )
    for key in table.foreign_keys[0 if table.entity else 1 :]:
        parents = view.parents(name, key)[rows]
        found[", ".join(key.columns)] = np.where(parents < 0, np.nan, parents)
    return found

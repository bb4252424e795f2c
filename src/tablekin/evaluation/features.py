"""A row as a model sees it: its own values, its parents', its change from the row before, and its children's.

The children's values cost one sort for each column, of a sample of the children.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tablekin.evaluation.comparison import Comparison, most_correlated_columns
from tablekin.evaluation.database_view import DatabaseView
from tablekin.evaluation.groups import came_before, positions_in, subsample_groups
from tablekin.evaluation.joined_columns import own_columns, parent_columns
from tablekin.evaluation.scales import Scales
from tablekin.evaluation.structure import is_sequence, link_label
from tablekin.schema import ForeignKey

OWN_COLUMNS = 40
RELATED_COLUMNS = 16
MAX_CHILD_LINKS = 5
MAX_CHILDREN = 300_000  # of all rows together
FEWEST_CHILDREN = 16  # that a row is left with
CHANGE = "change in "


@dataclass(frozen=True)
class Feature:
    """One input of a model, with a value for each row. A label is its rank by frequency."""

    label: str
    values: np.ndarray


def row_features(
    comparison: Comparison,
    scales: Scales,
    view: DatabaseView,
    name: str,
    rows: np.ndarray,
    parents: list[ForeignKey],
    size: int,
    without: str | None = None,
) -> list[Feature]:
    """The same features in the same order in every database. `rows` has no repeats, and at most `size` rows."""
    own = [each for each in own_columns(comparison, name, OWN_COLUMNS) if each.column != without]
    above = parent_columns(comparison, name, [key for key in parents if without not in key.columns], RELATED_COLUMNS)
    features = [Feature(each.label, each.values(scales, view, rows)) for each in (*own, *above)]
    if is_sequence(comparison.schema.tables[name]):
        features += [
            Feature(CHANGE + now.label, now.values - column.previous.values(scales, view, rows))
            for column, now in zip(own, features, strict=False)
        ]
    links = [(child, key) for child, key in comparison.schema.references_to(name) if without not in key.parent_columns]
    for child, key in links[:MAX_CHILD_LINKS]:
        features += _children(
            comparison, scales, view, child, key, rows, max(MAX_CHILDREN // max(size, 1), FEWEST_CHILDREN)
        )
    return features


def matrix(features: list[Feature]) -> np.ndarray:
    """A sum of huge values may have overflowed."""
    return np.nan_to_num(
        np.column_stack([feature.values for feature in features]), nan=np.nan, posinf=np.nan, neginf=np.nan
    )


def _children(
    comparison: Comparison, scales: Scales, view: DatabaseView, child: str, key: ForeignKey, rows: np.ndarray, most: int
) -> Iterator[Feature]:
    label = link_label(child, key, comparison.schema.tables[child])
    yield Feature(f"number of {label}", view.child_counts(child, key)[rows].astype(float))
    owners = positions_in(rows, view.parents(child, key))
    children = subsample_groups(owners, most)
    for column in most_correlated_columns(comparison, child, RELATED_COLUMNS):
        if column not in key.columns:
            values = scales.values(view, child, column, children)
            present = ~np.isnan(values)
            for how, summary in _summaries(values[present], owners[children][present], len(rows)).items():
                yield Feature(f"{how} of {label}.{column}", summary)


def _summaries(values: np.ndarray, owners: np.ndarray, size: int) -> dict[str, np.ndarray]:
    counts = np.bincount(owners, minlength=size)
    with np.errstate(all="ignore"):  # too few children give NaN
        means = np.bincount(owners, values, size) / counts
        spreads = np.sqrt(np.bincount(owners, (values - means[owners]) ** 2, size) / (counts - 1).clip(0))
    variety = np.bincount(owners, ~came_before(values, owners), size)
    return {"mean": means, "spread": spreads, "variety": variety}

"""A row as a model sees it: its own values, its parents', its change from the row before, and its children's."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tablekin.evaluation.comparison import Comparison, most_correlated_columns
from tablekin.evaluation.database_view import DatabaseView
from tablekin.evaluation.groups import positions_in, subsample_groups
from tablekin.evaluation.scales import Quantity
from tablekin.evaluation.structure import child_links, is_sequence, link_label
from tablekin.schema import ForeignKey

OWN_COLUMNS = 40
RELATED_COLUMNS = 10
MAX_CHILD_LINKS = 5
MAX_CATEGORIES = 60
CHILDREN_PER_ROW = 48


@dataclass(frozen=True)
class Feature:
    """One input of a model, with a value for each row."""

    label: str
    values: np.ndarray
    categorical: bool = False


def row_features(
    comparison: Comparison,
    view: DatabaseView,
    name: str,
    rows: np.ndarray,
    parents: list[ForeignKey],
    without: str | None = None,
) -> list[Feature]:
    """The same features in the same order in every database. `rows` has no repeats."""
    table = comparison.schema.tables[name]
    columns = [column for column in most_correlated_columns(comparison, name, OWN_COLUMNS) if column != without]
    features = [_value(comparison, view, name, column, rows, column) for column in columns]
    if is_sequence(table):
        before = view.previous_rows(name)[rows]
        features += [_change(now, comparison, view, name, before) for now in features[: 2 * RELATED_COLUMNS]]
    for key in (key for key in parents if without not in key.columns):
        above, parent = view.parents(name, key)[rows], link_label(key.parent, key, table)
        for column in most_correlated_columns(comparison, key.parent, RELATED_COLUMNS):
            features.append(_value(comparison, view, key.parent, column, above, f"{parent}.{column}"))
    links = [(child, key) for child, key in child_links(comparison.schema, name) if without not in key.parent_columns]
    for child, key in links[:MAX_CHILD_LINKS]:
        features += _children(comparison, view, child, key, rows)
    return features


def matrix(features: list[Feature]) -> np.ndarray:
    return np.column_stack([feature.values for feature in features])


def _value(comparison: Comparison, view: DatabaseView, name: str, column: str, rows: np.ndarray, label: str) -> Feature:
    values = comparison.scales.values(view, name, column, rows)
    if isinstance(comparison.scales.of(name)[column], Quantity):
        return Feature(label, values)
    return Feature(label, np.minimum(values, MAX_CATEGORIES), categorical=True)


def _change(now: Feature, comparison: Comparison, view: DatabaseView, name: str, before: np.ndarray) -> Feature:
    change = now.values - _value(comparison, view, name, now.label, before, now.label).values
    return Feature(f"change in {now.label}", np.sign(np.abs(change)) if now.categorical else change)


def _children(
    comparison: Comparison, view: DatabaseView, child: str, key: ForeignKey, rows: np.ndarray
) -> Iterator[Feature]:
    label = link_label(child, key, comparison.schema.tables[child])
    yield Feature(f"number of {label}", view.child_counts(child, key)[rows].astype(float))
    owners = positions_in(rows, view.parents(child, key))
    children = subsample_groups(owners, CHILDREN_PER_ROW)
    for column in most_correlated_columns(comparison, child, RELATED_COLUMNS):
        if column in key.columns:
            continue
        values = comparison.scales.values(view, child, column, children)
        present = ~np.isnan(values)
        ordered = isinstance(comparison.scales.of(child)[column], Quantity)
        sums = np.bincount(owners[children][present], (values if ordered else values == 0)[present], len(rows))
        counts = np.bincount(owners[children][present], minlength=len(rows))
        yield Feature(f"{'mean' if ordered else 'mix'} of {label}.{column}", sums / np.where(counts, counts, np.nan))

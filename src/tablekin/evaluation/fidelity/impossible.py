"""Structural zeros: what real rows never have, though chance would often have given it to them.

Each pair of a row's column and another of its own or a parent's is searched for empty cells of its contingency table,
and for values outside their label's range. What a second real sample would have is cross-fitted: each fold of the real
subjects is tested against the others. O(pairs * sampled rows).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tablekin.evaluation.comparison import Comparison
from tablekin.evaluation.database_view import FOLDS
from tablekin.evaluation.estimates import SURE, compare_shares, excess
from tablekin.evaluation.fidelity.distances import rounded
from tablekin.evaluation.joined_columns import JoinedColumn, own_columns, parent_columns
from tablekin.evaluation.scales import Quantity
from tablekin.evaluation.scores import Impossible
from tablekin.schema import ForeignKey

OWN_COLUMNS = 30
PARENT_COLUMNS = 12
BINS = 20
MAX_LABELS = 200
SURELY_EMPTY = 10  # rows, and subjects, that independent columns would have put in an empty cell
FEWEST_FOR_A_RANGE = 20  # subjects with the label
MARGIN = 0.1  # of a label's range, at each end
FEWEST_WITH_A_VALUE = 50  # synthetic rows, for their share to count as a concentration
LISTED = 5

# The synthetic rows that fail a test, and for a folding of the real rows, those that fail it against the other folds.
Failures = tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]


class _Grouping(NamedTuple):
    """The groups within which rows are not independent: their subjects, or the parents that they share."""

    real: np.ndarray
    synthetic: np.ndarray
    folds: np.ndarray  # of the real rows


@dataclass(frozen=True)
class _Column:
    """A column's values and codes, real and synthetic. The last two codes are for rare labels and missing values."""

    joined: JoinedColumn
    is_ordered: bool
    values: list[np.ndarray]
    codes: list[np.ndarray]
    size: int
    held: dict[ForeignKey | None, np.ndarray]  # for each grouping, the real groups that hold each code


def find_impossible(comparison: Comparison, name: str) -> tuple[Impossible, ...]:
    """The worst findings that are beyond chance. One whose rows are mostly those of others is left out."""
    rows = [view.sample(name, comparison.settings.max_rows) for view in comparison.views]
    keys = [key for key in comparison.schema.tables[name].foreign_keys if comparison.has_rows(key.parent)]
    groupings = _groupings(comparison, name, keys, rows)
    own, above = own_columns(comparison, name, OWN_COLUMNS), parent_columns(comparison, name, keys, PARENT_COLUMNS)
    columns = [_coded(comparison, each, rows, groupings) for each in (*own, *above)]
    counts = {key: len(np.unique(each.real)) for key, each in groupings.items()}
    found: list[tuple[Impossible, np.ndarray]] = []
    for at, left in enumerate(columns[: len(own)]):
        for right in columns[at + 1 :]:
            tied = {key: groupings[key] for key in (None, right.joined.key) if key in groupings}
            found += _measure(left, right, tied, counts, rows[1])
    listed, explained = [], np.zeros(len(rows[1]), bool)
    for each, hits in sorted(found, key=lambda pair: (pair[0].kind != "range", -excess(pair[0]))):
        if explained[hits].mean() < 0.5:
            listed.append(each)
            explained |= hits
    return tuple(sorted(listed, key=lambda each: -excess(each) - each.concentration / 100)[:LISTED])


def _groupings(
    comparison: Comparison, name: str, keys: list[ForeignKey], rows: list[np.ndarray]
) -> dict[ForeignKey | None, _Grouping]:
    (real, synthetic), tables = comparison.views, comparison.schema.tables
    subjects = _Grouping(real.subjects(name)[rows[0]], synthetic.subjects(name)[rows[1]], real.folds(name, rows[0]))
    groupings: dict[ForeignKey | None, _Grouping] = {None: subjects}
    for key in keys:
        if tables[key.parent].synthesize and (tables[key.parent].subject or key.parent) != tables[name].subject:
            ours, theirs = real.parents(name, key)[rows[0]], synthetic.parents(name, key)[rows[1]]
            groupings[key] = _Grouping(ours, theirs, real.folds(key.parent, ours))
    return groupings


def _coded(
    comparison: Comparison, joined: JoinedColumn, rows: list[np.ndarray], groupings: dict[ForeignKey | None, _Grouping]
) -> _Column:
    scale = joined.scale(comparison.scales)
    count = BINS if isinstance(scale, Quantity) else min(len(scale.common), MAX_LABELS)
    values = [joined.values(comparison.scales, view, some) for view, some in zip(comparison.views, rows, strict=True)]
    codes, size = [scale.bins(each, count) for each in values], count + 2
    held = {
        key: np.bincount(np.unique(each.real * size + codes[0]) % size, minlength=size)
        for key, each in groupings.items()
    }
    return _Column(joined, isinstance(scale, Quantity), values, codes, size, held)


def _measure(
    left: _Column,
    right: _Column,
    tied: dict[ForeignKey | None, _Grouping],
    counts: dict[ForeignKey | None, int],
    rows: np.ndarray,
) -> Iterator[tuple[Impossible, np.ndarray]]:
    """Each finding, with the synthetic rows that have it."""
    expected = np.minimum.reduce([np.outer(left.held[key], right.held[key]) / counts[key] for key in tied])
    tests = {"combination": (left, right, _in_empty_cells(left, right, expected))}
    if left.is_ordered != right.is_ordered:
        value, label = (left, right) if left.is_ordered else (right, left)
        has_range = np.minimum.reduce([label.held[key] for key in tied]) >= FEWEST_FOR_A_RANGE
        tests["range"] = (value, label, _out_of_range(value, label, has_range))
    for kind, (first, second, (hits, real_hits)) in tests.items():
        if hits.sum() <= SURE**2:  # no fewer can be sure
            continue
        compared = (
            compare_shares(real_hits(each.folds), each.real, hits, each.synthetic, rows) for each in tied.values()
        )
        if excess(shares := min(compared, key=excess)) > 0:
            concentration = rounded(max(_concentration(hits, each) for each in (left, right)))
            about = {"kind": kind, "left": first.joined.label, "right": second.joined.label}
            yield Impossible.model_validate(dict(shares, concentration=concentration) | about), hits


def _in_empty_cells(left: _Column, right: _Column, expected: np.ndarray) -> Failures:
    shape = left.size, right.size
    real, synthetic = (ours * right.size + theirs for ours, theirs in zip(left.codes, right.codes, strict=True))
    counts = np.bincount(real, minlength=np.prod(shape)).reshape(shape)
    telling = np.minimum(expected, np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(real)) >= SURELY_EMPTY
    telling[-2, :] = telling[:, -2] = False

    def real_hits(folds: np.ndarray) -> np.ndarray:
        filled = np.zeros((FOLDS, np.prod(shape)), bool)
        filled[folds, real] = True
        return (telling & (_widened(filled.reshape(FOLDS, *shape), left, right).sum(axis=0) == 1)).ravel()[real]

    return (telling & ~_widened(counts > 0, left, right)).ravel()[synthetic], real_hits


def _widened(filled: np.ndarray, left: _Column, right: _Column) -> np.ndarray:
    """A number in the bin next to a real combination is merely imprecise."""
    for axis, column in ((-2, left), (-1, right)):
        if column.is_ordered:
            before = np.moveaxis(filled, axis, 0)
            after = before.copy()
            after[1:-2] |= before[:-3]
            after[:-3] |= before[1:-2]
            filled = np.moveaxis(after, 0, axis)
    return filled


def _out_of_range(value: _Column, label: _Column, has_range: np.ndarray) -> Failures:
    has_range = has_range & (np.arange(label.size) < label.size - 2)
    ours, theirs = (each / 4 for each in value.values)  # so that no range overflows

    def ends(folds: np.ndarray) -> np.ndarray:
        """For each fold and label, the highest value and the negative of the lowest."""
        found = np.full((2, FOLDS * label.size), -np.inf)
        for sign, into in zip((1, -1), found, strict=True):
            np.maximum.at(into, folds * label.size + label.codes[0], np.where(np.isnan(ours), -np.inf, sign * ours))
        return found.reshape(2, FOLDS, label.size)

    def outside(values: np.ndarray, codes: np.ndarray, highs: np.ndarray, negative_lows: np.ndarray) -> np.ndarray:
        margin = MARGIN * (highs + negative_lows)
        return has_range[codes] & np.isfinite(margin) & ((values > highs + margin) | (-values > negative_lows + margin))

    def real_hits(folds: np.ndarray) -> np.ndarray:
        by_fold = ends(folds)
        others = np.stack([np.delete(by_fold, fold, axis=1).max(axis=1) for fold in range(FOLDS)], axis=1)
        return outside(ours, label.codes[0], *others[:, folds, label.codes[0]])

    whole = ends(np.zeros(len(ours), np.int64))[:, 0]
    return outside(theirs, label.codes[1], *whole[:, label.codes[1]]), real_hits


def _concentration(hits: np.ndarray, column: _Column) -> float:
    rows = np.bincount(column.codes[1], minlength=column.size)
    return float((np.bincount(column.codes[1], hits, column.size) / np.maximum(rows, FEWEST_WITH_A_VALUE)).max())

"""Fidelity within tables: each column, pairs of columns, sequences, and the number of children."""

from itertools import combinations

import numpy as np

from tablekin.evaluation import bars
from tablekin.evaluation.comparison import Comparison
from tablekin.evaluation.distances import between_codes, between_numbers, distance
from tablekin.evaluation.pairs import Binned, count_joints, cramers_v, score_pairs
from tablekin.evaluation.scales import Quantity, bin_count
from tablekin.evaluation.scores import Bar, ChildCounts, ColumnScore, Distance, HeatMap, Pairs, TableScores
from tablekin.evaluation.side import is_sequence
from tablekin.keys import follow
from tablekin.schema import ForeignKey, TableSchema

MAX_CELLS = 2_000_000
MAX_PAIRED_COLUMNS = 30
MAX_PARENTS = 200_000
SCREENING_ROWS = 2_000


def score_table(comparison: Comparison, name: str) -> TableScores:
    real, synthetic = comparison.sides
    scores = TableScores(name=name, real_rows=real.size(name), synthetic_rows=synthetic.size(name))
    if name not in comparison.generated or not (columns := list(comparison.scales.of(name))):
        return scores
    limit = min(comparison.settings.max_rows, MAX_CELLS // len(columns))
    rows = real.sample(name, limit), synthetic.sample(name, limit)
    folds = real.folds(name, rows[0])
    pairs, heat_map = _pairs(comparison, name, rows, folds)
    in_sequence = comparison.settings.full and is_sequence(comparison.schema.tables[name])
    return scores.model_copy(
        update={
            "columns": tuple(_column(comparison, name, column, rows, folds) for column in columns),
            "pairs": pairs,
            "heat_map": heat_map,
            "sequence": _sequence(comparison, name, limit) if in_sequence else None,
        }
    )


def score_child_counts(comparison: Comparison) -> tuple[ChildCounts, ...]:
    return tuple(
        _child_counts(comparison, name, key)
        for name in comparison.generated
        for key in comparison.schema.tables[name].foreign_keys
        if comparison.has_rows(key.parent)
    )


def link_label(end: str, key: ForeignKey, child: TableSchema) -> str:
    """The name of a link's far end, with the columns that tell the key from others to the same parent."""
    rivals = [set(other.columns) for other in child.foreign_keys if other.parent == key.parent and other != key]
    own = [column for column in key.columns if not all(column in rival for rival in rivals)] or key.columns
    return f"{end} ({', '.join(own)})" if rivals else end


def telling_columns(comparison: Comparison, name: str, limit: int) -> list[str]:
    """All learned columns or, in a wide table, those that are most correlated with another."""
    columns = list(comparison.scales.of(name))
    if len(columns) <= limit or not comparison.real.size(name):
        return columns[:limit]
    rows = comparison.real.sample(name, SCREENING_ROWS)
    binned = comparison.scales.bins(comparison.real, name, columns, rows, bin_count(len(rows))).astype(np.float32)
    binned -= binned.mean(axis=1, keepdims=True)
    binned /= np.maximum(np.linalg.norm(binned, axis=1, keepdims=True), 1e-9)
    correlations = np.abs(binned @ binned.T)
    np.fill_diagonal(correlations, 0)
    return [columns[index] for index in np.sort(np.argsort(-correlations.max(axis=1), kind="stable")[:limit])]


def _column(
    comparison: Comparison, name: str, column: str, rows: tuple[np.ndarray, np.ndarray], folds: np.ndarray
) -> ColumnScore:
    scale = comparison.scales.of(name)[column]
    real, synthetic = (
        comparison.scales.values(side, name, column, some) for side, some in zip(comparison.sides, rows, strict=True)
    )
    ratio = comparison.size_ratio(len(real), len(synthetic), name)
    ours, theirs = ~np.isnan(real), ~np.isnan(synthetic)
    if not (ours.any() and theirs.any()):
        shape = distance(0, 0, 0)
    elif isinstance(scale, Quantity):
        shape = between_numbers(real[ours], synthetic[theirs], folds[ours], ratio)
    else:
        shape = between_codes(real[ours].astype(int), synthetic[theirs].astype(int), folds[ours], ratio)
    shown: tuple[Bar, ...] = ()
    if comparison.settings.full:
        samples = bars.Samples(
            real, synthetic, comparison.real.holders(name)[rows[0]], comparison.settings.min_subjects
        )
        type_ = comparison.real.column(name, column, rows[0][:0]).type
        shown = (
            bars.histogram(samples, type_) if isinstance(scale, Quantity) else bars.categories(samples, scale.common)
        )
    return ColumnScore(
        name=column,
        kind=comparison.schema.tables[name].columns[column],
        shape=shape,
        missing=between_codes(ours.astype(int), theirs.astype(int), folds, ratio),
        bars=shown,
    )


def _pairs(
    comparison: Comparison, name: str, rows: tuple[np.ndarray, np.ndarray], folds: np.ndarray
) -> tuple[Pairs | None, HeatMap | None]:
    columns = telling_columns(comparison, name, MAX_PAIRED_COLUMNS)
    if not (pairs := list(combinations(range(len(columns)), 2))):
        return None, None
    count = bin_count(min(map(len, rows)))
    real, synthetic = (
        comparison.scales.bins(side, name, columns, some, count)
        for side, some in zip(comparison.sides, rows, strict=True)
    )
    joints = count_joints(Binned(real, real), Binned(synthetic, synthetic), pairs, [folds])
    names = [(columns[left], columns[right]) for left, right in pairs]
    scores = score_pairs(joints, names, comparison.size_ratio(len(rows[0]), len(rows[1]), name))
    if not comparison.settings.full:
        return scores, None
    matrices = np.zeros((2, len(columns), len(columns)))
    matrices[:, *np.transpose(pairs)] = cramers_v(joints.real_totals), cramers_v(joints.synthetic)
    first, second = (matrices + matrices.transpose(0, 2, 1) + np.eye(len(columns))).round(2).tolist()
    return scores, HeatMap(columns=tuple(columns), real=first, synthetic=second)


def _sequence(comparison: Comparison, name: str, limit: int) -> Pairs | None:
    """Each column against its own value in the row before."""
    previous = [side.previous_rows(name) for side in comparison.sides]
    rows = [
        side.sample(name, limit, np.flatnonzero(before >= 0))
        for side, before in zip(comparison.sides, previous, strict=True)
    ]
    if not all(map(len, rows)):
        return None
    columns, count = list(comparison.scales.of(name)), bin_count(min(map(len, rows)))
    real, synthetic = (
        Binned(*(comparison.scales.bins(side, name, columns, end, count) for end in (some, before[some])))
        for side, some, before in zip(comparison.sides, rows, previous, strict=True)
    )
    pairs = [(index, index) for index in range(len(columns))]
    joints = count_joints(real, synthetic, pairs, [comparison.real.folds(name, rows[0])])
    names = [(column, f"previous {column}") for column in columns]
    return score_pairs(joints, names, comparison.size_ratio(len(rows[0]), len(rows[1]), name))


def _child_counts(comparison: Comparison, name: str, key: ForeignKey) -> ChildCounts:
    child, parent = comparison.schema.tables[name], comparison.schema.tables[key.parent]
    rows = [side.sample(key.parent, MAX_PARENTS) for side in comparison.sides]
    real, synthetic = (
        side.child_counts(name, key)[some].astype(float) for side, some in zip(comparison.sides, rows, strict=True)
    )
    ratio = comparison.size_ratio(len(real), len(synthetic), key.parent)
    if parent.synthesize:
        score = between_numbers(real, synthetic, comparison.real.folds(key.parent, rows[0]), ratio)
    else:
        score = _lookup_use(comparison, name, key)
        synthetic = (synthetic * comparison.real.size(name) / comparison.synthetic.size(name)).round()
    holders = comparison.real.holders(key.parent)[rows[0]]
    samples = bars.Samples(real, synthetic, holders, comparison.settings.min_subjects)
    return ChildCounts(
        table=name,
        label=f"{name} per {link_label(key.parent, key, child)}",
        distance=score,
        bars=bars.histogram(samples) if comparison.settings.full else (),
    )


def _lookup_use(comparison: Comparison, name: str, key: ForeignKey) -> Distance:
    """A copied table keeps its size at any scale, so compare its rows, busiest first, by their share of children."""
    rows = [side.sample(name, comparison.settings.max_rows) for side in comparison.sides]
    real, synthetic = (
        follow(side.parents(name, key)[some], np.argsort(np.argsort(-side.child_counts(name, key)))) + 1
        for side, some in zip(comparison.sides, rows, strict=True)
    )
    folds = comparison.real.folds(name, rows[0])
    return between_codes(real, synthetic, folds, comparison.size_ratio(len(real), len(synthetic), name))

"""Fidelity of family sizes: the Kolmogorov-Smirnov distance between child counts. One pass a foreign key."""

import numpy as np

from tablekin.evaluation.comparison import Comparison
from tablekin.evaluation.fidelity.distances import between_codes, between_numbers
from tablekin.evaluation.report import bars
from tablekin.evaluation.scores import ChildCounts, Distance
from tablekin.evaluation.structure import link_label
from tablekin.schema import ForeignKey
from tablekin.tables.keys import follow

MAX_PARENTS = 200_000


def score_child_counts(comparison: Comparison) -> tuple[ChildCounts, ...]:
    return tuple(
        _child_counts(comparison, name, key)
        for name in comparison.generated
        for key in comparison.schema.tables[name].foreign_keys
        if comparison.has_rows(key.parent)
    )


def _child_counts(comparison: Comparison, name: str, key: ForeignKey) -> ChildCounts:
    child, parent = comparison.schema.tables[name], comparison.schema.tables[key.parent]
    rows = [view.sample(key.parent, MAX_PARENTS) for view in comparison.views]
    real, synthetic = (
        view.child_counts(name, key)[some].astype(float) for view, some in zip(comparison.views, rows, strict=True)
    )
    ratio = comparison.size_ratio(len(real), len(synthetic), key.parent)
    if parent.synthesize:
        score = between_numbers(real, synthetic, comparison.real.folds(key.parent, rows[0]), ratio)
    else:
        score = _lookup_use(comparison, name, key)
        synthetic = (synthetic * comparison.real.size(name) / comparison.synthetic.size(name)).round()
    statistics = comparison.scales.statistics(key.parent, rows[0], real)
    return ChildCounts(
        table=name,
        label=f"{name} per {link_label(key.parent, key, child)}",
        distance=score,
        bars=bars.histogram(statistics, synthetic) if comparison.settings.full else (),
    )


def _lookup_use(comparison: Comparison, name: str, key: ForeignKey) -> Distance:
    """A copied table keeps its size at any scale, so compare its rows, busiest first, by their share of children."""
    rows = [view.sample(name, comparison.settings.max_rows) for view in comparison.views]
    real, synthetic = (
        follow(view.parents(name, key)[some], np.argsort(np.argsort(-view.child_counts(name, key)))) + 1
        for view, some in zip(comparison.views, rows, strict=True)
    )
    folds = comparison.real.folds(name, rows[0])
    return between_codes(real, synthetic, folds, comparison.size_ratio(len(real), len(synthetic), name))

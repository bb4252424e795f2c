"""Train on synthetic, test on real (TSTR), beside a model trained on real rows. Two fits of gradient boosting."""

from typing import NamedTuple

import numpy as np

from tablekin.evaluation.boosting import fit_trees
from tablekin.evaluation.comparison import Comparison, RowSubset
from tablekin.evaluation.database_view import FOLDS
from tablekin.evaluation.estimates import auc
from tablekin.evaluation.features import Feature, matrix, row_features
from tablekin.evaluation.fidelity.distances import rounded
from tablekin.evaluation.scales import Quantity
from tablekin.evaluation.scores import Utility
from tablekin.tables import chunks
from tablekin.tables.keys import positions

MAX_ROWS = 10_000
FEWEST_ROWS = 30
MAX_CLASSES = 10


class Examples(NamedTuple):
    """The inputs and targets of a model."""

    features: list[Feature]
    targets: np.ndarray


def score_utility(comparison: Comparison, name: str, column: str) -> Utility | None:
    """None where there are too few rows, no other column, or a target that never varies."""
    training, test = comparison.training, comparison.unseen
    tested_on_unseen = len(test.of(name)) >= FEWEST_ROWS
    if not tested_on_unseen:
        quarter = chunks.gather(
            lambda span: comparison.real.folds(name, positions(span)) < FOLDS // 4, comparison.real.size(name)
        )
        training, test = RowSubset(comparison.real, {name: ~quarter}), RowSubset(comparison.real, {name: quarter})
    size = min(MAX_ROWS, len(training.of(name)), comparison.synthetic.size(name))
    real, synthetic = (
        _examples(comparison, rows, name, column, size) for rows in (training, RowSubset(comparison.synthetic, {}))
    )
    unseen = _examples(comparison, test, name, column, MAX_ROWS)
    fewest = min(len(each.targets) for each in (real, synthetic, unseen))
    if fewest < FEWEST_ROWS or not real.features or not np.ptp(unseen.targets):
        return None
    ordered = isinstance(comparison.scales.of(name)[column], Quantity)
    measure = _r_squared if ordered else _mean_auc
    return Utility(
        table=name,
        column=column,
        metric="R²" if ordered else "AUC",
        real=rounded(measure(real, unseen)),
        synthetic=rounded(measure(synthetic, unseen)),
        guessing=0 if ordered else 0.5,
        training_rows=len(real.targets),
        test_rows=len(unseen.targets),
        tested_on_unseen=tested_on_unseen,
    )


def _examples(comparison: Comparison, among: RowSubset, name: str, column: str, size: int) -> Examples:
    rows = among.view.sample(name, size, among.of(name))
    targets = comparison.scales.values(among.view, name, column, rows)
    if not isinstance(comparison.scales.of(name)[column], Quantity):
        targets = np.minimum(targets, MAX_CLASSES - 1)
    known, parents = ~np.isnan(targets), list(comparison.schema.tables[name].foreign_keys)
    return Examples(
        row_features(comparison, comparison.scales, among.view, name, rows[known], parents, MAX_ROWS, without=column),
        targets[known],
    )


def _r_squared(training: Examples, test: Examples) -> float:
    model = fit_trees(matrix(training.features), training.targets, classify=False)
    return model.score(matrix(test.features), test.targets)


def _mean_auc(training: Examples, test: Examples) -> float:
    """Each class against the rest. One that training lacks cannot be told from the others."""
    chances = {}
    if np.ptp(training.targets):
        model = fit_trees(matrix(training.features), training.targets, classify=True)
        chances = dict(zip(model.classes_, model.predict_proba(matrix(test.features)).T, strict=True))
    members = {label: test.targets == label for label in np.unique(test.targets)}
    aucs = [
        auc(chances[label][rows], chances[label][~rows]) if label in chances else 0.5 for label, rows in members.items()
    ]
    return float(np.mean(aucs))

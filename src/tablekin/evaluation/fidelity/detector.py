"""A classifier two-sample test: how well gradient boosting tells synthetic rows from real ones.

One model is fitted for each table. Permutation importance, at one prediction a feature, says what it goes by.
"""

import numpy as np

from tablekin.evaluation.boosting import Model, fit_trees
from tablekin.evaluation.comparison import Comparison
from tablekin.evaluation.database_view import DatabaseView
from tablekin.evaluation.estimates import at_least, auc, auc_error, estimate
from tablekin.evaluation.features import Feature, matrix, row_features
from tablekin.evaluation.fidelity.distances import rounded
from tablekin.evaluation.privacy.hashes import hash_rows
from tablekin.evaluation.scores import Detection, FeatureImportance
from tablekin.evaluation.structure import learned_columns
from tablekin.schema import ForeignKey
from tablekin.tables import chunks
from tablekin.tables.keys import positions

MAX_TABLES = 12
MAX_ROWS = 4_000
FEWEST_ROWS = 50
FEWEST_PARENTS = 40
MAX_GENERATED_PARENTS = 3
PROBED_ROWS = 400
LISTED_FEATURES = 3
SMALLEST_DROP = 0.01


def score_detection(comparison: Comparison) -> tuple[Detection, ...]:
    largest = sorted(comparison.generated, key=comparison.real.size, reverse=True)[:MAX_TABLES]
    return tuple(found for name in comparison.generated if name in largest and (found := _detect(comparison, name)))


def _detect(comparison: Comparison, name: str) -> Detection | None:
    parents = _parents(comparison, name)
    halves = [_halves(view, name, parents) for view in comparison.views]
    training, test = (min(MAX_ROWS, *(len(half[index]) for half in halves)) for index in (0, 1))
    if min(training, test) < FEWEST_ROWS:
        return None
    rows = [np.r_[first[:training], second[:test]] for first, second in halves]
    features, theirs = (
        row_features(comparison, view, name, some, parents) for view, some in zip(comparison.views, rows, strict=True)
    )
    if not features:
        return None
    real, synthetic = matrix(features), matrix(theirs)
    model = fit_trees(
        features, np.r_[real[:training], synthetic[:training]], np.repeat([0, 1], training), classify=True
    )
    real, synthetic = real[training:], synthetic[training:]
    value = auc(model.decision_function(synthetic), model.decision_function(real))
    independent = (
        _independent(view, name, some[training:], parents) for view, some in zip(comparison.views, rows, strict=True)
    )
    score = estimate(value, auc_error(*independent))
    random = comparison.real.random("giveaways")
    giveaways = _permutation_importance(model, features, real, synthetic, random) if at_least(score) > 0.5 else ()
    return Detection(table=name, rows=2 * test, auc=score, giveaways=giveaways)


def _parents(comparison: Comparison, name: str) -> list[ForeignKey]:
    """The parents that the detector sees. With only a few rows to a table, it would learn those rows by heart."""
    keys = [key for key in comparison.schema.tables[name].foreign_keys if comparison.scales.of(key.parent)]
    copied = [key for key in keys if not comparison.schema.tables[key.parent].synthesize]
    many = [key for key in keys if min(view.size(key.parent) for view in comparison.views) >= FEWEST_PARENTS]
    return [key for key in many if key not in copied][:MAX_GENERATED_PARENTS] + copied


def _halves(view: DatabaseView, name: str, parents: list[ForeignKey]) -> tuple[np.ndarray, np.ndarray]:
    """Rows to train and to test on that share no subject and no generated parent, so recognising one earns nothing."""
    half = _half(view, name)
    usable = np.ones(len(half), bool)
    for key in parents:
        if view.schema.tables[key.parent].synthesize:
            above, theirs = view.parents(name, key), np.append(_half(view, key.parent), np.uint8(0))
            for span in chunks.spans(len(half)):
                usable[span] &= (above[span] < 0) | (theirs[above[span]] == half[span])
    first, second = (_some(np.flatnonzero(usable & (half == which)), view.random("detector")) for which in (0, 1))
    return first, second


def _some(rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    random.shuffle(rows)
    return rows[:MAX_ROWS].copy()


def _half(view: DatabaseView, name: str) -> np.ndarray:
    """0 or 1 for each row, by subject.

    A natural key, such as a team and a year, recurs in both databases. It gets the same half on both, or the detector
    would learn it as real and be tested on it as synthetic, which flatters the generator.
    """
    halves = chunks.gather(lambda span: (view.folds(name, positions(span)) % 2).astype(np.uint8), view.size(name))
    subject = view.schema.tables[name].subject or name
    key = view.schema.tables[subject].primary_key
    if key and set(key) <= set(learned_columns(view.schema.tables[subject])):
        hashes, subjects = hash_rows(view, subject, key), view.subjects(name)
        for span in chunks.spans(len(halves)):
            linked = subjects[span] < len(hashes)
            halves[span][linked] = hashes[subjects[span][linked]] >> np.uint64(63)
    return halves


def _independent(view: DatabaseView, name: str, rows: np.ndarray, parents: list[ForeignKey]) -> int:
    """The fewest subjects or generated parents that these rows come from."""
    groups = [view.parents(name, key) for key in parents if view.schema.tables[key.parent].synthesize]
    return min(
        len(np.unique(each[rows][each[rows] >= 0])) + int((each[rows] < 0).sum())
        for each in [view.subjects(name), *groups]
    )


def _permutation_importance(
    model: Model, features: list[Feature], real: np.ndarray, synthetic: np.ndarray, random: np.random.Generator
) -> tuple[FeatureImportance, ...]:
    """The features without which the AUC falls most."""
    rows = np.r_[real[:PROBED_ROWS], synthetic[:PROBED_ROWS]]
    shuffled, variants = random.permutation(rows), np.tile(rows, (len(features) + 1, 1, 1))
    for index in range(len(features)):
        variants[index, :, index] = shuffled[:, index]
    scores = model.decision_function(variants.reshape(-1, len(features))).reshape(len(variants), 2, -1)
    aucs = np.array([auc(theirs, ours) for ours, theirs in scores])
    drops = aucs[-1] - aucs[:-1]
    top = [index for index in np.argsort(-drops)[:LISTED_FEATURES] if drops[index] >= SMALLEST_DROP]
    return tuple(FeatureImportance(feature=features[index].label, auc_drop=rounded(drops[index])) for index in top)

"""A classifier two-sample test: how well gradient boosting tells synthetic rows from real ones.

It is cross-validated in groups, at up to six fits a table. Permutation importance, at one prediction a feature, says
what it goes by.

A generator's rows resemble the very subjects that it learned from. A classifier that recognises subjects then takes the
real ones that it is tested on for synthetic, and scores too low. So it is tried with and without the generated parents'
columns, by which it recognises them most, and also on unseen subjects. The highest score, less its error, counts.
"""

from itertools import compress
from typing import NamedTuple

import numpy as np

from tablekin.evaluation.boosting import Model, fit_trees
from tablekin.evaluation.comparison import Comparison, RowSubset
from tablekin.evaluation.database_view import DatabaseView
from tablekin.evaluation.estimates import EXAMPLES, at_least, auc, auc_error, estimate
from tablekin.evaluation.features import RELATED_COLUMNS, matrix, row_features
from tablekin.evaluation.fidelity.distances import rounded
from tablekin.evaluation.joined_columns import parent_columns
from tablekin.evaluation.privacy.hashes import hash_rows
from tablekin.evaluation.scales import PooledScales
from tablekin.evaluation.scores import Detection, Estimate, FeatureImportance
from tablekin.evaluation.structure import learned_columns
from tablekin.schema import ForeignKey

MAX_TABLES = 30
MAX_ROWS = 20_000
FOLDS = 3
FEWEST_ROWS = 30  # to train on and to test on, of each database
PRECISE_ENOUGH = 0.012  # a standard error at which further folds are left out
FEWEST_PARENTS = 40
MAX_GENERATED_PARENTS = 3
PROBED_ROWS = 400
PROBED_FEATURES = 16  # at a time
LISTED_FEATURES = 3
SMALLEST_DROP = 0.01


class _Sample(NamedTuple):
    """Some rows of one database, with the groups that tie them together: their subjects, and each generated parent."""

    rows: np.ndarray
    labels: list[str]
    inputs: np.ndarray
    groups: np.ndarray  # (kinds of group, rows), with -1 for none
    folds: np.ndarray  # of each of those groups

    def split(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows to train on and to test on that share no group, so that recognising one earns nothing."""
        free = self.groups < 0
        training, test = ((chosen | free).all(axis=0) for chosen in (self.folds != fold, self.folds == fold))
        return np.flatnonzero(training), np.flatnonzero(test)

    def independent(self, rows: np.ndarray) -> int:
        return min(len(np.unique(each[each >= 0])) + int((each < 0).sum()) for each in self.groups[:, rows])


class _Trial(NamedTuple):
    """One fold's model, the inputs that it was tested on, and its result."""

    model: Model
    labels: list[str]
    real: np.ndarray
    synthetic: np.ndarray
    auc: float
    independent: tuple[int, int]  # groups among the real and the synthetic rows
    examples: tuple[int, ...]  # the synthetic rows that it is surest of


def score_detection(comparison: Comparison) -> tuple[Detection, ...]:
    largest = sorted(comparison.generated, key=comparison.real.size, reverse=True)[:MAX_TABLES]
    scales = PooledScales(*comparison.views, comparison.settings.max_rows)
    found = (_detect(comparison, scales, name) for name in comparison.generated if name in largest)
    return tuple(filter(None, found))


def _detect(comparison: Comparison, scales: PooledScales, name: str) -> Detection | None:
    parents, (training, unseen) = _parents(comparison, name), (comparison.training, comparison.unseen)
    # A holdout that is large enough takes the real rows' place.
    subsets = [unseen] if 2 * len(unseen.of(name)) >= len(training.of(name)) else [training, unseen]
    size = min(MAX_ROWS, comparison.settings.max_rows, len(subsets[0].of(name)), comparison.synthetic.size(name))
    if size < FOLDS * FEWEST_ROWS:
        return None
    samples = (
        _sample(comparison, scales, each, name, size, parents)
        for each in (RowSubset(comparison.synthetic, {}), *subsets)
    )
    if not (usable := [each for each in samples if each]):  # no column is learned
        return None
    synthetic, *real = usable
    generated = [key for key in parents if comparison.schema.tables[key.parent].synthesize]
    inherited = {each.label for each in parent_columns(comparison, name, generated, RELATED_COLUMNS)}
    own = np.array([label not in inherited for label in synthetic.labels])
    choices = [np.ones_like(own), own] if 0 < own.sum() < len(own) else [np.ones_like(own)]
    if not (
        results := [trials for chosen in choices for trials in _cross_validated(synthetic, real, chosen) if trials]
    ):
        return None
    trials = max(results, key=lambda each: _score(each).value - _score(each).error)
    first, score = trials[0], _score(trials)
    return Detection(
        table=name,
        rows=sum(len(each.real) + len(each.synthetic) for each in trials),
        auc=score,
        giveaways=_permutation_importance(first, comparison.real.random("giveaways")) if at_least(score) > 0.5 else (),
        examples=first.examples,
    )


def _sample(
    comparison: Comparison, scales: PooledScales, among: RowSubset, name: str, size: int, parents: list[ForeignKey]
) -> _Sample | None:
    view = among.view
    rows = view.sample(name, size, among.of(name))
    if len(rows) < FEWEST_ROWS or not (features := row_features(comparison, scales, view, name, rows, parents, size)):
        return None
    return _Sample(rows, [each.label for each in features], matrix(features), *_groups(view, name, rows, parents))


def _cross_validated(synthetic: _Sample, real: list[_Sample], chosen: np.ndarray) -> list[list[_Trial]]:
    """With the `chosen` features, the trials on each real sample. Only the first is trained on."""
    labels, trials = list(compress(synthetic.labels, chosen)), [list[_Trial]() for _ in real]
    for fold in range(FOLDS):
        (ours, _), (theirs, test) = real[0].split(fold), synthetic.split(fold)
        if min(map(len, (ours, theirs, test))) < FEWEST_ROWS:
            continue
        inputs = np.r_[real[0].inputs[ours], synthetic.inputs[theirs]][:, chosen]
        model = fit_trees(inputs, np.repeat([0, 1], [len(ours), len(theirs)]), classify=True)
        scores = model.decision_function(tested := synthetic.inputs[test][:, chosen])
        examples = tuple(np.sort(synthetic.rows[test[np.argsort(-scores)[:EXAMPLES]]]).tolist())
        for sample, found in zip(real, trials, strict=True):
            if len(rows := sample.split(fold)[1]) >= FEWEST_ROWS // FOLDS:
                inputs, independent = (
                    sample.inputs[rows][:, chosen],
                    (sample.independent(rows), synthetic.independent(test)),
                )
                value = auc(scores, model.decision_function(inputs))
                found.append(_Trial(model, labels, inputs, tested, value, independent, examples))
        if all(each and _score(each).error < PRECISE_ENOUGH for each in trials):
            break
    return trials


def _score(trials: list[_Trial]) -> Estimate:
    sizes = np.array([each.independent for each in trials])
    return estimate(np.average([each.auc for each in trials], weights=sizes.min(axis=1)), auc_error(*sizes.sum(axis=0)))


def _parents(comparison: Comparison, name: str) -> list[ForeignKey]:
    """The parents that the detector sees. With only a few rows to a table, it would memorise those rows."""
    keys = [key for key in comparison.schema.tables[name].foreign_keys if comparison.scales.of(key.parent)]
    copied = [key for key in keys if not comparison.schema.tables[key.parent].synthesize]
    many = [key for key in keys if min(view.size(key.parent) for view in comparison.views) >= FEWEST_PARENTS]
    return [key for key in many if key not in copied][:MAX_GENERATED_PARENTS] + copied


def _groups(
    view: DatabaseView, name: str, rows: np.ndarray, parents: list[ForeignKey]
) -> tuple[np.ndarray, np.ndarray]:
    groups, folds = [view.subjects(name)[rows]], [_folds(view, name, rows)]
    for key in (key for key in parents if view.schema.tables[key.parent].synthesize):
        groups.append(view.parents(name, key)[rows])
        folds.append(_folds(view, key.parent, groups[-1]))
    return np.array(groups), np.array(folds)


def _folds(view: DatabaseView, name: str, rows: np.ndarray) -> np.ndarray:
    """By subject.

    A natural key, such as a team and a year, recurs in both databases. It gets the same fold in both, or the detector
    would learn it as real and be tested on it as synthetic, which flatters the generator.
    """
    subject, subjects = view.schema.tables[name].subject or name, view.subjects(name)[rows]
    folds, key = view.folds(name, rows) % FOLDS, view.schema.tables[subject].primary_key
    if key and set(key) <= set(learned_columns(view.schema.tables[subject])):
        linked = subjects < view.size(subject)
        folds[linked] = (hash_rows(view, subject, key)[subjects[linked]] >> np.uint64(32)) % np.uint64(FOLDS)
    return folds


def _permutation_importance(trial: _Trial, random: np.random.Generator) -> tuple[FeatureImportance, ...]:
    """The features without which the AUC falls most."""
    model, labels, real, synthetic, *_ = trial
    size = min(len(real), len(synthetic), PROBED_ROWS)
    rows = np.r_[random.choice(real, size, replace=False), random.choice(synthetic, size, replace=False)]
    shuffled, aucs = random.permutation(rows), []
    # The last variant has no feature shuffled.
    is_shuffled = np.eye(len(labels) + 1, len(labels), dtype=bool)[:, None]
    for start in range(0, len(is_shuffled), PROBED_FEATURES):
        variants = np.where(is_shuffled[start : start + PROBED_FEATURES], shuffled, rows)
        scores = model.decision_function(variants.reshape(-1, len(labels))).reshape(len(variants), 2, size)
        aucs += [auc(theirs, ours) for ours, theirs in scores]
    drops = aucs[-1] - np.array(aucs[:-1])
    top = [index for index in np.argsort(-drops)[:LISTED_FEATURES] if drops[index] >= SMALLEST_DROP]
    return tuple(FeatureImportance(feature=labels[index], auc_drop=rounded(drops[index])) for index in top)

"""Fidelity of texts and documents: their lengths, and a classifier two-sample test on their words.

The classifier is logistic regression on TF-IDF of words and pairs of words, cross-validated by subject, on a sample.
Of a document it sees only the keys and the types, as the leaves are scored as columns.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.evaluation.comparison import Comparison, RowSubset
from tablekin.evaluation.estimates import auc, auc_error, estimate
from tablekin.evaluation.fidelity.distances import between_numbers
from tablekin.evaluation.report import bars
from tablekin.evaluation.scores import Estimate, TextScore
from tablekin.kinds import Kind
from tablekin.storage.rendering import render
from tablekin.storage.value_formats.texts import is_text, lengths

MAX_COLUMNS = 24
MAX_TEXTS = {Kind.LANGUAGE: 4000, Kind.JSON: 2000, Kind.TEXT: 300}  # made-up text is told apart at a glance
FEWEST_TEXTS, ENOUGH_UNSEEN = 60, 300
LONGEST = 2000  # characters that the detector reads
FOLDS = 3
SHAPES = [
    (r'"((?:[^"\\]|\\.)*)"(\s*:)?', "\x00\\1\x01\\2"),
    ("\x00[^\x00]*\x01([^:]|$)", r" string \1"),
    (r"-?\d[\d.eE+-]*", " number "),
]


def score_texts(as_delivered: Comparison, rewritten: Comparison) -> tuple[TextScore, ...]:
    """Documents are scored whole, and texts wherever they lie. Learned ones come first."""
    found = [(as_delivered, *each) for each in _columns(as_delivered) if each[2] == Kind.JSON]
    found += [(rewritten, *each) for each in _columns(rewritten) if each[2] != Kind.JSON]
    found.sort(key=lambda each: list(MAX_TEXTS).index(each[3]))
    return tuple(filter(None, (_score(*each) for each in found[:MAX_COLUMNS])))


def _columns(comparison: Comparison) -> Iterator[tuple[str, str, Kind]]:
    for name in comparison.generated:
        for column, kind in comparison.schema.tables[name].columns.items():
            type = comparison.real.column(name, column, np.arange(0)).type
            if kind == Kind.JSON or (kind.is_content and is_text(type)):
                yield name, column, kind


def _score(comparison: Comparison, name: str, column: str, kind: Kind) -> TextScore | None:
    def texts(among: RowSubset, most: int) -> tuple[np.ndarray, pa.Array]:
        rows = among.view.sample(name, comparison.settings.max_rows, among.of(name))
        rows = among.view.sample(name, most, rows[among.view.column(name, column, rows).is_valid().to_numpy()])
        return rows, render(among.view.column(name, column, rows))

    most = MAX_TEXTS[Kind.LANGUAGE]
    (rows, real), (made_rows, made) = (texts(RowSubset(view, {}), most) for view in comparison.views)
    if not len(real) or not len(made):
        return None
    sizes, made_sizes = (lengths(each).astype(float) for each in (real, made))
    ratio = comparison.size_ratio(len(real), len(made), name)
    # A generator resembles the very texts that it learned, which would lower the score.
    other, (other_rows, others) = comparison.unseen.view, texts(comparison.unseen, most)
    if len(others) < ENOUGH_UNSEEN:
        other, other_rows, others = comparison.real, rows, real
    count, random = min(len(others), len(made), MAX_TEXTS[kind]), comparison.real.random("texts", name, column)
    ours, theirs = (random.permutation(len(each))[:count] for each in (others, made))
    subjects = other.subjects(name)[other_rows[ours]], comparison.synthetic.subjects(name)[made_rows[theirs]]
    return TextScore(
        table=name,
        column=column,
        kind=kind,
        lengths=between_numbers(sizes, made_sizes, comparison.real.folds(name, rows), ratio),
        bars=bars.histogram(comparison.scales.statistics(name, rows, sizes), made_sizes),
        texts=count,
        auc=_detect(others.take(ours), made.take(theirs), subjects, kind) if count >= FEWEST_TEXTS else None,
    )


def _detect(real: pa.Array, made: pa.Array, subjects: tuple[np.ndarray, np.ndarray], kind: Kind) -> Estimate | None:
    from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import
    from sklearn.linear_model import LogisticRegression

    texts = pc.utf8_slice_codeunits(pa.concat_arrays([real, made]), 0, LONGEST)
    for pattern, replacement in SHAPES if kind == Kind.JSON else ():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    groups = [np.unique(each, return_inverse=True)[1] for each in subjects]
    if min(counts := [each.max() + 1 for each in groups]) < FEWEST_TEXTS / FOLDS:
        return None
    try:
        features = TfidfVectorizer(ngram_range=(1, 2), min_df=3, sublinear_tf=True).fit_transform(texts.to_pylist())
    except ValueError:  # no word recurs
        return None
    is_made, folds, scores = np.repeat([False, True], len(real)), np.concatenate(groups) % FOLDS, []
    for test in (folds == fold for fold in range(FOLDS)):
        model = LogisticRegression(class_weight="balanced").fit(features[~test], is_made[~test])
        chances = model.decision_function(features[test])
        scores.append(auc(chances[is_made[test]], chances[~is_made[test]]))
    return estimate(np.mean(scores), auc_error(*counts))

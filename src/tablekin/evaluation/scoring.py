"""Runs the scores that the settings ask for."""

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from tablekin.evaluation.comparison import Comparison
from tablekin.evaluation.fidelity.child_counts import score_child_counts
from tablekin.evaluation.fidelity.relations import score_relations
from tablekin.evaluation.fidelity.within_tables import score_table
from tablekin.evaluation.privacy.dcr import measure_closeness, protected_subjects, subjects_among, warn_of_memorising
from tablekin.evaluation.privacy.exact_matches import measure_exact_matches
from tablekin.evaluation.report.learning import loss_curves
from tablekin.evaluation.scores import Detection, ExactMatches, Privacy, Scores, Utility
from tablekin.evaluation.settings import EvaluationSettings
from tablekin.evaluation.utility.target import check_target
from tablekin.evaluation.validity import check_validity, count_checks
from tablekin.evaluation.verdict import with_verdict
from tablekin.schema import Schema
from tablekin.tables import chunks
from tablekin.tables.keys import Database

if TYPE_CHECKING:
    from tablekin.training import TrainingMetrics

logger = logging.getLogger(__name__)


@chunks.releasing()
def score(
    real: Database,
    synthetic: Database,
    schema: Schema,
    settings: EvaluationSettings,
    seed: int,
    holdout: Database | None = None,
    held_out: dict[str, np.ndarray] | None = None,
    metrics: "Mapping[str, TrainingMetrics] | None" = None,
) -> Scores:
    """Compares `synthetic`, from any tool, with `real`. What is wrong with it is a finding and never an error.

    Subjects that training never saw come from `holdout`, a separate real database, or else from `held_out`, boolean
    masks over the rows of `real`. If synthetic subjects sit closer to the other ones, a warning is logged.
    """
    target = check_target(settings, schema)
    comparison = Comparison(real, synthetic, schema, settings, seed, holdout, held_out)
    detection, utility = _models(comparison, target) if settings.full or target else ((), None)
    faults = check_validity(real, synthetic, schema, settings.steered)
    scores = Scores(
        passed=False,
        findings=(),
        full=settings.full,
        steered=settings.steered,
        min_subjects=settings.min_subjects,
        database_schema=schema.public(),
        filtered=tuple(name for name, table in schema.tables.items() if table.where or table.fraction),
        checks=count_checks(schema, real),
        faults=tuple(fault for fault in faults if not (settings.steered and fault.kind == "extra column")),
        tables=tuple(score_table(comparison, name) for name in schema.tables),
        child_counts=score_child_counts(comparison),
        relations=score_relations(comparison) if settings.full else (),
        detection=detection,
        target=settings.target,
        utility=utility,
        privacy=_privacy(comparison),
        training=tuple(loss_curves(metrics or {})),
    )
    return with_verdict(scores)


def _models(comparison: Comparison, target: tuple[str, str] | None) -> tuple[tuple[Detection, ...], Utility | None]:
    # scikit-learn takes a second to import, which the quick scores must not pay.
    from threadpoolctl import threadpool_limits

    from tablekin.evaluation.fidelity.detector import score_detection
    from tablekin.evaluation.utility.score import score_utility

    with threadpool_limits(1, user_api="openmp"):
        detection = score_detection(comparison) if comparison.settings.full else ()
        utility = score_utility(comparison, *target) if target else None
    if target and not utility:
        table, column = target
        logger.warning("No utility score for column %r of table %r: too few rows, values or columns.", column, table)
    return detection, utility


def _privacy(comparison: Comparison) -> Privacy:
    about = protected_subjects(comparison)
    closeness = tuple(
        found for subject, tables in about.items() if (found := measure_closeness(comparison, subject, tables))
    )
    for each in closeness:
        warn_of_memorising(each)
    reuse: tuple[ExactMatches, ...] = ()
    if comparison.settings.full:
        reuse = tuple(
            each for subject, tables in about.items() for each in measure_exact_matches(comparison, subject, tables)
        )
    unseen = {subject: len(subjects_among(comparison.unseen, subject)) for subject in about}
    return Privacy(subjects=unseen, closeness=closeness, reuse=reuse)

"""Runs the scores that the settings ask for."""

import logging
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING

import numpy as np

from tablekin.evaluation.comparison import Comparison
from tablekin.evaluation.fidelity.child_counts import score_child_counts
from tablekin.evaluation.fidelity.relations import score_relations
from tablekin.evaluation.fidelity.texts import score_texts
from tablekin.evaluation.fidelity.within_tables import score_table
from tablekin.evaluation.privacy.attacks import run_attacks
from tablekin.evaluation.privacy.dcr import measure_closeness, warn_of_memorising
from tablekin.evaluation.privacy.exact_matches import measure_copies
from tablekin.evaluation.privacy.passages import measure_passages
from tablekin.evaluation.privacy.points import protected_subjects, sample_subjects, subjects_among
from tablekin.evaluation.privacy.trained import TrainedTable
from tablekin.evaluation.report.examples import with_examples
from tablekin.evaluation.report.learning import loss_curves
from tablekin.evaluation.scores import Attack, Closeness, Detection, Membership, Privacy, Scores, Utility
from tablekin.evaluation.settings import EvaluationSettings
from tablekin.evaluation.utility.target import check_target
from tablekin.evaluation.validity import allowing_for_chance, check_validity, count_checks
from tablekin.evaluation.verdict import with_verdict
from tablekin.rewriting import Rewritten, find_rewrites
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
    trained: Mapping[str, TrainedTable] | None = None,
    given: Collection[str] = (),
    rewritten: Rewritten | None = None,
    as_drawn: Callable[[Database], Database] | None = None,
) -> Scores:
    """Compares `synthetic`, from any tool, with `real`. What is wrong with it is a finding and never an error.

    Subjects that training never saw come from `holdout`, a separate real database, or else from `held_out`, boolean
    masks over the rows of `real`. If synthetic subjects sit closer to the other ones, a warning is logged. With the
    `trained` networks, the model is attacked too. `given` names the tables for which the user gave rows.

    Validity is of the tables as they are. All else is of their `rewritten` form, which by default is found here,
    and `as_drawn` undoes what was done to that form afterwards.
    """
    target = check_target(settings, schema)
    comparison = as_delivered = Comparison(real, synthetic, schema, settings, seed, holdout, held_out)
    tables, learned, rewrites = rewritten or find_rewrites(real, schema, settings.min_subjects)
    if rewrites.steps or as_drawn:
        unseen, drawn = holdout and rewrites.apply(holdout), (as_drawn or dict)(rewrites.apply(synthetic))
        comparison = Comparison(tables, drawn, learned, settings, seed, unseen, held_out)
    detection, utility = _models(comparison, target) if settings.full or target else ((), None)
    faults = check_validity(real, synthetic, schema, settings.steered)
    scores = Scores(
        passed=False,
        findings=(),
        full=settings.full,
        steered=settings.steered,
        min_subjects=settings.min_subjects,
        database_schema=learned.public(),
        filtered=tuple(name for name, table in schema.tables.items() if table.where or table.fraction),
        checks=count_checks(schema, real),
        faults=tuple(
            allowing_for_chance(as_delivered, fault)
            for fault in faults
            if not (settings.steered and fault.kind == "extra column")
        ),
        tables=tuple(score_table(comparison, name) for name in learned.tables),
        child_counts=score_child_counts(comparison),
        relations=score_relations(comparison) if settings.full else (),
        detection=detection,
        texts=score_texts(as_delivered, comparison) if settings.full else (),
        target=settings.target,
        utility=utility,
        privacy=_privacy(comparison, trained or {}, given),
        training=tuple(loss_curves(metrics or {})),
    )
    return with_examples(comparison, with_verdict(scores))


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


def _privacy(comparison: Comparison, trained: Mapping[str, TrainedTable], given: Collection[str]) -> Privacy:
    about, full, random = protected_subjects(comparison), comparison.settings.full, comparison.real.random
    closeness: list[Closeness] = []
    attacks: list[Attack] = []
    likelihood: list[Membership] = []
    for subject, tables in about.items():
        if points := sample_subjects(comparison, subject, tables):
            closeness.append(measure_closeness(points, random("ties", subject)))
            warn_of_memorising(closeness[-1])
            attacks += run_attacks(points, random("attacks", subject)) if full else ()
        if full and trained:
            from tablekin.evaluation.privacy.likelihood import attack_model  # torch takes seconds to import

            likelihood += attack_model(comparison, subject, tables, trained)
    reuse = [each for subject, tables in about.items() for each in measure_copies(comparison, subject, tables)]
    reuse += [each for tables in about.values() for name in tables for each in measure_passages(comparison, name)]
    return Privacy(
        subjects={subject: len(subjects_among(comparison.unseen, subject)) for subject in about},
        closeness=tuple(closeness),
        reuse=tuple(reuse),
        attacks=tuple(attacks),
        likelihood=tuple(likelihood),
        given=tuple(given),
    )

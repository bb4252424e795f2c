"""The nodes of the evaluation stage."""

import logging
from functools import partial

from tablekin import evaluation, ingest
from tablekin.evaluation import Scores
from tablekin.evaluation.settings import EvaluationSettings
from tablekin.ingest.settings import IngestSettings
from tablekin.origin import Origin
from tablekin.planning import Plan
from tablekin.planning.features.public_labels import is_public_series
from tablekin.rewriting import Rewritten
from tablekin.sampling import Sampled, moved_back
from tablekin.sampling.settings import SamplingSettings
from tablekin.schema import Schema
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.sql.sqlite_values import with_types
from tablekin.tables.keys import Database
from tablekin.tokenization import Parts, TableLayout
from tablekin.training import TrainedNetwork, TrainingMetrics

logger = logging.getLogger(__name__)


def check_target(schema: Schema, settings: EvaluationSettings) -> None:
    """Refuses a misspelt target. It needs the schema alone, so it runs before training."""
    evaluation.check_target(settings, schema)


def score(
    origin: Origin,
    schema: Schema,
    real: Database,
    synthetic: Database,
    holdout: Database,
    held_out: Database,
    plan: Plan | None,
    metrics: dict[str, TrainingMetrics],
    networks: dict[str, TrainedNetwork],
    layouts: dict[str, TableLayout],
    arranged: dict[str, Parts],
    examples: dict[str, Parts],
    sampled: dict[str, Sampled],
    settings: EvaluationSettings,
    selecting: IngestSettings,
    reading: ReadSettings,
    sampling: SamplingSettings,
    seed: int,
) -> Scores:
    """Compares the synthetic tables with the real ones, and with real rows that training never saw.

    Another tool's output has no plan, no held-out rows and nothing of training.
    """
    masks = {name: table["held_out"].to_numpy() for name, table in held_out.items()}
    unseen = ingest.select_holdout(holdout, real, schema, selecting, reading) if holdout else None
    settings = settings.model_copy(
        update={
            "steered": settings.steered or _is_steered(sampling),
            # The report calls rare what the model protected.
            "min_subjects": settings.min_subjects or (_protected(plan) if plan else EvaluationSettings().min_subjects),
        }
    )
    trained, rewritten = {}, None
    if plan:
        rewritten = Rewritten(plan.rewrites.apply(real), plan.database_schema, plan.rewrites)
        for name in plan.database_schema.tables:
            if is_public_series(plan.parts[name], plan.parts):
                continue
            source = plan.parts[name].source_table
            own = {
                part.label: layouts[source].parts[part.label] for part in plan.parts_of(source) if part.table == name
            }
            layout = layouts[source].model_copy(update={"parts": own})
            trained[name] = evaluation.TrainedTable(
                layout, networks[source], sampling.device, arranged[source], examples[source]
            )
    as_drawn = partial(moved_back, plan, sampled) if plan and sampling.until else None
    scores = evaluation.score(
        real, synthetic, schema, settings, seed, unseen, masks, metrics, trained, sampling.given, rewritten, as_drawn
    )
    return scores.model_copy(update={"source": origin.name})


def check(
    schema: Schema,
    proxies: Database,
    synthetic: Database,
    settings: EvaluationSettings,
    sampling: SamplingSettings,
    seed: int,
) -> Scores:
    """Checks the keys, rules and types of a private run's output, against the proxy rows."""
    quick = EvaluationSettings(steered=settings.steered or _is_steered(sampling), max_rows=settings.max_rows)
    scores = evaluation.score(proxies, synthetic, schema, quick, seed)
    return scores.model_copy(update={"ledger": schema.ledger, "of_proxies": True})


def compare(
    origin: Origin,
    schema: Schema,
    raw: Database,
    proxies: Database,
    synthetic: Database,
    holdout: Database,
    scores: Scores,
    settings: EvaluationSettings,
    selecting: IngestSettings,
    reading: ReadSettings,
    sampling: SamplingSettings,
    seed: int,
) -> Scores:
    """Compares a private run's output with the real rows. What they hold must not decide whether the run succeeds."""
    protected = {name: each.model_copy(update={"protect": each.is_proxy}) for name, each in schema.tables.items()}
    rare = settings.min_subjects or EvaluationSettings().min_subjects
    settings = settings.model_copy(update={"steered": scores.steered, "min_subjects": rare})
    try:
        raw, holdout = ({name: with_types(rows) for name, rows in each.items()} for each in (raw, holdout))
        real = ingest.select_holdout(raw, proxies, schema, IngestSettings(), reading)
        unseen = ingest.select_holdout(holdout, proxies, schema, selecting, reading) if holdout else None
        scores = evaluation.score(
            real, synthetic, Schema(tables=protected), settings, seed, unseen, given=sampling.given
        )
    except Exception as error:  # whatever it is, the real rows caused it
        logger.warning("The report compares the output with the proxy rows, and not with the real ones. %s", error)
    return scores.model_copy(update={"ledger": schema.ledger, "source": origin.name})


def _is_steered(sampling: SamplingSettings) -> bool:
    return bool(sampling.where or sampling.given or sampling.weights or sampling.until)


def _protected(plan: Plan) -> int:
    return max((part.min_subjects for part in plan.parts.values() if not part.copied), default=1)


def render_report(scores: Scores) -> str:
    """The scores as one self-contained page."""
    return evaluation.render_report(scores)

"""The nodes of the evaluation stage."""

from functools import partial

from tablekin import evaluation, ingest
from tablekin.evaluation import Scores
from tablekin.evaluation.settings import EvaluationSettings
from tablekin.ingest.settings import IngestSettings
from tablekin.origin import Origin
from tablekin.planning import Plan
from tablekin.rewriting import Rewritten
from tablekin.sampling import Sampled, moved_back
from tablekin.sampling.settings import SamplingSettings
from tablekin.schema import Schema
from tablekin.storage.read_settings import ReadSettings
from tablekin.tables.keys import Database
from tablekin.tokenization import Parts, TableLayout
from tablekin.training import TrainedNetwork, TrainingMetrics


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
            "steered": settings.steered or bool(sampling.where or sampling.given or sampling.weights or sampling.until),
            # The report calls rare what the model protected.
            "min_subjects": settings.min_subjects or (_protected(plan) if plan else EvaluationSettings().min_subjects),
        }
    )
    trained, rewritten = {}, None
    if plan:
        rewritten = Rewritten(plan.rewrites.apply(real), plan.database_schema, plan.rewrites)
        for name in plan.database_schema.tables:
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


def _protected(plan: Plan) -> int:
    return max((part.min_subjects for part in plan.parts.values() if not part.copied), default=1)


def render_report(scores: Scores) -> str:
    """The scores as one self-contained page."""
    return evaluation.render_report(scores)

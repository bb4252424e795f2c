from typing import Any

from tablekin import evaluation, ingest
from tablekin.evaluation import Scores
from tablekin.evaluation.settings import EvaluationSettings
from tablekin.ingest.settings import IngestSettings
from tablekin.pipelines.grouping import by_table
from tablekin.sampling.settings import SamplingSettings
from tablekin.schema import Schema
from tablekin.storage.read_settings import ReadSettings
from tablekin.tables.keys import Database


def check_target(schema: Schema, settings: EvaluationSettings) -> None:
    """Refuses a misspelt target. It needs the schema alone, so it runs before training."""
    evaluation.check_target(settings, schema)


def score(
    schema: Schema,
    holdout: Database,
    held_out: Database,
    settings: EvaluationSettings,
    selecting: IngestSettings,
    reading: ReadSettings,
    sampling: SamplingSettings,
    seed: int,
    names: list[str],
    *per_table: Any,
) -> Scores:
    """Compares the synthetic tables with the real ones, and with real rows that training never saw."""
    real, synthetic, metrics = by_table(names, *per_table)
    synthetic = {name: table for name, table in synthetic.items() if table is not None}
    metrics = {name: each for name, each in metrics.items() if each is not None}  # another tool's output has none
    masks = {name: table["held_out"].to_numpy() for name, table in held_out.items()}
    unseen = ingest.select_holdout(holdout, real, schema, selecting, reading) if holdout else None
    if sampling.where or sampling.given or sampling.weights:
        settings = settings.model_copy(update={"steered": True})
    return evaluation.score(real, synthetic, schema, settings, seed, unseen, masks or None, metrics)


def render_report(scores: Scores) -> str:
    """The scores as one self-contained page."""
    return evaluation.render_report(scores)

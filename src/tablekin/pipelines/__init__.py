"""The six stages as Kedro pipelines. Their graph depends on the tables' names, and not on their keys."""

from collections.abc import Mapping, Sequence

from kedro.pipeline import Pipeline

from tablekin.pipelines.evaluation import pipeline as evaluation
from tablekin.pipelines.ingest import pipeline as ingest
from tablekin.pipelines.ordering import pipeline as ordering
from tablekin.pipelines.sampling import pipeline as sampling
from tablekin.pipelines.tokenization import pipeline as tokenization
from tablekin.pipelines.training import pipeline as training

STAGES = ("ingest", "ordering", "tokenization", "training", "sampling", "evaluation")


def create_pipelines(
    tables: Sequence[str],
    entries: Mapping[str, str],
    parents_first: bool = False,
    with_text: bool = False,
    is_private: bool = False,
) -> dict[str, Pipeline]:
    """Each stage's pipeline, in order. `entries` names the catalog entry of each table that has its own."""
    return {
        "ingest": (ingest.create_private_pipeline if is_private else ingest.create_pipeline)(tables, entries),
        "ordering": ordering.create_pipeline(tables),
        "tokenization": tokenization.create_pipeline(tables, with_text),
        "training": training.create_pipeline(tables, parents_first, with_text=with_text),
        "sampling": sampling.create_pipeline(tables, with_text),
        "evaluation": evaluation.create_private_pipeline(tables) if is_private else evaluation.create_pipeline(),
    }

"""The six stages as Kedro pipelines. Their graph depends on the tables' names and on nothing else."""

from collections.abc import Mapping, Sequence

from kedro.pipeline import Pipeline

from tablekin.pipelines.evaluation import pipeline as evaluation
from tablekin.pipelines.ingest import pipeline as ingest
from tablekin.pipelines.ordering import pipeline as ordering
from tablekin.pipelines.sampling import pipeline as sampling
from tablekin.pipelines.tokenization import pipeline as tokenization
from tablekin.pipelines.training import pipeline as training
from tablekin.tables.slugs import slug


def create_pipelines(
    tables: Sequence[str], entries: Mapping[str, str], parents_first: bool = False
) -> dict[str, Pipeline]:
    """Each stage's pipeline, in order. `entries` names the catalog entry of each table that has its own."""
    slugs = [slug(table) for table in tables]
    return {
        "ingest": ingest.create_pipeline(slugs, {slug(table): entry for table, entry in entries.items()}),
        "ordering": ordering.create_pipeline(slugs),
        "tokenization": tokenization.create_pipeline(slugs),
        "training": training.create_pipeline(slugs, parents_first),
        "sampling": sampling.create_pipeline(slugs),
        "evaluation": evaluation.create_pipeline(slugs),
    }

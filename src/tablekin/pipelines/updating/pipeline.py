"""The two stages that differ in an update: ingest joins new rows to old ones, and training starts from old weights."""

from collections.abc import Mapping, Sequence

from kedro.pipeline import Pipeline

from tablekin.pipelines.ingest import pipeline as ingest
from tablekin.pipelines.naming import GPU, TABLE_NAME, database_node, dataset_of, each, table_node
from tablekin.pipelines.training import pipeline as training
from tablekin.pipelines.updating.nodes import carry_over, draw_replay, join
from tablekin.tables.slugs import slug
from tablekin.updating.earlier import Earlier

EARLIER, REPLAY, REPLAY_SETTINGS = "earlier_model", "replay", "params:replay"


def update_stages(earlier: Earlier, entries: Mapping[str, str], parents_first: bool) -> dict[str, Pipeline]:
    tables = [slug(table) for table in earlier.model.origin.tables]
    return {"ingest": _ingest(tables, earlier, entries), "training": _training(tables, parents_first)}


def _ingest(tables: Sequence[str], earlier: Earlier, entries: Mapping[str, str]) -> Pipeline:
    sources = {
        slug(ours): entries.get(theirs, dataset_of(theirs, "source")) for ours, theirs in earlier.sources.items()
    }
    settings = ["params:ingest", "params:read", "params:seed"]
    inputs = [EARLIER, REPLAY, "declarations", *settings, *each(list(sources), "raw")]
    nodes = [ingest.read_node(table, source) for table, source in sources.items()]
    nodes.append(database_node(ingest.STAGE, join, inputs, ingest.outputs(tables)))
    if not earlier.is_real:
        nodes.append(database_node(ingest.STAGE, draw_replay, [EARLIER, REPLAY_SETTINGS, "params:seed"], REPLAY, [GPU]))
    return Pipeline(nodes)


def _training(tables: Sequence[str], parents_first: bool) -> Pipeline:
    inputs, start = [TABLE_NAME, EARLIER, "plan", "vocabulary"], "{}__start"
    carrying = [table_node(training.STAGE, carry_over, table, inputs, start) for table in tables]
    return Pipeline([*carrying, *training.create_pipeline(tables, parents_first, start).nodes])

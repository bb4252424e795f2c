from collections.abc import Mapping

from kedro.pipeline import Node, Pipeline

from tablekin.pipelines.ingest import pipeline as ingest
from tablekin.pipelines.ingest.nodes import read
from tablekin.pipelines.naming import GPU, START, TABLE_NAME, database_node, dataset_of, each, table_node
from tablekin.pipelines.updating.nodes import carry_over, draw_replay, join
from tablekin.slugs import slug
from tablekin.updating.earlier import Earlier

EARLIER, REPLAY, REPLAY_SETTINGS = "earlier_model", "replay", "params:replay"


def for_update(stages: Mapping[str, Pipeline], earlier: Earlier, entries: Mapping[str, str]) -> dict[str, Pipeline]:
    """The same stages, where ingest joins new rows to old ones, and training starts from the earlier weights."""
    tables = [slug(table) for table in earlier.model.origin.tables]
    sources = {
        slug(ours): entries.get(theirs, dataset_of(theirs, "source")) for ours, theirs in earlier.sources.items()
    }
    reads = [node for node in ingest.create_pipeline(list(sources), sources).nodes if node.func is read]
    inputs = [
        EARLIER,
        REPLAY,
        "declarations",
        "params:ingest",
        "params:read",
        "params:seed",
        *each(list(sources), "raw"),
    ]
    joining = [database_node("ingest", join, inputs, ["origin", "schema", "profile", *each(tables, "typed")])]
    if not earlier.is_real:
        joining.append(database_node("ingest", draw_replay, [EARLIER, REPLAY_SETTINGS, "params:seed"], REPLAY, [GPU]))
    inputs = [TABLE_NAME, EARLIER, "plan", "vocabulary"]
    carrying = [table_node("training", carry_over, table, inputs, "{}__start") for table in tables]
    starts = {START.format(table): f"{table}__start" for table in tables}
    training = [_reading(starts, node) for node in stages["training"].nodes]
    return {**stages, "ingest": Pipeline([*reads, *joining]), "training": Pipeline([*carrying, *training])}


def _reading(renamed: Mapping[str, str], node: Node) -> Node:
    inputs, name = [renamed.get(name, name) for name in node.inputs], node.name.removeprefix(f"{node.namespace}.")
    return Node(node.func, inputs, node.outputs, name=name, namespace=node.namespace, tags=node.tags)

"""The stages that differ in an update: ingest joins new rows to old ones, and the others start from the old model."""

from collections.abc import Mapping

from kedro.pipeline import Pipeline

from tablekin.pipelines.ingest import pipeline as ingest
from tablekin.pipelines.naming import GPU, each
from tablekin.pipelines.ordering import pipeline as ordering
from tablekin.pipelines.training import pipeline as training
from tablekin.pipelines.updating.nodes import carry_over, draw_replay, join
from tablekin.pipelines.wiring import Inputs, database_node, table_node
from tablekin.updating.earlier import Earlier


def update_stages(earlier: Earlier, entries: Mapping[str, str], parents_first: bool) -> dict[str, Pipeline]:
    tables, inputs = (
        earlier.model.origin.tables,
        {"earlier": "earlier_model", "plan": "plan", "vocabulary": "vocabulary"},
    )
    carrying = Pipeline(table_node(training.STAGE, carry_over, table, inputs, "{}__start") for table in tables)
    return {
        "ingest": _ingest(earlier, entries),
        "ordering": ordering.create_pipeline(tables, updating=True),
        "training": carrying + training.create_pipeline(tables, parents_first, True, earlier.model.origin.learns_text),
    }


def _ingest(earlier: Earlier, entries: Mapping[str, str]) -> Pipeline:
    shared = {"earlier": "earlier_model", "seed": "params:seed"}
    inputs: Inputs = {**ingest.INPUTS, **shared, "replay": "replay", "raw": each(list(earlier.sources), "raw")}
    nodes = [ingest.read_node(ours, entries.get(theirs)) for ours, theirs in earlier.sources.items()]
    nodes.append(database_node(ingest.STAGE, join, inputs, ingest.OUTPUTS))
    if not earlier.is_real:
        drawing = shared | {"device": "params:sampling.device"}
        nodes.append(database_node(ingest.STAGE, draw_replay, drawing, "replay", [GPU]))
    return Pipeline(nodes)

"""Sampling: draws the database, gives each table the source's form, and exports them."""

from collections.abc import Sequence

from kedro.pipeline import Pipeline

from tablekin.pipelines.naming import GPU, SHARDED, each, whole
from tablekin.pipelines.sampling.nodes import check_request, export, restore, sample, write_texts
from tablekin.pipelines.wiring import database_node, table_node

STAGE = "sampling"


def create_pipeline(tables: Sequence[str], with_text: bool = False) -> Pipeline:
    shared = {"plan": "plan", "vocabulary": "vocabulary", "lookup_tables": "lookup_tables", "seed": "params:seed"}
    request = shared | {"given": "given", "added": "added", "settings": "params:sampling", "reading": "params:read"}
    drawing = request | {"networks": "networks", "checkpoint": "checkpoints"}
    writing = shared | {"sampled": whole("sampled"), "model": "language", "device": "params:sampling.device"}
    restoring = shared | {"sampled": whole("sampled")} | ({"texts": "texts"} if with_text else {})
    return Pipeline(
        [
            database_node(STAGE, check_request, request | {"destination": "destination"}, None),
            database_node(STAGE, sample, drawing, whole("sampled"), [GPU, SHARDED]),
            *[database_node(STAGE, write_texts, writing, "texts", [GPU])] * with_text,
            *(table_node(STAGE, restore, name, restoring, "{}__synthetic") for name in tables),
            database_node(
                STAGE, export, {"plan": "plan", "tables": each(tables, "synthetic")}, ["output", "synthetic"]
            ),
        ]
    )

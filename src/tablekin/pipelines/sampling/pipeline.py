from collections.abc import Sequence

from kedro.pipeline import Pipeline

from tablekin.pipelines.naming import (
    GPU,
    MODEL,
    SAMPLING_CHECKPOINT,
    SPREAD,
    TABLE_NAME,
    TABLE_NAMES,
    database_node,
    each,
    table_node,
)
from tablekin.pipelines.sampling.nodes import check_request, export, restore, sample

STAGE = "sampling"


def create_pipeline(tables: Sequence[str]) -> Pipeline:
    request = [*MODEL, "given", "params:sampling", "params:read", "params:seed"]
    sample_inputs = [*request, SAMPLING_CHECKPOINT, SPREAD, TABLE_NAMES, *each(tables, "network")]
    restore_inputs = [TABLE_NAME, "{}__sampled", *MODEL, "params:seed"]
    return Pipeline(
        [
            database_node(STAGE, check_request, [*request, "destination"], None),
            database_node(STAGE, sample, sample_inputs, each(tables, "sampled"), [GPU]),
            *(table_node(STAGE, restore, table, restore_inputs, "{}__synthetic") for table in tables),
            database_node(STAGE, export, ["plan", TABLE_NAMES, *each(tables, "synthetic")], "output"),
        ]
    )

from collections.abc import Sequence

from kedro.pipeline import Pipeline

from tablekin.pipelines.evaluation.nodes import check_target, render_report, score
from tablekin.pipelines.naming import TABLE_NAMES, database_node, each

STAGE = "evaluation"


def create_pipeline(tables: Sequence[str]) -> Pipeline:
    unseen = ["holdout", "held_out"]
    per_table = [*each(tables, "typed"), *each(tables, "synthetic"), *each(tables, "metrics")]
    settings = ["params:evaluation", "params:ingest", "params:read", "params:sampling", "params:seed"]
    inputs = ["schema", *unseen, *settings, TABLE_NAMES, *per_table]
    return Pipeline(
        [
            database_node(STAGE, check_target, ["schema", "params:evaluation"], None),
            database_node(STAGE, score, inputs, "scores"),
            database_node(STAGE, render_report, ["scores"], "report"),
        ]
    )

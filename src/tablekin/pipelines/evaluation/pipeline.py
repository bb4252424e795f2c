"""Evaluation: scores the synthetic tables, and writes the report."""

from collections.abc import Sequence

from kedro.pipeline import Pipeline

from tablekin.pipelines.evaluation.nodes import check, check_target, compare, render_report, score
from tablekin.pipelines.naming import each, whole
from tablekin.pipelines.wiring import database_node

STAGE = "evaluation"


def create_pipeline() -> Pipeline:
    shared = {"schema": "schema", "settings": "params:evaluation"}
    data = {name: name for name in ("origin", "plan", "synthetic", "holdout", "held_out", "metrics", "networks")}
    data |= {"layouts": whole("layout"), "arranged": whole("arranged"), "examples": whole("examples")}
    data |= {"sampled": whole("sampled")}
    settings = {"selecting": "params:ingest", "reading": "params:read", "sampling": "params:sampling"}
    inputs = shared | data | settings | {"real": whole("typed"), "seed": "params:seed"}
    return Pipeline(
        [
            database_node(STAGE, check_target, shared, None),
            database_node(STAGE, score, inputs, "scores"),
            database_node(STAGE, render_report, {"scores": "scores"}, "report"),
        ]
    )


def create_private_pipeline(tables: Sequence[str]) -> Pipeline:
    """`scores` decide whether the output is delivered, so they come from no real row. Only the report does."""
    shared = {"schema": "schema", "settings": "params:evaluation"}
    both = shared | {
        "proxies": whole("typed"),
        "synthetic": "synthetic",
        "sampling": "params:sampling",
        "seed": "params:seed",
    }
    data = {name: name for name in ("origin", "holdout", "scores")}
    settings = {"selecting": "params:ingest", "reading": "params:read"}
    return Pipeline(
        [
            database_node(STAGE, check_target, shared, None),
            database_node(STAGE, check, both, "scores"),
            database_node(STAGE, compare, {**both, **data, **settings, "raw": each(tables, "raw")}, "comparison"),
            database_node(STAGE, render_report, {"scores": "comparison"}, "report"),
        ]
    )

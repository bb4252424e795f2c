"""Ordering: measures each table's associations, and then makes the plan."""

from collections.abc import Sequence

from kedro.pipeline import Pipeline

from tablekin.pipelines.naming import each, whole
from tablekin.pipelines.ordering.nodes import associate, make_plan
from tablekin.pipelines.wiring import Inputs, database_node, table_node

STAGE = "ordering"


def create_pipeline(tables: Sequence[str], updating: bool = False) -> Pipeline:
    shared = {"schema": "schema", "order": "params:ordering", "seed": "params:seed"}
    measures = [
        table_node(STAGE, associate, table, shared | {"table": "typed@{}"}, "{}__associations") for table in tables
    ]
    planning = {
        "tables": whole("typed"),
        "settings": "params:planning",
        "privacy": "params:privacy",
        "weights": "params:training.weights",  # and not all of `training`, so that another effort needs no new plan
        **({"earlier": "earlier_model"} if updating else {}),
    }
    inputs: Inputs = {**shared, **planning, "associations": each(tables, "associations")}
    return Pipeline([*measures, database_node(STAGE, make_plan, inputs, "plan")])

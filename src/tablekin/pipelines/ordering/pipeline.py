from collections.abc import Sequence

from kedro.pipeline import Pipeline

from tablekin.pipelines.naming import EARLIER_PLAN, TABLE_NAME, TABLE_NAMES, WEIGHTS, database_node, each, table_node
from tablekin.pipelines.ordering.nodes import associate, make_plan

STAGE = "ordering"


def create_pipeline(tables: Sequence[str]) -> Pipeline:
    inputs = [TABLE_NAME, "{}__typed", "schema", "params:ordering", "params:seed"]
    associations = [table_node(STAGE, associate, table, inputs, "{}__associations") for table in tables]
    settings = ["params:ordering", "params:planning", "params:privacy", "params:seed", EARLIER_PLAN, WEIGHTS]
    per_table = [*each(tables, "typed"), *each(tables, "associations")]
    return Pipeline(
        [*associations, database_node(STAGE, make_plan, ["schema", *settings, TABLE_NAMES, *per_table], "plan")]
    )

from collections.abc import Sequence

from kedro.pipeline import Pipeline

from tablekin.pipelines.naming import CHECKPOINT, GPU, START, TABLE_NAMES, database_node, each, table_node
from tablekin.pipelines.training.nodes import train, train_parents_first

STAGE = "training"


def create_pipeline(tables: Sequence[str], parents_first: bool = False, start: str = START) -> Pipeline:
    """A node for each table. Keys never shape the graph, so children can wait for parents only within one node."""
    shared, own = ["params:training", "params:seed"], ["{}__layout", "{}__examples", start, CHECKPOINT]
    if parents_first:
        inputs = [*shared, TABLE_NAMES, *(name.format(table) for name in own for table in tables)]
        outputs = [*each(tables, "network"), *each(tables, "metrics")]
        tags = [GPU, *(f"table.{table}" for table in tables)]
        return Pipeline([database_node(STAGE, train_parents_first, inputs, outputs, tags)])
    inputs = [*shared, *own]
    return Pipeline(table_node(STAGE, train, table, inputs, ["{}__network", "{}__metrics"], [GPU]) for table in tables)

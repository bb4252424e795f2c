from collections.abc import Sequence

from kedro.pipeline import Pipeline

from tablekin.pipelines.naming import CHECKPOINT, GPU, START, table_node
from tablekin.pipelines.training.nodes import train


def create_pipeline(tables: Sequence[str]) -> Pipeline:
    inputs = ["{}__layout", "{}__examples", "params:training", "params:seed", START, CHECKPOINT]
    return Pipeline(
        table_node("training", train, table, inputs, ["{}__network", "{}__metrics"], [GPU]) for table in tables
    )

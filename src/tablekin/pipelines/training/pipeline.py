"""Training: a network for each table."""

from collections.abc import Sequence

from kedro.pipeline import Pipeline

from tablekin.pipelines.naming import GPU, each, whole
from tablekin.pipelines.training.nodes import collect, learn_language, train, train_parents_first
from tablekin.pipelines.wiring import Inputs, database_node, table_node, table_tag

STAGE = "training"
OUTPUTS = ["networks", "metrics"]


def create_pipeline(
    tables: Sequence[str], parents_first: bool = False, updating: bool = False, with_text: bool = False
) -> Pipeline:
    inputs = {"lexicon": "lexicon", "corpus": "corpus", "settings": "params:training", "seed": "params:seed"}
    text = Pipeline([database_node(STAGE, learn_language, inputs, "language", [GPU])] * with_text)
    return _of_tables(tables, parents_first, updating) + text


def _of_tables(tables: Sequence[str], parents_first: bool, updating: bool) -> Pipeline:
    """Keys never shape the graph, so children can wait for their parents only within one node."""
    shared = {"settings": "params:training", "seed": "params:seed", "checkpoint": "checkpoints"}
    if parents_first:
        starts = {"starts": each(tables, "start")} if updating else {}
        inputs: Inputs = {**shared, "layouts": whole("layout"), "examples": whole("examples"), **starts}
        return Pipeline([database_node(STAGE, train_parents_first, inputs, OUTPUTS, [GPU, *map(table_tag, tables)])])
    own = shared | {"layout": "layout@{}", "examples": "examples@{}"} | ({"start": "{}__start"} if updating else {})
    trained = {"networks": each(tables, "network"), "metrics": each(tables, "metrics")}
    nodes = [table_node(STAGE, train, table, own, ["{}__network", "{}__metrics"], [GPU]) for table in tables]
    return Pipeline([*nodes, database_node(STAGE, collect, trained, OUTPUTS)])

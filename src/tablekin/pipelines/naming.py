"""The names that pipelines and jobs share, and nodes that are named after their stage and table."""

from collections.abc import Callable, Sequence

from kedro.pipeline import Node

from tablekin.tables.slugs import slug

GPU = "gpu"
MODEL = ["plan", "vocabulary", "lookup_tables"]  # with each table's network, all that sampling needs
# What a run gives its nodes besides data. As `params:`, they stay out of the picture in kedro-viz.
TABLE_NAME, TABLE_NAMES = "params:name.{}", "params:table_names"
CHECKPOINT, START = "params:checkpoint.{}", "params:start.{}"
SAMPLING_CHECKPOINT, SPREAD = "params:sampling_checkpoint", "params:spread"
EARLIER_PLAN = "params:earlier_plan"  # that of a model which is updated, or None
# Earlier stages read these two alone, so that another effort does not make them run again.
WEIGHTS, COVERAGE = "params:training.weights", "params:training.validation"


def dataset_of(table: str, kind: str) -> str:
    """The name of one of a table's datasets, such as `people__typed`."""
    return f"{slug(table)}__{kind}"


def each(slugs: Sequence[str], kind: str) -> list[str]:
    """The same for every table, by its slug."""
    return [f"{table}__{kind}" for table in slugs]


def table_node(
    stage: str, func: Callable, table: str, inputs: list[str], outputs: str | list[str], tags: Sequence[str] = ()
) -> Node:
    """A node for one table. In `inputs` and `outputs`, `{}` stands for the table's slug."""
    return Node(
        func,
        [name.replace("{}", table) for name in inputs],
        outputs.format(table) if isinstance(outputs, str) else [name.format(table) for name in outputs],
        name=f"{func.__name__}_{table}",
        namespace=stage,
        tags=[f"table.{table}", *tags],
    )


def database_node(
    stage: str, func: Callable, inputs: list[str], outputs: str | list[str] | None, tags: Sequence[str] = ()
) -> Node:
    """A node for the whole database."""
    return Node(func, inputs, outputs, name=func.__name__, namespace=stage, tags=tags)

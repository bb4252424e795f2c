"""How tables, whose names may be anything, appear in the names of nodes, tags and datasets."""

import hashlib
import re
from collections.abc import Callable, Sequence
from typing import Any

from kedro.pipeline import Node

GPU = "gpu"
TABLE_NAMES = "params:table_names"
# What a run gives its nodes besides data. As `params:`, they stay out of the picture in kedro-viz.
CHECKPOINT, START = "params:checkpoint.{}", "params:start.{}"
SAMPLING_CHECKPOINT, SPREAD = "params:sampling_checkpoint", "params:spread"
EARLIER_PLAN = "params:earlier_plan"  # that of a model which is updated, or None
# Earlier stages read these two alone, so that another effort does not make them run again.
WEIGHTS, COVERAGE = "params:training.weights", "params:training.validation"
LONGEST_SLUG = 60


def slug(table: str) -> str:
    """The name in `[a-z0-9_]`, with a short hash where that changed it."""
    plain = re.sub(r"[^a-z0-9]+", "_", table.lower()).strip("_")[:LONGEST_SLUG]
    if plain and plain == table:
        return plain
    return f"{plain or 'table'}_{hashlib.blake2b(table.encode(errors='replace'), digest_size=3).hexdigest()}"


def each(slugs: Sequence[str], kind: str) -> list[str]:
    """One dataset name per table, such as `people__typed`."""
    return [f"{table}__{kind}" for table in slugs]


def by_table(names: Sequence[str], *values: Any) -> list[dict[str, Any]]:
    """Undoes `each`: runs of one value per table become dictionaries by table name."""
    starts = range(0, len(values), len(names))
    return [dict(zip(names, values[start : start + len(names)], strict=True)) for start in starts]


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

"""Makes Kedro nodes whose inputs are named by their function's arguments."""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any

from kedro.pipeline import Node

from tablekin.tables.slugs import slug

# Each argument's dataset. An argument with a dataset for each table gets their contents by table name.
Inputs = Mapping[str, str | Mapping[str, str]]


def database_node(
    stage: str, func: Callable, inputs: Inputs, outputs: str | list[str] | None, tags: Sequence[str] = ()
) -> Node:
    """A node for the whole database."""
    return Node(*_bound(func, inputs), outputs, name=func.__name__, namespace=stage, tags=tags)


def table_node(
    stage: str,
    func: Callable,
    table: str,
    inputs: Mapping[str, str],
    outputs: str | list[str],
    tags: Sequence[str] = (),
    verb: str | None = None,
) -> Node:
    """A node for one table, which `func` gets as `name`. In `inputs` and `outputs`, `{}` stands for its slug."""
    short = slug(table)
    return Node(
        *_bound(func, {argument: name.replace("{}", short) for argument, name in inputs.items()}, name=table),
        outputs.format(short) if isinstance(outputs, str) else [name.format(short) for name in outputs],
        name=f"{verb or func.__name__}_{short}",
        namespace=stage,
        tags=[table_tag(table), *tags],
    )


def table_tag(table: str) -> str:
    return f"table.{slug(table)}"


def _bound(func: Callable, inputs: Inputs, **constants: str) -> tuple[Callable, dict[str, str]]:
    """The function as Kedro calls it, with one keyword for each dataset, and those keywords."""
    single = {argument: name for argument, name in inputs.items() if isinstance(name, str)}
    by_table = {argument: names for argument, names in inputs.items() if not isinstance(names, str)}

    @wraps(func)
    def call(**loaded: Any) -> Any:
        gathered = {key: {table: loaded.pop(name) for table, name in names.items()} for key, names in by_table.items()}
        return func(**constants, **gathered, **loaded)

    return call, single | {name: name for names in by_table.values() for name in names.values()}

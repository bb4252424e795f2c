"""A node on its way to another process, and what comes back."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kedro.framework import project
from kedro.framework.hooks.manager import _NullPluginManager
from kedro.io import DataCatalog
from kedro.pipeline import Node
from kedro.runner import Task

from tablekin.orchestration.datasets import plain_errors
from tablekin.orchestration.resources import Usage, measure


class Outcome(NamedTuple):
    usage: Usage
    outputs: dict[str, Any] = {}  # those that only another process's memory holds


def can_travel(node: Node, catalog: DataCatalog) -> bool:
    """Open connections and the catalog's validators stay in this process."""
    validated = catalog.validator_specs
    names = (*node.inputs, *node.outputs)
    return not any(name in validated or getattr(catalog[name], "_SINGLE_PROCESS", False) for name in names)


@dataclass
class Parcel:
    """A node with its datasets. Calling it runs the node."""

    node: Node
    datasets: dict[str, Any]
    run_id: str | None
    package: str | None = field(default_factory=lambda: project.PACKAGE_NAME)

    @classmethod
    def of(cls, task: Task) -> "Parcel":
        node = task.node
        return cls(node, {name: task.catalog[name] for name in (*node.inputs, *node.outputs)}, task.run_id)

    def __call__(self) -> Outcome:
        if self.package and not project.PACKAGE_NAME:
            project.configure_project(self.package, preserve_logging=True)
        catalog = DataCatalog(self.datasets)
        # `parallel` makes the task register the project's hooks.
        task = Task(self.node, catalog, False, _NullPluginManager(), self.run_id, parallel=bool(self.package))  # type: ignore[arg-type]
        with plain_errors():
            usage = measure(task.execute)
        outputs = {name: catalog.load(name) for name in self.node.outputs if self.datasets[name]._EPHEMERAL}
        return Outcome(usage, outputs)

"""A node ready to run, here or in another process, and what comes back from there."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kedro.framework import project
from kedro.framework.hooks.manager import _NullPluginManager
from kedro.io import DataCatalog
from kedro.pipeline import Node
from kedro.runner import Task

from tablekin.orchestration.datasets import plain_errors
from tablekin.orchestration.lineage.graph import Graph
from tablekin.orchestration.provided import ViewDataset, views_in
from tablekin.orchestration.resources import Usage, measure
from tablekin.pipelines.shards import Map, shard_map


class Outcome(NamedTuple):
    """What a node cost, and those of its outputs that only another process's memory holds."""

    usage: Usage
    outputs: dict[str, Any] = {}


class NodeTask(Task):
    """Kedro's task, with inputs that are this node's own and a `map` for its shards."""

    own_inputs: dict[str, Any] = {}
    shard_map: Map = map

    def execute(self) -> Node:
        token = shard_map.set(self.shard_map)
        try:
            return super().execute()
        finally:
            shard_map.reset(token)

    def _collect_inputs_from_hook(self, node: Node, catalog: Any, inputs: dict, *rest: Any, **options: Any) -> dict:  # type: ignore[override]
        inputs = inputs | self.own_inputs
        return self.own_inputs | Task._collect_inputs_from_hook(node, catalog, inputs, *rest, **options)


def can_travel(node: Node, catalog: DataCatalog) -> bool:
    """Open connections and the catalog's validators stay in this process."""
    validated = catalog.validator_specs
    graph = Graph([node], views_in(catalog, (*node.inputs, *node.outputs)))
    names = (*graph.reads[node.name], *graph.writes[node.name])
    return not any(name in validated or getattr(catalog[name], "_SINGLE_PROCESS", False) for name in names)


@dataclass
class Parcel:
    """A task with its datasets, which can be sent to another process. Calling it runs the node."""

    node: Node
    datasets: dict[str, Any]
    views: dict[str, Any]
    writes: list[str]
    own_inputs: dict[str, Any]
    shard_map: Map
    run_id: str | None
    package: str | None = field(default_factory=lambda: project.PACKAGE_NAME)

    @classmethod
    def of(cls, task: NodeTask) -> "Parcel":
        node = task.node
        graph = Graph([node], views := views_in(task.catalog, (*node.inputs, *node.outputs)))
        datasets = {name: task.catalog[name] for name in (*graph.reads[node.name], *graph.writes[node.name])}
        return cls(node, datasets, views, graph.writes[node.name], task.own_inputs, task.shard_map, task.run_id)

    def __call__(self) -> Outcome:
        if self.package and not project.PACKAGE_NAME:
            project.configure_project(self.package, preserve_logging=True)
        catalog = DataCatalog(dict(self.datasets))
        for name, members in self.views.items():
            catalog[name] = ViewDataset(catalog, members)
        # `parallel` makes the task register the project's hooks.
        task = NodeTask(self.node, catalog, False, _NullPluginManager(), self.run_id, parallel=bool(self.package))  # type: ignore[arg-type]
        task.own_inputs, task.shard_map = self.own_inputs, self.shard_map
        with plain_errors():
            usage = measure(task.execute)
        return Outcome(usage, {name: catalog.load(name) for name in self.writes if self.datasets[name]._EPHEMERAL})

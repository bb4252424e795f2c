"""A pipeline's graph over the datasets that hold data. Each view is replaced by the datasets that it stands for."""

from collections.abc import Iterable, Mapping
from graphlib import TopologicalSorter

from kedro.pipeline import Node

from tablekin.pipelines.naming import View


class Graph:
    """The nodes by name, what each reads and writes, and an order in which they can run."""

    def __init__(self, nodes: Iterable[Node], views: Mapping[str, View]) -> None:
        self.views = views
        self.nodes = {node.name: node for node in nodes}
        self.reads = {name: self.stored(node.inputs) for name, node in self.nodes.items()}
        # A node that leads its inputs into a view does not write them.
        self.writes = {name: self.stored(node.outputs, self.reads[name]) for name, node in self.nodes.items()}
        self.producer = {dataset: name for name, datasets in self.writes.items() for dataset in datasets}
        self.parents = {
            name: list(dict.fromkeys(self.producer[each] for each in datasets if each in self.producer))
            for name, datasets in self.reads.items()
        }
        self.depth: dict[str, int] = {}
        for name in TopologicalSorter(self.parents).static_order():
            self.depth[name] = 1 + max(map(self.depth.__getitem__, self.parents[name]), default=0)
        self.order = list(self.depth)

    def with_ancestors(self, nodes: Iterable[str]) -> set[str]:
        found = set(nodes)
        for name in reversed(self.order):
            if name in found:
                found.update(self.parents[name])
        return found

    def with_descendants(self, nodes: Iterable[str]) -> set[str]:
        found = set(nodes)
        for name in self.order:
            if not found.isdisjoint(self.parents[name]):
                found.add(name)
        return found

    def stage(self, name: str) -> str:
        """A node of the user's that has no namespace is a stage by itself."""
        return self.nodes[name].namespace or name

    def stored(self, names: Iterable[str], without: Iterable[str] = ()) -> list[str]:
        """The datasets that these names stand for."""
        found: dict[str, None] = {}
        for name in names:
            view = self.views.get(name, name)
            found |= dict.fromkeys([view] if isinstance(view, str) else view.values())
        for name in without:
            found.pop(name, None)
        return list(found)

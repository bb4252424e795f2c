"""Which execution of each node a run builds on: the newest, or one that goes with the pinned versions.

One pass over the graph. With pins, a node's older executions are tried in turn.
"""

from collections import deque
from collections.abc import Collection, Iterator, Mapping

from tablekin.errors import TablekinError, unknown_name
from tablekin.orchestration.lineage.graph import Graph
from tablekin.orchestration.lineage.history import Execution, History
from tablekin.orchestration.provided import State
from tablekin.origin import DEMO


class Selection:
    """The execution of each node that has run, and the nodes for which a pin chose it."""

    def __init__(self, graph: Graph, history: History, run: Collection[str], pins: Mapping[str, str]) -> None:
        self._graph, self._history = graph, history
        self.pins = {name: version for name, version in pins.items() if history.folder(name)}
        self.made: dict[str, Execution] = {}
        self._check(pins, run)
        self._follow_pins(run)
        self.pinned = set(self.made)
        for node in graph.order:
            if node in self.made or not graph.writes[node] or not (newest := next(self._executions(node), None)):
                continue
            self.made[node] = newest
            is_odd = self.pins and node not in run and not self._fits(newest)
            if is_odd and (older := next(filter(self._fits, self._executions(node)), None)):
                self.made[node] = older
                self.pinned.add(node)
        self._drop_leftovers()

    def state(self, name: str) -> State | None:
        """Of a dataset in the workspace."""
        if name in self.pins:
            return self._history.state(name, self.pins[name])
        made = self.made.get(self._graph.producer.get(name, ""))
        return made.outputs.get(name) if made else None

    def _check(self, pins: Mapping[str, str], run: Collection[str]) -> None:
        """Kedro ignores a pin that it does not use."""
        graph = self._graph
        used = graph.with_ancestors(run) if pins else set()
        for name, version in pins.items():
            if graph.producer.get(name) in run:
                raise TablekinError(f"{name!r} cannot be pinned, as this run writes it anew. Leave out its stage.")
            if graph.producer.get(name) not in used and not any(name in graph.reads[node] for node in run):
                raise TablekinError(f"{name!r} cannot be pinned, as nothing that this run reads is made from it.")
            if name in self.pins and version not in self._history.versions(name):
                raise unknown_name(f"version of {name!r}:", version, self._history.versions(name))

    def _follow_pins(self, run: Collection[str]) -> None:
        """Breadth first, so that a pin wins over what another brings."""
        waiting = deque(self.pins.items())
        while waiting:
            name, version = waiting.popleft()
            if (node := self._graph.producer.get(name)) and node not in self.made and node not in run:
                self.made[node] = self._execution(node, name, version)
                waiting += self._history.stored(self.made[node].inputs)

    def _drop_leftovers(self) -> None:
        """An update's `join` stood in for `detect`, and did not read what an earlier run left of the other tables."""
        for node, made in list(self.made.items()):
            for parent in self._graph.parents[node] if made.node != node else ():
                left = self.made.get(parent)
                if left and left.version < made.version and made.inputs.keys().isdisjoint(left.outputs):
                    del self.made[parent]

    def _fits(self, made: Execution) -> bool:
        return all((self.state(name) or then).digest == then.digest for name, then in made.inputs.items())

    def _executions(self, node: str) -> Iterator[Execution]:
        """The newest first. A node that writes outside the workspace, or whose files are gone, is found by its name."""
        writes = self._graph.writes[node]
        saved = {version: name for name in writes for version in self._history.versions(name)}
        if (not saved or "output" in writes) and (last := self._history.last(node)):
            yield last
        for version in sorted(saved, reverse=True):
            yield self._execution(node, saved[version], version)

    def _execution(self, node: str, name: str, version: str) -> Execution:
        history = self._history
        if made := history.made(name, version):
            return made
        outputs = history.as_of(self._graph.writes[node], version)
        if version in history.runs:
            return Execution(node=node, version=version, outputs=outputs, kind="interrupted")
        # Without a record, it was made from what was newest then. Of its parameters, only the source is
        # known, as that of the last ingest.
        # A table was then restored from its own sampled rows alone.
        own = name.replace("__synthetic", "__sampled")
        reads = [
            each for each in self._graph.reads[node] if own == name or each == own or not each.endswith("__sampled")
        ]
        inputs = history.as_of(reads, version)
        made = Execution(node=node, version=version, inputs=inputs, outputs=outputs, kind="inferred")
        if self._graph.stage(node) != "ingest" or not history.versions("origin"):
            return made
        source = history.origin(history.versions("origin")[0]).location
        parameters = {} if source in (None, DEMO) else {"source": source}
        return made.model_copy(update={"blocks": ("source",), "parameters": parameters, "source": source})

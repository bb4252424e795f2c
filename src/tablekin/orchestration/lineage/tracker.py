"""One run's lineage: it gives each node its parameters and its checkpoint, and records what the node made."""

import shutil
import time
from collections.abc import Callable, Collection, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

from kedro.io import DataCatalog

from tablekin import parameters
from tablekin.orchestration.datasets import AtomicDataset
from tablekin.orchestration.lineage.fingerprints import code_version, digest, outside_state
from tablekin.orchestration.lineage.graph import Graph
from tablekin.orchestration.lineage.history import Execution, History
from tablekin.orchestration.lineage.inheritance import Given, Inheritance, names_in
from tablekin.orchestration.lineage.selection import Selection
from tablekin.orchestration.provided import DestinationDataset, SourceDataset, State
from tablekin.parameters import Parameters
from tablekin.pipelines.naming import ONCE

CHECKPOINTS = "checkpoints"  # the dataset, and its folder in the workspace
PLACES = (CHECKPOINTS, "destination")  # inputs that say only where to work
# The inputs that a node gets as it recorded them, unless they are given. Locations reach it as datasets.
PARAMETERS = {f"params:{name}": name for name in parameters.names() if name.partition(".")[0] in parameters.OF_NODES}


class Tracker:
    """The executions that a run builds on, which it replaces by its own as its nodes finish."""

    def __init__(
        self,
        graph: Graph,
        history: History,
        catalog: DataCatalog,
        run: Collection[str],
        given: Given,
        pins: Mapping[str, str],
        source: str | None,
    ) -> None:
        """`graph` is the whole project's, and `run` names the nodes that are to run."""
        self.graph, self.history, self.catalog, self.run, self._source = graph, history, catalog, set(run), source
        self.selection = Selection(graph, history, self.run, pins)
        self.inheritance = Inheritance(
            graph, self.selection, {node: self._blocks(node) for node in graph.nodes}, given, source
        )
        self._seeded = self.inheritance.seeded(run)
        self._outside: dict[str, State | None] = {}
        self.started: dict[str, float] = {}
        self.seconds: dict[str, float] = {}  # of each node that has finished
        self._version = ""
        self._resolve: Callable[[Mapping[str, Any]], Parameters] = parameters.resolve
        self._on_change: Callable[[str], None] = lambda _: None

    def begin(self, resolve: Callable[[Mapping[str, Any]], Parameters], on_change: Callable[[str], None]) -> None:
        """`resolve` validates a node's parameters. `on_change` hears of each node whose outputs have new content."""
        self._resolve, self._on_change = resolve, on_change
        self._version = _atomic(self.catalog, "resources").resolve_save_version() or ""
        for node in self.selection.pinned:
            for name in self.graph.writes[node]:
                if (state := self.selection.state(name)) and isinstance(dataset := self.catalog[name], AtomicDataset):
                    dataset.pin(state.version)
        for name in {name for node in self.run if self.graph.writes[node] for name in self._data(node)}:
            if name not in self.graph.producer:
                self.state(name)  # before it is read, so that the next run sees a change in the meantime
        self.history.begin(self._version)

    def without_pins(self) -> "Tracker":
        return Tracker(self.graph, self.history, self.catalog, self.run, self.inheritance.given, {}, self._source)

    def start(self, node: str, with_checkpoint: bool = True) -> dict[str, Any]:
        """The inputs that are this node's own."""
        self.started[node] = time.perf_counter()
        if ONCE in self.graph.nodes[node].tags:
            self.history.begin_measurement(self._version)
        return self._parameters(node) | (self._open_checkpoint(node) if with_checkpoint else {})

    def finish(self, node: str) -> None:
        """Call it once the node's outputs are saved, or in place of `start` for a node that is skipped."""
        self.seconds[node] = time.perf_counter() - self.started[node] if node in self.started else 0
        self.run.discard(node)
        is_new = node in self.started and self._record(node)
        self._discard_checkpoint(node)
        if is_new:
            self._on_change(node)

    def is_stored(self, name: str) -> bool:
        return name in self.graph.producer and self.history.folder(name) is not None

    def state(self, name: str) -> State | None:
        if self.is_stored(name):
            return self.selection.state(name)
        if name not in self._outside:
            self._outside[name] = outside_state(name, self.catalog)
        return self._outside[name]

    def is_unchanged(self, node: str) -> bool:
        """Whether the node would make again what it made last."""
        if not self.graph.writes[node]:
            return bool(self.graph.nodes[node].outputs)  # a view's node has nothing to do, and a check always has
        made = self.selection.made.get(node)
        if not made or not made.stamp or made.stamp != self._stamp(node):
            return False
        for name in self.graph.writes[node]:
            if isinstance(dataset := self.catalog[name], DestinationDataset):
                if not dataset.is_whole():
                    return False
            elif name not in made.outputs or self.history.versions(name)[:1] != [made.version]:
                return False
        return True

    def _parameters(self, node: str) -> dict[str, Any]:
        """The node's `params:` inputs. They may differ from another node's."""
        names = [name for name in self.graph.reads[node] if name in PARAMETERS]
        resolved = self._resolve(self.inheritance.of(node, self._seeded)) if names else None
        return {name: attrgetter(PARAMETERS[name])(resolved) for name in names}

    def _open_checkpoint(self, node: str) -> dict[str, Path]:
        """The input `checkpoints`: a folder for the node's unfinished work. Work on other inputs is thrown away."""
        if CHECKPOINTS not in self.graph.reads[node] or not (stamp := self._stamp(node)):
            return {}
        folder = self.history.workspace / CHECKPOINTS / node
        if not (marker := folder / "stamp").exists() or marker.read_text() != stamp:
            self._discard_checkpoint(node)
            folder.parent.mkdir(mode=0o700, exist_ok=True)
            folder.mkdir(mode=0o700)
            marker.write_text(stamp)
        return {CHECKPOINTS: folder}

    def _discard_checkpoint(self, node: str) -> None:
        if CHECKPOINTS in self.graph.reads[node]:
            folder = self.history.workspace / CHECKPOINTS / node
            (folder / "stamp").unlink(missing_ok=True)  # first, so that nothing resumes from half a folder
            shutil.rmtree(folder, ignore_errors=True)

    def _record(self, node: str) -> bool:
        """Says whether any of the node's outputs has new content."""
        if not (writes := self.graph.writes[node]):
            return False
        stored = [name for name in writes if self.is_stored(name) and isinstance(self.catalog[name], AtomicDataset)]
        made = Execution(
            node=node,
            version=self._version,
            inputs={name: state for name in self._data(node) if (state := self.state(name))},
            outputs={name: self.history.state(name, self._version) for name in stored},
            blocks=self.inheritance.blocks[node],
            parameters=self.inheritance.of(node, self._seeded),
            source=self._source,
            stamp=self._stamp(node),
        )
        self.history.append(made)
        before = [self.selection.state(name) for name in stored]
        self.selection.made[node] = made
        for name in writes:
            self._outside.pop(name, None)
        return any(not old or old.digest != new.digest for old, new in zip(before, made.outputs.values(), strict=True))

    def _data(self, node: str) -> list[str]:
        return [name for name in self.graph.reads[node] if name not in PARAMETERS and name not in PLACES]

    def _blocks(self, node: str) -> tuple[str, ...]:
        """The parameters that a node reads, itself or through a dataset that they describe."""
        blocks: list[str] = []
        for name in self.graph.reads[node]:
            if name in PARAMETERS:
                blocks.append(PARAMETERS[name])
            elif name not in self.graph.producer and isinstance(dataset := self.catalog.get(name), SourceDataset):
                blocks += dataset.blocks
        return tuple(dict.fromkeys(blocks))

    def _stamp(self, node: str) -> str | None:
        """None where a change could go unseen."""
        states = {name: self.state(name) for name in self._data(node)}
        inputs = [
            (name, state.digest if self.is_stored(name) else state)
            for name, state in states.items()
            if state and state.version is not None
        ]
        if len(inputs) < len(states):
            return None
        values = self.inheritance.values(self.inheritance.of(node, self._seeded))
        read = [values[name] for name in names_in(self.inheritance.blocks[node])]
        return digest(code_version(), inputs, read, self._parameters(node))


def _atomic(catalog: DataCatalog, name: str) -> AtomicDataset:
    dataset = catalog[name]
    assert isinstance(dataset, AtomicDataset)
    return dataset

"""Refuses a run that would build on stale results, or that no node would give one of its parameters to."""

import logging
from collections.abc import Collection
from typing import NamedTuple

from kedro.pipeline import Pipeline

from tablekin import parameters
from tablekin.errors import TablekinError
from tablekin.orchestration.lineage.catch_up import Invocation, refusal
from tablekin.orchestration.lineage.staleness import Check, Reasons
from tablekin.orchestration.lineage.tracker import Tracker
from tablekin.parameters import Parameters
from tablekin.pipelines.naming import ALL

logger = logging.getLogger(__name__)

WRITTEN_AS = {"output": "output", "format": "output", "report": "report"}  # the dataset that each parameter is for


class Request(NamedTuple):
    """The nodes that the user selected, and those of them that will run."""

    selected: Pipeline
    running: Pipeline  # fewer with `--only-missing-outputs`; the others must be up to date
    invocation: Invocation = Invocation()
    has_stock_runner: bool = False


class Guard:
    """The lineage check of one run."""

    def __init__(self, tracker: Tracker, request: Request, resolved: Parameters, model: Collection[str]) -> None:
        """`model` names the datasets that the parameter `model` saves."""
        self._tracker, self._request, self._graph = tracker, request, tracker.graph
        self._check, self._run = Check(tracker), set(tracker.run)
        self._typed = parameters.by_name(request.invocation.typed)
        selected = {node.name for node in request.selected.nodes}
        self._wanted = selected - self._run
        for name in model if resolved.model else ():
            self._wanted.update(self._graph.producer[each] for each in self._graph.stored([name]))
        self._lacking = self._lacking_nodes(selected)
        self._ahead = self._graph.with_ancestors(self._graph.with_ancestors(self._run) - self._run)

    def check(self) -> None:
        """Before any node runs."""
        self._check_edges()
        wanted = self._wanted | self._check.beyond(self._run, self._typed)
        if reasons := self._check.catch_up([*self._run, *self._lacking], wanted) | self._lacking:
            self._refuse(reasons, wanted)
        inheritance = self._tracker.inheritance
        seeded = inheritance.seeded(self._run)
        kept = {name for node in self._run if self._graph.writes[node] for name in inheritance.of(node, seeded)}
        if kept := kept - inheritance.given.values.keys():
            logger.info("As in earlier runs: %s", ", ".join(sorted(kept)))

    def check_again(self, node: str) -> None:
        """A node that was expected to make the same again may not, as after an upgrade or on a GPU."""
        if node in self._ahead and (reasons := self._check.catch_up(self._tracker.run)):
            self._run = set(self._tracker.run)
            self._refuse(reasons, ())

    def _refuse(self, reasons: Reasons, wanted: Collection[str]) -> None:
        invocation, tracker = self._request.invocation, self._tracker
        nodes = {*self._run, *reasons}
        if tracker.selection.pinned & reasons.keys():  # nothing can be made to fit the pins, so do without them
            unpinned = Check(tracker.without_pins()).catch_up([*self._run, *self._lacking], wanted)
            nodes, invocation = {*self._run, *self._lacking, *unpinned}, invocation._replace(pins={})
        raise refusal(self._graph, reasons, nodes, invocation)

    def _check_edges(self) -> None:
        """Kedro sees no edge to a node of the user's that reads past a view, and might run it too early."""
        graph = self._graph
        for node in self._request.selected.nodes:
            for name in node.inputs:
                if name in graph.producer and name not in graph.nodes[graph.producer[name]].outputs:
                    view = next(view for view in graph.views if name in graph.stored([view]) and ALL not in view)
                    raise TablekinError(f"Node {node.name!r} reads {name!r}. Make it read the view {view!r}.")

    def _lacking_nodes(self, selected: set[str]) -> Reasons:
        """The nodes without which the run cannot do what it was asked."""
        graph = self._graph
        lacking = {
            graph.producer[dataset]: f"is not in the run, and `{name}` is for it"
            for name, dataset in WRITTEN_AS.items()
            if self._typed.get(name) and graph.producer[dataset] not in selected
        }
        if self._request.has_stock_runner:  # it knows only Kedro's edges, which lead through the views' own nodes
            for name in self._request.running.inputs() & graph.views.keys():
                if any(graph.producer.get(each) in self._run for each in graph.stored([name])):
                    node = next(node for node, each in graph.nodes.items() if name in each.outputs)
                    lacking[node] = f"is not in the run, and this runner needs it to wait for `{name}`"
        return lacking

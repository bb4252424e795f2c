"""Each node's parameters. One that the user does not give has the value that the workspace recorded.

That is the value of the earliest node in the graph which reads it, and among nodes that are equally early, of the one
that ran last. Two kinds need not agree across the graph: each stage has its own seed, and each network its own seed
and training settings.
"""

import functools
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from tablekin import parameters
from tablekin.orchestration.lineage.graph import Graph
from tablekin.orchestration.lineage.history import Execution, History
from tablekin.orchestration.lineage.selection import Selection
from tablekin.origin import DEMO

SEED = "seed"
READ_BEFORE_TRAINING = ("training.weights", "training.validation")
# The datasets whose nodes are the first to read the parameters that shape the graph or name an input, in order.
SHAPING = ("raw", "proxies", "origin", "plan", "network", "sampled", "scores")


class Given(NamedTuple):
    """The parameters that the user gave, by name. In a `fresh` run, all others have their defaults."""

    values: Mapping[str, Any]
    fresh: bool = True
    defaults: Mapping[str, Any] = {}  # where they differ from those in the code


@functools.cache
def names_in(blocks: tuple[str, ...]) -> tuple[str, ...]:
    """The single parameters in these blocks that bear on a result."""
    starts = tuple(f"{block}." for block in blocks)
    return tuple(name for name in parameters.RECORDED if name in blocks or name.startswith(starts))


def recorded_parameters(history: History, with_demo: bool) -> dict[str, Any]:
    """The workspace's values, as far as they are needed before there is a graph."""
    seen: set[str] = set()
    found: dict[str, Any] = {}
    for datasets in history.datasets():
        if datasets and datasets[0].rpartition("__")[2] in SHAPING:
            newest = max(((version, name) for name in datasets for version in history.versions(name)), default=None)
            if newest and (made := history.made(newest[1], newest[0])) and (with_demo or made.source != DEMO):
                found |= {
                    name: made.parameters[name]
                    for name in names_in(made.blocks)
                    if name not in seen and name in made.parameters
                }
                seen.update(names_in(made.blocks))
    return found


class Inheritance:
    """The parameters of every node, for one selection of executions."""

    def __init__(
        self,
        graph: Graph,
        selection: Selection,
        blocks: Mapping[str, tuple[str, ...]],
        given: Given,
        source: str | None,
    ) -> None:
        """`blocks` has the parameters that each node reads."""
        self._graph, self._selection, self.blocks, self.given = graph, selection, blocks, given
        self._deciders: dict[tuple[str | None, str], Execution] = {}
        self._pinned = {(made.node, made.version) for node, made in selection.made.items() if node in selection.pinned}
        newest_first = sorted(selection.made, key=lambda node: selection.made[node].version, reverse=True)
        for node in sorted(newest_first, key=graph.depth.__getitem__):
            made = selection.made[node]
            if made.source != DEMO or source == DEMO or node in selection.pinned:  # what suits the demo suits no other
                for name in names_in(made.blocks):
                    self._deciders.setdefault((self._scope(node, name), name), made)
                    self._deciders.setdefault((None, name), made)

    def seeded(self, run: Iterable[str]) -> set[str | None]:
        """The stages and the networks that a given seed is for."""
        return {self._scope(node, SEED) for node in run if self._graph.writes[node]}

    def of(self, node: str, seeded: Collection[str | None], blocks: tuple[str, ...] | None = None) -> dict[str, Any]:
        """Those of the node's parameters, or of `blocks`, that are set. A pin wins over what is given."""
        found = {}
        for name in names_in(self.blocks[node] if blocks is None else blocks):
            scope = self._scope(node, name)
            own = self._deciders.get((scope, name))
            is_given = (self.given.fresh or name in self.given.values) and (name != SEED or scope in seeded)
            if own and (own.node, own.version) in self._pinned:
                is_given = False
            decider = None if is_given else own or self._deciders.get((None, name))
            if name in (values := decider.parameters if decider else self.given.values):
                found[name] = values[name]
        return found

    def differences(self, then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
        """The parameters whose values differ, however they are spelt."""
        if then == now:
            return []
        before, after = self.values(then), self.values(now)
        return [name for name in parameters.RECORDED if before[name] != after[name] and (name in then or name in now)]

    def values(self, spelt: Mapping[str, Any]) -> Mapping[str, Any]:
        return parameters.values_of(spelt, self.given.defaults)

    def _scope(self, node: str, name: str) -> str | None:
        """The nodes that share one value of a parameter: one alone, a stage, or for None all."""
        stage = self._graph.stage(node)
        if stage == "training" and name not in READ_BEFORE_TRAINING:
            return node
        return stage if name == SEED else None

"""The check before a run: which nodes outside it left results that are stale, mixed or missing.

One pass over the graph in topological order, comparing hashes of content. It reads no table, unless the source was
written since it was ingested.
"""

import logging
from collections.abc import Collection
from contextlib import suppress

from tablekin.errors import TablekinError
from tablekin.orchestration.lineage.history import Execution
from tablekin.orchestration.lineage.inheritance import SEED, names_in
from tablekin.orchestration.lineage.tracker import Tracker
from tablekin.orchestration.provided import SourceDataset, State
from tablekin.parameters import RECORDED

logger = logging.getLogger(__name__)

FOLLOWS = "follows a node that changes"
NOT_RUN = "has not run"
SOURCE_CHANGED = "the source has changed"

Reasons = dict[str, str]  # for each node that must run, why


class Check:
    """The comparison of a workspace's records with the present."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._graph, self._inheritance = tracker, tracker.graph, tracker.inheritance
        self._selection = tracker.selection
        self._reads_alike: dict[str, bool] = {}

    def catch_up(self, run: Collection[str], wanted: Collection[str] = ()) -> Reasons:
        """The fewest nodes that must join `run`, so that what it loads and what `wanted` made is up to date."""
        reasons: Reasons = {}
        while more := self._stale({*run, *reasons}, wanted):
            reasons |= more  # these may need further datasets, or take the given seed to their stage
        return {node: reasons[node] for node in self._graph.order if node in reasons}

    def beyond(self, run: Collection[str], typed: Collection[str]) -> set[str]:
        """The later nodes that a parameter from the command line is for, if it is new to them.

        Warns of those that can be neither used nor compared.
        """
        inheritance, made = self._inheritance, self._selection.made
        earlier = self._graph.with_ancestors(run).difference(run)
        used = {name for node in run if self._graph.writes[node] for name in names_in(inheritance.blocks[node])}
        needed = {name for node in earlier for name in names_in(inheritance.blocks[node])}
        compared = {name for each in made.values() for name in names_in(each.blocks)} - {SEED}
        given = [name for name in RECORDED if name in inheritance.given.values and name not in used | compared]
        if idle := [name for name in given if name in typed or (name in needed and name != SEED)]:
            logger.warning(
                "No node of this run reads %s, and no record tells whether it was used before.", _listed(idle)
            )
        pinned = {name for node in self._selection.pinned for name in self._overruled(made[node])}
        if pinned & needed:
            logger.warning("The pinned versions were made with another %s, which is kept.", _listed(pinned & needed))
        later = set(typed) - used - needed - {SEED}
        return {node for node in made if later and later.intersection(self._changed_parameters(node, ()))}

    def _stale(self, run: set[str], wanted: Collection[str]) -> Reasons:
        graph = self._graph
        loaded = {name for node in run for name in graph.reads[node]}
        loaded.update(name for node in wanted for name in graph.writes[node] if name != "output")
        # A node of the run matters only if one outside it is made from its results.
        relevant = graph.with_ancestors(graph.with_ancestors([*run, *wanted]) - run)
        seeded = self._inheritance.seeded(run)
        reasons: Reasons = {}
        changing: set[str] = set()
        for node in filter(relevant.__contains__, graph.order):
            follows = FOLLOWS if changing.intersection(graph.parents[node]) else None
            if node in run:
                if follows or self._would_change(node, seeded):
                    changing.add(node)
            elif reason := self._fault(node, seeded) or follows or self._missing(node, loaded):
                reasons[node] = reason
                changing.add(node)
        return reasons

    def _would_change(self, node: str, seeded: Collection[str | None]) -> bool:
        made = self._selection.made.get(node)
        return not made or made.kind != "recorded" or bool(self._fault(node, seeded, runs=True))

    def _fault(self, node: str, seeded: Collection[str | None], runs: bool = False) -> str | None:
        """What has changed since the node ran. Pinned versions need only agree with each other."""
        if not (made := self._selection.made.get(node)):
            return None
        if made.kind == "interrupted":
            return "was interrupted"
        is_pinned = node in self._selection.pinned
        if is_pinned and self._has_two_pins(node):
            return "has outputs that are pinned to different runs"
        if not is_pinned and (changed := self._changed_parameters(node, seeded)):
            return self._worded(changed, made, self._inheritance.of(node, seeded, made.blocks))
        for name, then in made.inputs.items():
            if self._tracker.is_stored(name):
                if (self._selection.state(name) or then).digest != then.digest:
                    return f"was made from another version of `{name}`"
            elif not is_pinned and name in self._graph.reads[node] and self._has_changed(node, name, then, runs):
                return SOURCE_CHANGED if name == "source" else f"`{name}` has changed"
        return None

    def _changed_parameters(self, node: str, seeded: Collection[str | None]) -> list[str]:
        made = self._selection.made[node]
        return self._inheritance.differences(made.parameters, self._inheritance.of(node, seeded, made.blocks))

    def _overruled(self, made: Execution) -> list[str]:
        given = self._inheritance.given.values
        theirs = {name: given[name] for name in names_in(made.blocks) if name in given and name != SEED}
        return self._inheritance.differences(made.parameters, made.parameters | theirs)

    def _has_two_pins(self, node: str) -> bool:
        outputs = self._selection.made[node].outputs
        pinned = (name for name in outputs if name in self._selection.pins)
        return any((self._selection.state(name) or outputs[name]).digest != outputs[name].digest for name in pinned)

    def _has_changed(self, node: str, name: str, then: State, runs: bool) -> bool:
        """An input from outside the workspace. What is gone or cannot be looked at counts as unchanged."""
        dataset = self._tracker.catalog.get(name)
        if isinstance(dataset, SourceDataset) and not runs and not dataset.is_watched():
            return False
        if not (now := self._tracker.state(name)) or now.digest != then.digest:
            return now is not None
        if name == "declarations" or (now.version == then.version and not (runs and now.version is None)):
            return False  # the declarations' version tells only where the source's files lie
        return self._graph.stage(node) != "ingest" or not self._reads_the_same(node)

    def _reads_the_same(self, node: str) -> bool:
        """A table that was written again may be the same. Once one is not, all are read anyway, so none is tried."""
        if node not in self._reads_alike:
            tracker, is_tried = self._tracker, all(self._reads_alike.values())
            self._reads_alike[node] = False
            raw, *others = self._graph.writes[node]
            if is_tried and not others and tracker.history.versions(raw):
                inputs = {name: tracker.catalog.load(name) for name in self._graph.reads[node]}
                with suppress(TablekinError):
                    table = self._graph.nodes[node].run(inputs)[raw]
                    self._reads_alike[node] = tracker.catalog[raw].would_save(table)  # type: ignore[attr-defined]
        return self._reads_alike[node]

    def _missing(self, node: str, loaded: Collection[str]) -> str | None:
        tracker, made = self._tracker, self._selection.made.get(node)
        for name in filter(loaded.__contains__, self._graph.writes[node]):
            state = tracker.state(name)
            if state and tracker.is_stored(name):
                exists = state.version in tracker.history.versions(name)
            else:
                exists = bool(state and (made or tracker.catalog.exists(name)))
            if not exists:
                return f"`{name}` is missing" if made else NOT_RUN
        return None

    def _worded(self, changed: list[str], made: Execution, now: dict) -> str:
        """A list or a mapping is not shown, as a row filter may name people."""
        old, new = (self._inheritance.values(each)[changed[0]] for each in (made.parameters, now))
        if len(changed) > 1 or isinstance(old, list | dict) or isinstance(new, list | dict):
            return f"was made with another {_listed(changed)}"
        old, new = ("the default" if value is None else value for value in (old, new))
        return f"`{changed[0]}` was {old}, and is now {new}"


def _listed(names: Collection[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))

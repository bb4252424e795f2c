"""The one runner: it skips what has not changed, and hands the rest to an executor, the largest work first."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack, closing
from graphlib import TopologicalSorter
from typing import Any

from kedro.io import DataCatalog
from kedro.pipeline import Node, Pipeline
from kedro.runner import AbstractRunner

from tablekin import atomic_write
from tablekin.errors import TablekinError
from tablekin.orchestration.datasets import plain_errors
from tablekin.orchestration.execution.executors import OUT_OF_MEMORY, Executor, open_executor
from tablekin.orchestration.execution.relay import Reply, received
from tablekin.orchestration.execution.workers import NodeTask
from tablekin.orchestration.lineage.graph import Graph
from tablekin.orchestration.lineage.tracker import Tracker
from tablekin.orchestration.provided import views_in
from tablekin.orchestration.resources import Usage, measure
from tablekin.parameters import RunnerSettings
from tablekin.pipelines.naming import ONCE, SHARDED

TRACKER = "lineage"  # the name under which the catalog of a run in a workspace has its `Tracker`

logger = logging.getLogger(__name__)
# Whoever started the run reports its error; Kedro would report it a second time.
logging.getLogger("kedro.pipeline.node").addFilter(lambda record: "failed with error" not in str(record.msg))


class Runner(AbstractRunner):
    """A Kedro runner that takes its settings from `params:runner`, and leaves each node's cost in `resources`."""

    def __init__(self, keep: Iterable[str] = (), is_async: bool = False) -> None:
        """A dataset in memory is freed after its last reader, unless `keep` names it."""
        super().__init__(is_async)
        self._keep = set(keep)

    def run(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        try:
            with plain_errors():
                return super().run(*args, **kwargs)
        except BrokenExecutor as error:
            raise TablekinError(f"A worker process was killed. {OUT_OF_MEMORY}") from error

    @property
    def _logger(self) -> logging.Logger:
        return logging.getLogger("kedro.runner")

    def _get_executor(self, max_workers: int) -> None:
        """Kedro's own loop, which would call this, is not used."""

    def _run(self, pipeline: Pipeline, catalog: Any, hook_manager: Any = None, run_id: str | None = None) -> None:
        settings: RunnerSettings = catalog.load("params:runner")
        tracker = catalog.load(TRACKER) if TRACKER in catalog else None
        graph = Graph(pipeline.nodes, views_in(catalog, pipeline.datasets() | self._keep))
        with ExitStack() as stack:
            stack.callback(atomic_write.remove_abandoned)  # of the workers that the executor kills as it closes
            executor = stack.enter_context(closing(open_executor(settings, tracker and tracker.history.workspace)))
            schedule = _Schedule(graph, catalog, executor, tracker, set(graph.stored(self._keep)))
            schedule.run(
                lambda node: NodeTask(node, catalog, self._is_async, hook_manager, run_id), settings.skip_unchanged
            )
            catalog.save("resources", schedule.usage)


class _Schedule:
    """The state of one run."""

    def __init__(
        self, graph: Graph, catalog: DataCatalog, executor: Executor, tracker: Tracker | None, keep: set[str]
    ) -> None:
        self.usage: dict[str, Usage] = {}
        self._graph, self._catalog, self._executor, self._tracker, self._keep = graph, catalog, executor, tracker, keep
        self._readers = Counter(name for names in graph.reads.values() for name in names)
        self._order = TopologicalSorter(graph.parents)
        self._order.prepare()

    def run(self, task_for: Callable[[Node], NodeTask], skip_unchanged: bool) -> None:
        queued: list[tuple[float, str]] = []
        running: dict[Future[Reply], str] = {}
        while self._order.is_active():
            while ready := sorted(self._order.get_ready()):
                for name in ready:
                    node = self._graph.nodes[name]
                    if (skip_unchanged or ONCE in node.tags) and self._tracker and self._tracker.is_unchanged(name):
                        logger.info("Skipping %s: nothing changed", name, extra={"stage": None})
                        self._finish(name, Usage(skipped=True))
                    elif self._graph.writes[name] and self._executor.takes(node, self._catalog):
                        queued.append((self._work(name), name))
                    else:  # such as a check, which must be over before long work starts
                        self._finish(name, measure(self._started(task_for(node)).execute))
            queued.sort()
            while queued and len(running) < self._executor.workers:
                name = queued.pop()[1]
                running[self._executor.submit(self._started(task_for(self._graph.nodes[name])))] = name
            done = wait(running, return_when=FIRST_COMPLETED).done
            for future in sorted(done, key=lambda each: each.exception() is not None):  # a failure loses no other
                usage, outputs = received(future.result)
                for name, value in outputs.items():
                    self._catalog.save(name, value)
                self._finish(running.pop(future), usage)

    def _started(self, task: NodeTask) -> NodeTask:
        node = task.node
        logger.info("Running %s", node.name, extra={"stage": node.namespace if self._graph.writes[node.name] else None})
        if self._tracker:
            task.own_inputs = self._tracker.start(node.name)
        if SHARDED in node.tags:
            task.shard_map = self._executor.shard_map
        return task

    def _work(self, node: str) -> float:
        if "corpus" in self._graph.reads[node]:
            return float("inf")  # text takes longer than any table
        return sum(self._catalog.load(name).work for name in self._graph.reads[node] if name.endswith("__layout"))

    def _finish(self, node: str, usage: Usage) -> None:
        self.usage[node] = usage
        for name in self._graph.writes[node]:
            if not self._catalog[name]._EPHEMERAL:
                self._catalog.release(name)  # forgets the latest version, which a worker may just have outdated
        if self._tracker:
            self._tracker.finish(node)
        self._readers.subtract(self._graph.reads[node])
        for name in self._graph.reads[node]:
            if not self._readers[name] and name in self._graph.producer and name not in self._keep:
                self._catalog.release(name)
        self._order.done(node)

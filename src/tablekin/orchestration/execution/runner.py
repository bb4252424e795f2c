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
from kedro.runner import AbstractRunner, Task

from tablekin import atomic_write
from tablekin.errors import TablekinError
from tablekin.orchestration.datasets import plain_errors
from tablekin.orchestration.execution.executors import Executor, open_executor
from tablekin.orchestration.execution.node_cache import Stamps
from tablekin.orchestration.execution.relay import Reply, received
from tablekin.orchestration.resources import Usage, measure
from tablekin.parameters import RunnerSettings
from tablekin.pipelines.naming import SPREAD

logger = logging.getLogger(__name__)
# Whoever started the run reports its error; Kedro would report it a second time.
logging.getLogger("kedro.pipeline.node").addFilter(lambda record: "failed with error" not in str(record.msg))


class Runner(AbstractRunner):
    """Takes its settings from the catalog's `params:runner`, and leaves each node's cost in `resources`."""

    def __init__(self, keep: Iterable[str] = (), is_async: bool = False) -> None:
        """A dataset in memory is freed after its last reader, unless `keep` names it."""
        super().__init__(is_async)
        self._keep = set(keep)

    def run(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        try:
            with plain_errors():
                return super().run(*args, **kwargs)
        except BrokenExecutor as error:
            advice = "If memory ran out, lower `runner.workers`. With a workspace, the same command carries on."
            raise TablekinError(f"A worker process was killed. {advice}") from error

    @property
    def _logger(self) -> logging.Logger:
        return logging.getLogger("kedro.runner")

    def _get_executor(self, max_workers: int) -> None:
        """Kedro's own loop, which would call this, is not used."""

    def _run(self, pipeline: Pipeline, catalog: Any, hook_manager: Any = None, run_id: str | None = None) -> None:
        settings: RunnerSettings = catalog.load("params:runner")
        workspace = catalog.load("params:workspace")
        with ExitStack() as stack:
            stack.callback(atomic_write.remove_abandoned)  # of the workers that the executor kills as it closes
            executor = stack.enter_context(closing(open_executor(settings)))
            if SPREAD in pipeline.inputs():
                catalog[SPREAD].use(executor.spread)
            stamps = Stamps(workspace / "stamps", catalog) if workspace else None
            schedule = _Schedule(pipeline, catalog, stamps, settings.skip_unchanged, self._keep)
            schedule.run(executor, lambda node: Task(node, catalog, self._is_async, hook_manager, run_id))
            catalog.save("resources", schedule.usage)


class _Schedule:
    """The state of one run."""

    def __init__(
        self, pipeline: Pipeline, catalog: DataCatalog, stamps: Stamps | None, skip_unchanged: bool, keep: set[str]
    ) -> None:
        self.usage: dict[str, Usage] = {}
        self._catalog = catalog
        self._stamps = stamps
        self._skip_unchanged = skip_unchanged
        self._nodes = {node.name: node for node in pipeline.nodes}
        self._readers = Counter(name for node in pipeline.nodes for name in node.inputs)
        self._kept = pipeline.inputs() | keep
        self._order = TopologicalSorter(
            {node.name: [parent.name for parent in parents] for node, parents in pipeline.node_dependencies.items()}
        )
        self._order.prepare()

    def run(self, executor: Executor, task_for: Callable[[Node], Task]) -> None:
        queued: list[tuple[float, str]] = []
        running: dict[Future[Reply], Node] = {}
        while self._order.is_active():
            while ready := sorted(self._order.get_ready(), key=_output_first):
                for node in map(self._nodes.__getitem__, ready):
                    if self._skip_unchanged and self._stamps and self._stamps.unchanged(node):
                        logger.info("Skipping %s: nothing changed", node.name, extra={"stage": None})
                        self._finish(node, Usage(skipped=True))
                    elif node.outputs and executor.takes(node, self._catalog):
                        queued.append((self._work(node), node.name))
                    else:  # a node without outputs is a check, which must be over before long work starts
                        self._finish(node, measure(self._started(task_for(node)).execute))
            queued.sort()
            while queued and len(running) < executor.workers:
                node = self._nodes[queued.pop()[1]]
                running[executor.submit(self._started(task_for(node)))] = node
            done = wait(running, return_when=FIRST_COMPLETED).done
            for future in sorted(done, key=lambda each: each.exception() is not None):  # a failure loses no other
                usage, outputs = received(future.result)
                for name, value in outputs.items():
                    self._catalog.save(name, value)
                self._finish(running.pop(future), usage)

    def _started(self, task: Task) -> Task:
        node = task.node
        logger.info("Running %s", node.name, extra={"stage": node.namespace if node.outputs else None})
        if self._stamps:
            self._stamps.open_checkpoints(node)
        return task

    def _work(self, node: Node) -> float:
        return sum(self._catalog.load(name).work for name in node.inputs if name.endswith("__layout"))

    def _finish(self, node: Node, usage: Usage) -> None:
        self.usage[node.name] = usage
        for name in node.outputs:
            if not self._catalog[name]._EPHEMERAL:
                self._catalog.release(name)  # forgets the latest version, which a worker may just have outdated
        if self._stamps:
            if not usage.skipped:
                self._stamps.record(node)
            self._stamps.discard_checkpoints(node)
        self._readers.subtract(node.inputs)
        for name in node.inputs:
            if not self._readers[name] and name not in self._kept:
                self._catalog.release(name)
        self._order.done(node.name)


def _output_first(name: str) -> tuple[bool, str]:
    """The output is written before it is scored, so that stopping a long evaluation loses nothing."""
    return name.startswith("evaluation."), name

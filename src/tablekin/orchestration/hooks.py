"""The project's hooks. They hold the checks, the lineage and the summary, so that every session and runner has them."""

import logging
import sys
import threading
from typing import Any

import click
from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog
from kedro.pipeline import Node, Pipeline

from tablekin.console import FAILED_VERDICT
from tablekin.orchestration import viz
from tablekin.orchestration.execution.runner import TRACKER, Runner
from tablekin.orchestration.jobs.summary import summarize
from tablekin.orchestration.lineage.guard import Request
from tablekin.orchestration.lineage.tracker import Tracker
from tablekin.orchestration.project import DURING_RUN, current_context, end_run

logger = logging.getLogger(__name__)


class ProjectHooks:
    """The hooks, with the state of the one run that a process has at a time."""

    def __init__(self) -> None:
        self._tracker: Tracker | None = None  # only under Kedro's own runners; tablekin's does this work itself
        self._unsaved: dict[str, set[str]] = {}
        self._lock = threading.Lock()  # for `ThreadRunner`

    @hook_impl
    def before_pipeline_run(self, run_params: dict[str, Any], pipeline: Pipeline, catalog: DataCatalog) -> None:
        self._tracker = None
        end_run(KeyboardInterrupt())  # Kedro's own session tells no hook of Ctrl-C
        context = current_context()
        context.learn(run_params, catalog)
        job, is_stock = context.job, Runner.__module__ not in run_params["runner"]
        if is_stock and (unused := [name for name in job.project.given.values if name.startswith("runner.")]):
            logger.warning("Only tablekin's runner acts on %s. Use `kedro run` without --runner.", ", ".join(unused))
        running = pipeline
        if run_params["only_missing_outputs"]:
            running = Runner()._filter_pipeline_for_missing_outputs(pipeline, catalog)
        request = Request(pipeline, running, context.invocation(run_params["load_versions"] or {}), is_stock)
        DURING_RUN.enter_context(job.running(request, catalog, context.own_nodes))
        tracker = catalog.load(TRACKER)
        DURING_RUN.enter_context(viz.publishing(context.project_path, tracker))
        self._tracker = tracker if is_stock else None

    @hook_impl
    def before_node_run(self, node: Node) -> dict[str, Any] | None:
        if not self._tracker:
            return None
        self._unsaved[node.name] = set(node.outputs)
        with self._lock:
            return self._tracker.start(node.name, with_checkpoint=False)

    @hook_impl
    def after_dataset_saved(self, dataset_name: str, node: Node) -> None:
        if self._tracker:
            with self._lock:
                self._unsaved[node.name].discard(dataset_name)
                if not self._unsaved[node.name] and node.name in self._tracker.run:
                    self._tracker.finish(node.name)

    @hook_impl
    def after_node_run(self, node: Node) -> None:
        if not node.outputs:
            self.after_dataset_saved("", node)

    @hook_impl
    def after_pipeline_run(self, pipeline: Pipeline, catalog: DataCatalog) -> None:
        job, self._tracker = current_context().job, None
        with DURING_RUN:
            job.deliver(pipeline, catalog)
            withheld = job.withholds(pipeline, catalog)  # first, as Kedro logs what it loads
            click.echo(f"\n{summarize(job, pipeline, catalog)}")
        if withheld:
            sys.exit(FAILED_VERDICT)

    @hook_impl
    def on_pipeline_error(self, error: Exception) -> None:
        end_run(error)

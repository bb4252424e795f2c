"""`tablekin status`: which of a workspace's results are up to date, which are stale and why."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from kedro.framework.project import configure_project
from kedro.framework.session import KedroSession
from kedro.io import DataCatalog
from kedro.utils import find_kedro_project

from tablekin.orchestration.configuration import SHIPPED
from tablekin.orchestration.jobs import workspace
from tablekin.orchestration.lineage.catch_up import advice, explained
from tablekin.orchestration.lineage.staleness import NOT_RUN, Check
from tablekin.orchestration.project import ProjectContext


def status(typed: dict[str, Any]) -> Iterator[str]:
    """Its lines, for these parameters and those that `kedro run` would take from `conf/` in this folder."""
    context = _context(typed)
    workspace.require(context.workspace)
    job = context.job
    tracker = job.tracker(cast(DataCatalog, context.catalog), context.own_nodes)
    graph, made = tracker.graph, tracker.selection.made
    reasons = Check(tracker).catch_up((), made.keys())
    yield f"Workspace: {tracker.history.workspace}"
    yield f"Source: {job.origin.location or 'catalog entries or DataFrames'}" + " (not compared)" * (
        not job.sources.is_watched
    )
    stages = defaultdict(list)
    for node in filter(graph.writes.__getitem__, graph.order):
        stages[graph.stage(node)].append(node)
    for stage, nodes in stages.items():
        stale = {node: reasons[node] for node in nodes if node in reasons and node in made}
        absent = {node: NOT_RUN for node in nodes if node not in made}
        if len(absent) == len(nodes):
            yield f"{stage}: {NOT_RUN}"
            continue
        yield f"{stage}: {'stale' if stale else 'incomplete' if absent else 'up to date'}"
        yield from explained(stale | absent)
    if any(each.kind == "inferred" for each in made.values()):
        yield "Some versions have no record, as an earlier release saved them. Their parameters are not known."
    yield advice(graph, reasons, context.invocation({})) if reasons else "Nothing is stale."


def _context(typed: dict[str, Any]) -> ProjectContext:
    project = find_kedro_project(Path.cwd())
    about = tomllib.loads((project / "pyproject.toml").read_text(encoding="utf-8")) if project else {}
    is_ours = about.get("tool", {}).get("kedro", {}).get("package_name") == "tablekin"
    configure_project("tablekin", preserve_logging=True)
    options: dict[str, Any] = {} if is_ours else {"conf_source": str(SHIPPED), "env": "base"}
    context = KedroSession.create(project, save_on_close=False, runtime_params=typed, **options).load_context()
    assert isinstance(context, ProjectContext)
    return context

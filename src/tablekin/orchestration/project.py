"""The classes that `settings.py` gives to Kedro, so that `kedro run`, `kedro viz` and a session go through a `Job`."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from kedro.framework.context import KedroContext
from kedro.framework.context.context import _convert_paths_to_absolute_posix
from kedro.framework.project import pipelines
from kedro.framework.session import KedroSession
from kedro.io import DataCatalog, SharedMemoryDataCatalog
from kedro.pipeline import Node, Pipeline
from kedro.validation.parameter_validator import ParameterValidator

from tablekin import parameters
from tablekin.console import reporting_errors, warnings_off_kedros_console, write_utf8
from tablekin.errors import TablekinError, unknown_name
from tablekin.orchestration import viz
from tablekin.orchestration.configuration import SHIPPED, CatalogConfig, ConfigLoader
from tablekin.orchestration.execution.runner import Runner
from tablekin.orchestration.jobs import workspace
from tablekin.orchestration.jobs.job import Job
from tablekin.orchestration.jobs.reruns import session_job
from tablekin.orchestration.lineage.catch_up import Invocation
from tablekin.orchestration.lineage.graph import Graph
from tablekin.pipelines.naming import views
from tablekin.storage.urls import public, url_scheme
from tablekin.warning_log import WarningLog, grouped_warnings

FILTERS = ("tags", "node_names", "from_nodes", "to_nodes", "from_inputs", "to_outputs", "namespaces")
USE_PROCESSES = (
    "ParallelRunner cannot send the source and the output to its processes. "
    "Leave out the runner, and give the parameter runner.executor=processes."
)
DURING_RUN = ExitStack()  # a process has one run at a time

# A job's datasets take the place of entries such as `output` by design.
logging.getLogger("kedro.io.data_catalog").addFilter(lambda record: not str(record.msg).startswith("Replacing dataset"))


class ProjectContext(KedroContext):
    """The context that makes the job. Kedro's registry takes no arguments, so it asks the latest context for it."""

    current: ClassVar["ProjectContext | None"] = None
    config_loader: ConfigLoader
    options: Mapping[str, Any] | None = None  # those of the run, once they are known
    urls: Mapping[str, str] = {}  # with their passwords, which the session keeps out of Kedro's own records

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        ProjectContext.current = self
        pipelines.configure("tablekin.pipeline_registry")  # forgets an earlier source's graph

    @cached_property
    def job(self) -> Job:
        return self._job()

    @cached_property
    def workspace(self) -> Path:
        named = parameters.by_name(self._ours).get("workspace")
        return workspace.locate(named or str(self.project_path / "data"))

    @cached_property
    def own_nodes(self) -> list[Node]:
        """Those of the user's own pipelines."""
        ours = {node.name for stage in self.job.pipelines.values() for node in stage.nodes}
        return list(
            {node.name: node for each in pipelines.values() for node in each.nodes if node.name not in ours}.values()
        )

    @property
    def params(self) -> dict[str, Any]:
        theirs = {key: value for key, value in self._asked.items() if key not in self._ours}
        read = {name.removeprefix("params:").partition(".")[0] for node in self.own_nodes for name in node.inputs}
        for key in theirs.keys() - read:
            is_typed = key in (self._runtime_params or {}) and "parameters" not in read
            if not self.own_nodes or is_typed or parameters.nearest(key):
                parameters.resolve({key: theirs[key]})  # which refuses it
        if theirs:
            theirs = ParameterValidator({"own": Pipeline(self.own_nodes)}).validate_raw_params(theirs)
        return self.job.parameters.model_dump(mode="json", by_alias=True) | theirs

    def invocation(self, pins: Mapping[str, str]) -> Invocation:
        typed = {
            key: public(value) if url_scheme(value) else value for key, value in (self._runtime_params or {}).items()
        }
        options: tuple[str, ...] = (
            ("--env", self.env) if self.env and Path(self.config_loader.conf_source) != SHIPPED else ()
        )
        if Path(self.config_loader.conf_source) not in (SHIPPED, self.project_path / "conf"):
            options += ("--conf-source", str(self.config_loader.conf_source))
        notes = []
        if hidden := [key for key, value in self._asked.items() if url_scheme(value) and value != public(value)]:
            notes.append(
                f"The command has no password. Add it to {' and '.join(hidden)}, or set it in the environment."
            )
        if not (self.project_path / "pyproject.toml").exists():
            notes.append("Outside the project's folder, write `python -m tablekin` for `kedro run`.")
        return Invocation(typed, pins, options, tuple(notes))

    def learn(self, options: Mapping[str, Any], catalog: DataCatalog) -> None:
        """Kedro's own session tells only now that a run is whole, and so starts from the defaults."""
        if _is_whole(options) and not self.job.project.given.fresh:
            self.options = options
            if (job := self._job()).project.given.fresh and _nodes(job) == _nodes(self.job):
                self.job = job
                self._provide(catalog)

    def _job(self) -> Job:
        asked = self._ours | {"workspace": str(self.workspace)}
        is_whole, pins = _is_whole(self.options), (self.options or {}).get("load_versions") or {}
        return session_job(asked, self._entries, self._get_config_credentials(), is_whole, pins)

    @cached_property
    def _asked(self) -> dict[str, Any]:
        return self.config_loader["parameters"] | dict(self.urls)

    @cached_property
    def _ours(self) -> dict[str, Any]:
        return {key: value for key, value in self._asked.items() if key.partition(".")[0] in parameters.BLOCKS}

    @cached_property
    def _entries(self) -> CatalogConfig:
        entries = _convert_paths_to_absolute_posix(self.project_path, self.config_loader.catalog(self.workspace))
        self.config_loader["catalog"] = entries
        return entries

    def _get_catalog(
        self, catalog_class: type = DataCatalog, save_version: str | None = None, load_versions: dict | None = None
    ) -> Any:
        if issubclass(catalog_class, SharedMemoryDataCatalog):
            raise TablekinError(USE_PROCESSES)
        ProjectContext.current = self
        job = self.job  # which fills in the catalog's workspace
        if load_versions:
            graph = Graph([*_nodes(job), *self.own_nodes], views(job.origin.tables))
            _check_names("dataset", load_versions, set(graph.producer).union(*graph.reads.values()))
        is_for_a_run = save_version is not None
        catalog = super()._get_catalog(catalog_class if is_for_a_run else viz.Catalog, save_version, load_versions)
        self._provide(catalog)
        if isinstance(catalog, viz.Catalog):
            catalog.job = job
        return catalog

    def _provide(self, catalog: Any) -> None:
        for name, dataset in self.job.provided(catalog).items():
            catalog[name] = dataset


def current_context() -> ProjectContext:
    if ProjectContext.current is None:  # `kedro registry` makes no context
        KedroSession.create(save_on_close=False).load_context()
    assert ProjectContext.current
    return ProjectContext.current


def end_run(error: BaseException) -> None:
    """Lets go of the workspace, if a run that failed still has it."""
    DURING_RUN.__exit__(type(error), error, error.__traceback__)


class ProjectSession(KedroSession):
    """The session of `kedro run`. It makes tablekin's runner the default, and reports bad input in one message."""

    def run(self, pipeline_name: str | None = None, **options: Any) -> dict[str, Any]:  # type: ignore[override]
        command = self.store.get("cli")
        if not options.get("runner") or (command and not command["params"].get("runner")):
            options["runner"] = Runner(is_async=getattr(options.get("runner"), "_is_async", False))
        if pipeline_name:
            options["pipeline_names"] = [pipeline_name]
        self._options = options
        given = self.store.get("runtime_params", {})
        self._urls = {name: value for name, value in given.items() if url_scheme(value)}
        self._store["runtime_params"] = given | {name: public(url) for name, url in self._urls.items()}
        self._log: WarningLog | None = None
        with ExitStack() as stack:
            if command:
                write_utf8()
                stack.enter_context(reporting_errors())
                stack.enter_context(warnings_off_kedros_console())
                self._log = stack.enter_context(grouped_warnings())
            try:
                return super().run(**options)
            except BaseException as error:  # Kedro tells the hooks neither of Ctrl-C nor of a hook's own error
                end_run(error)
                raise

    def load_context(self) -> KedroContext:
        context = super().load_context()
        assert isinstance(context, ProjectContext)
        context.urls = getattr(self, "_urls", {})
        if options := vars(self).pop("_options", None):  # a later context sees the workspace as the run left it
            context.options = options
            if self._log:
                self._log.workspace = context.workspace
            _check_selection(options)
        return context


def _is_whole(options: Mapping[str, Any] | None) -> bool:
    if options is None or any(options.get(name) for name in (*FILTERS, "only_missing_outputs")):
        return False
    return "__default__" in (options.get("pipeline_names") or ["__default__"])


def _nodes(job: Job) -> list[Node]:
    return [node for stage in job.pipelines.values() for node in stage.nodes]


def _check_selection(options: dict[str, Any]) -> None:
    _check_names("pipeline", stages := options.get("pipeline_names") or ["__default__"], set(pipelines))
    nodes = [node for stage in stages for node in pipelines[stage].nodes]
    for option in ("node_names", "from_nodes", "to_nodes"):
        _check_names("node", options.get(option), {node.name for node in nodes})
    datasets = {name for node in nodes for name in (*node.inputs, *node.outputs)}
    for option in ("from_inputs", "to_outputs"):
        _check_names("dataset", options.get(option), datasets | {name.partition("@")[0] for name in datasets})
    _check_names("tag", options.get("tags"), {tag for node in nodes for tag in node.tags})


def _check_names(what: str, given: Any, known: set[str]) -> None:
    for name in given or ():
        if name not in known:
            raise unknown_name(what, name, sorted(known))

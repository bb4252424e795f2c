"""The classes that `settings.py` gives to Kedro, so that `kedro run` and `kedro viz` go through a `Job`."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import click
from kedro.framework.context import KedroContext
from kedro.framework.hooks import hook_impl
from kedro.framework.project import pipelines
from kedro.framework.session import KedroSession
from kedro.io import DataCatalog
from kedro.pipeline import Pipeline

from tablekin.console import reporting_errors, warnings_off_kedros_console, write_utf8
from tablekin.errors import TablekinError, unknown_name
from tablekin.ingest import demo
from tablekin.orchestration.datasets import AtomicDataset
from tablekin.orchestration.execution.runner import Runner
from tablekin.orchestration.jobs import workspace
from tablekin.orchestration.jobs.job import Job
from tablekin.orchestration.jobs.sources import DEMO
from tablekin.orchestration.jobs.summary import summarize
from tablekin.parameters import WITH_REPORT, Parameters, resolve
from tablekin.storage.urls import FILE_SCHEMES, SERVERS, public, url_scheme
from tablekin.warning_log import WarningLog, grouped_warnings

NODE_FILTERS = ("tags", "node_names", "from_nodes", "to_nodes", "from_inputs", "to_outputs", "namespaces")


class ProjectContext(KedroContext):
    """The graph depends on the source, and Kedro's registry takes no arguments: it asks the latest context."""

    current: ClassVar["ProjectContext | None"] = None
    ingests_all = False
    during_run: ExitStack  # the session leaves it when the run ends, however that is
    urls: Mapping[str, str] = {}  # with their passwords, which the session keeps out of Kedro's own records

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        ProjectContext.current = self
        pipelines.configure("tablekin.pipeline_registry")  # forgets an earlier source's graph

    @cached_property
    def job(self) -> Job:
        """Unless the run ingests everything, its tables are those that the workspace last ingested."""
        parameters, credentials = resolve(*self._layers), self._get_config_credentials()
        job = Job(parameters, credentials=credentials, entry_places=list(self._entry_places(parameters, credentials)))
        catalog = DataCatalog.from_config(workspace.catalog_config(self.workspace))
        if not self.ingests_all and isinstance(recorded := catalog["origin"], AtomicDataset) and recorded.exists():
            origin = recorded.load()
            if not job.inlet.is_demo and origin.location != job.inlet.location:
                origin = job.origin
            # The networks may be older than the last ingest.
            origins = (catalog.load("origin", version) for version in sorted(recorded.list_versions(full_path=False)))
            job.origin = origin.with_sources(each for earlier in origins for each in earlier.sources)
        if job.origin.location == DEMO and job.origin.tables == tuple(demo.FILES):
            job.parameters = resolve({"evaluation.target": demo.TARGET}, *self._layers)
        return job

    @cached_property
    def workspace(self) -> Path:
        return workspace.locate(str(resolve(*self._layers).workspace))

    @cached_property
    def _layers(self) -> list[Mapping[str, Any]]:
        given = self.config_loader["parameters"]
        return [WITH_REPORT, given, self.urls, {"workspace": given.get("workspace") or self.project_path / "data"}]

    def _entry_places(self, parameters: Parameters, credentials: Mapping) -> Iterator[str]:
        """The local files and the databases that the user's entries name, by the keys of Kedro's stock datasets."""
        if not parameters.entries:
            return
        resolver = DataCatalog.from_config(self.config_loader["catalog"], dict(credentials)).config_resolver
        for config in map(resolver.resolve_pattern, parameters.entries.values()):
            for place in (config.get("filepath"), config.get("path"), (config.get("credentials") or {}).get("con")):
                if isinstance(place, str) and url_scheme(place) in FILE_SCHEMES:
                    yield place if url_scheme(place) else str(self.project_path / Path(place).expanduser())
                elif url_scheme(place) in SERVERS:
                    yield str(place)

    @property
    def params(self) -> dict[str, Any]:
        return self.job.parameters.model_dump(mode="json", by_alias=True)

    def _get_parameters(self) -> dict[str, Any]:
        return self.job.provided()

    def _get_catalog(self, *args: Any, **kwargs: Any) -> Any:
        ProjectContext.current = self
        return super()._get_catalog(*args, **kwargs)


def current_context() -> ProjectContext:
    if ProjectContext.current is None:  # `kedro registry` makes no context
        KedroSession.create(save_on_close=False).load_context()
    assert ProjectContext.current
    return ProjectContext.current


def current_job() -> Job:
    return current_context().job


class ProjectSession(KedroSession):
    """Makes tablekin's runner the default, and refuses misspelt names with the nearest valid one."""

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
        with ExitStack() as self._during_run:
            if command:
                write_utf8()
                self._during_run.enter_context(reporting_errors())
                self._during_run.enter_context(warnings_off_kedros_console())
                self._log = self._during_run.enter_context(grouped_warnings())
            return super().run(**options)

    def load_context(self) -> KedroContext:
        context = super().load_context()
        if (options := getattr(self, "_options", None)) is not None:
            assert isinstance(context, ProjectContext)
            stages = options.get("pipeline_names") or ["__default__"]
            filtered = any(options.get(name) for name in NODE_FILTERS)
            context.ingests_all = not filtered and bool({"__default__", "ingest"} & set(stages))
            context.urls, context.during_run = self._urls, self._during_run
            if self._log:
                self._log.workspace = context.workspace
            _check_selection(options, stages)
        return context


def _check_selection(options: dict[str, Any], stages: list[str]) -> None:
    _check_names("pipeline", stages, set(pipelines))
    chosen = Pipeline([pipelines[stage] for stage in stages])
    nodes = {node.name for node in chosen.nodes}
    for option in ("node_names", "from_nodes", "to_nodes"):
        _check_names("node", options.get(option), nodes)
    for option in ("from_inputs", "to_outputs", "load_versions"):
        _check_names("dataset", options.get(option), chosen.datasets())
    _check_names("tag", options.get("tags"), {tag for node in chosen.nodes for tag in node.tags})


def _check_names(what: str, given: Any, known: set[str]) -> None:
    for name in given or ():
        if name not in known:
            raise unknown_name(what, name, sorted(known))


class ProjectHooks:
    """Hooks, and not the runner, hold the checks and the summary, so that Kedro's own runners have them too."""

    @hook_impl
    def before_pipeline_run(self, run_params: dict[str, Any], pipeline: Pipeline, catalog: DataCatalog) -> None:
        for name, version in (run_params["load_versions"] or {}).items():
            _check_pin(name, version, pipeline, catalog)
        current_context().during_run.enter_context(current_job().running(pipeline, catalog))

    @hook_impl
    def after_pipeline_run(self, pipeline: Pipeline, catalog: DataCatalog) -> None:
        current_job().deliver(pipeline, catalog)
        click.echo(f"\n{summarize(current_job(), pipeline, catalog)}")


def _check_pin(name: str, version: str, pipeline: Pipeline, catalog: DataCatalog) -> None:
    """Kedro ignores a pin that it does not use."""
    if name not in pipeline.inputs():
        reason = "writes it anew" if name in pipeline.all_outputs() else "does not read it"
        raise TablekinError(f"{name!r} cannot be pinned, as this run {reason}. Choose stages with --pipelines.")
    dataset = catalog[name]
    if isinstance(dataset, AtomicDataset) and not dataset.exists():
        raise unknown_name(f"version of {name!r}:", version, dataset.list_versions(full_path=False))

"""One job: what its parameters mean for the graph, the catalog, the checks before a run and the files after it.

`kedro run`, the command line and the Python API all go through it.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DataCatalog, MemoryDataset
from kedro.pipeline import Pipeline

from tablekin import storage
from tablekin.errors import TablekinError, unknown_name
from tablekin.files import staged
from tablekin.locations import keep_apart, with_credentials
from tablekin.orchestration import workspace
from tablekin.orchestration.datasets import AtomicDataset, CheckpointDataset, DestinationDataset, ProvidedDataset
from tablekin.orchestration.inlet import DEMO, Inlet
from tablekin.orchestration.runner import Runner
from tablekin.origin import Origin
from tablekin.parameters import Parameters
from tablekin.pipelines import create_pipelines
from tablekin.pipelines.naming import CHECKPOINT, SAMPLING_CHECKPOINT, SPREAD, START, TABLE_NAMES, slug
from tablekin.record import Record


class Job:
    def __init__(
        self,
        parameters: Parameters,
        *,
        credentials: Mapping | None = None,
        frames: Any = None,
        schema: Any = None,
        given: Mapping[str, Any] | None = None,
    ) -> None:
        """`frames`, `schema` and `given`, from Python, stand in for `source`, `schema` and `sampling.given`."""
        self._given = {**parameters.sampling.given, **(given or {})}
        self.parameters = parameters
        self.workspace = workspace.locate(parameters.workspace) if parameters.workspace else None
        self._credentials = credentials or {}
        self.inlet = Inlet(parameters, self._credentials, frames, schema)

    @cached_property
    def origin(self) -> Origin:
        """Assign to it to run later stages without the source."""
        return self.inlet.origin

    @cached_property
    def pipelines(self) -> dict[str, Pipeline]:
        return create_pipelines(self.origin.tables, self.parameters.entries)

    def provided(self) -> dict[str, AbstractDataset]:
        """The datasets that come from the parameters and not from `catalog.yml`."""
        values: dict[str, Any] = {
            f"params:{name}": value for name, value in self.parameters if isinstance(value, Record)
        }
        values |= {f"params:name.{slug(table)}": table for table in self.origin.tables}
        values |= {START.format(slug(table)): None for table in self.origin.tables}
        values |= {
            TABLE_NAMES: list(self.origin.tables),
            "params:seed": self.parameters.seed,
            "params:workspace": self.workspace,
            SPREAD: map,
            "parameters": self.parameters.model_dump(mode="json", by_alias=True),
        }
        datasets: dict[str, AbstractDataset] = {name: ProvidedDataset(value) for name, value in values.items()}
        for name in (SAMPLING_CHECKPOINT, *(CHECKPOINT.format(slug(table)) for table in self.origin.tables)):
            datasets[name] = CheckpointDataset()
        datasets["given"] = self.inlet.given(self._given)
        if self.parameters.output:
            datasets["output"] = DestinationDataset(self._destination)
        return datasets | self.inlet.datasets(self.origin)

    def run(
        self, pipeline: Pipeline, *, given: Mapping[str, Any] | None = None, keep: Iterable[str] = ()
    ) -> DataCatalog:
        """Runs without a Kedro session: in the workspace, or else in memory, where only outputs and `keep` remain."""
        catalog = DataCatalog.from_config(workspace.catalog_config(self.workspace) if self.workspace else {})
        if not self.workspace:
            for name in (*pipeline.all_outputs(), "resources"):
                catalog[name] = MemoryDataset(copy_mode="assign")
        for name, dataset in (
            self.provided() | {name: ProvidedDataset(value) for name, value in (given or {}).items()}
        ).items():
            catalog[name] = dataset
        self.prepare(pipeline, catalog)
        Runner(keep).run(pipeline, catalog)
        self.deliver(pipeline, catalog)
        return catalog

    def prepare(self, pipeline: Pipeline, catalog: DataCatalog) -> None:
        """Refuses now what would otherwise fail after training."""
        parameters, written = self.parameters, pipeline.all_outputs()
        for table in (*parameters.sampling.rows, *self._given):
            if table not in self.origin.tables:
                raise unknown_name("table", table, self.origin.tables)
        for entry in pipeline.inputs().intersection(parameters.entries.values()):
            if entry not in catalog:
                raise unknown_name("catalog entry", entry, [name for name in catalog if ":" not in name])
        if "output" in written and parameters.output:
            self.check_target(parameters.output)
            self._destination().check(self.origin.tables)
        elif "output" in written and parameters.format:
            raise TablekinError("`format` needs an `output`: the workspace holds Parquet.")
        if "report" in written and parameters.report:
            self.check_report(Path(parameters.report))
        if "scores" in written:
            self.inlet.check_holdout()
        for name in sorted(pipeline.inputs()):
            if isinstance(catalog.get(name), AtomicDataset) and not catalog.exists(name):
                raise TablekinError(f"The workspace {self.workspace} has no {name!r}. Run the earlier pipelines first.")
        if self.workspace:
            workspace.create(self.workspace)

    def deliver(self, pipeline: Pipeline, catalog: DataCatalog) -> None:
        """Copies the report and its figures to where they were asked for."""
        if "report" in pipeline.all_outputs() and self.parameters.report:
            page = Path(self.parameters.report)
            with staged(page) as html, staged(page.with_suffix(".json")) as figures:
                html.write_text(catalog.load("report"), encoding="utf-8")
                figures.write_text(catalog.load("scores").model_dump_json(indent=1), encoding="utf-8")

    def check_target(self, target: str) -> None:
        """Whatever `overwrite` says, a run replaces nothing that it reads."""
        if self.origin.location not in (None, DEMO):
            keep_apart(target, str(self.origin.location), "the source", self.origin.tables)
        others = {
            "the holdout": self.parameters.holdout,
            "the workspace": self.parameters.workspace,
        }
        for what, location in others.items():
            if location:
                keep_apart(target, location, what)

    def check_report(self, page: Path) -> None:
        if page.suffix.lower() not in (".html", ".htm"):
            raise TablekinError(f"The report is a web page, so name it {page.stem or 'report'}.html.")
        for path in (page, page.with_suffix(".json")):
            if path.exists():
                self.check_target(str(path))
                if path.is_dir() or not self.parameters.overwrite:
                    raise TablekinError(f"{path} exists. Name another report, or replace a file with --overwrite.")
        if any(folder.is_file() for folder in page.parents):
            raise TablekinError(f"The report {page} cannot be written, as a file stands where its folder should be.")

    def _destination(self) -> storage.Destination:
        parameters = self.parameters
        location = with_credentials(str(parameters.output), "output", self._credentials)
        return storage.open_destination(location, parameters.format, self.origin.format, parameters.overwrite)

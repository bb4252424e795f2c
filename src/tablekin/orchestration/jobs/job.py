"""One job: what its parameters mean for the graph, the catalog, the checks before a run and the files after it.

`kedro run`, the command line and the Python API all go through it.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DataCatalog, MemoryDataset
from kedro.pipeline import Pipeline

from tablekin import atomic_write
from tablekin.errors import TablekinError, unknown_name
from tablekin.model_folder import Fitted, read_model
from tablekin.orchestration.datasets import AtomicDataset
from tablekin.orchestration.execution.runner import Runner
from tablekin.orchestration.jobs import workspace
from tablekin.orchestration.jobs.delivery import Delivery
from tablekin.orchestration.jobs.journal import Journal
from tablekin.orchestration.jobs.sources import Inlet
from tablekin.orchestration.jobs.update import Update, inheriting
from tablekin.orchestration.provided import (
    CheckpointDataset,
    DestinationDataset,
    ProvidedDataset,
    SourceDataset,
    SpreadDataset,
)
from tablekin.origin import Footprint, Origin
from tablekin.parameters import Parameters
from tablekin.pipelines import create_pipelines
from tablekin.pipelines.naming import (
    CHECKPOINT,
    COVERAGE,
    EARLIER_PLAN,
    MODEL,
    SAMPLING_CHECKPOINT,
    SPREAD,
    START,
    TABLE_NAME,
    TABLE_NAMES,
    WEIGHTS,
    dataset_of,
)
from tablekin.pipelines.updating.pipeline import update_stages
from tablekin.record import Record
from tablekin.storage.source_guard import footprint
from tablekin.storage.urls import public, with_credentials
from tablekin.tables.slugs import slug
from tablekin.training.networks.seq2seq.settings import Seq2SeqSettings


class Job:
    def __init__(
        self,
        parameters: Parameters,
        *,
        credentials: Mapping | None = None,
        frames: Any = None,
        schema: Any = None,
        given: Mapping[str, Any] | None = None,
        earlier: Fitted | None = None,
        entry_places: Collection[str] = (),
    ) -> None:
        """From Python, four arguments stand in for `source`, `schema`, `sampling.given` and `update.model`.

        `entry_places` are the files and databases that the user's own catalog entries read.
        """
        if parameters.update.model:
            earlier = read_model(Path(parameters.update.model).expanduser())
        parameters = inheriting(parameters, earlier) if earlier else parameters
        self._given = {**parameters.sampling.given, **(given or {})}
        self.parameters = parameters
        self.workspace = workspace.locate(parameters.workspace) if parameters.workspace else None
        self._credentials = credentials or {}
        self.inlet = Inlet(parameters, self._credentials, frames, schema)
        self._entry_places = entry_places
        self._update = Update(earlier, self.inlet, self.workspace, self._footprints) if earlier else None

    @cached_property
    def origin(self) -> Origin:
        """Assign to it to run later stages without the source."""
        if self._update:
            return self._update.earlier.model.origin.model_copy(update={"location": self.inlet.location})
        return self.inlet.origin.with_sources(self._footprints())

    @cached_property
    def pipelines(self) -> dict[str, Pipeline]:
        entries, parents_first = self.parameters.entries, self.parameters.training.seq2seq.reuse_parent
        stages = create_pipelines(self.origin.tables, entries, parents_first)
        return stages | update_stages(self._update.earlier, entries, parents_first) if self._update else stages

    def provided(self) -> dict[str, AbstractDataset]:
        """The datasets that come from the parameters and not from `catalog.yml`."""
        datasets: dict[str, AbstractDataset] = {name: ProvidedDataset(value) for name, value in self._values().items()}
        for name in (SAMPLING_CHECKPOINT, *(CHECKPOINT.format(slug(table)) for table in self.origin.tables)):
            datasets[name] = CheckpointDataset()
        datasets[SPREAD] = SpreadDataset(map)
        datasets["given"] = self.inlet.given(self._given)
        datasets["destination"] = SourceDataset(lambda: self.delivery.pending_destination(), lambda: None)
        if self.parameters.output:
            datasets["output"] = DestinationDataset(self.delivery.write_output, self.delivery.output_is_whole)
        datasets |= self.inlet.datasets(self.inlet.origin if self._update else self.origin)
        if self._update:
            datasets |= self._update.datasets(self.parameters.sampling.device)
        return datasets

    def run(
        self, pipeline: Pipeline, *, inputs: Mapping[str, Any] | None = None, keep: Iterable[str] = ()
    ) -> DataCatalog:
        """Runs without a Kedro session: in the workspace, or else in memory, where only outputs and `keep` remain.

        `inputs` has values for datasets that earlier stages would have made.
        """
        catalog = DataCatalog.from_config(workspace.catalog_config(self.workspace) if self.workspace else {})
        if not self.workspace:
            for name in (*pipeline.all_outputs(), "resources"):
                catalog[name] = MemoryDataset(copy_mode="assign")
        datasets = self.provided() | {name: ProvidedDataset(value) for name, value in (inputs or {}).items()}
        for name, dataset in datasets.items():
            catalog[name] = dataset
        with self.running(pipeline, catalog):
            Runner([*keep, *self._model_names()] if self.parameters.model else keep).run(pipeline, catalog)
            self.deliver(pipeline, catalog)
        return catalog

    @contextmanager
    def running(self, pipeline: Pipeline, catalog: DataCatalog) -> Iterator[None]:
        """Refuses now what would otherwise fail after training, and then has the workspace to itself."""
        self._check_parameters(pipeline, catalog)
        self._check_destinations(pipeline)
        self._check_inputs(pipeline, catalog)
        if self.workspace:
            workspace.create(self.workspace)
        with workspace.locked(self.workspace):
            self._remove_drafts()
            self._journal.open()
            try:
                yield
            except BaseException:
                self._remove_drafts()  # of the workers, which were killed
                raise
            for name in pipeline.datasets():
                if isinstance(dataset := catalog[name], AtomicDataset):
                    dataset.exists()  # fixes the version that it loads, whichever run comes next
            self._journal.close()

    def deliver(self, pipeline: Pipeline, catalog: DataCatalog) -> None:
        """Copies the model, the report and its figures to where they were asked for."""
        if self.parameters.model:
            self.delivery.write_model(self.fitted(catalog))
        if "report" in pipeline.all_outputs() and self.parameters.report:
            self.delivery.write_report(catalog.load("report"), catalog.load("scores").model_dump_json(indent=1))

    def fitted(self, catalog: DataCatalog) -> Fitted:
        plan, vocabulary, lookup_tables, *networks = map(catalog.load, self._model_names())
        return Fitted(
            self.origin, plan, vocabulary, lookup_tables, dict(zip(self.origin.tables, networks, strict=True))
        )

    def _footprints(self) -> Iterator[Footprint]:
        """Of the real data that this job reads."""
        tables = self.inlet.origin.tables
        for role in ("source", "holdout"):
            if location := getattr(self.parameters, role):
                yield footprint(with_credentials(location, role, self._credentials), tables, f"the {role}")
        for location in self._entry_places:
            with suppress(TablekinError):  # an entry may have a driver that tablekin lacks
                yield footprint(location, tables, "the source")

    def _remove_drafts(self) -> None:
        atomic_write.remove_abandoned()
        if self.workspace:
            workspace.remove_drafts(self.workspace)

    def _model_names(self) -> list[str]:
        return [*MODEL, *(dataset_of(table, "network") for table in self.origin.tables)]

    def _values(self) -> dict[str, Any]:
        """What nodes and the runner take as `params:`."""
        parameters = self.parameters
        values: dict[str, Any] = {f"params:{name}": value for name, value in parameters if isinstance(value, Record)}
        for table in self.origin.tables:
            values |= {TABLE_NAME.format(slug(table)): table, START.format(slug(table)): None}
        if self._journal.resumes:
            values["params:runner"] = parameters.runner.model_copy(update={"skip_unchanged": True})
        return values | {
            EARLIER_PLAN: None,
            WEIGHTS: parameters.training.weights,
            COVERAGE: parameters.training.validation,
            TABLE_NAMES: list(self.origin.tables),
            "params:seed": parameters.seed,
            "params:workspace": self.workspace,
            "parameters": parameters.model_dump(mode="json", by_alias=True),
        }

    def _check_parameters(self, pipeline: Pipeline, catalog: DataCatalog) -> None:
        parameters = self.parameters
        for table in (*parameters.sampling.rows, *self._given):
            if table not in self.origin.tables:
                raise unknown_name("table", table, self.origin.tables)
        sets_seq2seq = parameters.training.seq2seq != Seq2SeqSettings()
        if sets_seq2seq and not parameters.planning.uses_seq2seq and "plan" in pipeline.all_outputs():
            raise TablekinError(
                "`training.seq2seq` is for the seq2seq engine, which no table has. Add --engine seq2seq."
            )
        for entry in pipeline.inputs().intersection(parameters.entries.values()):
            if entry not in catalog:
                raise unknown_name("catalog entry", entry, [name for name in catalog if ":" not in name])

    def _check_destinations(self, pipeline: Pipeline) -> None:
        parameters, written = self.parameters, pipeline.all_outputs()
        if "output" in written and parameters.output:
            self.delivery.check_output()
        elif "output" in written and parameters.format:
            raise TablekinError("`format` needs an `output`: the workspace holds Parquet.")
        if "report" in written and parameters.report:
            self.delivery.check_report()
        if parameters.model:
            self.delivery.check_model()

    def _check_inputs(self, pipeline: Pipeline, catalog: DataCatalog) -> None:
        written = pipeline.all_outputs()
        if "scores" in written:
            self.inlet.check_holdout()
        for_model = set(self._model_names()) - written if self.parameters.model else set()
        for name in sorted(pipeline.inputs() | for_model):
            if isinstance(catalog.get(name), AtomicDataset) and not catalog.exists(name):
                raise TablekinError(f"The workspace {self.workspace} has no {name!r}. Run the earlier pipelines first.")

    @cached_property
    def _journal(self) -> Journal:
        parameters = self.parameters
        places = [parameters.source, parameters.output, parameters.report, parameters.model]
        request = (
            parameters.model_dump_json(exclude={"runner", "overwrite"}),
            [each and public(each) for each in places],
        )
        return Journal(self.workspace, hashlib.sha256(repr(request).encode()).hexdigest())

    @cached_property
    def delivery(self) -> Delivery:
        return Delivery(self.parameters, self.origin, self._credentials, self._journal)

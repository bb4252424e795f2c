"""One job: what its parameters mean for the graph, the catalog, the checks before a run and the files after it.

`kedro run`, the command line and the Python API all go through it.
"""

import dataclasses
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DataCatalog, MemoryDataset
from kedro.pipeline import Node, Pipeline

from tablekin import atomic_write
from tablekin.errors import TablekinError, unknown_name
from tablekin.evaluation.scores import Scores
from tablekin.model_folder import Fitted, read_model
from tablekin.orchestration.configuration import shipped_catalog
from tablekin.orchestration.datasets import AtomicDataset
from tablekin.orchestration.execution.runner import TRACKER, Runner
from tablekin.orchestration.jobs import workspace
from tablekin.orchestration.jobs.delivery import Delivery
from tablekin.orchestration.jobs.journal import Journal
from tablekin.orchestration.jobs.sources import Project, Sources
from tablekin.orchestration.jobs.update import Update, warn_of_unused, with_models_settings
from tablekin.orchestration.lineage.fingerprints import digest
from tablekin.orchestration.lineage.graph import Graph
from tablekin.orchestration.lineage.guard import Guard, Request
from tablekin.orchestration.lineage.history import History
from tablekin.orchestration.lineage.inheritance import Given
from tablekin.orchestration.lineage.tracker import CHECKPOINTS, PARAMETERS, Tracker
from tablekin.orchestration.provided import (
    DestinationDataset,
    ProvidedDataset,
    SourceDataset,
    State,
    ViewDataset,
)
from tablekin.origin import Origin
from tablekin.parameters import Parameters, resolve
from tablekin.pipelines import create_pipelines
from tablekin.pipelines.naming import views
from tablekin.pipelines.updating.pipeline import update_stages
from tablekin.schema import Schema
from tablekin.tables.keys import Database
from tablekin.training.networks.seq2seq.settings import Seq2SeqSettings

MODEL = tuple(field.name for field in dataclasses.fields(Fitted))  # each part of a model is a dataset of that name


class Job:
    """The work that one set of parameters asks for."""

    def __init__(
        self,
        parameters: Parameters,
        project: Project | None = None,
        *,
        frames: Any = None,
        schema: Any = None,
        given: Mapping[str, Any] | None = None,
        add: Mapping[str, Any] | None = None,
        earlier: Fitted | None = None,
    ) -> None:
        """From Python, the arguments stand in for `source`, `schema`, `sampling.given`, `.add` and `update.model`."""
        self.workspace = folder = workspace.locate(parameters.workspace) if parameters.workspace else None
        self.project = project or Project(shipped_catalog(folder) if folder else {}, Given(parameters.given))
        self._earlier = read_model(Path(parameters.update.model).expanduser()) if parameters.update.model else earlier
        if self._earlier and (self._earlier.plan.ledger or parameters.privacy.epsilon):
            raise TablekinError(
                "An update is not covered by differential privacy. Fit all the rows again with --epsilon."
            )
        self.parameters = with_models_settings(parameters, self._earlier)
        self._given = {**parameters.sampling.given, **(given or {})}
        self._added = {**parameters.sampling.add, **(add or {})}
        self._held: tuple[Database, Schema] | None = None
        self._resolved: dict[str, Parameters] = {}
        self.sources = Sources(self.parameters, self.project, frames, schema)
        self._update = self._earlier and Update(self._earlier, self.sources, self.history())
        if self._earlier:
            warn_of_unused(self.project.given.values)

    @cached_property
    def origin(self) -> Origin:
        """The tables of the graph, and every source that no write may replace. Assign to it to do without a source."""
        recorded, is_watched = self.project.recorded, self.sources.is_watched
        if self._update:
            origin = self._update.earlier.model.origin.model_copy(update={"location": self.sources.location})
        else:
            origin = self.sources.origin if is_watched or not recorded else recorded
        return origin.with_sources([*self.sources.footprints(is_watched), *(recorded.sources if recorded else ())])

    @cached_property
    def pipelines(self) -> dict[str, Pipeline]:
        entries, parents_first = self.parameters.entries, self.parameters.training.seq2seq.reuse_parent
        is_private = bool(self.parameters.privacy.epsilon)
        if is_private and self.origin.learns_text:
            raise TablekinError(
                "Learned text has no guarantee. Leave out --epsilon, or --learn-text and the kind `language`."
            )
        stages = create_pipelines(self.origin.tables, entries, parents_first, self.origin.learns_text, is_private)
        return stages | update_stages(self._update.earlier, entries, parents_first) if self._update else stages

    def history(self) -> History | None:
        return History(self.workspace, self.project.catalog) if self.workspace else None

    def provided(self, catalog: DataCatalog) -> dict[str, AbstractDataset]:
        """The datasets that come from the parameters and not from `catalog.yml`."""
        parameters, tables = self.parameters, self.origin.tables
        datasets: dict[str, AbstractDataset] = {
            name: ProvidedDataset(attrgetter(key)(parameters)) for name, key in PARAMETERS.items()
        }
        resuming = {"skip_unchanged": True} if self._journal.resumes else {}
        datasets["params:runner"] = ProvidedDataset(parameters.runner.model_copy(update=resuming))
        datasets[CHECKPOINTS] = ProvidedDataset(None)  # in a workspace, the runner gives each node a folder
        datasets["given"], datasets["holdout"] = self.sources.given(self._given), self.sources.holdout(tables)
        datasets["added"] = self.sources.given(self._added, "sampling.add")
        datasets["destination"] = SourceDataset(lambda: self.delivery.pending_destination(), lambda: State(""))
        if parameters.output:
            datasets["output"] = DestinationDataset(self._hold_output, self.delivery.output_is_whole)
        for name, members in views(tables).items():
            kind = (members if isinstance(members, str) else members[tables[0]]).rpartition("__")[2]
            datasets[name] = ViewDataset(
                catalog, members, self.project.catalog.get(f"{{table}}__{kind}", {}).get("metadata")
            )
        if self._update:
            return (
                datasets
                | self.sources.datasets(self.sources.origin.tables, self._update.earlier.sources)
                | self._update.datasets()
            )
        return datasets | self.sources.datasets(tables, {})

    def run(
        self, pipeline: Pipeline, *, inputs: Mapping[str, Any] | None = None, keep: Iterable[str] = ()
    ) -> DataCatalog:
        """Runs without a Kedro session: in the workspace, or else in memory, where only outputs and `keep` remain.

        `inputs` has values for datasets that earlier stages would have made.
        """
        catalog = DataCatalog.from_config(self.project.catalog)
        if not self.workspace:
            for name in (*Graph(pipeline.nodes, views(self.origin.tables)).producer, "resources"):
                catalog[name] = MemoryDataset(copy_mode="assign")
        datasets = self.provided(catalog) | {name: ProvidedDataset(value) for name, value in (inputs or {}).items()}
        for name, dataset in datasets.items():
            catalog[name] = dataset
        with self.running(Request(pipeline, pipeline), catalog):
            Runner([*keep, *MODEL] if self.parameters.model else keep).run(pipeline, catalog)
            self.deliver(pipeline, catalog)
        return catalog

    @contextmanager
    def running(self, request: Request, catalog: DataCatalog, others: Iterable[Node] = ()) -> Iterator[None]:
        """Refuses now what would otherwise fail after training, and then has the workspace to itself.

        `others` are the nodes of the user's own pipelines.
        """
        self._check(request.selected, catalog)
        if self.workspace:
            workspace.create(self.workspace)
        with workspace.locked(self.workspace):
            self._remove_drafts()
            if self.workspace:
                tracker = self.tracker(catalog, [*others, *request.selected.nodes], request)
                guard = Guard(tracker, request, self.parameters, self._model_datasets)
                guard.check()
                tracker.begin(self._resolve, guard.check_again)
                catalog[TRACKER] = ProvidedDataset(tracker)
            self._journal.open()
            try:
                yield
            except BaseException:
                self._remove_drafts()  # of the workers, which were killed
                raise
            for dataset in catalog.values():
                if isinstance(dataset, AtomicDataset):
                    dataset.exists()  # fixes the version that it loads, whichever run comes next
            self._journal.close()

    def tracker(self, catalog: DataCatalog, others: Iterable[Node], request: Request | None = None) -> Tracker:
        """Over the six stages and these further nodes."""
        nodes = [*(node for stage in self.pipelines.values() for node in stage.nodes), *others]
        run, pins = ([node.name for node in request.running.nodes], request.invocation.pins) if request else ((), {})
        graph, history = Graph(nodes, views(self.origin.tables)), self.history()
        assert history
        return Tracker(graph, history, catalog, run, self.project.given, pins, self.origin.location)

    def deliver(self, pipeline: Pipeline, catalog: DataCatalog) -> None:
        """Writes the output, the model and the report to where they were asked for."""
        held, self._held = self._held, None
        privacy = self.parameters.privacy
        if privacy.epsilon and (held or self.parameters.model):
            ledger = catalog.load("plan").ledger
            if not ledger or ledger.epsilon > privacy.epsilon or ledger.delta > privacy.delta:
                made = "with a larger epsilon or delta" if ledger else "without `privacy.epsilon`"
                raise TablekinError(f"The plan was made {made}, so nothing is delivered. Run every stage.")
        if held and not self.withholds(pipeline, catalog):
            self.delivery.write_output(*held)
        if self.parameters.model and not self.withholds(pipeline, catalog):
            self.delivery.write_model(self.fitted(catalog))
        if "report" in pipeline.all_outputs() and self.parameters.report:
            self.delivery.write_report(catalog.load("report"), self.scores(pipeline, catalog).model_dump_json(indent=1))

    def scores(self, pipeline: Pipeline, catalog: DataCatalog) -> Scores:
        """Those to show. In a private run, only `comparison` is with the real rows."""
        return catalog.load("comparison" if "comparison" in pipeline.datasets() else "scores")

    def withholds(self, pipeline: Pipeline, catalog: DataCatalog) -> bool:
        """Whether the run made data, and found that it is invalid or leaks."""
        return {"output", "scores"} <= pipeline.all_outputs() and not catalog.load("scores").is_deliverable

    def fitted(self, catalog: DataCatalog) -> Fitted:
        return Fitted(self.origin, **{name: catalog.load(name) for name in self._model_datasets if name != "origin"})

    @property
    def _model_datasets(self) -> list[str]:
        return [name for name in MODEL if name != "language" or self.origin.learns_text]

    @cached_property
    def delivery(self) -> Delivery:
        return Delivery(self.parameters, self.origin, self.project.credentials, self._journal)

    def _hold_output(self, tables: Database, schema: Schema) -> None:
        """It is written when the run ends, as its scores may forbid it."""
        self._held = tables, schema

    def _resolve(self, values: Mapping[str, Any]) -> Parameters:
        """One node's parameters. Most nodes have the same."""
        if (key := json.dumps(values)) not in self._resolved:
            devices = {name: value for name, value in self.parameters.given.items() if name.endswith(".device")}
            resolved = resolve(values, devices, defaults=self.project.given.defaults)
            self._resolved[key] = with_models_settings(resolved, self._earlier)
        return self._resolved[key]

    def _remove_drafts(self) -> None:
        atomic_write.remove_abandoned()
        if self.workspace:
            workspace.remove_drafts(self.workspace)

    def _check(self, pipeline: Pipeline, catalog: DataCatalog) -> None:
        parameters, read, written = self.parameters, pipeline.inputs(), pipeline.all_outputs()
        for table in (*parameters.sampling.rows, *self._given, *self._added) if "given" in read else ():
            if table not in self.origin.tables:
                raise unknown_name("table", table, self.origin.tables)
        sets_seq2seq = parameters.training.seq2seq != Seq2SeqSettings()
        if sets_seq2seq and not parameters.planning.uses_seq2seq and "plan" in written:
            raise TablekinError(
                "`training.seq2seq` is for the seq2seq engine, which no table has. Add --engine seq2seq."
            )
        sets_text = parameters.training.text_model or parameters.training.text_steps
        if sets_text and not self.origin.learns_text and "networks" in written:
            raise TablekinError("A text model and its steps are for learned text. Add --learn-text.")
        if self._earlier and parameters.ingest.learn_text and not self.origin.learns_text:
            raise TablekinError(
                "The model has no learned text, and an update keeps its kinds. Fit again with --learn-text."
            )
        for entry in read.intersection(parameters.entries.values()):
            if entry not in catalog:
                raise unknown_name("catalog entry", entry, list(self.project.catalog))
        self.delivery.check(written)
        if "scores" in written:
            self.sources.check_holdout()

    @cached_property
    def _journal(self) -> Journal:
        request = {
            name: value
            for name, value in self.parameters.given.items()
            if not name.startswith(("runner.", "overwrite"))
        }
        return Journal(self.workspace, digest(sorted(request.items())))

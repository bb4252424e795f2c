"""What a run writes outside its workspace: the output, the report and the model. Each is checked before any work."""

import logging
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path

from tablekin import model_folder, storage
from tablekin.atomic_write import staged
from tablekin.errors import TablekinError
from tablekin.orchestration.jobs.journal import Journal
from tablekin.origin import DEMO, Footprint, Origin
from tablekin.parameters import Parameters
from tablekin.schema import Schema
from tablekin.storage.locations import read_objects
from tablekin.storage.report_files import PAGE_SUFFIXES, check_figures
from tablekin.storage.source_guard import footprint, keep_apart, keep_off, would_replace
from tablekin.storage.sql.objects import Objects
from tablekin.storage.urls import local_path, public, with_credentials
from tablekin.tables.keys import Database

logger = logging.getLogger(__name__)


class Delivery:
    """The writer of a job's output, report and model. What an interrupted run of the same job wrote is its own."""

    def __init__(self, parameters: Parameters, origin: Origin, credentials: Mapping, journal: Journal) -> None:
        self._parameters, self._origin, self._credentials, self._journal = parameters, origin, credentials, journal

    def check(self, written: Collection[str]) -> None:
        """Refuses a place that is taken, for a run that writes these datasets."""
        parameters = self._parameters
        if "output" in written and parameters.output:
            self.keep_apart(self._output(), self._origin.tables)
            if not self.output_is_whole():
                self._destination().check(self._origin.tables)
            self._check_functions()
        elif "output" in written and (parameters.format or parameters.functions_from):
            name = "format" if parameters.format else "functions_from"
            raise TablekinError(f"`{name}` needs an `output`: the workspace holds Parquet.")
        if "report" in written and parameters.report:
            self._check_report()
        if parameters.model:
            self._check_model()

    def _check_functions(self) -> None:
        if location := self._parameters.functions_from:
            keep_off(self._output(), self._origin.tables, [footprint(self._code_source(), (), "--functions-from")])
            if not self._code or self._code.dialect != self._destination().format:
                raise TablekinError(f"--functions-from {public(location)} must be a database of the output's kind.")

    def _code_source(self) -> str:
        location = self._parameters.functions_from or self._parameters.source
        return with_credentials(location, "source", self._credentials) if location else ""

    @cached_property
    def _code(self) -> Objects | None:
        """A run that only samples goes on without a source that is out of reach."""
        try:
            return read_objects(self._code_source()) if self._code_source() else None
        except TablekinError as error:
            if self._parameters.functions_from:
                raise
            logger.info("The source's functions and triggers cannot be read. %s", error)
            return None

    def output_is_whole(self) -> bool:
        return self._journal.written.get("output") == "whole" and self._destination().holds(self._origin.tables)

    def pending_destination(self) -> storage.Destination | None:
        """Where the output has yet to be written."""
        return self._destination() if self._parameters.output and not self.output_is_whole() else None

    def write_output(self, tables: Database, schema: Schema) -> None:
        destination = self._destination()
        destination.check(self._origin.tables)
        with self._journal.writing("output"):
            destination.write(tables, schema)

    def _check_report(self) -> None:
        page = Path(str(self._parameters.report)).expanduser()
        if page.suffix.lower() not in PAGE_SUFFIXES:
            raise TablekinError(f"The report is a web page, so name it {page.stem or 'report'}.html.")
        for path in (page, page.with_suffix(".json")):
            if path.exists():
                self.keep_apart(str(path))
                if path != page:
                    check_figures(path)
                if path.is_dir() or not self._may_replace("report"):
                    raise TablekinError(f"{path} exists. Name another report, or replace a file with --overwrite.")
        if any(folder.is_file() for folder in page.parents):
            raise TablekinError(f"The report {page} cannot be written, as a file stands where its folder should be.")

    def write_report(self, html: str, figures: str) -> None:
        page = Path(str(self._parameters.report)).expanduser()
        check_figures(page.with_suffix(".json"))
        with self._journal.writing("report"), staged(page) as first, staged(page.with_suffix(".json")) as second:
            first.write_text(html, encoding="utf-8")
            second.write_text(figures, encoding="utf-8")

    def _check_model(self) -> None:
        folder = str(self._parameters.model)
        self.keep_apart(folder)
        if self._parameters.output:
            keep_apart(folder, self._parameters.output, "the output")
            keep_apart(self._parameters.output, folder, "the model", model_folder.CONTENTS)
        model_folder.check_writable(Path(folder).expanduser(), self._may_replace("model"), self._origin.tables)

    def write_model(self, model: model_folder.Fitted) -> None:
        self._check_model()
        with self._journal.writing("model"):
            model_folder.write_model(model, Path(str(self._parameters.model)).expanduser(), overwrite=True)

    def _may_replace(self, what: str) -> bool:
        return self._parameters.overwrite or what in self._journal.written

    def keep_apart(self, target: str, tables: Collection[str] = ()) -> None:
        """Whatever `overwrite` says, a run replaces nothing that it reads, and nothing that its model came from."""
        parameters, origin = self._parameters, self._origin
        if origin.location not in (None, DEMO):
            keep_apart(target, str(origin.location), "the source", origin.tables)
        if old := parameters.update.model:
            keep_apart(target, old, "the old model", model_folder.CONTENTS)
        # A holdout on a server is among the origin's sources, and need not be within reach.
        read = {"the holdout": parameters.holdout if parameters.holdout and local_path(parameters.holdout) else None}
        read |= {f"the rows given for {table!r}": file for table, file in parameters.sampling.given.items()}
        read |= {f"the rows to add to {table!r}": file for table, file in parameters.sampling.add.items()}
        for what, location in (read | {"the workspace": parameters.workspace}).items():
            if location:
                keep_apart(target, location, what)
        read["the schema file"] = parameters.schema_file
        footprints = [footprint(location, origin.tables, what) for what, location in read.items() if location]
        keep_off(target, tables, [*(origin.sources or self._recorded_source(target)), *footprints])

    def _recorded_source(self, target: str) -> list[Footprint]:
        """A workspace of format 1 has only the source's location."""
        location = self._origin.location
        if not location or location == DEMO or (local_path(location) is None) != (local_path(target) is None):
            return []
        try:
            return [
                footprint(with_credentials(location, "source", self._credentials), self._origin.tables, "the source")
            ]
        except TablekinError:  # later stages need no access to it
            if location.rpartition("@")[2] == public(target).rpartition("@")[2]:
                raise would_replace(target, "the source") from None
            return []

    def _output(self) -> str:
        return with_credentials(str(self._parameters.output), "output", self._credentials)

    def _destination(self) -> storage.Destination:
        parameters = self._parameters
        location = self._output()
        # Files move in one by one, so some may be there. A server has rolled back by itself.
        half_there = self._journal.written.get("output") == "begun" and local_path(location) is not None
        overwrite = parameters.overwrite or half_there
        return storage.open_destination(location, parameters.format, self._origin.format, overwrite, lambda: self._code)

"""The few lines that end a run."""

import logging
import os
from collections.abc import Collection
from pathlib import Path

from kedro.io import DataCatalog
from kedro.pipeline import Pipeline

from tablekin import evaluation
from tablekin.errors import shortened
from tablekin.evaluation.report.wording import counted
from tablekin.ingest import demo
from tablekin.orchestration.datasets import AtomicDataset
from tablekin.orchestration.jobs.job import Job
from tablekin.origin import DEMO
from tablekin.pipelines.naming import dataset_of
from tablekin.screen import COLUMNS, ROWS, rows_of
from tablekin.storage.urls import public

logger = logging.getLogger(__name__)

MOST_ROWS_FOR_A_LINE = 2
NO_REPORT = " A report says what to do."
NEEDED = ("scores", "lookup_tables", "synthetic", "comparison", "plan")  # the datasets that `summarize` reads


def summarize(job: Job, pipeline: Pipeline, catalog: DataCatalog) -> str:
    """Rows, keys, scores, copied tables and where the files are, as far as this run made them."""
    written, withheld = pipeline.all_outputs(), job.withholds(pipeline, catalog)
    if withheld:
        written -= {"output", "lookup_tables"}
    lines = []
    if {"output", "lookup_tables"} & written and (copied := catalog.load("lookup_tables")):
        lines.append(_copied(copied))
    if "scores" in written:
        scores = evaluation.summary(catalog.load("scores") if withheld else job.scores(pipeline, catalog)).splitlines()
        lines += [shortened(line, MOST_ROWS_FOR_A_LINE * COLUMNS) for line in scores]
    if {"output", "networks"} & written and (ledger := catalog.load("plan").ledger):
        lines.append(f"Differential privacy: {ledger.guarantee}")
    if "proxies" in written and (history := job.history()) and (count := history.measurements()) > 1:
        lines.append(
            f"This workspace has {count} measurements, failed ones too. The epsilons of all that you release add up."
        )
    if withheld:
        lines.append("No data was delivered, as it is invalid or leaks." + NO_REPORT * ("report" not in written))
    if job.origin.location not in (None, DEMO):
        lines.append(f"Source: {_shown(str(job.origin.location))}")
    if "output" in written:
        lines.append(f"Output: {_place(job.parameters.output, catalog['output'])}")
    if "report" in written:
        lines.append(f"Report: {_place(job.parameters.report, catalog['report'])}")
    if job.parameters.model and not withheld:
        lines.append(f"Model: {_shown(job.parameters.model)}")
    if job.workspace:
        lines.append(f"Workspace (holds real data): {_shown(str(job.workspace))}")
    if job.origin.location == DEMO:
        lines.append(demo.CREDIT)
    if "output" in written:
        lines = _rows(job, catalog, ROWS - 1 - sum(map(rows_of, lines))) + lines  # a blank line comes first
    return "\n".join(lines)


def _rows(job: Job, catalog: DataCatalog, room: int) -> list[str]:
    """The total, and each table's if there is room."""
    rows = {table: len(catalog.load(dataset_of(table, "synthetic"))) for table in job.origin.tables}
    total, width = f"Wrote {counted(sum(rows.values()), 'row')} in {counted(len(rows), 'table')}", max(map(len, rows))
    each = [f"  {table:<{width}} {count:>11,}" for table, count in rows.items()]
    return [total, *each] if len(rows) > 1 and sum(map(rows_of, each)) < room else [total]


def _copied(tables: Collection[str]) -> str:
    line = f"Copied as they are, with their real rows: {', '.join(tables)}"
    if rows_of(line) <= MOST_ROWS_FOR_A_LINE:
        return line
    logger.warning("These tables are copied as they are, with their real rows: %s.", ", ".join(map(repr, tables)))
    return f"Copied as they are, with their real rows: {counted(len(tables), 'table')}, which the warnings name"


def _place(named: str | None, dataset: object) -> str:
    return _shown(named or (str(dataset.path) if isinstance(dataset, AtomicDataset) else ""))


def _shown(location: str) -> str:
    return public(location).removeprefix(f"{Path.cwd().resolve()}{os.sep}")

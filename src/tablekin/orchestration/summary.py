"""The few lines that end a run."""

from collections.abc import Iterator
from pathlib import Path

from kedro.io import DataCatalog
from kedro.pipeline import Pipeline

from tablekin import demo, evaluation
from tablekin.evaluation.wording import counted
from tablekin.locations import public
from tablekin.orchestration.datasets import AtomicDataset
from tablekin.orchestration.job import Job
from tablekin.pipelines.naming import dataset_of

MOST_TABLES_LISTED = 20


def needed(job: Job) -> list[str]:
    """The datasets that `summarize` reads."""
    return ["scores", "lookup_tables", *(dataset_of(table, "synthetic") for table in job.origin.tables)]


def summarize(job: Job, pipeline: Pipeline, catalog: DataCatalog) -> str:
    """Rows, keys, scores, copied tables and where the files are, as far as this run made them."""
    written = pipeline.all_outputs()
    lines = list(_rows(job, catalog)) if "output" in written else []
    if {"output", "lookup_tables"} & written and (copied := catalog.load("lookup_tables")):
        lines.append(f"Copied as they are, with their real rows: {', '.join(copied)}")
    if "scores" in written:
        lines.append(evaluation.summary(catalog.load("scores")))
    if "output" in written:
        lines.append(f"Output: {_place(job.parameters.output, catalog['output'])}")
    if "report" in written:
        lines.append(f"Report: {_place(job.parameters.report, catalog['report'])}")
    if job.parameters.model:
        lines.append(f"Model: {_shown(job.parameters.model)}")
    if job.workspace:
        lines.append(f"Workspace (holds real data): {_shown(str(job.workspace))}")
    if job.inlet.is_demo and job.origin.location == job.inlet.location:
        lines.append(demo.CREDIT)
    return "\n".join(lines)


def _rows(job: Job, catalog: DataCatalog) -> Iterator[str]:
    rows = {table: len(catalog.load(dataset_of(table, "synthetic"))) for table in job.origin.tables}
    yield f"Wrote {counted(sum(rows.values()), 'row')} in {counted(len(rows), 'table')}"
    if 1 < len(rows) <= MOST_TABLES_LISTED:
        width = max(map(len, rows))
        yield from (f"  {table:<{width}} {count:>11,}" for table, count in rows.items())


def _place(named: str | None, dataset: object) -> str:
    return _shown(named or (str(dataset.path) if isinstance(dataset, AtomicDataset) else ""))


def _shown(location: str) -> str:
    return public(location).removeprefix(f"{Path.cwd().resolve()}/")

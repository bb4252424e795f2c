"""Fits a database with and without smoothed weights on one column, and prints the held-out loss in each of its bins.

python benchmarks/focus.py DATABASE TABLE COLUMN [EFFORT]
"""

import sys

from tablekin import parameters
from tablekin.orchestration.jobs import tasks
from tablekin.orchestration.jobs.job import Job

BINS = 5


def main(database: str, table: str, column: str, effort: str = "standard") -> None:
    common = {
        "ordering": {"first": {table: column}},
        "training": {"effort": effort, "validation": {table: {"column": column, "bins": BINS}}},
    }
    for strength in (None, "sqrt", "inverse"):
        weights = {table: {"by": column, "smoothing": 2, "strength": strength}} if strength else {}
        job = Job(parameters.resolve({"source": database}, common, {"training": {"weights": weights}}))
        catalog = job.run(sum(job.pipelines[stage] for stage in tasks.FITTING), keep=["metrics"])
        measurements = catalog.load("metrics")[table].parts["rows"].measurements
        losses = {each.label or "All": each.value for each in measurements if each.data_pass == "validation"}
        if not strength:
            print(f"| Weights | {' | '.join(losses)} |\n{'|---' * (len(losses) + 1)}|")
        print(f"| {strength or 'none'} | {' | '.join(f'{loss:.2f}' for loss in losses.values())} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

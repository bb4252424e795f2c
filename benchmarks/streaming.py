"""Trains a database's largest table from memory and from its file, and prints the rows a second of each.

python benchmarks/streaming.py DATABASE [STEPS]
"""

import sys
import tempfile
import time

from tablekin import parameters, training
from tablekin.orchestration.jobs.job import Job
from tablekin.tables.slugs import slug

LOADERS = {
    "In memory": {"memory_mb": 2**20},
    "Streamed, mixing the shards": {"memory_mb": 0},
    "Streamed, whole shards": {"memory_mb": 0, "shards": "whole"},
}


def main(database: str, steps: str = "750") -> None:
    with tempfile.TemporaryDirectory() as workspace:
        job = Job(parameters.resolve({"source": database, "workspace": workspace}))
        catalog = job.run(job.pipelines["ingest"] + job.pipelines["ordering"] + job.pipelines["tokenization"])
        layout = max((catalog.load(f"{slug(table)}__layout") for table in job.origin.tables), key=lambda one: one.work)
        examples = catalog.load(f"{slug(layout.table)}__examples")
        training.train(layout, examples, training.TrainingSettings(steps=5), 0)  # imports, which are not timed
        print("| Loader | Rows a second |\n|---|---|")
        for name, loader in LOADERS.items():
            started = time.perf_counter()
            _, metrics = training.train(layout, examples, training.TrainingSettings(steps=int(steps), loader=loader), 0)
            rows = sum(part.batch_rows * max(part.curve("train")) for part in metrics.parts.values())
            print(f"| {name} | {rows / (time.perf_counter() - started):,.0f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

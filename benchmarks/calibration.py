"""How often the report passes a second real sample. It should in 19 runs of 20.

    python benchmarks/calibration.py DATABASES/adult DATABASES/careers ...

Each run draws three samples of different subjects, to serve as the real data, the synthetic data and the holdout.
"""

import argparse

import numpy as np

from tablekin import evaluation, ingest, parameters
from tablekin.orchestration.jobs import tasks
from tablekin.orchestration.jobs.job import Job
from tablekin.schema import Schema
from tablekin.tables.keys import Database, parent_rows


def samples(tables: Database, schema: Schema, size: int, seed: int) -> tuple[list[Database], Schema]:
    """Of the largest table's subjects. Tables about others are the same in each, and so are marked as copied."""
    largest = max((name for name in tables if schema.tables[name].synthesize), key=lambda name: len(tables[name]))
    subject = schema.tables[largest].subject or largest
    about = {
        name: ingest.subject_rows(schema, tables, name)
        for name, table in schema.tables.items()
        if (table.subject or name) == subject
    }
    drawn = np.random.default_rng(seed).permutation(np.unique(about[subject]))[: 3 * size]
    found = []
    for chosen in np.array_split(drawn, 3):
        kept = {
            name: np.isin(about[name], chosen) if name in about else np.ones(len(tables[name]), bool) for name in tables
        }
        for name, table in [*schema.tables.items()] * len(tables):  # a lost parent takes all below it along
            for key in table.foreign_keys:
                parents = parent_rows(tables[name], tables[key.parent], key)
                kept[name] &= (parents < 0) | kept[key.parent][parents]
        found.append({name: table.filter(kept[name]) for name, table in tables.items()})
    copied = {
        name: table.model_copy(update={"synthesize": False})
        for name, table in schema.tables.items()
        if name not in about
    }
    return found, Schema(tables=schema.tables | copied)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--subjects", type=int, nargs="+", default=[30, 100, 300], help="The samples' sizes.")
    parser.add_argument("--seed", type=int, default=0)
    arguments, passed = parser.parse_args(), []
    for source in arguments.sources:
        read = tasks.read(Job(parameters.resolve({"source": source})))
        tables, schema = read.per_table("typed"), read.catalog.load("schema")
        for size in arguments.subjects:
            (real, second, holdout), public = samples(tables, schema, size, arguments.seed + size)
            scores = evaluation.score(
                real, second, public, evaluation.EvaluationSettings(full=True), arguments.seed, holdout
            )
            passed.append(scores.passed)
            print(source, size, *scores.verdicts.values(), f"{len(scores.findings)} findings", flush=True)
            for finding in scores.findings:
                print(f"  {finding.level}: {finding.where}: {finding.problem}")
    print(f"Passed in {sum(passed)} of {len(passed)} runs.")


if __name__ == "__main__":
    main()

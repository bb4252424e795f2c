"""The benchmark's default judge, on tablekin's own evaluation: `split DATABASE HALVES` and `score HALVES SYNTHETIC`."""

import json
import statistics
import sys
from collections import Counter
from pathlib import Path

import numpy as np

import tablekin
from tablekin import ingest, parameters, storage
from tablekin.orchestration.jobs import tasks
from tablekin.orchestration.jobs.job import Job
from tablekin.schema import Schema
from tablekin.tables.keys import Database, key_numbers, parent_rows


def split(database: Path, halves: Path) -> None:
    """Deals out the subjects of the largest table. Tables that are not about them go to both halves."""
    files = sorted(database.glob("*.sqlite")) if not (database / "schema.yml").exists() else []
    ingested = tasks.read(Job(parameters.resolve({"source": files[0] if files else database})))
    tables, schema = ingested.per_table("typed"), ingested.catalog.load("schema")
    largest = max((name for name in tables if schema.tables[name].synthesize), key=lambda name: len(tables[name]))
    about = [name for name in tables if schema.tables[name].subject == schema.tables[largest].subject]
    subjects = {name: ingest.subject_rows(schema, tables, name) for name in about}
    sides = np.random.default_rng(0).permutation(max(rows.max(initial=0) for rows in subjects.values()) + 1) % 2
    for side, name in enumerate(("train", "holdout")):
        half = tables | {table: tables[table].filter(sides[rows] == side) for table, rows in subjects.items()}
        storage.open_destination(halves / name, "parquet", "parquet", False).write(
            without_orphans(half, schema), schema
        )
        (halves / name / "schema.yml").write_text(ingest.schema_yaml(schema, ingest.Profile()), encoding="utf-8")


def without_orphans(tables: Database, schema: Schema) -> Database:
    kept = dict(tables)
    for name, table in schema.tables.items():
        for key in table.foreign_keys:
            unlinked = key_numbers([kept[name][column] for column in key.columns]) < 0
            kept[name] = kept[name].filter(unlinked | (parent_rows(kept[name], kept[key.parent], key) >= 0))
    return kept if all(len(kept[name]) == len(tables[name]) for name in tables) else without_orphans(kept, schema)


def score(halves: Path, synthetic: Path) -> None:
    """Detection is against the unseen half, so that copying earns nothing."""
    seen = tablekin.evaluate(halves / "train", synthetic, holdout=halves / "holdout").to_dict()
    closeness = [each["closer_to_training"]["value"] for each in seen["privacy"]["closeness"]]
    faults = Counter[str]()
    for fault in (each for each in seen["faults"] if not each["by_chance"]):
        faults[fault["table"]] += max(fault["rows"], 1)
    figures = {
        "faults": faults,
        "closer_to_train": max(closeness, default=None),
        "scores": fidelity(halves / "holdout", synthetic),
        "floor": fidelity(halves / "holdout", halves / "train"),
    }
    print(json.dumps(figures))


def fidelity(real: Path, other: Path) -> dict[str, float]:
    """Means of the report's figures, all but detection in percent. One that the database has no use for is left out."""
    scores = tablekin.evaluate(real, other).to_dict()
    tables = [each for each in scores["tables"] if each["columns"]]
    pairs = [each["pairs"] for each in (*tables, *scores["relations"])] + [each["sequence"] for each in tables]
    shares = {
        "columns": [max(each["shape"]["value"], each["missing"]["value"]) for at in tables for each in at["columns"]],
        "pairs": [each["distance"]["value"] for each in pairs if each],
        "children": [each["distance"]["value"] for each in scores["child_counts"]],
        "impossible": [sum(map(gap, each["impossible"])) for each in tables],
        "repeats": [max(map(gap, each["repeats"])) for each in tables if each["repeats"]],
    }
    figures = {"detection": [each["auc"]["value"] for each in scores["detection"]]}
    figures |= {name: [100 * value for value in values] for name, values in shares.items()}
    return {name: statistics.fmean(values) for name, values in figures.items() if values}


def gap(shares: dict) -> float:
    return abs(shares["share"]["value"] - shares["reference"]["value"])


if __name__ == "__main__":
    {"split": split, "score": score}[sys.argv[1]](*map(Path, sys.argv[2:]))

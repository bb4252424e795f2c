"""The benchmark's default judge, on tablekin's own evaluation: `split DATABASE HALVES` and `score HALVES SYNTHETIC`."""

import json
import statistics
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import tablekin
from tablekin import ingest, parameters, storage
from tablekin.orchestration.jobs import tasks
from tablekin.orchestration.jobs.job import Job
from tablekin.schema import Schema
from tablekin.tables.keys import Database, key_numbers, parent_rows

MOST_LABELS = 10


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
    as_learned = {"ingest.learn_text": True}  # text that is taken for made up is scored on a few rows only
    seen = tablekin.evaluate(halves / "train", synthetic, holdout=halves / "holdout", params=as_learned).to_dict()
    closeness = [each["closer_to_training"]["value"] for each in seen["privacy"]["closeness"]]
    faults = Counter[str]()
    for fault in (each for each in seen["faults"] if not each["by_chance"]):
        faults[fault["table"]] += max(fault["rows"], 1)
    figures = {
        "faults": faults,
        "closer_to_train": max(closeness, default=None),
        "scores": fidelity(halves / "holdout", synthetic),
        "floor": fidelity(halves / "holdout", halves / "train"),
        "texts": list(texts(seen, [halves / "train", synthetic, halves / "holdout"])),
    }
    print(json.dumps(figures))


def texts(scores: dict, folders: list[Path]) -> Iterator[tuple[str, str, float, float | None]]:
    """Of each column of prose: its name, a figure's name, that figure for synthetic texts, and for real ones."""
    for each in (each for each in scores["texts"] if each["kind"] == "language" and each["auc"]):
        table, column = each["table"], each["column"]
        name = f"{table}.{column}"
        yield name, "Detection", each["auc"]["value"], None
        for match in scores["privacy"]["reuse"]:
            if (match["kind"], match["table"], match["columns"]) == ("passages", table, [column]):
                yield name, "Copied", match["share"]["value"], match["reference"]["value"]
        sides = [storage.open_source(folder, parameters.ReadSettings()).read(table).to_pandas() for folder in folders]
        if all(column in side for side in sides):  # a leaf of a document is no column
            yield from ((name, *figure) for figure in tones(column, *(side.dropna(subset=column) for side in sides)))


def tones(column: str, train: pd.DataFrame, *tested: pd.DataFrame) -> Iterator[tuple]:
    """For each column of few values, the AUC with which a classifier of real texts finds its commonest one."""
    words = TfidfVectorizer(sublinear_tf=True).fit(train[column])
    known, *unknown = (words.transform(side[column]) for side in (train, *tested))
    for label in train.columns.drop(column):
        values = [side[label].astype(str) for side in (train, *tested)]
        truth, *truths = (each == values[0].mode().get(0) for each in values)
        if values[0].nunique() <= MOST_LABELS and all(each.nunique() == 2 for each in (truth, *truths)):
            model = LogisticRegression().fit(known, truth)
            yield f"Tone: {label}", *map(roc_auc_score, truths, map(model.decision_function, unknown))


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

"""Compares an update with a full fit: what each costs, and how well each model's output is told from unseen rows.

    python benchmarks/update.py DATABASE [--share 0.2] [--last COLUMN] [--seeds N] [--judge SCRIPT] [-- FIT OPTIONS]

DATABASE is split in half as in run.py. The new rows are the last subjects of the training half, with their families:
in file order, or by a COLUMN of the subjects' table. With TABLE.COLUMN of a child table they are its last rows, most of
which belong to old subjects. The update runs twice, with the real old rows and without.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from cost import timed
from run import ask
from scorer import without_orphans

from tablekin import ingest, parameters, storage
from tablekin.orchestration.jobs import tasks
from tablekin.orchestration.jobs.job import Job

TABLEKIN = [sys.executable, "-m", "tablekin"]
HEADER = ("Model", "Seed", "Detection", "Faults", "Wall s", "CPU s", "Share of the full fit's wall time")


def cut(source: Path, home: Path, share: float, last: str) -> None:
    """Writes `old` and `new` in `home`."""
    ingested = tasks.read(Job(parameters.resolve({"source": source})))
    tables, schema = ingested.per_table("typed"), ingested.catalog.load("schema")
    largest = max(tables, key=lambda name: len(tables[name]))
    name, _, column = last.rpartition(".")
    name = name or schema.tables[largest].subject or largest
    numbered = {each: table.append_column("#", [np.arange(len(table))]) for each, table in tables.items()}
    order = pc.sort_indices(numbered[name][column or "#"]).to_numpy()
    early = np.sort(order[: round((1 - share) * len(order))])
    kept = without_orphans(numbered | {name: numbered[name].take(early)}, schema)
    is_old = {each: np.isin(np.arange(len(table)), kept[each]["#"]) for each, table in tables.items()}
    for side, wanted in (("old", True), ("new", False)):
        rows = {each: table.filter(is_old[each] == wanted) for each, table in tables.items()}
        storage.open_destination(home / side, "parquet", "parquet", False).write(rows, schema)
    (home / "old" / "schema.yml").write_text(ingest.schema_yaml(schema, ingest.Profile()), encoding="utf-8")


def compare(home: Path, seed: int, judge: Path, options: list[str]) -> int:
    """Prints a line for each model, and counts their faults."""
    models, seeded = home / str(seed), ["--seed", str(seed)]
    update = ["update", models / "old", home / "new"]
    commands = {
        "full fit": ["fit", home / "halves" / "train"],
        "update, real replay": [*update, "--workspace", models / "work"],
        "update, drawn replay": update,
    }
    timed(
        [*TABLEKIN, "fit", home / "old", "--model", models / "old", "--workspace", models / "work", *seeded, *options]
    )
    faults, costs = 0, []
    for name, command in commands.items():
        costs.append(cost := timed([*TABLEKIN, *command, "--model", models / name, *seeded, *options]))
        timed([*TABLEKIN, "sample", models / name, "--output", models / "output", "--overwrite", *seeded])
        result = json.loads(ask(judge, "score", home / "halves", models / "output"))
        faults += (found := sum(result["faults"].values()))
        seconds = (f"{cost[kind]:.0f}" for kind in ("wall_seconds", "cpu_seconds"))
        share = cost["wall_seconds"] / costs[0]["wall_seconds"]
        cells = [name, seed, f"{result['scores']['detection']:.3f}", found, *seconds, f"{share:.2f}"]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return faults


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("database", type=Path)
    parser.add_argument("--share", type=float, default=0.2, help="of the rows that are new")
    parser.add_argument("--last", default="", metavar="COLUMN", help="that says which rows are the last")
    parser.add_argument("--seeds", type=int, default=1, help="how many seeds to run, from 0")
    parser.add_argument("--judge", type=Path, default=Path(__file__).with_name("scorer.py"))
    divide = arguments.index("--") if "--" in arguments else len(arguments)
    asked, options = parser.parse_args(arguments[:divide]), arguments[divide + 1 :]
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        ask(asked.judge, "split", asked.database, home / "halves")
        cut(home / "halves" / "train", home, asked.share, asked.last)
        print(f"| {' | '.join(HEADER)} |\n{'|---' * len(HEADER)}|")
        return int(any([compare(home, seed, asked.judge, options) for seed in range(asked.seeds)]))  # noqa: C419


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

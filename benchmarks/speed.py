"""Where a run's time goes, and how it grows. Each figure is of `python -m tablekin` in a process of its own.

    python benchmarks/speed.py stages DATABASE...   a default run, stage by stage
    python benchmarks/speed.py sampling DATABASE    rows a second at twenty times its size
    python benchmarks/speed.py sequence             rows a second in one long sequence
    python benchmarks/speed.py columns              planning, at 300 and 3,000 columns
    python benchmarks/speed.py chain                planning, in chains of 5 and 50 tables

To compare with another version, run it again with that version's src/ in PYTHONPATH.
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.dataset
import yaml
from cost import timed

TABLEKIN = [sys.executable, "-m", "tablekin"]
STAGES = ("ingest", "ordering", "tokenization", "training", "sampling", "evaluation")
ROWS = 500


def by_stage(source: Path, scratch: Path, *options: str) -> tuple[Counter[str], dict[str, float]]:
    """The seconds of each stage's nodes, some of which run side by side, and the cost of the whole run."""
    home = Path(tempfile.mkdtemp(dir=scratch))
    whole = timed([*TABLEKIN, "run", source, "--output", home / "output", "--workspace", home / "kept", *options])
    seconds = Counter[str]()
    for node, usage in json.loads(max(home.glob("kept/resources.json/*/resources.json")).read_bytes()).items():
        seconds[node.partition(".")[0]] += usage["seconds"]
    return seconds, whole


def stages(scratch: Path, *databases: str) -> None:
    print(f"| Database | {' | '.join(STAGES)} | Wall s | CPU s |\n{'|---' * (len(STAGES) + 3)}|")
    for database in map(Path, databases):
        seconds, whole = by_stage(database, scratch)
        figures = [*map(seconds.__getitem__, STAGES), whole["wall_seconds"], whole["cpu_seconds"]]
        print(f"| {database.name} | {' | '.join(f'{each:.1f}' for each in figures)} |", flush=True)


def sampling(scratch: Path, database: str | Path, scale: str = "20") -> None:
    model, output = scratch / "model", scratch / "output"
    timed([*TABLEKIN, "fit", database, "--model", model, "--effort", "draft"])
    cost = timed([*TABLEKIN, "sample", model, "--output", output, "--scale", scale, "--format", "parquet"])
    rows = sum(pyarrow.dataset.dataset(table).count_rows() for table in output.glob("*.parquet"))
    rates = (f"{rows / cost[f'{clock}_seconds']:,.0f} a second of {clock} time" for clock in ("wall", "cpu"))
    print(f"{rows:,} rows, start-up included: {', '.join(rates)}; peak {cost['peak_memory_mb']:,.0f} MB")


def sequence(scratch: Path, rows: str = "5000") -> None:
    rng, count = np.random.default_rng(0), int(rows)
    hours = pd.date_range("2020", periods=count, freq="h")
    level, state = (50 + rng.normal(size=count).cumsum()).round(1), rng.choice(list("abc"), count)
    readings = pd.DataFrame({"unit": 1, "at": hours, "level": level, "state": state})
    keys = {"readings": {"entity": "unit", "sort_by": "at", "protect": False}}
    sampling(scratch, written(scratch / "source", {"readings": readings}, keys), "1")


def columns(scratch: Path, *sizes: str) -> None:
    """A third each of decimals, whole numbers and labels, which ten hidden factors tie together."""
    rng = np.random.default_rng(0)
    for size in map(int, sizes or (300, 3000)):
        values = rng.normal(size=(size, 10)) @ rng.normal(size=(10, ROWS)) + 2 * rng.normal(size=(size, ROWS))
        kinds = [values.round(2), (10 * values).astype(int), np.array(list("abcd"))[np.digitize(values, [-2, 0, 2])]]
        table = pd.DataFrame({f"c{at}": kinds[at % 3][at] for at in range(size)})
        inspected(f"{size:,} columns", written(scratch / str(size), {"wide": table}, {}))


def chain(scratch: Path, *sizes: str) -> None:
    rng = np.random.default_rng(0)
    for size in map(int, sizes or (5, 50)):
        tables, keys = {}, {}
        for at in range(size):
            values = {"id": np.arange(ROWS), "x": rng.normal(size=ROWS).round(2), "k": rng.choice(list("abc"), ROWS)}
            tables[f"t{at}"] = pd.DataFrame(values | ({"above": rng.integers(ROWS, size=ROWS)} if at else {}))
            links = [{"columns": "above", "parent": f"t{at - 1}", "parent_columns": "id"}] if at else []
            keys[f"t{at}"] = {"primary_key": "id", "foreign_keys": links}
        inspected(f"{size} tables", written(scratch / str(size), tables, keys))


def inspected(title: str, source: Path) -> None:
    print(f"{title}: {timed([*TABLEKIN, 'inspect', source])['cpu_seconds']:.1f} s of CPU time, start-up included")


def written(folder: Path, tables: dict[str, pd.DataFrame], keys: dict[str, dict]) -> Path:
    folder.mkdir()
    for name, rows in tables.items():
        rows.to_parquet(folder / f"{name}.parquet", index=False)
    (folder / "schema.yml").write_text(yaml.safe_dump({"tables": keys}, sort_keys=False))
    return folder


if __name__ == "__main__":
    measures = {each.__name__: each for each in (stages, sampling, sequence, columns, chain)}
    if not sys.argv[1:] or sys.argv[1] not in measures:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        measures[sys.argv[1]](Path(scratch), *sys.argv[2:])

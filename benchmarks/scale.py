"""Runs tablekin on two sizes of one database, and compares each stage's time and peak memory.

    python benchmarks/scale.py DATABASE [--rows 1000000 10000000] [--keep FOLDER] [-- RUN OPTIONS]

Both sizes are sampled from a draft model of DATABASE, a folder with a schema.yml. With --keep, they stay for next time.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from cost import timed

TABLEKIN = [sys.executable, "-m", "tablekin"]


def enlarged(database: Path, rows: int, folder: Path) -> Path:
    model, large = folder / "model", folder / f"{rows}-rows"
    if not model.exists():
        timed([*TABLEKIN, "fit", database, "--model", model, "--effort", "draft"])
    if not large.exists():
        parts = json.loads((model / "plan.json").read_bytes())["parts"].values()
        scale = rows / sum(part["rows"] for part in parts if not part["entity"])
        timed([*TABLEKIN, "sample", model, "--output", large, "--scale", str(scale), "--format", "parquet"])
        shutil.copy(database / "schema.yml", large)
    return large


def costs(source: Path, options: list[str]) -> dict[str, tuple[float, float]]:
    """Seconds and peak megabytes. A stage's seconds are the sum over its nodes, some of which run side by side."""
    with tempfile.TemporaryDirectory(dir=source.parent) as scratch:
        workspace, output = Path(scratch, "workspace"), Path(scratch, "output")
        whole = timed([*TABLEKIN, "run", source, "--output", output, "--workspace", workspace, *options])
        nodes = json.loads(max(workspace.glob("resources.json/*/resources.json")).read_bytes())
    stages: dict[str, tuple[float, float]] = defaultdict(lambda: (0, 0))
    for node, usage in nodes.items():
        seconds, peak = stages[stage := node.partition(".")[0]]
        stages[stage] = seconds + usage["seconds"], max(peak, usage["peak_memory_mb"])
    return {**stages, "whole run": (whole["wall_seconds"], whole["peak_memory_mb"])}


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("database", type=Path)
    parser.add_argument("--rows", type=int, nargs=2, default=[1_000_000, 10_000_000])
    parser.add_argument("--keep", type=Path)
    divide = arguments.index("--") if "--" in arguments else len(arguments)
    asked, options = parser.parse_args(arguments[:divide]), arguments[divide + 1 :]
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (
            costs(enlarged(asked.database, rows, asked.keep or Path(scratch)), options) for rows in asked.rows
        )
    sizes = " | ".join(f"{rows:,} rows" for rows in asked.rows)
    print(f"| Stage | Seconds: {sizes} | Ratio | Peak MB: {sizes} | Ratio |\n{'|---' * 7}|")
    for stage in small:
        pairs = zip(small[stage], large[stage], strict=True)
        print(f"| {stage} | {' | '.join(f'{one:.0f} | {other:.0f} | {other / one:.1f}' for one, other in pairs)} |")


if __name__ == "__main__":
    main(sys.argv[1:])

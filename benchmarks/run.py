"""Splits each database in half, runs `tablekin run` on one half, and scores the output against the other.

    python benchmarks/run.py DATABASES [--only A,B] [--seeds N] [--judge SCRIPT] [--json FILE] [-- RUN OPTIONS]

DATABASES holds one folder for each database. A judge is a Python script with two verbs: `split DATABASE HALVES`
writes HALVES/train, and `score HALVES SYNTHETIC` prints one line of JSON with `faults`, `closer_to_train` and
`scores.detection`. The default, scorer.py, uses tablekin's own evaluation.
"""

# Only the standard library: on Linux, a child's peak memory starts at its parent's.
import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HEADER = ("Database", "Seed", "Detection", "Closer to train", "Faults", "Wall s", "CPU s", "Peak MB")


def timed(command: list[str | Path]) -> dict[str, float]:
    """The whole process's cost, imports included."""
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise subprocess.CalledProcessError(process.returncode, command, stderr=log.read())
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {"wall_seconds": wall, "cpu_seconds": usage.ru_utime + usage.ru_stime, "peak_memory_mb": megabytes}


def ask(judge: Path, *arguments: str | Path) -> str:
    """The judge's last line. It may exit with a failure because it found faults, which are then in that line."""
    answer = subprocess.run([sys.executable, judge, *arguments], capture_output=True, text=True, check=False)
    last = answer.stdout.strip().rpartition("\n")[2]
    if not last.startswith("{"):
        answer.check_returncode()
    return last


def benchmark(database: Path, seed: int, judge: Path, options: list[str]) -> dict:
    result = {"database": database.name, "seed": seed}
    with tempfile.TemporaryDirectory() as scratch:
        halves, synthetic = Path(scratch, "halves"), Path(scratch, "synthetic")
        command = [sys.executable, "-m", "tablekin", "run", halves / "train", "--output", synthetic]
        try:
            ask(judge, "split", database, halves)
            cost = timed([*command, "--seed", str(seed), *options])
            return result | cost | json.loads(ask(judge, "score", halves, synthetic))
        except subprocess.CalledProcessError as error:
            return result | {"error": error.stderr.strip().rpartition("\n")[2] or f"exit status {error.returncode}"}


def cells(result: dict) -> list[object]:
    if "error" in result:
        return [result["database"], result["seed"], f"failed: {result['error']}"]
    scores = result["scores"].get("detection"), result.get("closer_to_train")
    return [
        result["database"],
        result["seed"],
        *("" if score is None else f"{score:.3f}" for score in scores),
        sum(result["faults"].values()),
        *(f"{result[cost]:.0f}" for cost in ("wall_seconds", "cpu_seconds", "peak_memory_mb")),
    ]


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("databases", type=Path)
    parser.add_argument("--only", help="the databases to run, between commas")
    parser.add_argument("--seeds", type=int, default=1, help="how many seeds to run, from 0")
    parser.add_argument("--judge", type=Path, default=Path(__file__).with_name("scorer.py"))
    parser.add_argument("--json", type=Path, help="a file for every figure")
    divide = arguments.index("--") if "--" in arguments else len(arguments)
    asked, options = parser.parse_args(arguments[:divide]), arguments[divide + 1 :]
    found = {path.name: path for path in sorted(asked.databases.glob("[!.]*")) if path.is_dir()}
    chosen = asked.only.split(",") if asked.only else list(found)
    if not chosen or set(chosen) - set(found):
        parser.error(f"the databases in {asked.databases} are: {', '.join(found) or 'none'}")

    print(f"| {' | '.join(HEADER)} |\n{'|---' * len(HEADER)}|")
    results = []
    for name in chosen:
        for seed in range(asked.seeds):
            results.append(benchmark(found[name], seed, asked.judge, options))
            print(f"| {' | '.join(map(str, cells(results[-1])))} |", flush=True)
            if asked.json:
                asked.json.write_text(json.dumps(results, indent=1))
    return int(any("error" in result or result["faults"] for result in results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""Splits each database in half, has each tool learn one half, and scores its output against the other.

    python benchmarks/run.py DATABASES [--tools A,B] [--only A,B] [--seeds N] [--attack] [-- RUN OPTIONS]

DATABASES holds one folder for each database. A judge is a Python script with two verbs: `split DATABASE HALVES`
writes HALVES/train, and `score HALVES SYNTHETIC` prints one line of JSON with `faults`, `closer_to_train` and
`scores.detection`. The default, scorer.py, uses tablekin's own evaluation.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import tools
from cost import timed

SCORES = ("Detection", "Floor", "Pairs", "Impossible", "Closer to train", "Attack")
HEADER = ("Database", "Seed", "Tool", *SCORES, "Faults", "Wall s", "CPU s", "Peak MB")
TEXT_HEADER = ("Database", "Seed", "Tool", "Column", "Figure", "Synthetic", "Real")
RUN = ("database", "seed", "tool")


def ask(judge: Path, *arguments: str | Path) -> str:
    """The judge's last line. It may exit with a failure because it found faults, which are then in that line."""
    answer = subprocess.run([sys.executable, judge, *arguments], capture_output=True, text=True, check=False)
    last = answer.stdout.strip().rpartition("\n")[2]
    if not last.startswith("{"):
        answer.check_returncode()
    return last


def benchmark(database: Path, seed: int, tool: str, asked: argparse.Namespace, options: list[str]) -> dict:
    result = {"database": database.name, "seed": seed, "tool": tool}
    with tempfile.TemporaryDirectory() as scratch:
        halves, synthetic, report = (Path(scratch, name) for name in ("halves", "synthetic", "report.html"))
        try:
            if tool in tools.PEERS:
                python = tools.installed(tool, asked.environments)
                command = tools.peer_command(tool, python, halves / "train", synthetic, seed, asked.training_seconds)
            else:
                command = [*tools.own_command(tool, halves / "train", synthetic, seed), *options]
                command += ["--report", report] * asked.attack
            ask(asked.judge, "split", database, halves)
            result |= timed(command, asked.memory_mb, asked.seconds, tools.environment(Path(scratch)))
            result |= attack(report.with_suffix(".json")) if report.exists() else {}
            return result | json.loads(ask(asked.judge, "score", halves, synthetic))
        except subprocess.CalledProcessError as error:
            return result | {"error": error.stderr.strip().rpartition("\n")[2] or f"exit status {error.returncode}"}


def attack(report: Path) -> dict[str, float]:
    """The AUC of the attack on the model, where it most clearly succeeds. Too few subjects give none."""
    found = [each["auc"] for each in json.loads(report.read_bytes())["privacy"]["likelihood"]]
    return {"attack": max(found, key=lambda auc: auc["value"] - 2 * auc["error"])["value"]} if found else {}


def cells(result: dict) -> list[object]:
    run = [result[part] for part in RUN]
    if "error" in result:
        return [*run, f"failed: {result['error']}"]
    scores, floor = result["scores"], result.get("floor", {})
    return [
        *run,
        *(shown(each.get("detection")) for each in (scores, floor)),
        *(shown(scores.get(percent), 1) for percent in ("pairs", "impossible")),
        *(shown(result.get(privacy)) for privacy in ("closer_to_train", "attack")),
        sum(result["faults"].values()),
        *(f"{result[cost]:.0f}" for cost in ("wall_seconds", "cpu_seconds", "peak_memory_mb")),
    ]


def shown(figure: float | None, decimals: int = 3) -> str:
    return "" if figure is None else f"{figure:.{decimals}f}"


def print_rows(*rows: Sequence[object]) -> None:
    print("\n".join(f"| {' | '.join(map(str, row))} |" for row in rows), flush=True)


def record(result: dict, file: Path) -> None:
    """Other runs stay in the file, so that the slow peers need not run again with every change."""
    earlier = json.loads(file.read_text()) if file.exists() else []
    others = [each for each in earlier if any(each.get(part) != result[part] for part in RUN)]
    file.write_text("[\n" + ",\n".join(map(json.dumps, [*others, result])) + "\n]\n")


def arguments_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("databases", type=Path)
    add("--tools", default="standard", help=f"between commas, of: {', '.join([*tools.EFFORTS, *tools.PEERS])}")
    add("--only", help="the databases to run, between commas")
    add("--seeds", type=int, default=1, help="how many seeds to run, from 0")
    add("--attack", action="store_true", help="attack tablekin's model too; its times then include a report")
    add("--judge", type=Path, default=Path(__file__).with_name("scorer.py"))
    add("--json", type=Path, help="a file for every figure; its other runs are kept")
    add("--memory-mb", type=float, default=16_000, help="a run that takes more is ended")
    add("--seconds", type=float, default=1200, help="a run that takes longer is ended")
    add("--training-seconds", type=float, default=600, help="how long a peer may train on one database")
    add("--environments", type=Path, default=tools.ENVIRONMENTS, help="where peers are installed")
    return parser


def main(arguments: list[str]) -> int:
    parser = arguments_parser()
    divide = arguments.index("--") if "--" in arguments else len(arguments)
    asked, options = parser.parse_args(arguments[:divide]), arguments[divide + 1 :]
    found = {path.name: path for path in sorted(asked.databases.glob("[!.]*")) if path.is_dir()}
    chosen = asked.only.split(",") if asked.only else list(found)
    if not chosen or set(chosen) - set(found):
        parser.error(f"the databases in {asked.databases} are: {', '.join(found) or 'none'}")
    if set(asked.tools.split(",")) - {*tools.EFFORTS, *tools.PEERS}:
        parser.error(f"the tools are: {', '.join([*tools.EFFORTS, *tools.PEERS])}")

    print_rows(HEADER, ["---"] * len(HEADER))
    failed, texts = False, []
    for name, tool, seed in itertools.product(chosen, asked.tools.split(","), range(asked.seeds)):
        result = benchmark(found[name], seed, tool, asked, options)
        print_rows(cells(result))
        texts += [[name, seed, tool, *each[:2], *map(shown, each[2:])] for each in result.get("texts", ())]
        if asked.json:
            record(result, asked.json)
        failed |= tool not in tools.PEERS and bool("error" in result or result["faults"])
    if texts:
        print()
        print_rows(TEXT_HEADER, ["---"] * len(TEXT_HEADER), *texts)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

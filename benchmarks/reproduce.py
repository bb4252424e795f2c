"""Measures the manual's figures again, with tablekin's own scorer, and writes each section's as a text file.

    python benchmarks/reproduce.py OUTPUT [--databases FOLDER] [--only A,B] [--sections A,B] [--tools A,B] [--seeds N]

It runs on the databases of databases.py and on those in FOLDER, and says which sections need one that it lacks.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import tools

HERE = Path(__file__).parent
HABITS = ("lahman", "cora", "berka", "rossmann")
Command = list[str | Path]


def script(name: str, *arguments: str | Path) -> Command:
    return [sys.executable, HERE / f"{name}.py", *arguments]


def sections(asked: argparse.Namespace, folder: Path) -> dict[str, tuple[tuple[str, ...], list[Command]]]:
    """For each, the databases that it needs and its commands."""
    results, found = asked.output / "results.json", sorted(folder.iterdir())
    options = ["--tools", asked.tools, "--seeds", str(asked.seeds), "--environments", asked.environments]
    steered = ",".join(name for name in ("adult", "careers") if (folder / name).exists())
    return {
        "fidelity": ((), [script("run", folder, "--json", results, *options)]),
        "chart": ((), [script("chart", results, asked.output / "benchmark.png")]),
        "stages": ((), [script("speed", "stages", *found)]),
        "sampling": (("careers",), [script("speed", "sampling", folder / "careers"), script("speed", "sequence")]),
        "planning": ((), [script("speed", "columns"), script("speed", "chain"), script("ordering")]),
        "step": (("careers",), [script("step", folder / "careers", "batting")]),
        **{f"habits-{name}": ((name,), list(habits(folder / name, asked.output))) for name in HABITS},
        "ablation": ((), [script("ablation", folder)]),
        "keys": ((), [script("detection", folder), script("pointer")]),
        "calibration": ((), [script("calibration", *found)]),
        "intake": ((), [script("intake", *found)]),
        "steering": (("careers",), [script("steering", folder, "--only", steered)]),
        "focus": (("careers",), [script("focus", folder / "careers", "batting", "HR", "draft")]),
        "updates": (("careers",), [script("update", folder / "careers", "--last", "debut")]),
        "scale": (("rossmann",), list(scale(folder / "rossmann", asked.output / "large"))),
    }


def habits(database: Path, output: Path) -> Iterator[Command]:
    synthetic = output / "synthetic" / database.name
    yield [*tools.own_command("standard", database, synthetic, 0), "--overwrite"]
    yield script("habits", database.name, database, synthetic)


def scale(database: Path, kept: Path) -> Iterator[Command]:
    yield script("scale", database, "--keep", kept)
    yield script("streaming", kept / "1000000-rows")


def gathered(asked: argparse.Namespace) -> Path:
    """A folder of links to the chosen databases. One of the user's takes the place of a packaged one of its name."""
    packaged, folder = asked.output / "packaged", asked.output / "databases"
    options = ["--only", asked.only or "", "--environments", asked.environments]
    subprocess.run(script("databases", packaged, *options), check=True)
    homes = [packaged, *([asked.databases] if asked.databases else [])]
    found = {path.name: path for home in homes for path in home.glob("[!.]*") if path.is_dir()}
    chosen = asked.only.split(",") if asked.only else list(found)
    if set(chosen) - set(found):
        sys.exit(f"No database is named {', '.join(sorted(set(chosen) - set(found)))}.")
    folder.mkdir(parents=True, exist_ok=True)
    for link in folder.iterdir():
        link.unlink()
    for name in chosen:
        (folder / name).symlink_to(found[name].absolute())
    return folder


def measured(commands: list[Command], file: Path) -> bool:
    with file.open("w") as log:
        return not any(subprocess.run(each, stdout=log, stderr=log, check=False).returncode for each in commands)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("output", type=Path)
    add("--databases", type=Path, help="a folder with a folder for each further database")
    add("--only", help="the databases to run, between commas")
    add("--sections", help="between commas; by default all")
    add("--tools", default="draft,standard,mostlyai,sdv", help="as for run.py")
    add("--seeds", type=int, default=1, help="how many seeds to run, from 0")
    add("--environments", type=Path, default=tools.ENVIRONMENTS, help="where peers and data are installed")
    asked = parser.parse_args()
    if asked.databases and not asked.databases.is_dir():
        parser.error(f"{asked.databases} is no folder")
    known = sections(asked, folder := gathered(asked))
    chosen, failed = asked.sections.split(",") if asked.sections else list(known), False
    if set(chosen) - set(known):
        parser.error(f"the sections are: {', '.join(known)}")
    for name in chosen:
        (needed, commands), file = known[name], asked.output / f"{name}.txt"
        if lacking := [each for each in needed if not (folder / each).exists()]:
            print(f"{name}: left out, as it needs the database {', '.join(lacking)}", flush=True)
            continue
        is_done = measured(commands, file)
        print(f"{name}: {file}" if is_done else f"{name}: FAILED, see {file}", flush=True)
        failed |= not is_done
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

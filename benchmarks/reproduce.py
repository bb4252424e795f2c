"""Measures the manual's figures again, with tablekin's own scorer, and writes each section's as a text file.

    python benchmarks/reproduce.py OUTPUT [--databases FOLDER] [--only A,B] [--sections A,B] [--tools A,B] [--seeds N]

It runs on the databases of databases.py and on those in FOLDER, and says which sections need one that it lacks.
"""

import argparse
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import tools

HERE = Path(__file__).parent
ANY = ""  # in place of a database's name
Command = list[str | Path]


def script(name: str, *arguments: str | Path) -> Command:
    return [sys.executable, HERE / f"{name}.py", *arguments]


def sections(asked: argparse.Namespace, folder: Path) -> dict[str, dict[str, list[Command]]]:
    """For each, its commands by the database that they need."""
    results, found = asked.output / "results.json", sorted(folder.iterdir())
    careers, large = folder / "careers", asked.output / "large"
    run = partial(script, "run", folder, "--seeds", str(asked.seeds))
    alone = partial(run, "--seconds", "inf")  # the limit is for the peers

    def runs(name: str, option: str, *values: str) -> list[Command]:
        return [alone("--only", name, "--", option, value) for value in values]

    def habits(name: str) -> list[Command]:
        synthetic = asked.output / "synthetic" / name
        make = [*tools.own_command("standard", folder / name, synthetic, 0), "--overwrite"]
        return [make, script("habits", name, folder / name, synthetic)]

    return {
        "peers": {ANY: [run("--json", results, "--tools", asked.tools, "--environments", asked.environments)]},
        "chart": {ANY: [script("chart", results, asked.output / "benchmark.png")]},
        "fidelity": {ANY: [alone("--attack")]},
        "text": {"clothing": [alone("--only", "clothing", "--", "--learn-text")]},
        "engines": {name: runs(name, "--engine", "rows", "seq2seq") for name in ("adult", "wages")},
        "epsilon": {"adult": runs("adult", "--epsilon", "1", "3"), "careers": runs("careers", "--epsilon", "3")},
        "stages": {ANY: [script("speed", "stages", *found)]},
        "sampling": {"careers": [script("speed", "sampling", careers)], ANY: [script("speed", "sequence")]},
        "planning": {ANY: [script("speed", "columns"), script("speed", "chain"), script("ordering")]},
        "step": {"careers": [script("step", careers, "batting")]},
        "habits": {name: habits(name) for name in ("lahman", "cora", "berka", "rossmann")},
        "ablation": {ANY: [script("ablation", folder)]},
        "keys": {ANY: [script("detection", folder), script("pointer")]},
        "calibration": {ANY: [script("calibration", *found, "--subjects", "60", "300", "--seed", "1")]},
        "steering": {name: [script("steering", folder, "--only", name)] for name in ("adult", "careers")},
        "focus": {"careers": [script("focus", careers, "batting", "HR", "draft")]},
        "updates": {"careers": [script("update", careers, "--last", "debut")]},
        "scale": {
            "rossmann": [
                script("scale", folder / "rossmann", "--keep", large, "--", "--params", "training.steps=300"),
                script("streaming", large / "1000000-rows"),
            ]
        },
    }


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
    statuses = []
    with file.open("w") as log:
        for command in commands:
            print(f"\n$ {shlex.join(map(str, command))}", file=log, flush=True)
            statuses.append(subprocess.run(command, stdout=log, stderr=log, check=False).returncode)
    return not any(statuses)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("output", type=Path)
    add("--databases", type=Path, help="a folder with a folder for each further database")
    add("--only", help="the databases to run, between commas")
    add("--sections", help="between commas; by default all")
    add("--tools", default="draft,standard,mostlyai,sdv", help="of the section `peers`, as for run.py")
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
        if lacking := [database for database in known[name] if not (folder / database).exists()]:
            print(f"{name}: leaves out what needs the database {', '.join(lacking)}", flush=True)
        if commands := [each for database, some in known[name].items() if database not in lacking for each in some]:
            is_done = measured(commands, file := asked.output / f"{name}.txt")
            print(f"{name}: {file}" if is_done else f"{name}: FAILED, see {file}", flush=True)
            failed |= not is_done
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

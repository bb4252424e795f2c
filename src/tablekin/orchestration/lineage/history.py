"""A workspace's past: the versions of its datasets, and a record of each time that a node ran.

A run appends its records to `lineage/VERSION.jsonl`, each once its node's outputs are saved. So a version whose run
has a file but no record was interrupted. One whose run has no file is older than lineage, or was saved by hand.
"""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from tablekin.orchestration.configuration import CatalogConfig, is_ours
from tablekin.orchestration.datasets import kept_digest
from tablekin.orchestration.provided import State
from tablekin.origin import Origin
from tablekin.record import Record

FOLDER = "lineage"
TABLE = "{table}"
MEASUREMENTS = "measurements.txt"  # the runs that began one, as a failed one may have spent privacy too


class Execution(Record):
    """One time that a node ran: what it read, and what it wrote."""

    node: str
    version: str
    inputs: dict[str, State] = {}
    outputs: dict[str, State] = {}  # those in the workspace
    blocks: tuple[str, ...] = ()  # the parameters that it read, such as `training` or `seed`
    parameters: dict[str, Any] = {}  # those of them that were set, by name; never with a password
    source: str | None = None
    stamp: str | None = None  # a hash of all that decides its outputs, the code included
    kind: Literal["recorded", "inferred", "interrupted"] = "recorded"


class History:
    """A reader of one workspace. It remembers what it has read, so it serves for one run."""

    def __init__(self, workspace: Path, catalog: CatalogConfig) -> None:
        self.workspace = workspace
        self._paths = {name: entry["filepath"] if is_ours(entry) else None for name, entry in catalog.items()}
        self._versions: dict[str, list[str]] = {}
        self._runs: dict[str, dict[str, Execution]] = {}
        self.runs = {file.stem: file for file in sorted((workspace / FOLDER).glob("*.jsonl"), reverse=True)}

    def folder(self, name: str) -> str | None:
        """Where a dataset's versions lie; None unless it is versioned by tablekin."""
        if name in self._paths:
            return self._paths[name]
        table, _, kind = name.rpartition("__")
        pattern = self._paths.get(f"{TABLE}__{kind}") if table else None
        return pattern and pattern.replace(TABLE, table)

    def datasets(self) -> Iterator[list[str]]:
        """For each entry of the catalog in turn, the names of its datasets that have a folder."""
        for name, path in self._paths.items():
            if path:
                start, _, end = path.rpartition("/")[2].partition(TABLE)
                folders = Path(path).parent.glob(f"{start}*{end}" if TABLE in name else start)
                yield [name.replace(TABLE, each.name.removeprefix(start).removesuffix(end)) for each in folders]

    def path(self, name: str, version: str) -> Path:
        folder = Path(str(self.folder(name)))
        return folder / version / folder.name

    def versions(self, name: str) -> list[str]:
        """The newest first. It runs for thousands of datasets, and `pathlib` would take most of the time."""
        if name not in self._versions:
            self._versions[name] = []
            if folder := self.folder(name):
                with suppress(FileNotFoundError, NotADirectoryError):
                    file = folder.rpartition("/")[2]
                    saved = (each for each in os.listdir(folder) if os.access(f"{folder}/{each}/{file}", os.F_OK))  # noqa: PTH208
                    self._versions[name] = sorted(saved, reverse=True)
        return self._versions[name]

    def as_of(self, names: Iterable[str], version: str) -> dict[str, State]:
        """Each dataset's newest version at that time, if it had one."""
        found = {name: next((each for each in self.versions(name) if each <= version), None) for name in names}
        return {name: self.state(name, each) for name, each in found.items() if each}

    def state(self, name: str, version: str) -> State:
        return State(kept_digest(self.path(name, version)), version)

    def origin(self, version: str) -> Origin:
        return Origin.model_validate_json(self.path("origin", version).read_bytes())

    def made(self, name: str, version: str) -> Execution | None:
        """The execution that saved this version of a dataset."""
        return self._run(version).get(f"dataset {name}")

    def last(self, node: str) -> Execution | None:
        return next(filter(None, (self._run(version).get(f"node {node}") for version in self.runs)), None)

    def behind(self, versions: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
        """These versions of datasets, and all that they were recorded as made from.

        So that a model stays whole, it takes in what the same nodes wrote for the whole database, such as `vocabulary`.
        """
        found, waiting, seen = set(), list(versions), set()
        while waiting:
            found.add(pair := waiting.pop())
            if (made := self.made(*pair)) and (made.node, made.version) not in seen:
                seen.add((made.node, made.version))
                waiting += self.stored(
                    made.inputs | {name: state for name, state in made.outputs.items() if "__" not in name}
                )
        return found

    def stored(self, states: Mapping[str, State]) -> list[tuple[str, str]]:
        return [(name, state.version) for name, state in states.items() if state.version and self.folder(name)]

    def begin(self, version: str) -> None:
        (self.workspace / FOLDER).mkdir(mode=0o700, exist_ok=True)
        self._file(version).touch()

    def begin_measurement(self, version: str) -> None:
        with (self.workspace / FOLDER / MEASUREMENTS).open("a", encoding="utf-8") as file:
            file.write(version + "\n")

    def measurements(self) -> int:
        file = self.workspace / FOLDER / MEASUREMENTS
        return len(set(file.read_bytes().splitlines())) if file.exists() else 0

    def append(self, execution: Execution) -> None:
        with self._file(execution.version).open("a", encoding="utf-8") as file:
            file.write(execution.model_dump_json() + "\n")
        for name in execution.outputs:
            self._versions.pop(name, None)

    def forget(self, kept: Collection[str]) -> None:
        """Removes the records of all other runs, unless they are a node's last, as that of an export may be."""
        nodes: set[str] = set()
        for version, file in self.runs.items():
            ran = {made.node for made in self._run(version).values() if not made.outputs}
            if version not in kept and ran <= nodes:
                file.unlink()
            nodes.update(made.node for made in self._run(version).values())

    def _file(self, version: str) -> Path:
        return self.workspace / FOLDER / f"{version}.jsonl"

    def _run(self, version: str) -> dict[str, Execution]:
        if version not in self._runs:
            found = self._runs.setdefault(version, {})
            for line in self.runs[version].read_bytes().splitlines() if version in self.runs else ():
                with suppress(ValidationError):  # the last line of a killed run
                    made = Execution.model_validate_json(line)
                    found |= dict.fromkeys((f"node {made.node}", *(f"dataset {name}" for name in made.outputs)), made)
        return self._runs[version]

"""What every destination does, and the checks that those on disk share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from tablekin.atomic_write import nearest_existing, staged
from tablekin.errors import TablekinError
from tablekin.schema import Schema
from tablekin.tables.keys import Database


class Destination(ABC):
    """A place that takes all the tables of an output, or none."""

    format: str

    @abstractmethod
    def check(self, table_names: Collection[str]) -> None:
        """Refuses a place that cannot be reached or is taken, before anything is read."""

    @abstractmethod
    def holds(self, table_names: Collection[str]) -> bool:
        """Whether some of these tables are there already."""

    def problems(self, preview: Database, rows: Mapping[str, int], schema: Schema) -> list[str]:
        """What would stop `write`, each with its remedy. `preview` has typical values, and `rows` the sizes to come."""
        return []

    @abstractmethod
    def write(self, tables: Database, schema: Schema) -> None:
        """Writes the typed tables."""


class OneFileDestination(Destination):
    """A destination that is one file, and is replaced as a whole."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self._path, self._overwrite = path, overwrite

    def check(self, table_names: Collection[str]) -> None:
        check_writable(self._path.parent)
        refuse_existing(self._path, self._overwrite)

    def holds(self, table_names: Collection[str]) -> bool:
        return self._path.exists()


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise TablekinError(f"{path} exists already. Add --overwrite to replace it, or choose another --output.")


def refuse(problems: Sequence[str]) -> None:
    if problems:
        raise TablekinError("\n  ".join(["The output cannot be written, and nothing there was changed:", *problems]))


def check_writable(folder: Path) -> None:
    nearest = nearest_existing(folder)
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise TablekinError(f"Cannot write in {nearest}: it is not a folder, or is read-only. Choose another --output.")


@contextmanager
def staged_output(final: Path, replacing: Sequence[Path] | None = None) -> Iterator[Path]:
    """`staged`, with a full disk and the like reported to the user."""
    try:
        with staged(final, replacing) as draft:
            yield draft
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise TablekinError(f"Cannot write {final}: {reason}. Nothing there was changed.") from None

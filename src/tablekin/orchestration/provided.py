"""The datasets that a job adds to the catalog: parameters, the source, the output, and a node's means of work."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DatasetError

from tablekin.schema import Schema
from tablekin.tables.keys import Database


class ProvidedDataset(AbstractDataset):
    """A value that the job gives to the run, such as a block of parameters."""

    def __init__(self, value: Any, metadata: dict | None = None, digest: str | None = None) -> None:
        """A value that its `repr` does not show in full needs a `digest`."""
        self._value, self._digest = value, digest
        self.metadata = metadata

    def load(self) -> Any:
        return self._value

    def save(self, data: Any) -> None:
        raise DatasetError("This dataset is read-only.")

    def fingerprint(self) -> str | None:
        """Changes when the content does; None where that cannot be told."""
        return self._digest or repr(self._value)

    def _exists(self) -> bool:
        return True

    def _describe(self) -> dict[str, Any]:
        return {}


class CheckpointDataset(ProvidedDataset):
    """A folder for a node's unfinished work. It loads as None unless the runner has opened it."""

    def __init__(self) -> None:
        super().__init__(None)

    def open(self, folder: Path, stamp: str) -> None:
        """Work that was begun on other inputs is thrown away."""
        marker = folder / "stamp"
        if not marker.exists() or marker.read_text() != stamp:
            self.discard(folder)
            folder.parent.mkdir(mode=0o700, exist_ok=True)
            folder.mkdir(mode=0o700)
            marker.write_text(stamp)
        self._value = folder

    def discard(self, folder: Path) -> None:
        (folder / "stamp").unlink(missing_ok=True)  # first, so that a folder which is half gone is never resumed from
        shutil.rmtree(folder, ignore_errors=True)
        self._value = None

    def fingerprint(self) -> str:
        return ""


class SpreadDataset(ProvidedDataset):
    """The `map` for a node's own parallel work. The runner sets it, and it has no bearing on any result."""

    def use(self, spread: Callable) -> None:
        self._value = spread

    def fingerprint(self) -> str:
        return ""


class SourceDataset(ProvidedDataset):
    """Something read from the source, and only once a node needs it."""

    _SINGLE_PROCESS = True

    def __init__(self, read: Callable[[], Any], fingerprint: Callable[[], str | None]) -> None:
        super().__init__(read, {"kedro-viz": {"layer": "source"}})
        self._fingerprint = fingerprint

    def load(self) -> Any:
        return self._value()

    def fingerprint(self) -> str | None:
        return self._fingerprint()


class DestinationDataset(AbstractDataset):
    """The output that the user named. It has no versions, so only a run that carries on may skip its node."""

    _SINGLE_PROCESS = True

    def __init__(self, write: Callable[[Database, Schema], None], is_whole: Callable[[], bool]) -> None:
        self._write, self._is_whole = write, is_whole
        self.metadata = {"kedro-viz": {"layer": "output"}}

    def load(self) -> Any:
        raise DatasetError("The output is write-only. Load each `<table>__synthetic` instead.")

    def save(self, data: tuple[Database, Schema]) -> None:
        self._write(*data)

    def fingerprint(self) -> str | None:
        return "whole" if self._is_whole() else None

    def _exists(self) -> bool:
        return False

    def _describe(self) -> dict[str, Any]:
        return {}

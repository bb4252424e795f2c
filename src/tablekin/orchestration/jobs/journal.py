"""What a run has begun to write outside its workspace. The file stays only if the run does not reach its end."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from tablekin.atomic_write import staged
from tablekin.errors import TablekinError
from tablekin.record import Record

Progress = Literal["begun", "whole"]


class _Entries(Record):
    command: str
    written: dict[str, Progress] = {}


class Journal:
    """The file `unfinished.json`, by which the same command carries on after an interruption."""

    def __init__(self, workspace: Path | None, command: str) -> None:
        """`command` tells one request from another. An unfinished run counts only for the same request."""
        self._path = workspace / "unfinished.json" if workspace else None
        self._command = command
        try:
            earlier = _Entries.model_validate_json(self._path.read_bytes()) if self._path else None
        except (OSError, ValueError):
            earlier = None
        self._is_foreign = bool(self._path and self._path.exists() and not earlier and self._path.stat().st_size)
        self.resumes = earlier is not None and earlier.command == command
        self.written: dict[str, Progress] = dict(earlier.written) if earlier and self.resumes else {}

    def open(self) -> None:
        if self._is_foreign:
            raise TablekinError(f"The workspace needs the name {self._path}. Move that file, or name another folder.")
        if self._path:
            with staged(self._path) as draft:
                draft.write_text(_Entries(command=self._command, written=self.written).model_dump_json())

    def close(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)

    @contextmanager
    def writing(self, what: str) -> Iterator[None]:
        """Enter it only once the place is known to be free: from then on, what stands there is this run's own."""
        self.written[what] = "begun"
        self.open()
        yield
        self.written[what] = "whole"
        self.open()

"""A run's warnings on one screen: grouped by cause, the gravest first. What does not fit there goes to a file."""

import logging
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tablekin.errors import shortened
from tablekin.gravity import cause_of, gravity_of
from tablekin.screen import COLUMNS, ROWS, rows_of

logger = logging.getLogger("tablekin")

MOST_ROWS_FOR_A_CAUSE = 4
FOLDER = "logs"  # in a workspace


class WarningLog(logging.Handler):
    """A log handler that holds warnings back until the run is over."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.workspace: Path | None = None
        self._causes: dict[tuple[int, str], dict[str, None]] = {}

    def emit(self, record: logging.LogRecord) -> None:
        line = "Warning: " + " ".join(record.getMessage().splitlines())
        self._causes.setdefault((gravity_of(record), cause_of(record)), {})[line] = None

    def screen(self) -> list[str]:
        # Worker processes finish in any order.
        groups = [sorted(self._causes[cause]) for cause in sorted(self._causes)]
        whole = [line for group in groups for line in group]
        if sum(map(rows_of, whole)) <= ROWS:
            return whole
        try:
            place = self._save(groups)
        except OSError:  # a long list is better than none
            return whole
        ending = f"The whole list of {len(whole):,} warning{'s' * (len(whole) > 1)} is in {place}"
        return [*_fitted(groups, ROWS - rows_of(ending)), ending]

    def _save(self, groups: list[list[str]]) -> str:
        """The file is new and private. It names tables and columns, as the screen would."""
        folder = self.workspace / FOLDER if self.workspace and self.workspace.is_dir() else None
        if folder:
            folder.mkdir(mode=0o700, exist_ok=True)
        prefix = time.strftime("tablekin-warnings-%Y%m%d-%H%M%S-")
        with tempfile.NamedTemporaryFile(
            "w", encoding="utf-8", errors="backslashreplace", prefix=prefix, suffix=".log", dir=folder, delete=False
        ) as file:
            print(*("\n".join(group) for group in groups), sep="\n\n", file=file)
        return file.name


def _fitted(groups: list[list[str]], rows: int) -> Iterator[str]:
    """The first warning of each cause. Each gets a row, and the gravest get the rows that are left over."""
    shown = groups if len(groups) <= rows else groups[: rows - 1]
    spare = max(rows - len(groups), 0)
    for first, *others in shown:
        more = f" ({len(others):,} more like it)" if others else ""
        further = min(rows_of(first + more) - 1, MOST_ROWS_FOR_A_CAUSE - 1, spare)
        spare -= further
        yield shortened(first, COLUMNS * (1 + further) - len(more)) + more
    if rest := groups[len(shown) :]:
        yield f"And {sum(map(len, rest)):,} more, of {len(rest):,} other causes."


@contextmanager
def grouped_warnings() -> Iterator[WarningLog]:
    """Shows the warnings on standard error at the end, however the block ends."""
    logger.addHandler(log := WarningLog())
    try:
        yield log
    finally:
        logger.removeHandler(log)
        with suppress(OSError):  # the terminal may be gone
            for line in log.screen():
                print(line, file=sys.stderr, flush=True)


@contextmanager
def grouped_unless_logged() -> Iterator[None]:
    """For the Python API: a program that has set up logging gets each warning there, and nothing is printed."""
    if logger.hasHandlers():
        yield
    else:
        with grouped_warnings():
            yield

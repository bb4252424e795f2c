"""How a command talks to its user: plain lines on standard error, and one message for bad input."""

import io
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from tablekin.errors import TablekinError
from tablekin.signals import interrupting

FAILED_VERDICT = 1
BAD_INPUT = 2
BY_SIGNAL = 128  # plus its number, as shells have it
STAGES = {
    "ingest": "Reading the source",
    "ordering": "Planning",
    "tokenization": "Encoding",
    "training": "Training",
    "sampling": "Sampling",
    "evaluation": "Scoring",
}


def write_utf8() -> None:
    """Files and pipes get UTF-8 whatever the system's code page. A terminal gets escapes for letters that it lacks."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")


@contextmanager
def reporting_errors() -> Iterator[None]:
    """Ends the process without a traceback on bad input, on a fault of the disk, on Ctrl-C and on SIGTERM."""
    with interrupting() as signals:
        try:
            yield
        except BaseException as error:
            # A signal to the whole group also ends the workers, and libraries turn it into errors of their own.
            if signals or isinstance(error, KeyboardInterrupt):
                _end("Interrupted.", BY_SIGNAL + (signals[0] if signals else signal.SIGINT))
            if isinstance(error, TablekinError):
                _end(f"Error: {error}", BAD_INPUT)
            if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):  # on which click ends quietly
                _end(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}", BAD_INPUT)
            raise


def _end(message: str, status: int) -> None:
    with suppress(OSError):  # the terminal may be gone
        click.echo(message, err=True)
    sys.exit(status)


@contextmanager
def plain_log() -> Iterator[None]:
    """Shows the package's progress, with a line for each stage in place of one for each node."""
    logger, handler = logging.getLogger("tablekin"), _Lines()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def warnings_off_kedros_console() -> Iterator[None]:
    """They are shown together at the end. The user's other handlers, such as a file's, still get each one."""
    from rich.logging import RichHandler

    def admits(record: logging.LogRecord) -> bool:
        return not _is_our_warning(record)

    consoles = [
        handler
        for handler in (*logging.root.handlers, *logging.getLogger("tablekin").handlers)
        if isinstance(handler, RichHandler) or getattr(handler, "stream", None) in (sys.stdout, sys.stderr)
    ]
    for handler in consoles:
        handler.addFilter(admits)
    try:
        yield
    finally:
        for handler in consoles:
            handler.removeFilter(admits)


class _Lines(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._announced: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if _is_our_warning(record):
            return
        line = record.getMessage()
        if hasattr(record, "stage"):
            if record.stage is None or record.stage in self._announced:
                return
            self._announced.add(record.stage)
            line = f"{STAGES[record.stage]}..."
        # A progress bar swaps `sys.stderr`, to keep lines above itself.
        print(line, file=sys.stderr, flush=True)


def _is_our_warning(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.WARNING and record.name.partition(".")[0] == "tablekin"

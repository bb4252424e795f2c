"""How a command talks to its user: plain lines on standard error, and one message for bad input."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from tablekin.errors import TablekinError

BAD_INPUT = 2
INTERRUPTED = 130
STAGES = {
    "ingest": "Reading the source",
    "ordering": "Planning",
    "tokenization": "Encoding",
    "training": "Training",
    "sampling": "Sampling",
    "evaluation": "Scoring",
}


@contextmanager
def reporting_errors() -> Iterator[None]:
    """Ends the process without a traceback on bad input, on a fault of the disk and on Ctrl-C."""
    try:
        yield
    except TablekinError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(BAD_INPUT)
    except BrokenPipeError:
        raise  # click ends quietly
    except OSError as error:
        click.echo(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}", err=True)
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        sys.exit(INTERRUPTED)


@contextmanager
def plain_log() -> Iterator[None]:
    """Shows the package's log, with a line for each stage in place of one for each node."""
    logger, handler = logging.getLogger("tablekin"), _Lines()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


class _Lines(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._announced: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        line = record.getMessage()
        if hasattr(record, "stage"):
            if record.stage is None or record.stage in self._announced:
                return
            self._announced.add(record.stage)
            line = f"{STAGES[record.stage]}..."
        # A progress bar swaps `sys.stderr`, to keep lines above itself.
        print(f"Warning: {line}" if record.levelno >= logging.WARNING else line, file=sys.stderr, flush=True)

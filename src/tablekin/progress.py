"""Progress on long work: bars with a time estimate on a terminal, plain log lines elsewhere."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import rich
import rich.markup
from rich.progress import Progress

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 10

Advance = Callable[[int], None]

_lock = threading.Lock()
_bars = Progress(transient=True)


def progress(description: str, total: int) -> AbstractContextManager[Advance]:
    """Gives a function to call with each amount of work done. Threads may report side by side."""
    on_terminal = rich.get_console().is_terminal and logger.isEnabledFor(logging.INFO)
    return (_bar if on_terminal else _lines)(description, total)


@contextmanager
def _bar(description: str, total: int) -> Iterator[Advance]:
    with _lock:
        task = _bars.add_task(rich.markup.escape(description), total=total)
        _bars.start()
    try:
        yield lambda amount: _bars.advance(task, amount)
    finally:
        with _lock:
            _bars.remove_task(task)
            if not _bars.tasks:
                _bars.stop()


@contextmanager
def _lines(description: str, total: int) -> Iterator[Advance]:
    started = reported = time.monotonic()
    done = 0

    def advance(amount: int) -> None:
        nonlocal done, reported
        done += amount
        now = time.monotonic()
        if now - reported >= SECONDS_BETWEEN_LINES and 0 < done < total:
            reported = now
            left = (now - started) * (total - done) / done
            logger.info("%s: %d%%, about %.0f s left", description, 100 * done / total, left)

    yield advance

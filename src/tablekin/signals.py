"""Stopping a command. Only the owner of a process may take its signals, so the Python API takes none."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Docker, systemd and schedulers send the first, a closed terminal the second, and Ctrl-Break on Windows the third.
TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


@contextmanager
def interrupting() -> Iterator[list[int]]:
    """The first of these signals acts as Ctrl-C, so that all clean-up runs. Yields the signals that have come."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # a further one would cut the clean-up short
            raise KeyboardInterrupt

    with handlers_restored():
        for number in _settable():
            if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` has its reasons to ignore one
                signal.signal(number, interrupt)
        yield received


@contextmanager
def handlers_restored() -> Iterator[None]:
    before = {number: signal.getsignal(number) for number in _settable()}
    try:
        yield
    finally:
        for number, handler in before.items():
            if handler is not None:  # None is one that was not set from Python
                signal.signal(number, handler)


def _settable() -> list[signal.Signals]:
    return TERMINATING if threading.current_thread() is threading.main_thread() else []

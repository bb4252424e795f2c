"""Where torch runs."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

from tablekin.errors import TablekinError

_lock = threading.Lock()
_callers_threads: list[int] = []


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise TablekinError("The device 'cuda' was asked for, but torch finds no CUDA GPU. Use --device auto or cpu.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error)


@contextmanager
def one_thread() -> Iterator[None]:
    """Results then depend neither on the number of cores nor on what runs beside. The last to leave restores it."""
    with _lock:
        _callers_threads.append(_callers_threads[0] if _callers_threads else torch.get_num_threads())
        torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # the tails of sharp softmaxes would slow some processors a hundredfold
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        with _lock:
            threads = _callers_threads.pop()
            if not _callers_threads:
                torch.set_num_threads(threads)


def second_core() -> ThreadPoolExecutor:
    """A thread that computes as its caller does within `one_thread`. It starts when it is first given work."""
    return ThreadPoolExecutor(1, "tablekin-half", initializer=torch.set_flush_denormal, initargs=(True,))

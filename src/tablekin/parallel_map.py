"""A node's own parallel work, such as the shards of a sample: a `map` that keeps order and holds few results."""

import ctypes
import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from typing import Any


def in_order(submit: Callable[[Any], Any], result: Callable[[Any], Any], items: Iterable[Any], ahead: int) -> Iterator:
    """Each item's result. While the caller works on one, `ahead` more are in flight."""
    waiting = iter(items)
    flying = deque(map(submit, itertools.islice(waiting, ahead)))
    while flying:
        finished = [result(flying.popleft())]
        flying.extend(map(submit, itertools.islice(waiting, 1)))
        yield finished.pop()  # no name holds on to it


def over_threads(workers: int, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    if workers == 1:
        yield from map(function, items)
        return
    with closing(ThreadPool(workers)) as pool:
        yield from in_order(lambda item: pool.submit(function, item), patiently, items, workers)


def patiently(future: Future) -> Any:
    """Its result. Waiting in short spells lets the pool that this thread belongs to interrupt it."""
    while not wait([future], timeout=0.2).done:
        pass
    return future.result()


class ThreadPool:
    """A pool of threads that can be stopped in mid-work."""

    def __init__(self, workers: int) -> None:
        self._pool = ThreadPoolExecutor(workers, thread_name_prefix="tablekin")
        self._busy: set[int] = set()
        self._closed = False

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        return self._pool.submit(self._run, function, *arguments)

    def close(self) -> None:
        self._closed = True
        for thread in list(self._busy):
            # Ctrl-C reaches only the main thread. This raises it in the others, whose clean-up then runs too.
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt))
        self._pool.shutdown(cancel_futures=True)

    def _run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self._busy.add(threading.get_ident())
        try:
            if self._closed:
                raise KeyboardInterrupt
            return function(*arguments)
        finally:
            self._busy.discard(threading.get_ident())

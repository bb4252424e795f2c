"""Where torch runs."""

import logging
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import TypeVar

import torch
from threadpoolctl import threadpool_limits

from tablekin.errors import TablekinError
from tablekin.parallel_map import over_threads

logger = logging.getLogger(__name__)

OUT_OF_MEMORY = re.compile("out of memory|not enough memory|allocate memory|ALLOC_FAILED")

Item = TypeVar("Item")
Result = TypeVar("Result")

_lock, _gpu_lock = threading.Lock(), threading.RLock()
_callers: list[int] = []  # the threads within `one_thread`, once for each time
_restoring = ExitStack()


def choose_device(name: str) -> torch.device:
    if name == "cuda" and (problem := _gpu_problem()):
        raise TablekinError(f"The device 'cuda' was asked for, but {problem}. Use --device auto or cpu.")
    return torch.device("cpu" if name == "cpu" or _gpu_problem() else "cuda")


@cache
def _gpu_problem() -> str | None:
    """An old card is available all the same, and fails only at its first kernel."""
    if not torch.cuda.is_available():
        return "torch finds no CUDA GPU"
    try:
        square = torch.ones(2, 2, device="cuda")
        (square @ square).sum().item()
    except RuntimeError as error:
        logger.warning("The GPU is not used, as torch cannot run on it: %s", str(error).partition("\n")[0])
        return "torch cannot run on this GPU"
    return None


def sole_user(device: torch.device) -> AbstractContextManager:
    """While a CUDA graph is recorded, no other thread may use the GPU, and its end frees memory that others share."""
    return _gpu_lock if device.type == "cuda" else nullcontext()


def free_bytes(device: torch.device) -> int:
    """Of a GPU, which other processes may be using too."""
    return torch.cuda.mem_get_info(device)[0]


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(OUT_OF_MEMORY.search(str(error)))


@contextmanager
def one_thread() -> Iterator[None]:
    """Results then depend neither on the number of cores nor on what runs beside. The last to leave restores it."""
    with _lock:
        if not _callers:
            _restoring.callback(torch.set_num_threads, torch.get_num_threads())
            _restoring.enter_context(threadpool_limits(1, "blas"))  # SciPy's idle threads would spin on the other cores
        _callers.append(threading.get_ident())
        torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # the tails of sharp softmaxes would slow some processors a hundredfold
    try:
        yield
    finally:
        with _lock:
            _callers.remove(threading.get_ident())
            torch.set_flush_denormal(threading.get_ident() in _callers)
            if not _callers:
                _restoring.close()


def second_core() -> ThreadPoolExecutor:
    """A thread that computes as its caller does within `one_thread`. It starts when it is first given work."""
    return ThreadPoolExecutor(1, "tablekin-half", initializer=torch.set_flush_denormal, initargs=(True,))


def over_cores(device: torch.device, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map`, on two cores if the device is the CPU. Each computes as the caller does within `one_thread`."""
    as_here = torch.enable_grad if torch.is_grad_enabled() else torch.no_grad
    return list(over_threads(2 if device.type == "cpu" else 1, one_thread()(as_here()(function)), items))

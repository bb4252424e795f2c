"""What a node costs: its time, and the peak memory of the process that ran it."""

import os
import sys
import threading
import time
from collections.abc import Callable

import psutil

from tablekin.record import Record

SECONDS_BETWEEN_READINGS = 0.05
MEGABYTE = 2**20


class Usage(Record):
    """Nodes that run side by side in one process share its memory figures."""

    skipped: bool = False
    seconds: float = 0
    peak_memory_mb: float = 0
    peak_gpu_memory_mb: float = 0


def measure(work: Callable[[], object]) -> Usage:
    """Does the work while a thread watches the memory."""
    finished = threading.Event()
    readings = [_memory_now()]
    records_before = _memory_records()

    def watch() -> None:
        while not finished.wait(SECONDS_BETWEEN_READINGS):
            readings.append(_memory_now())

    watcher = threading.Thread(target=watch, daemon=True)
    started = time.perf_counter()
    watcher.start()
    try:
        work()
    finally:
        finished.set()
    seconds = time.perf_counter() - started
    # Readings miss short spikes, but a record that fell during the work is its exact peak.
    broken = tuple(
        after if after > before else 0 for before, after in zip(records_before, _memory_records(), strict=True)
    )
    host, gpu = (round(max(values) / MEGABYTE, 1) for values in zip(*readings, _memory_now(), broken, strict=True))
    return Usage(seconds=round(seconds, 3), peak_memory_mb=host, peak_gpu_memory_mb=gpu)


def _memory_now() -> tuple[int, int]:
    return psutil.Process().memory_info().rss, _gpu_bytes("memory_allocated")


def _memory_records() -> tuple[int, int]:
    """The most that this process has ever held."""
    if sys.platform == "win32":
        host = psutil.Process().memory_info().peak_wset
    else:
        import resource

        host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return host, _gpu_bytes("max_memory_allocated")


def _gpu_bytes(statistic: str) -> int:
    """Never imports torch or starts CUDA; another thread may be half-way through importing it."""
    cuda = sys.modules.get("torch.cuda")
    return getattr(cuda, statistic)() if getattr(cuda, "_initialized", False) else 0


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

"""What a command costs, with every process that it starts."""

import contextlib
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

POLL_SECONDS = 0.2


def timed(
    command: list[str | Path], memory_mb: float = math.inf, seconds: float = math.inf, env: dict[str, str] | None = None
) -> dict[str, float]:
    """Wall and CPU time, imports included, and peak memory. A command that takes more than it may is ended.

    Call it from a small process: on Linux, a child's peak memory starts at its parent's.
    """
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = psutil.Popen(command, stdout=log, stderr=log, env=env)
        cpu: dict[psutil.Process, float] = {}
        peak = 0.0
        try:
            while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
                peak = max(peak, observe([process, *process.children(recursive=True)], cpu))
                if peak > memory_mb:
                    raise subprocess.CalledProcessError(1, command, stderr=f"over {memory_mb:.0f} MB of memory")
                if time.perf_counter() - started > seconds:
                    raise subprocess.CalledProcessError(1, command, stderr=f"still running after {seconds:.0f} s")
                time.sleep(POLL_SECONDS)
        finally:
            for each in cpu:
                with contextlib.suppress(psutil.Error):
                    each.kill()
        wall = time.perf_counter() - started
        _, status, usage = ended
        if status:
            log.seek(0)
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command, stderr=log.read())
    # The system's own count misses children that nobody waited for, and polling misses what is brief.
    return {
        "wall_seconds": wall,
        "cpu_seconds": max(usage.ru_utime + usage.ru_stime, sum(cpu.values())),
        "peak_memory_mb": max(usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), peak),
    }


def observe(processes: list[psutil.Process], cpu: dict[psutil.Process, float]) -> float:
    """Notes each one's CPU seconds, and gives their megabytes together, with shared libraries counted once."""
    own, shared = 0, 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            times, memory = process.cpu_times(), process.memory_info()
            cpu[process] = times.user + times.system
            mapped = getattr(memory, "shared", 0)
            own, shared = own + memory.rss - mapped, max(shared, mapped)
    return (own + shared) / 2**20

"""Settings of the C library's allocator, for a process that is tablekin's own."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8


def tune_allocator() -> None:
    """glibc keeps a heap for each thread, and maps every tensor of a training step anew."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in {M_ARENA_MAX: 1, M_MMAP_THRESHOLD: 2**23, M_TRIM_THRESHOLD: 2**26}.items():
            ctypes.CDLL(None).mallopt(option, value)

"""What tells a file or a folder from all others, under any name and after a move within its disk."""

import ctypes
import os
import struct
import sys
from pathlib import Path

# From statx(2), which Python does not wrap.
AT_FDCWD, STATX_BTIME, STATX_BYTES, BTIME_OFFSET = -100, 0x800, 256, 80


def file_identity(path: Path) -> str:
    """The inode with its time of birth, as a deleted file's inode soon goes to another. Device numbers change."""
    status = path.stat()
    return f"{status.st_ino} {_birth(path, status) or status.st_mtime_ns}"


def _birth(path: Path, status: os.stat_result) -> object:
    if sys.platform != "linux":
        return getattr(status, "st_birthtime", status.st_ctime)  # Windows before Python 3.12 has it as ctime
    statx, found = getattr(ctypes.CDLL(None), "statx", None), ctypes.create_string_buffer(STATX_BYTES)
    if not statx or statx(AT_FDCWD, os.fsencode(path), 0, STATX_BTIME, found):
        return None
    return struct.unpack_from("qI", found, BTIME_OFFSET) if struct.unpack_from("I", found)[0] & STATX_BTIME else None

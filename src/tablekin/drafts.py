"""Files and folders are written whole or not at all, by way of a hidden folder.

One that a killed process left is removed by the next that is made beside it.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PREFIX = ".tablekin-draft-"


@contextmanager
def staged(final: Path) -> Iterator[Path]:
    """Yields a path to write a file or a folder to, which takes the place of `final` if all goes well."""
    final.parent.mkdir(parents=True, exist_ok=True)
    with draft_folder(final.parent) as scratch:
        draft, previous = Path(scratch, final.name), Path(scratch, f"{final.name}.previous")
        yield draft
        try:
            if final.is_dir():
                final.rename(previous)
            draft.replace(final)
        finally:
            if previous.exists() and not final.exists():
                previous.rename(final)


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """An empty private folder in `parent`, which is gone afterwards."""
    remove_abandoned(parent)
    while True:
        folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
        with _held(folder, wait=True):
            if folder.exists():  # another process may have found it before it was held
                try:
                    yield folder
                finally:
                    shutil.rmtree(folder, ignore_errors=True)
                return


def remove_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{PREFIX}*"):
        with _held(folder, wait=False) as ours:
            if ours:
                shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _held(folder: Path, wait: bool) -> Iterator[bool]:
    """A lock that ends with its process. Where folders cannot be locked, no draft is taken for abandoned."""
    with ExitStack() as stack:
        held = False
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                held = True
        yield held

"""Atomic writes: a file or a folder is written in a hidden draft folder, and then renamed into place.

A draft folder that a killed process left is removed when the next one is made beside it.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PREFIX = ".tablekin-draft-"
HELD = ".held"
REMOVE_AT_END_OF_INPUT = "import sys; sys.stdin.read(); import shutil; shutil.rmtree(sys.argv[1], ignore_errors=True)"


@contextmanager
def staged(final: Path, replacing: Sequence[Path] | None = None) -> Iterator[Path]:
    """Yields a path to write a file or a folder to, which takes the place of `final` if all goes well.

    With `replacing`, the folder `final` stays: it gains the draft's entries, and loses those that are listed.
    """
    if replacing is not None:
        remove_abandoned(final.absolute().parent)  # where the drafts of a folder lie before it exists
    with draft_folder(nearest_existing(final.parent if replacing is None else final)) as scratch:
        draft = scratch / (final.name if replacing is None else "new")
        yield draft
        final.parent.mkdir(parents=True, exist_ok=True)
        if replacing is not None and final.is_dir():
            old, new = replacing, [(path, final / path.name) for path in sorted(draft.iterdir())]
        else:
            old, new = [final] if final.is_dir() and draft.is_dir() else [], [(draft, final)]
        _move_all([*((path, scratch / f".old-{number}") for number, path in enumerate(old)), *new])


def _move_all(moves: Sequence[tuple[Path, Path]]) -> None:
    """Makes all the moves, or takes them back."""
    with ExitStack() as undo:
        for origin, target in moves:
            if not os.path.lexists(target):  # a file that has replaced another is all there is, so it stays
                undo.callback(_move_back, origin, target)  # first, as Ctrl-C may come right after the move
            origin.replace(target)
        undo.pop_all()


def _move_back(origin: Path, target: Path) -> None:
    if os.path.lexists(target) and not os.path.lexists(origin):
        target.replace(origin)


def nearest_existing(path: Path) -> Path:
    return next(each for each in (path.absolute(), *path.absolute().parents) if each.exists())


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """A new private folder in `parent`, which is gone afterwards."""
    remove_abandoned(parent)
    while True:
        folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
        with ExitStack() as stack:
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            stack.enter_context(_held(folder, wait=True))
            if folder.exists():  # another process may have found it before it was held
                yield folder
                return


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    """A draft folder for real data. A small process waits to remove it, should this one be killed."""
    with draft_folder(parent or Path(tempfile.gettempdir())) as folder:
        command = [sys.executable, "-I", "-S", "-c", REMOVE_AT_END_OF_INPUT, str(folder)]
        nowhere = subprocess.DEVNULL
        # In a session of its own, it outlives a signal to the whole process group.
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, start_new_session=True
        ) as watcher:
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
                watcher.kill()


def remove_abandoned(parent: Path | None = None) -> None:
    """By default, in the system's temporary folder."""
    for folder in (parent or Path(tempfile.gettempdir())).glob(f"{PREFIX}*"):
        with _held(folder, wait=False) as ours:
            if ours:
                shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _held(folder: Path, wait: bool) -> Iterator[bool]:
    """A lock that ends with its process. Where folders cannot be locked, no draft is taken for abandoned."""
    with ExitStack() as stack:
        held = False
        with suppress(OSError):
            if sys.platform != "win32":
                import fcntl

                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            elif wait:
                stack.enter_context((folder / HELD).open("wb"))
            else:
                (folder / HELD).unlink()  # Windows refuses while the file is open
            held = True
        yield held

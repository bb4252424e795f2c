"""Output appears whole or not at all: it is written under a hidden name, then renamed."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tablekin.atomic_write import draft_folder, remove_abandoned
from tablekin.errors import TablekinError


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise TablekinError(f"{path} exists already. Add --overwrite to replace it, or choose another --output.")


def refuse(problems: Sequence[str]) -> None:
    if problems:
        raise TablekinError("\n  ".join(["The output cannot be written, and nothing there was changed:", *problems]))


def check_writable(folder: Path) -> None:
    nearest = _nearest_existing(folder)
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise TablekinError(f"Cannot write in {nearest}: it is not a folder, or is read-only. Choose another --output.")


@contextmanager
def staged(folder: Path, replacing: Sequence[Path] = ()) -> Iterator[Path]:
    """A place to write. What it holds at the end moves into `folder`, in place of `replacing`."""
    try:
        remove_abandoned(folder.absolute().parent)  # where the drafts of a folder lie before it exists
        with draft_folder(_nearest_existing(folder)) as work:
            (work / "new").mkdir()
            yield work / "new"
            _move_in(work, folder, replacing)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise TablekinError(f"Cannot write in {folder}: {reason}. Nothing there was changed.") from None


def _move_in(work: Path, folder: Path, replacing: Sequence[Path]) -> None:
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        (work / "new").rename(folder)
        return
    moves = [(path, work / f"old-{number}") for number, path in enumerate(replacing)]
    moves += [(path, folder / path.name) for path in sorted((work / "new").iterdir())]
    done = []
    try:
        for origin, target in moves:
            origin.replace(target)
            done.append((origin, target))
    except BaseException:
        for origin, target in reversed(done):
            target.replace(origin)
        raise


def _nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())

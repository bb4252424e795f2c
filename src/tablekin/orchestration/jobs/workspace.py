"""The folder that holds a catalog's versions. It holds real data, so it is private."""

import logging
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tablekin import atomic_write
from tablekin.errors import TablekinError
from tablekin.orchestration.configuration import shipped_catalog
from tablekin.orchestration.datasets import DIGEST, bytes_at, is_as_saved
from tablekin.orchestration.lineage.history import History

logger = logging.getLogger(__name__)

LOCK = ".lock"
_VERSION = re.compile(r"\d{4}-\d\d-\d\dT\d\d\.\d\d\.\d\d\.\d{3}Z")


def locate(workspace: str) -> Path:
    path = Path(workspace).expanduser().resolve()
    if any(mark in str(path) for mark in ("{", "}", "::", "?", "#")):
        raise TablekinError(f"Kedro cannot use {path} as a workspace. Choose a path without {{ }} :: ? or #.")
    return path


def create(workspace: Path) -> None:
    """A folder that holds other things keeps its mode; what tablekin puts in it is private all the same."""
    if workspace.exists() and not workspace.is_dir():
        raise TablekinError(f"The workspace {workspace} is a file. Name a folder.")
    workspace.mkdir(mode=0o700, parents=True, exist_ok=True)
    if all(entry.name == ".gitkeep" for entry in workspace.iterdir()):
        workspace.chmod(0o700)


@contextmanager
def locked(workspace: Path | None) -> Iterator[None]:
    """One run at a time: two would read each other's versions."""
    if workspace is None:
        yield
        return
    import filelock

    lock = filelock.FileLock(workspace / LOCK, preserve_lock_file=True)  # it also marks the folder as a workspace
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise TablekinError(f"Another run is using the workspace {workspace}. Wait for it, or name another.") from None
    try:
        yield
    finally:
        lock.release()


def remove_drafts(workspace: Path) -> None:
    """Removes what killed runs left half written."""
    for folder in (workspace, *workspace.glob("checkpoints/*")):
        atomic_write.remove_abandoned(folder)
    history = History(workspace, shipped_catalog(workspace))
    for name in _datasets(history):
        dataset = Path(str(history.folder(name)))
        for version in filter(_is_version, dataset.glob("*")):
            atomic_write.remove_abandoned(version)
            if not (version / dataset.name).exists():
                _clear(version, dataset.name)


def require(workspace: Path) -> None:
    if not (workspace / LOCK).exists():
        raise TablekinError(f"{workspace} is not a tablekin workspace.")


def prune(workspace: Path, keep: int) -> tuple[int, int]:
    """Keeps each dataset's newest versions, and what they were made from. Says how many it removed, and their bytes."""
    require(workspace)
    with locked(workspace):
        remove_drafts(workspace)
        history = History(workspace, shipped_catalog(workspace))
        saved = [(name, version) for name in _datasets(history) for version in history.versions(name)]
        kept, sizes = _kept(history, keep), []
        for path in (history.path(*pair) for pair in saved if pair not in kept):
            if not _is_version(path.parent):
                continue
            if path.is_dir() and not is_as_saved(path):
                logger.warning("%s is kept, as files in it were added or changed. Remove it yourself.", path)
                continue
            sizes.append(bytes_at(path))
            path.rename(path.with_name(f".{path.name}"))  # so that no half of a version is ever seen
            _clear(path.parent, path.name)
        history.forget({version for _, version in kept})
    return len(sizes), sum(sizes)


def _kept(history: History, keep: int) -> set[tuple[str, str]]:
    """A version without a record may be made from the version that any earlier dataset had at its time."""
    kept: set[tuple[str, str]] = set()
    unrecorded: set[str] = set()
    for names in reversed(list(history.datasets())):  # the catalog lists them in the order in which they are made
        kept |= history.behind((name, version) for name in names for version in history.versions(name)[:keep])
        kept.update(pair for time in unrecorded for pair in history.stored(history.as_of(names, time)))
        unrecorded.update(version for name, version in kept if name in names and version not in history.runs)
    return kept


def _clear(version: Path, name: str) -> None:
    """Removes the remains of a version. Its folder stays if the user has put something there."""
    if (hidden := version / f".{name}").is_dir():
        shutil.rmtree(hidden)
    for file in (hidden, version / DIGEST):
        file.unlink(missing_ok=True)
    with suppress(OSError):
        version.rmdir()


def _datasets(history: History) -> list[str]:
    """The project's own. Whatever else the workspace holds is the user's."""
    return [name for names in history.datasets() for name in names]


def _is_version(path: Path) -> bool:
    return bool(_VERSION.fullmatch(path.name)) and path.is_dir() and not path.is_symlink()

"""The folder that holds a catalog's versions. It holds real data, so it is private."""

import logging
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from tablekin import atomic_write
from tablekin.errors import TablekinError
from tablekin.orchestration.datasets import DIGEST, is_as_saved

logger = logging.getLogger(__name__)

LOCK = ".lock"
PLACEHOLDER = "${workspace:}"
_VERSION = re.compile(r"\d{4}-\d\d-\d\dT\d\d\.\d\d\.\d\d\.\d{3}Z")
_PACKAGE = Path(__file__).parents[2]
BUNDLED_CONF = _PACKAGE / "conf"  # in a wheel; a checkout has it at the top


def locate(workspace: str) -> Path:
    path = Path(workspace).expanduser().resolve()
    if any(mark in str(path) for mark in ("{", "}", "::", "?", "#")):
        raise TablekinError(f"Kedro cannot use {path} as a workspace. Choose a path without {{ }} :: ? or #.")
    return path


def catalog_config(workspace: Path) -> dict[str, dict[str, Any]]:
    """The project's own catalog entries, for runs outside a Kedro session."""
    conf = BUNDLED_CONF if BUNDLED_CONF.is_dir() else _PACKAGE.parents[1] / "conf"
    entries = yaml.safe_load((conf / "base" / "catalog.yml").read_text(encoding="utf-8"))
    return {
        name: entry | {"filepath": entry["filepath"].replace(PLACEHOLDER, workspace.as_posix())}
        for name, entry in entries.items()
        if not name.startswith("_")
    }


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
    for dataset in _datasets(workspace):
        for version in _versions(dataset):
            atomic_write.remove_abandoned(version)
            if not (version / dataset.name).exists():
                _clear(version, dataset.name)


def prune(workspace: Path, keep: int) -> tuple[int, int]:
    """Keeps the newest versions of each dataset. Says how many others it removed, and their bytes."""
    if not (workspace / LOCK).exists():
        raise TablekinError(f"{workspace} is not a tablekin workspace.")
    with locked(workspace):
        remove_drafts(workspace)
        count = size = 0
        for dataset in _datasets(workspace):
            saved = [path for version in _versions(dataset) if (path := version / dataset.name).exists()]
            for path in saved[:-keep]:
                if path.is_dir() and not is_as_saved(path):
                    logger.warning("%s is kept, as files in it were added or changed. Remove it yourself.", path)
                    continue
                count += 1
                size += sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
                path.rename(path.with_name(f".{path.name}"))  # so that no half of a version is ever seen
                _clear(path.parent, path.name)
    return count, size


def _clear(version: Path, name: str) -> None:
    """Removes the remains of a version. Its folder stays if the user has put something there."""
    if (hidden := version / f".{name}").is_dir():
        shutil.rmtree(hidden)
    for file in (hidden, version / DIGEST):
        file.unlink(missing_ok=True)
    with suppress(OSError):
        version.rmdir()


def _datasets(workspace: Path) -> list[Path]:
    """The folders of the project's own datasets. Whatever else the workspace holds is the user's."""
    patterns = (Path(entry["filepath"]).relative_to(workspace) for entry in catalog_config(workspace).values())
    return [folder for pattern in patterns for folder in workspace.glob(str(pattern).replace("{table}", "*"))]


def _versions(dataset: Path) -> list[Path]:
    return sorted(path for path in dataset.glob("*") if _VERSION.fullmatch(path.name) and _is_folder(path))


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()

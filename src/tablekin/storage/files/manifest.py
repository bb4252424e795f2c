"""Which files of a table's folder tablekin wrote, and so may replace."""

from pathlib import Path

from pydantic import ValidationError

from tablekin.record import Record

NAME = "_tablekin.json"  # readers of such folders pass over names that start with an underscore


class _Manifest(Record):
    """The size of each file that tablekin wrote, by its path in the folder."""

    sizes: dict[str, int] = {}


def write(folder: Path) -> None:
    (folder / NAME).write_text(_Manifest(sizes=_sizes(folder)).model_dump_json(), encoding="utf-8")


def foreign_files(folder: Path) -> list[str]:
    """Those that were added or changed since `write`; without a manifest, all."""
    sizes = _sizes(folder)
    try:
        written = _Manifest.model_validate_json((folder / NAME).read_bytes()).sizes | {NAME: sizes[NAME]}
    except (OSError, ValidationError):
        written = {}
    return [name for name, size in sizes.items() if written.get(name) != size]


def _sizes(folder: Path) -> dict[str, int]:
    files = sorted(path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return {path.relative_to(folder).as_posix(): path.lstat().st_size for path in files}

"""The files of a table that is stored as a folder, as Spark, Hive and Dask write one."""

import re
from pathlib import Path

from pydantic import BaseModel, ValidationError

from tablekin.errors import TablekinError

DELTA = "Delta Lake"
# These keep replaced and deleted rows among their files, and a log of which files count.
LOGS = {
    DELTA: "_delta_log",
    "Apache Iceberg": "metadata/*.metadata.json*",
    "Apache Hudi": ".hoodie",
    "Apache Paimon": "snapshot/snapshot-*",
}
BELOW_A_TABLE = re.compile(r".*=.*|data|bucket-\d+")


class _Commit(BaseModel):
    """The note that Databricks leaves in a folder that it has written, until the replaced files are cleared away."""

    removed: list[str] = []


def data_files(folder: Path) -> list[Path]:
    """The files below a folder, without markers, checksums, unfinished tasks and replaced parts."""
    found = sorted(path for path in folder.rglob("*") if path.is_file())
    removed = {path.parent / name for path in found if path.name.startswith("_committed_") for name in _removed(path)}
    return [path for path in found if path not in removed and not any(map(is_marker, path.relative_to(folder).parts))]


def is_marker(name: str) -> bool:
    return name[0] in "._" and "=" not in name


def logged_format(folder: Path) -> str | None:
    """The name of the format whose log the folder holds."""
    return next((format for format, log in LOGS.items() if any(folder.glob(log))), None)


def refuse_logged(folder: Path) -> None:
    """Refuses files that only a log can tell from deleted ones, whether it lies with, above or below them."""
    around = [folder.resolve()]
    while BELOW_A_TABLE.fullmatch(around[-1].name):
        around.append(around[-1].parent)
    for path in (*around, *folder.glob("**/*/")):
        if (format := logged_format(path)) == DELTA:
            raise TablekinError(
                f"The files in {folder} belong to the {DELTA} table {path}, and only its log tells which rows were "
                "deleted. Give that folder as the source."
            )
        if format:
            raise TablekinError(
                f"{path} is an {format} table, which is not read: its files may hold deleted rows. "
                "Export it as Parquet, or leave it out with --exclude."
            )


def _removed(commit: Path) -> list[str]:
    try:
        return _Commit.model_validate_json(commit.read_bytes()).removed
    except ValidationError:
        raise TablekinError(f"{commit} is damaged, and tells which files count. Export the table again.") from None

"""A file for each table, in a folder or alone."""

import hashlib
import logging
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import pyarrow as pa

from tablekin import chunks
from tablekin.errors import TablekinError, unknown_name
from tablekin.keys import Database
from tablekin.read_settings import ReadSettings
from tablekin.schema import Schema
from tablekin.spelling import marks
from tablekin.storage import delimited, json_lines, parquet
from tablekin.storage.formats import SUFFIXES, TABLE_FORMATS, file_stems, split_name, suffix_format
from tablekin.storage.limits import check_table
from tablekin.storage.staging import check_writable, refuse_existing, staged

logger = logging.getLogger(__name__)

SUFFIX = b"tablekin.suffix"
READERS = {"csv": delimited.read, "tsv": delimited.read, "parquet": parquet.read, "jsonl": json_lines.read}
# Notes and settings have these suffixes too, so such files are tables only in a folder that has no others.
LAST_RESORT = (".txt", ".json")


def fingerprint(paths: Iterable[Path]) -> str:
    """Changes whenever one of the files is written."""
    files = [part for path in paths for part in (parquet.parts(path) if path.is_dir() else [path]) if part.exists()]
    facts = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def schema_file(folder: Path) -> Path | None:
    return next((folder / name for name in ("schema.yml", "schema.yaml") if (folder / name).is_file()), None)


def visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$", "__MACOSX")))


def table_paths(folder: Path) -> list[Path]:
    """The tables in a folder. A folder of partitions or numbered parts is itself one table."""
    if _is_one_table(folder, nested=False):
        return [folder]
    entries = visible(folder)
    files = [path for path in entries if path.is_file() and split_name(path).format in TABLE_FORMATS]
    certain = [path for path in files if not split_name(path).suffix.lower().startswith(LAST_RESORT)]
    found = sorted(certain + [path for path in entries if path.is_dir() and _is_one_table(path, nested=True)])
    has_database = any(split_name(path).format in ("excel", "sqlite", "duckdb") for path in entries)
    return found if found or has_database else files


def _is_one_table(folder: Path, nested: bool) -> bool:
    entries = [path for path in visible(folder) if "=" in path.name or not path.name.startswith("_")]
    entries = [path for path in entries if path != schema_file(folder)]
    if entries and all(path.is_dir() and "=" in path.name for path in entries):
        return bool(parquet.parts(folder))
    if not entries or any(split_name(path).format != "parquet" or path.is_dir() for path in entries):
        return False
    if all(path.name.startswith(("part-", "part.", "data_")) and path.name[5].isdigit() for path in entries):
        return True
    return nested and parquet.share_columns(entries)


class FileSource:
    schema_file: Path | None = None

    def __init__(self, paths: list[Path], settings: ReadSettings) -> None:
        self._paths: dict[str, Path] = {}
        for path in paths:
            name = split_name(path.resolve() if path.is_dir() else path).table
            if (other := self._paths.setdefault(name, path)) != path:
                raise TablekinError(f"Both {other.name} and {path.name} would be the table {name!r}. Move one away.")
        self._settings = settings
        self.format = Counter(map(_format, paths)).most_common(1)[0][0]

    def table_names(self) -> list[str]:
        return list(self._paths)

    def read(self, name: str) -> pa.Table:
        if name not in self._paths:
            raise unknown_name("table", name, self._paths)
        path = self._paths[name]
        try:
            with chunks.releasing():
                table = check_table(name, READERS[_format(path)](name, path, self._settings), self._settings)
        except OSError as error:
            raise TablekinError(f"Cannot read {path}: {error.strerror}.") from None
        return marks.marked_table(table, SUFFIX, split_name(path).suffix.encode())

    def declared_schema(self) -> Schema:
        return Schema()

    def fingerprint(self) -> str:
        return fingerprint(self._paths.values())


def _format(path: Path) -> str:
    return "parquet" if path.is_dir() else split_name(path).format or "csv"


class FolderDestination:
    """Without a `suffix` that was asked for, each table is written as its own source was."""

    def __init__(self, folder: Path, format: str, suffix: str | None, overwrite: bool) -> None:
        self.format = format
        self._folder, self._suffix, self._overwrite = folder, suffix, overwrite

    def check(self, table_names: Collection[str]) -> None:
        if self._folder.exists() and not self._folder.is_dir():
            raise TablekinError(f"{self._folder} is a file, and the output is a folder. Choose another --output.")
        check_writable(self._folder)
        for path in self._earlier_output(table_names):
            refuse_existing(path, self._overwrite)

    def holds(self, table_names: Collection[str]) -> bool:
        return bool(self._earlier_output(table_names))

    def problems(self, preview: Database, rows: Mapping[str, int], schema: Schema) -> list[str]:
        return []

    def write(self, tables: Database, schema: Schema) -> None:
        self.check(tables)
        stems = file_stems(tables)
        with staged(self._folder, replacing=self._earlier_output(tables)) as stage, chunks.releasing():
            for name, table in tables.items():
                partitions = marks.recall(table.schema, parquet.PARTITIONS, parquet.Partitions)
                if partitions and self._suffix in (None, ".parquet"):
                    parquet.write_folder(table, stage / stems[name], partitions)
                else:
                    _write_file(table, stage / (stems[name] + self._suffix_of(table)), asked=bool(self._suffix))

    def _suffix_of(self, table: pa.Table) -> str:
        own = (marks.mark(table.schema, SUFFIX) or b"").decode()
        return self._suffix or (own if suffix_format(own) else SUFFIXES[self.format][0])

    def _earlier_output(self, table_names: Collection[str]) -> list[Path]:
        """What a reader of the folder would take for the same tables."""
        stems = set(file_stems(table_names).values())
        entries = visible(self._folder) if self._folder.is_dir() else []
        found = [path for path in entries if path.name.removesuffix(split_name(path).suffix) in stems]
        for path in found:
            if path.is_dir() and visible(path) and not _is_one_table(path, nested=True):
                raise TablekinError(f"The folder {path} has the name of a table. Choose another --output.")
        return [path for path in found if path.is_dir() or split_name(path).format in TABLE_FORMATS]


class FileDestination:
    def __init__(self, path: Path, format: str, source_format: str, overwrite: bool) -> None:
        self.format = format
        self._path, self._converts, self._overwrite = path, format != source_format, overwrite

    def check(self, table_names: Collection[str]) -> None:
        if len(table_names) != 1:
            raise TablekinError(
                f"{self._path.name} can hold one table, and there are {len(table_names)}. "
                f"Give a folder as --output, with --format {self.format}."
            )
        check_writable(self._path.parent)
        refuse_existing(self._path, self._overwrite)

    def holds(self, table_names: Collection[str]) -> bool:
        return self._path.exists()

    def problems(self, preview: Database, rows: Mapping[str, int], schema: Schema) -> list[str]:
        return []

    def write(self, tables: Database, schema: Schema) -> None:
        self.check(tables)
        with staged(self._path.parent) as stage, chunks.releasing():
            _write_file(next(iter(tables.values())), stage / self._path.name, asked=self._converts)


def _write_file(table: pa.Table, path: Path, asked: bool) -> None:
    format = split_name(path).format
    if format in ("csv", "tsv"):
        delimited.write(table, path, tabs=format == "tsv" if asked else None)
    elif format == "parquet":
        parquet.write(table, path)
    else:
        json_lines.write(table, path)

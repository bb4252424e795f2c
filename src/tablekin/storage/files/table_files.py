"""A file for each table, in a folder or alone."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.schema import Schema
from tablekin.storage.destination import (
    Destination,
    OneFileDestination,
    check_writable,
    refuse,
    refuse_existing,
    staged_output,
)
from tablekin.storage.files import delimited, delta, folders, json_lines, manifest, parquet, part_files
from tablekin.storage.formats import SUFFIXES, TABLE_FORMATS, file_stems, folder_name, split_name, suffix_format
from tablekin.storage.names import listed
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.source import Source, fingerprint_files, not_strictly
from tablekin.storage.value_formats import field_metadata
from tablekin.tables import chunks
from tablekin.tables.keys import Database

logger = logging.getLogger(__name__)

SUFFIX = b"tablekin.suffix"
READERS = {"csv": delimited.read, "tsv": delimited.read, "parquet": parquet.read, "jsonl": json_lines.read}


class FileSource(Source):
    """A source in which each table is a file, or a folder of part files."""

    def __init__(self, paths: list[Path], settings: ReadSettings) -> None:
        tables: dict[str, Path] = {}
        for path in paths:
            name = split_name(path.resolve() if path.is_dir() else path).table
            if (other := tables.setdefault(name, path)) != path:
                raise TablekinError(f"Both {other.name} and {path.name} would be the table {name!r}. Move one away.")
        super().__init__(tables, settings)
        self.format = Counter(map(_format, paths)).most_common(1)[0][0]

    def _read(self, name: str) -> pa.Table:
        path = self._tables[name]
        try:
            with chunks.releasing():
                reader = _reader(name, path)
                table = (_strict(reader, path) if self._settings.strict else reader)(name, path, self._settings)
        except OSError as error:
            raise TablekinError(f"Cannot read {path}: {error.strerror}.") from None
        return field_metadata.put(table, SUFFIX, _suffix(path).encode())

    def fingerprint(self) -> str:
        return fingerprint_files(self._tables.values())


def _reader(name: str, path: Path) -> Callable[[str, Path, ReadSettings], pa.Table]:
    if path.is_dir():
        if part_files.logged_format(path) == part_files.DELTA:
            return delta.read
        part_files.refuse_logged(path)
        if (path / "_temporary").exists() and not (path / "_SUCCESS").exists():
            logger.warning("Table %r may lack rows: the job that writes its folder has not finished.", name)
    return READERS[_format(path)]


def _strict(reader: Callable, path: Path) -> Callable[[str, Path, ReadSettings], pa.Table]:
    if reader is delimited.read and path.is_file():
        return delimited.read_strictly
    if reader not in (parquet.read, delta.read):
        raise not_strictly(path.name)
    return reader


def _suffix(path: Path) -> str:
    if not path.is_dir():
        return split_name(path).suffix
    return folders.text_suffix(path) or ".parquet"


def _format(path: Path) -> str:
    return suffix_format(_suffix(path)) or "csv"


class FolderDestination(Destination):
    """A folder that gets a file for each table. Without a `suffix`, each has the format of its own source."""

    def __init__(self, folder: Path, format: str, suffix: str | None, overwrite: bool) -> None:
        self.format = format
        self._folder, self._suffix, self._overwrite = folder, suffix, overwrite

    def check(self, table_names: Collection[str]) -> None:
        if self._folder.exists() and not self._folder.is_dir():
            raise TablekinError(f"{self._folder} is a file, and the output is a folder. Choose another --output.")
        check_writable(self._folder)
        for path in self._namesakes(table_names):
            if path.is_dir() and (foreign := manifest.foreign_files(path)):
                raise TablekinError(
                    f"The folder {path} has the name of a table, and holds files that tablekin did not write: "
                    f"{listed(foreign)}. Move it away, or choose another --output."
                )
            refuse_existing(path, self._overwrite)

    def holds(self, table_names: Collection[str]) -> bool:
        return bool(self._namesakes(table_names))

    def problems(self, preview: Database, rows: Mapping[str, int], schema: Schema) -> list[str]:
        stems = file_stems(preview)
        return [
            problem
            for name, table in preview.items()
            if self._is_delta(table)
            for problem in delta.problems(name, table, self._folder / folder_name(stems[name]))
        ]

    def write(self, tables: Database, schema: Schema) -> None:
        self.check(tables)
        refuse(self.problems(tables, {}, schema))
        stems = file_stems(tables)
        names = {name: self._entry_name(stems[name], table) for name, table in tables.items()}
        earlier = self._namesakes(tables)
        replaced = [path for path in earlier if path.is_dir() or _is_among(path, names.values())]
        with staged_output(self._folder, replaced) as stage, chunks.releasing():
            stage.mkdir()
            for name, table in tables.items():
                if partitions := self._partitions(table):
                    (delta if self._is_delta(table) else parquet).write_folder(table, stage / names[name], partitions)
                    manifest.write(stage / names[name])
                else:
                    _write_file(table, stage / names[name], asked=bool(self._suffix))
        if kept := [path.name for path in earlier if path not in replaced]:
            logger.warning(
                "These files in %s are named like the new tables, and were left as they are: %s. "
                "Move them away before the folder is read.",
                *(self._folder, listed(kept)),
            )

    def _is_delta(self, table: pa.Table) -> bool:
        return bool(field_metadata.get(table.schema, delta.FROM_DELTA)) and not self._suffix

    def _partitions(self, table: pa.Table) -> parquet.Partitions | None:
        """Of a table that is written as a folder."""
        partitions = field_metadata.load(table.schema, parquet.PARTITIONS, parquet.Partitions)
        if not partitions or self._suffix not in (None, ".parquet"):
            return None
        # Their names become folders, and an edited model could lead those anywhere.
        return parquet.Partitions(columns=tuple(name for name in partitions.columns if not set(name) & set("/\\:")))

    def _entry_name(self, stem: str, table: pa.Table) -> str:
        return folder_name(stem) if self._partitions(table) else stem + self._suffix_of(table)

    def _suffix_of(self, table: pa.Table) -> str:
        own = (field_metadata.get(table.schema, SUFFIX) or b"").decode()
        return self._suffix or (own if suffix_format(own) else SUFFIXES[self.format][0])

    def _namesakes(self, table_names: Collection[str]) -> list[Path]:
        """What a reader of the folder would take for the same tables."""
        stems = file_stems(table_names).values()
        names = {name for stem in stems for name in (stem, folder_name(stem))}
        entries = sorted(self._folder.iterdir()) if self._folder.is_dir() else []
        tables = {path: split_name(path).suffix for path in entries if path.is_dir() or _is_table_file(path)}
        return [path for path, suffix in tables.items() if _is_among(path, [name + suffix for name in names])]


def _is_table_file(path: Path) -> bool:
    return split_name(path).format in TABLE_FORMATS


def _is_among(path: Path, names: Collection[str]) -> bool:
    """Whether one of the names means this entry of its folder. Some file systems take `A.csv` for `a.csv`."""
    alike = [path.with_name(name) for name in names if name.casefold() == path.name.casefold()]
    return path.name in names or any(each.exists() and path.exists() and each.samefile(path) for each in alike)


class FileDestination(OneFileDestination):
    """A CSV, Parquet or JSON file, which holds one table."""

    def __init__(self, path: Path, format: str, source_format: str, overwrite: bool) -> None:
        super().__init__(path, overwrite)
        self.format, self._converts = format, format != source_format

    def check(self, table_names: Collection[str]) -> None:
        if len(table_names) != 1:
            raise TablekinError(
                f"{self._path.name} can hold one table, and there are {len(table_names)}. "
                f"Give a folder as --output, with --format {self.format}."
            )
        super().check(table_names)

    def write(self, tables: Database, schema: Schema) -> None:
        self.check(tables)
        with staged_output(self._path) as draft, chunks.releasing():
            _write_file(next(iter(tables.values())), draft, asked=self._converts)


def _write_file(table: pa.Table, path: Path, asked: bool) -> None:
    format = split_name(path).format
    if format in ("csv", "tsv"):
        delimited.write(table, path, tabs=format == "tsv" if asked else None)
    elif format == "parquet":
        parquet.write(table, path)
    else:
        json_lines.write(table, path)

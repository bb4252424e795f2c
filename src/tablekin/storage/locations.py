"""Opens the source or the destination that a path or a URL names."""

import logging
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tablekin.errors import TablekinError
from tablekin.storage import formats
from tablekin.storage.destination import Destination
from tablekin.storage.files import folders, table_files
from tablekin.storage.formats import SUFFIXES, TABLE_FORMATS, sniff_database, split_name
from tablekin.storage.names import listed
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.source import Source
from tablekin.storage.urls import FILE_SCHEMES, SERVERS, file_path, url_scheme

if TYPE_CHECKING:
    from tablekin.storage.sql.objects import Objects

logger = logging.getLogger(__name__)

LONE_TABLE = "table"
DUMP_DIALECTS = {**SERVERS, "sqlite": "sqlite"}

Code = Callable[[], "Objects | None"]


def open_source(location: Any, settings: ReadSettings) -> Source:
    """A path, a database URL, a DataFrame, or DataFrames or Arrow tables by name."""
    if not isinstance(location, str | Path):
        from tablekin.storage.dataframes import DataFrameSource

        return DataFrameSource(location if isinstance(location, Mapping) else {LONE_TABLE: location}, settings)
    if server := _server(location):
        return _database_source(server, str(location), settings)
    path = file_path(location)
    if not str(location) or not path.exists():
        raise TablekinError(f"The source {str(path) if str(location) else ''!r} does not exist. Check the path.")
    try:
        return _folder_source(path, settings) if path.is_dir() else _file_source(path, settings)
    except OSError as error:
        raise TablekinError(f"Cannot read {error.filename or path}: {error.strerror}.") from None


def _server(location: str | Path) -> str | None:
    scheme = url_scheme(location)
    if scheme not in (*FILE_SCHEMES, *SERVERS):
        raise TablekinError(f"{scheme}:// is not supported. Give a path, or a postgresql:// or mysql:// URL.")
    return SERVERS.get(scheme or "")


def _folder_source(folder: Path, settings: ReadSettings) -> Source:
    tables, entries = folders.table_paths(folder, settings), folders.entries(folder)
    others = [path for path in entries if path.is_file() and split_name(path).format not in (None, *TABLE_FORMATS)]
    skipped = [path.name + "/" * path.is_dir() for path in folders.skipped(folder, tables or others)]
    source: Source
    if tables:
        source = table_files.FileSource(tables, settings)
    elif others and all(split_name(path).format == "excel" for path in others):
        from tablekin.storage.files.excel import WorkbookSource

        source = WorkbookSource(others, settings)
    elif len(others) == 1:
        source = _file_source(others[0], settings)
    else:
        unread = f" Not read: {listed(skipped)}." if skipped else ""
        raise TablekinError(
            f"{folder} holds {'several databases' if others else 'no tables'}. Give one database file, "
            f"or a folder of CSV, TSV, Parquet, JSON Lines or Excel files.{unread}"
        )
    if skipped:
        logger.warning(
            "These entries of %s are skipped, as they are not read as tables: %s.", folder, ", ".join(skipped)
        )
    source.schema_file = folders.schema_file(folder)
    return source


def _file_source(path: Path, settings: ReadSettings) -> Source:
    format = split_name(path).format
    if database := sniff_database(path):
        return _database_source(database, path, settings)
    if format in ("sqlite", "duckdb"):
        raise TablekinError(f"{path.name} is empty, damaged or not a SQLite or DuckDB database. Copy it again.")
    if format == "excel":
        from tablekin.storage.files.excel import WorkbookSource

        return WorkbookSource([path], settings)
    if format is None:
        known = ", ".join(suffixes[0] for suffixes in SUFFIXES.values())
        raise TablekinError(f"The name {path.name} does not tell its format. It should end in one of: {known}.")
    return table_files.FileSource([path], settings)


def _database_source(format: str, location: str | Path, settings: ReadSettings) -> Source:
    from tablekin.storage.sql.source import DatabaseSource

    return DatabaseSource(format, location, settings)


def read_objects(location: str) -> "Objects | None":
    """The views, functions and triggers of a database. None for any other source."""
    path = file_path(location)
    if not (format := _server(location) or _format_on_disk(path)):
        return None
    from tablekin.storage.sql.backend import backend_for
    from tablekin.storage.sql.source import objects_of

    with backend_for(format).connect(location if _server(location) else path, writing=False) as database:
        return objects_of(database)


def open_destination(
    location: str | Path, format: str | None, source_format: str, overwrite: bool, code: Code = lambda: None
) -> Destination:
    """The format is the one asked for, or the one that the name tells, or else the source's.

    `code` gives the source's functions and triggers, if they are at hand.
    """
    if server := _server(location):
        if format and SERVERS.get(format) != server:
            raise TablekinError(f"--format {format} does not go with a {server} URL. Leave it out.")
        return _database_destination(server, str(location), overwrite, code)
    if not url_scheme(location) and (path := file_path(location)).suffix.lower() == ".sql" and not path.is_dir():
        return _dump_destination(format or source_format, path, overwrite, code)
    if format in SERVERS:
        raise TablekinError(f"--format {format} needs a URL as --output, such as {format}://host/shop, or a .sql file.")
    path, suffix = file_path(location), formats.asked_suffix(format) if format else None
    is_folder = path.is_dir() or str(location).endswith(("/", os.sep))
    asked = formats.suffix_format(suffix) if suffix else None
    named = None if is_folder else url_scheme(location) or split_name(path).format
    if named == "sqlite" and path.suffix == ".db" and "duckdb" in (asked or source_format, _format_on_disk(path)):
        named = "duckdb"
    if asked and named and asked != named:
        raise TablekinError(f"--format {format} does not go with the name {path.name}. Leave it out, or rename.")
    chosen = named or asked or (source_format if source_format in SUFFIXES else "parquet")
    if chosen in TABLE_FORMATS:
        if named:
            return table_files.FileDestination(path, chosen, source_format, overwrite)
        return table_files.FolderDestination(path, chosen, suffix, overwrite)
    if not named and (is_folder or not path.suffix) and not path.is_file():
        path /= formats.FILE_IN_FOLDER + SUFFIXES[chosen][0]
    if chosen == "excel":
        from tablekin.storage.files.excel import WorkbookDestination

        return WorkbookDestination(path, overwrite)
    return _database_destination(chosen, path, overwrite, code)


def _format_on_disk(path: Path) -> str | None:
    return sniff_database(path) if path.is_file() else None


def _database_destination(format: str, location: str | Path, overwrite: bool, code: Code) -> Destination:
    from tablekin.storage.sql.destination import DatabaseDestination

    return DatabaseDestination(format, location, overwrite, code)


def _dump_destination(format: str, path: Path, overwrite: bool, code: Code) -> Destination:
    if format.lower() not in DUMP_DIALECTS:
        raise TablekinError(f"Name the dialect of {path.name}: --format postgresql, mysql or sqlite.")
    from tablekin.storage.sql.dump import DumpDestination

    return DumpDestination(DUMP_DIALECTS[format.lower()], path, overwrite, code)

"""What every source does."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from tablekin.errors import TablekinError, unknown_name
from tablekin.schema import Schema
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.table_checks import check_table
from tablekin.storage.value_formats import field_metadata

STRICT = b"tablekin.strict"


class Source(ABC):
    """A place that holds real tables, and gives each as Arrow."""

    format: str
    schema_file: Path | None = None

    def __init__(self, tables: Mapping[str, Any], settings: ReadSettings) -> None:
        """`tables` has, by name, whatever the subclass needs to find each table."""
        self._tables, self._settings = tables, settings

    def table_names(self) -> list[str]:
        return list(self._tables)

    def read(self, name: str) -> pa.Table:
        """Values as they are stored: a text file gives text."""
        if name not in self._tables:
            raise unknown_name("table", name, self._tables)
        table = check_table(name, self._read(name), self._settings)
        return field_metadata.put(table, STRICT) if self._settings.strict else table

    @abstractmethod
    def _read(self, name: str) -> pa.Table: ...

    def declared_schema(self) -> Schema:
        """A database's own keys and constraints."""
        return Schema()

    @abstractmethod
    def fingerprint(self) -> str:
        """Changes when the data does."""


def not_strictly(what: str) -> TablekinError:
    return TablekinError(
        f"The columns of {what} follow from its rows, which --epsilon and read.strict do not allow. "
        "Export each table as one CSV file, or as Parquet, or leave it out with --exclude."
    )


def is_strict(schema: pa.Schema) -> bool:
    """Whether a table was read with `read.strict`."""
    return bool(field_metadata.get(schema, STRICT))


def fingerprint_files(paths: Iterable[Path]) -> str:
    """Changes whenever one of the files is written. Those of a folder include its log."""
    entries = [entry for path in paths for entry in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    facts = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in entries if file.is_file()]
    return hashlib.sha256(repr(facts).encode()).hexdigest()

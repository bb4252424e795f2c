"""A database as a source: its tables, each with its definition, and its keys as a schema."""

import hashlib
import logging
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.schema import Schema
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.source import Source, fingerprint_files
from tablekin.storage.sql.backend import Backend, backend_for
from tablekin.storage.sql.collations import with_keys_spelt_alike
from tablekin.storage.sql.declared_schema import declared_schema, describe_all
from tablekin.storage.sql.definition import DEFINITION, Definition
from tablekin.storage.sql.objects import OBJECTS, Objects
from tablekin.storage.urls import names_schemas
from tablekin.storage.value_formats import field_metadata
from tablekin.tables import chunks
from tablekin.tables.keys import Database

logger = logging.getLogger(__name__)


class DatabaseSource(Source):
    """A SQL database. Asking for one table reads all the wanted ones, in one transaction. No other is touched."""

    def __init__(self, format: str, location: str | Path, settings: ReadSettings) -> None:
        self.format, self._backend, self._location = format, backend_for(format), location
        with self._connect() as database:
            super().__init__(dict.fromkeys(database.table_names()), settings)
            for what in database.left_out():
                logger.warning("The source is read without %s.", what)
        if not self._tables:
            remedy = " Leave ?schema= out of the URL to read every schema." * names_schemas(location)
            raise TablekinError(f"The source database has no tables.{remedy}")
        self._wanted = self.table_names()
        self._unclaimed: Database = {}
        self._lock = threading.Lock()

    def limit_to(self, wants: Callable[[str], bool]) -> None:
        self._wanted = list(filter(wants, self._tables))

    def _connect(self) -> AbstractContextManager[Backend]:
        return self._backend.connect(self._location, writing=False)

    def _read(self, name: str) -> pa.Table:
        with self._lock:
            if name not in self._unclaimed:
                self._unclaimed = self._read_all(self._wanted if name in self._wanted else [name])
            return self._unclaimed.pop(name)

    def _read_all(self, names: list[str]) -> Database:
        with self._connect() as database, chunks.releasing():
            definitions = _readable(names, database, self._settings.strict)
            database.strict = self._settings.strict
            tables = database.read_all(list(definitions.values()))
            for name, definition in definitions.items():
                if not self._settings.strict:
                    tables[name] = with_keys_spelt_alike(tables[name], definition, definitions, database)
                tables[name] = field_metadata.put(tables[name], DEFINITION, definition)
            if (first := self._wanted[0] if self._wanted else None) in tables and (found := objects_of(database)).items:
                tables[first] = field_metadata.put(tables[first], OBJECTS, found.saved())
        return tables

    def declared_schema(self) -> Schema:
        return self._declared

    @cached_property
    def _declared(self) -> Schema:
        with self._connect() as database:
            strict = self._settings.strict
            return declared_schema(_readable(self._wanted, database, strict), database, strict)

    def fingerprint(self) -> str:
        if isinstance(self._location, Path):
            return fingerprint_files(Path(f"{self._location}{log_suffix}") for log_suffix in ("", "-wal", ".wal"))
        with self._connect() as database:
            definitions = _readable(self._wanted, database)
            facts = [(each.model_dump_json(), database.checksum(name)) for name, each in definitions.items()]
            facts += [(each.model_dump_json(), "") for each in objects_of(database).saved().items]
        return hashlib.sha256(repr(facts).encode()).hexdigest()


def objects_of(database: Backend) -> Objects:
    return Objects.of(database.dialect, database.home, database.objects(), database.table_names())


def _readable(names: list[str], database: Backend, strict: bool = False) -> dict[str, Definition]:
    if problems := [f"Table {name!r}: {reason}." for name in names if (reason := database.why_unreadable(name))]:
        lines = ["The source cannot be read whole:", *problems]
        raise TablekinError("\n  ".join(lines) + "\nOr leave these tables out with --exclude.")
    return describe_all(names, database, strict)

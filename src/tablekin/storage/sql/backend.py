"""What is asked of each kind of database, and the standard SQL that most of them share."""

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.storage.sql.definition import Column, Definition, Index, Link

logger = logging.getLogger(__name__)

BACKENDS = {"sqlite": "SQLite", "duckdb": "DuckDB", "postgresql": "PostgreSQL", "mysql": "MySQL"}
DRIVER_EXTRAS = {"psycopg": "postgres", "pymysql": "mysql"}
PROBE = "tablekin_probe"


def backend_for(dialect: str) -> type["Backend"]:
    try:
        return getattr(import_module(f"{__package__}.{dialect}"), BACKENDS[dialect])
    except ModuleNotFoundError as error:
        if error.name not in DRIVER_EXTRAS:
            raise
        extra = DRIVER_EXTRAS[error.name]
        raise TablekinError(f"{BACKENDS[dialect]} needs a driver: pip install 'tablekin[{extra}]'") from None


def without_values(message: str) -> str:
    """The first line of a database's complaint, less the values that it quotes."""
    line = message.strip().partition("\n")[0]
    line = re.sub(r"(?i)\b(key|entry|value:?|string|syntax for type [\w ]+:|enum \S+:) (['\"]).*\2", r"\1", line)
    return line.rstrip(".: ")


class Backend(ABC):
    """One connection, within one transaction."""

    dialect: ClassVar[str]
    # The SQL type for each family of values that `types.family` names.
    types: ClassVar[dict[str, str]]
    counter_clause: ClassVar[str] = ""
    longest_name: ClassVar[int] = 2**16
    folds_case: ClassVar[bool] = True
    barred_in_names: ClassVar[str] = "\0"
    # Whether foreign keys are part of CREATE TABLE; if not, they are added when all rows are in.
    inline_links: ClassVar[bool] = True
    undoes_drops: ClassVar[bool] = True
    table_options: ClassVar[str] = ""

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    @classmethod
    @abstractmethod
    def connect(cls, location: str | Path, writing: bool) -> AbstractContextManager["Backend"]:
        """Commits at the end if nothing was raised; the driver's errors become TablekinErrors."""

    @abstractmethod
    def table_names(self) -> list[str]: ...

    @abstractmethod
    def describe(self, name: str) -> Definition: ...

    @abstractmethod
    def read(self, definition: Definition) -> pa.Table: ...

    @abstractmethod
    def load(self, definition: Definition, table: pa.Table) -> None: ...

    @abstractmethod
    def accepts(self, definition: Definition) -> bool:
        """Whether such a table could be made here. Nothing is left behind."""

    @abstractmethod
    def finish(self, created: Sequence[Definition], filled: Sequence[Definition]) -> None:
        """With all rows in: makes sure that every foreign key holds, and moves sequences past the new keys."""

    def checksum(self, name: str) -> str:
        """For servers, which have no file to look at."""
        raise NotImplementedError

    def may_create(self) -> bool:
        """False where it is known that this user cannot make tables here."""
        return True

    def adapt(self, definitions: list[Definition]) -> list[Definition]:
        """The new tables' definitions, less what this database cannot express."""
        return definitions

    def native_type(self, values: pa.ChunkedArray) -> str | None:
        """A type of this database's own that suits the values better than the one in `types`."""
        return None

    def reads(self, column: Column, values: pa.ChunkedArray) -> bool:
        """False where text is not in the notation of the column's type."""
        return True

    def holds_exactly(self, values: pa.ChunkedArray) -> bool:
        """Whether the usual type for these values loses nothing; if it would, they are stored as text."""
        return True

    def run(self, sql: str, parameters: Sequence[Any] | None = None) -> list[Any]:
        cursor = self.connection.execute(sql, parameters) if parameters else self.connection.execute(sql)
        return cursor.fetchall() if cursor.description else []

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def table(self, name: str) -> str:
        return self.quote(name)

    def rows_of(self, definition: Definition) -> str:
        """What follows FROM in a query for a table's own rows, in the order of its key."""
        key = definition.primary_key.columns if definition.primary_key else ()
        order = " ORDER BY " + ", ".join(f"t.{self.quote(name)}" for name in key) if key else ""
        return f"{self.table(definition.name)} t{order}"

    def listed(self, names: Iterable[str]) -> str:
        return ", ".join(map(self.quote, names))

    def has_rows(self, name: str) -> bool:
        return bool(self.run(f"SELECT 1 FROM {self.table(name)} LIMIT 1"))

    def has_repeats(self, name: str, columns: Sequence[str]) -> bool:
        known = " AND ".join(f"{self.quote(column)} IS NOT NULL" for column in columns)
        groups = f"SELECT 1 FROM {self.table(name)} WHERE {known} GROUP BY {self.listed(columns)}"
        return bool(self.run(f"{groups} HAVING count(*) > 1 LIMIT 1"))

    def largest(self, name: str, column: str) -> Any:
        return self.run(f"SELECT max({self.quote(column)}) FROM {self.table(name)}")[0][0]

    def clear(self, emptied: Sequence[Definition], dropped: Sequence[Definition]) -> None:
        """Readies the tables that exist: some are kept but lose their rows, the others go."""
        for definition in emptied:
            self.run(f"DELETE FROM {self.table(definition.name)}")
        for definition in dropped:
            self.run(f"DROP TABLE {self.table(definition.name)}")

    def provide(self, definition: Definition, table: pa.Table) -> None:  # noqa: B027
        """Makes the types and sequences that the table needs."""

    def create(self, definition: Definition) -> None:
        self.run(only_create(definition.statement or self.create_sql(definition, self.table(definition.name))))

    def create_index(self, definition: Definition, index: Index) -> None:
        on = f"{self.quote(index.name)} ON {self.table(definition.name)} ({self.listed(index.columns)})"
        self.run(only_create(index.statement or f"CREATE {'UNIQUE ' * index.unique}INDEX {on}"))

    def create_sql(self, definition: Definition, name: str, temporary: bool = False) -> str:
        lines = [self._column_sql(column) for column in definition.columns]
        if key := definition.primary_key:
            lines.append(f"{self._named(key.name)}PRIMARY KEY ({self.listed(key.columns)})")
        lines += [f"{self._named(key.name)}UNIQUE ({self.listed(key.columns)})" for key in definition.unique]
        lines += [
            f"{self._named(check.name)}CHECK ({check.condition})" for check in definition.checks if not check.of_type
        ]
        lines += [self.link_sql(link) for link in definition.links if self.inline_links]
        return f"CREATE {'TEMPORARY ' * temporary}TABLE {name} (\n  " + ",\n  ".join(lines) + "\n)" + self.table_options

    def probe_sql(self, definition: Definition, temporary: bool = True) -> str:
        alone = definition.model_copy(update={"links": (), "unique": (), "primary_key": None})
        return self.create_sql(alone, PROBE, temporary)

    def link_sql(self, link: Link) -> str:
        parent = f"{self.table(link.parent)} ({self.listed(link.parent_columns)})"
        key = f"{self._named(link.name)}FOREIGN KEY ({self.listed(link.columns)})"
        return f"{key} REFERENCES {parent} {link.actions}".strip()

    def verify_link(self, child: str, link: Link) -> None:
        """For databases that do not look at existing rows when their checks are switched back on."""
        pairs = [
            (self.quote(ours), self.quote(theirs))
            for ours, theirs in zip(link.columns, link.parent_columns, strict=True)
        ]
        present = " AND ".join(f"c.{ours} IS NOT NULL" for ours, _ in pairs)
        equal = " AND ".join(f"p.{theirs} = c.{ours}" for ours, theirs in pairs)
        orphan = f"NOT EXISTS (SELECT 1 FROM {self.table(link.parent)} p WHERE {equal})"
        if self.run(f"SELECT 1 FROM {self.table(child)} c WHERE {present} AND {orphan} LIMIT 1"):
            raise broken_link(child, link.parent)

    def _column_sql(self, column: Column) -> str:
        default = f"DEFAULT ({column.default})" if column.default else ""
        pieces = [self.quote(column.name), column.type, column.clause, "" if column.nullable else "NOT NULL", default]
        return " ".join(filter(None, pieces))

    def _named(self, name: str | None) -> str:
        return f"CONSTRAINT {self.quote(name)} " if name else ""


def warn_of_broken_index(definition: Definition, index: Index) -> None:
    logger.warning(
        "Table %r is written without the unique index %r: the new rows break it.", definition.name, index.name
    )


def broken_link(child: str, parent: str) -> TablekinError:
    return TablekinError(
        f"Nothing was written: rows of table {child!r} would refer to rows that {parent!r} lacks. "
        "Generate both tables with that foreign key in the schema, or choose another --output."
    )


def file_error(path: Path, writing: bool, message: str) -> TablekinError:
    return TablekinError(f"Cannot {'write' if writing else 'read'} {path.name}: {without_values(message)}.")


def damaged_definition() -> TablekinError:
    return TablekinError("A table's saved definition is damaged. Fit the model again.")


def only_create(statement: str) -> str:
    """Statements may come from a model folder, which anyone can have edited."""
    if not re.match(r"(?i)\s*CREATE\s+(?:UNIQUE\s+)?(?:TABLE|INDEX|TYPE|DOMAIN|SEQUENCE|EXTENSION)\b", statement):
        raise damaged_definition()
    return statement

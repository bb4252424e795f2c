"""What is asked of each kind of database, and the standard SQL that most of them share."""

import os
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.storage.names import Unit, fit_names, own_spelling
from tablekin.storage.sql import ddl_guard
from tablekin.storage.sql.definition import Definition, Index, SqlCheck, SqlColumn, SqlForeignKey, UniqueKey
from tablekin.storage.sql.lexer import damaged_definition
from tablekin.storage.sql.messages import broken_link, index_title, without_values
from tablekin.storage.sql.objects import SqlObject
from tablekin.tables.keys import Database

BACKENDS = {"sqlite": "SQLite", "duckdb": "DuckDB", "postgresql": "PostgreSQL", "mysql": "MySQL"}
DRIVER_EXTRAS = {"psycopg": "postgres", "pymysql": "mysql"}
# The SQL type for each name that `types.generic_type` gives. A dialect changes those that it lacks.
STANDARD_TYPES = {
    **{name: name.upper() for name in ("boolean", "date", "time", "timestamp", "json", "uuid", "text")},
    "int16": "SMALLINT",
    "int32": "INTEGER",
    "int64": "BIGINT",
    "uint64": "NUMERIC(20,0)",
    "float32": "REAL",
    "float64": "DOUBLE PRECISION",
    "decimal": "NUMERIC({},{})",
    "zoned": "TIMESTAMPTZ",
    "duration": "INTERVAL",
    "bytes": "BLOB",
}
PROBE = f"tablekin_probe_{os.getpid()}"


def backend_for(dialect: str) -> type["Backend"]:
    try:
        return getattr(import_module(f"{__package__}.{dialect}"), BACKENDS[dialect])
    except ModuleNotFoundError as error:
        if error.name not in DRIVER_EXTRAS:
            raise
        extra = DRIVER_EXTRAS[error.name]
        raise TablekinError(f"{BACKENDS[dialect]} needs a driver: pip install 'tablekin[{extra}]'") from None


class Backend(ABC):
    """A connection to a database, within one transaction. All that it reads is of one moment."""

    dialect: ClassVar[str]
    errors: ClassVar[type[Exception]]  # the driver's
    types: ClassVar[dict[str, str]]  # as `STANDARD_TYPES`
    counter_clause: ClassVar[str] = ""
    formula_clause: ClassVar[str] = "GENERATED ALWAYS AS ({}) STORED"
    longest_name: ClassVar[int] = 2**16
    name_unit: ClassVar[Unit] = "bytes"
    folds_case: ClassVar[bool] = True
    barred_in_names: ClassVar[str] = "\0"
    # Whether all constraints are part of CREATE TABLE; if not, `constrain` adds them when the rows are in.
    inline_constraints: ClassVar[bool] = True
    undoes_drops: ClassVar[bool] = True
    # Whether the transaction goes on after a statement that failed.
    survives_errors: ClassVar[bool] = True
    # Whether a statement that may fail can be tried. A script cannot tell.
    can_try: ClassVar[bool] = True
    table_options = ""
    home = ""  # the schema of the tables that have plain names

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.strict = False  # as `read.strict`
        self.lost: dict[str, list[str]] = defaultdict(list)  # what each table is written without
        self.source_triggers: set[tuple[str | None, str]] = set()  # by table and name; a write lifts them itself

    @classmethod
    @abstractmethod
    def connect(cls, location: str | Path, writing: bool) -> AbstractContextManager["Backend"]:
        """Commits at the end if nothing was raised; the driver's errors become TablekinErrors."""

    @classmethod  # noqa: B027
    def start_file(cls, path: Path, tables: Database) -> None:
        """Makes an empty database for these tables, where connecting to a new file would not make the right one."""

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

    def undo(self) -> None:
        """Takes back all that this connection has done, and starts again."""
        self.connection.execute("ROLLBACK")
        self.connection.execute("BEGIN")
        self.lost.clear()

    def read_all(self, definitions: Sequence[Definition]) -> Database:
        return {definition.name: self.read(definition) for definition in definitions}

    def why_unreadable(self, name: str) -> str | None:
        """What keeps this user from some or all of a table's rows, with the remedy."""
        return None

    def left_out(self) -> list[str]:
        """What holds rows, but is not among `table_names`."""
        return []

    @abstractmethod
    def objects(self) -> list[SqlObject]:
        """The views, comments, functions and triggers."""

    @abstractmethod
    def other_names(self) -> set[str]:
        """In lower case, every table and view that a plain name could reach, and every schema with a dot after it."""

    def expect(self, objects: Sequence[SqlObject]) -> None:  # noqa: B027
        """Is told of the source's objects, before any table is made."""

    def object_name(self, each: SqlObject) -> str:
        return ".".join(map(self.quote, filter(None, (each.namespace, each.name))))

    def make(self, each: SqlObject, statement: str) -> bool:
        return self.attempt(statement)

    def drop(self, each: SqlObject) -> bool:
        return self.attempt(f"DROP {each.kind.upper()} {self.object_name(each)}")

    def refresh(self, each: SqlObject, is_new: bool) -> None:  # noqa: B027
        """Fills a view or an index that stores its rows."""

    def adding_objects(self) -> AbstractContextManager[object]:
        """The last step of a write. Within it, an object can be refused without harm to the rows."""
        return nullcontext()

    def checksum(self, name: str) -> str:
        """For servers, which have no file to look at."""
        raise NotImplementedError

    def identities(self, name: str) -> list[str]:
        """For servers: what tells a table from any other, however it is reached."""
        raise NotImplementedError

    def collated(self, text: str, collation: str) -> str:
        """SQL for a text as that collation compares it."""
        return f"{text} COLLATE {collation}"

    def exact(self, text: str) -> str:
        """SQL for a text as it is spelt."""
        return f"{text} COLLATE BINARY"

    def fit_names(self, names: Iterable[str]) -> dict[str, str]:
        """Each name as this database can hold it."""
        return fit_names(
            names,
            longest=self.longest_name,
            folds_case=self.folds_case,
            barred=self.barred_in_names,
            unit=self.name_unit,
        )

    def place(self, sources: Mapping[str, Definition | None]) -> dict[str, str]:
        """Decides where the output's tables go, and gives the name that each then has."""
        return self.fit_names(sources)

    def existing(self, names: Iterable[str]) -> dict[str, str]:
        """This database's own name for each of the tables that it has."""
        return self.matching(names, self.table_names())

    def namesakes(self, names: Iterable[str]) -> list[str]:
        """The tables that a write of these names would find here."""
        return list(self.existing(self.place(dict.fromkeys(names)).values()).values())

    def matching(self, names: Iterable[str], theirs: Collection[str]) -> dict[str, str]:
        found = {name: own_spelling(name, theirs) for name in names if self.folds_case or name in theirs}
        return {name: own for name, own in found.items() if own is not None}

    def obstacles(self, old: Definition, emptying: bool) -> Iterator[str]:
        """What stands in the way of filling a table that exists, each with its remedy."""
        return iter(())

    def why_not_clearable(self, emptied: Sequence[Definition], dropped: Sequence[Definition]) -> Iterator[str]:
        return iter(())

    def why_not_creatable(self, name: str) -> str | None:
        return None

    def counting_up(self, column: SqlColumn, table: str) -> SqlColumn:
        """The column as a key that the database fills by itself."""
        return column.replace(clause=self.counter_clause)

    def why_not_definable(self, definition: Definition) -> Iterator[str]:
        return iter(())

    def adapt(self, definitions: list[Definition], tables: Database) -> list[Definition]:
        """The new tables' definitions, less what this database cannot express."""
        return definitions

    def native_type(self, values: pa.ChunkedArray) -> str | None:
        """A type of this database's own that suits the values better than the one in `types`."""
        return None

    def reads(self, column: SqlColumn, values: pa.ChunkedArray) -> bool:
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

    def literal(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def table(self, name: str) -> str:
        return self.quote(name)

    def rows_of(self, definition: Definition) -> str:
        """What follows FROM in a query for a table's own rows, in the order of its key."""
        table, key = self.alias(definition.name), definition.primary_key.columns if definition.primary_key else ()
        order = " ORDER BY " + ", ".join(f"{table}.{self.quote(name)}" for name in key) if key else ""
        return self.own_rows(definition.name) + order

    def alias(self, name: str) -> str:
        """What stands before a column's name in a query of `own_rows`."""
        return self.table(name)

    def own_rows(self, name: str) -> str:
        """The table in a query, without the rows of other tables that it shows as well."""
        return self.table(name)

    def listed(self, names: Iterable[str]) -> str:
        return ", ".join(map(self.quote, names))

    def has_rows(self, name: str, condition: str = "TRUE") -> bool:
        return bool(self.run(f"SELECT 1 FROM {self.own_rows(name)} WHERE {condition} LIMIT 1"))

    def has_repeats(self, name: str, key: Sequence[str], is_sql: bool = False) -> bool:
        """Whether two rows share a key of columns, or of expressions."""
        parts = key if is_sql else list(map(self.quote, key))
        known = " AND ".join(f"({part}) IS NOT NULL" for part in parts)
        groups = f"SELECT 1 FROM {self.own_rows(name)} WHERE {known} GROUP BY {', '.join(parts)}"
        return bool(self.run(f"{groups} HAVING count(*) > 1 LIMIT 1"))

    def breaks(self, name: str, condition: str) -> bool:
        return self.is_harmless(condition) and self.has_rows(name, f"NOT ({condition})")

    def largest(self, name: str, column: str) -> Any:
        return self.run(f"SELECT max({self.quote(column)}) FROM {self.table(name)}")[0][0]

    def recovering(self) -> AbstractContextManager[object]:
        """Within it, a statement can fail without ending the transaction."""
        return nullcontext()

    def attempt(self, *statements: str) -> bool:
        try:
            with self.recovering():
                for statement in statements:
                    self.run(statement)
        except self.errors:
            return False
        return True

    def complaint(self, error: Exception) -> str:
        return without_values(str(error))

    def functions_with_effects(self) -> Container[str]:
        return ()

    def is_harmless(self, sql: str) -> bool:
        return not ddl_guard.calls_with_effects(sql, self.dialect, self.functions_with_effects())

    def clear(self, emptied: Sequence[Definition], dropped: Sequence[Definition]) -> None:
        """Readies the tables that exist: some are kept but lose their rows, the others go."""
        for definition in emptied:
            self.run(f"DELETE FROM {self.table(definition.name)}")
        for definition in dropped:
            self.run(f"DROP TABLE {self.table(definition.name)}")

    def provide(self, definition: Definition, table: pa.Table) -> None:  # noqa: B027
        """Makes the schema, types and sequences that the table needs."""

    def create(self, definition: Definition) -> None:
        table = self.table(definition.name)
        sql = definition.statement or self.create_sql(definition, table)
        ddl_guard.check_create_table(sql, definition, table)
        if not self.is_harmless(sql):
            raise damaged_definition(definition.name)
        self.run(sql)

    def constrain(self, created: Sequence[Definition]) -> None:
        """Gives the new tables what is quicker to add to rows than to keep while they go in."""
        for definition in created:
            for index in definition.indexes:
                self.create_index(definition, index)

    def create_index(self, definition: Definition, index: Index) -> None:
        """One that is a key of the schema must hold. Any other is left out if it cannot be made."""
        if index.unique and not definition.is_indirect(index):
            if not (sql := self.index_sql(definition, index)):
                raise damaged_definition(definition.name)
            self.run(sql)
        elif not self.takes_index(definition, index):
            self.lost[definition.name].append(index_title(index))

    def takes_index(self, definition: Definition, index: Index) -> bool:
        return bool(sql := self.index_sql(definition, index)) and self.attempt(str(sql))

    def index_body(self, definition: Definition, index: Index) -> str:
        if index.statement:
            return ddl_guard.index_body(index.statement, definition)
        return f"({self.listed(index.columns)})"

    def index_sql(self, definition: Definition, index: Index, named: bool = True) -> str | None:
        body = self.index_body(definition, index)
        start = f"CREATE {'UNIQUE ' * index.unique}INDEX {self.quote(index.name) * named}"
        return f"{start} ON {self.table(definition.name)} {body}" if self.is_harmless(body) else None

    def create_sql(self, definition: Definition, name: str) -> str:
        lines = [self.column_sql(column) for column in definition.columns]
        if key := definition.primary_key:
            lines.append(self.key_sql(key, "PRIMARY KEY"))
        if self.inline_constraints:
            lines += [self.key_sql(key, "UNIQUE") for key in definition.unique]
            lines += [self.check_sql(check) for check in definition.checks if not check.of_type]
            lines += [self.link_sql(link) for link in definition.links]
        return f"CREATE TABLE {name} (\n  " + ",\n  ".join(lines) + "\n)" + self.table_options

    def probe_sql(self, definition: Definition, name: str = PROBE) -> str | None:
        """The columns and CHECKs alone, under another name. None if they may not run."""
        alone = definition.replace(links=(), unique=(), primary_key=None)
        ddl_guard.check_create_table(sql := self.create_sql(alone, name), alone, name)
        return sql if self.is_harmless(sql) else None

    def column_sql(self, column: SqlColumn) -> str:
        default = f"DEFAULT ({column.default})" if column.default else ""
        pieces = [self.quote(column.name), column.type, column.clause, "" if column.nullable else "NOT NULL", default]
        return " ".join(filter(None, pieces))

    def key_sql(self, key: UniqueKey, kind: str) -> str:
        return self._named(key.name) + (key.clause or f"{kind} ({self.listed(key.columns)})")

    def check_sql(self, check: SqlCheck) -> str:
        return f"{self._named(check.name)}CHECK ({check.condition}) {check.options}".strip()

    def link_sql(self, link: SqlForeignKey) -> str:
        parent = f"{self.table(link.parent)} ({self.listed(link.parent_columns)})"
        key = f"{self._named(link.name)}FOREIGN KEY ({self.listed(link.columns)})"
        return f"{key} REFERENCES {parent} {link.actions}".strip()

    def verify_link(self, child: str, link: SqlForeignKey) -> None:
        """For databases that do not look at existing rows when their checks are switched back on."""
        if self.has_orphans(child, link):
            raise broken_link(child, link.parent)

    def has_orphans(self, child: str, link: SqlForeignKey) -> bool:
        ours, theirs = list(map(self.quote, link.columns)), map(self.quote, link.parent_columns)
        present = " AND ".join(f"c.{column} IS NOT NULL" for column in ours)
        equal = " AND ".join(f"p.{other} = c.{column}" for column, other in zip(ours, theirs, strict=True))
        orphan = f"NOT EXISTS (SELECT 1 FROM {self.table(link.parent)} p WHERE {equal})"
        return bool(self.run(f"SELECT 1 FROM {self.table(child)} c WHERE {present} AND {orphan} LIMIT 1"))

    def _named(self, name: str | None) -> str:
        return f"CONSTRAINT {self.quote(name)} " if name else ""

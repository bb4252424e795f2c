"""SQLite: its catalog, and the check of foreign keys once all rows are in."""

import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path, PurePath
from typing import Self

from tablekin.storage.names import own_spelling
from tablekin.storage.sql.backend import PROBE
from tablekin.storage.sql.ddl_parser import CreateTable, after_name, as_stated
from tablekin.storage.sql.definition import Definition, Index, SqlColumn, SqlForeignKey, UniqueKey, link_actions
from tablekin.storage.sql.messages import broken_link, file_error, trigger_problem
from tablekin.storage.sql.objects import SqlObject
from tablekin.storage.sql.sqlite_values import SQLiteValues

SHADOWS = "config content data docsize idx node parent rowid segdir segments stat"
WAIT_SECONDS = 30  # for another program's write to end
WAL_VERSIONS = b"\2\2"
OBJECTS = """SELECT iif(type = 'table', 'virtual table', type), name, tbl_name, sql FROM sqlite_master
WHERE type IN ('view', 'trigger') OR type = 'table' AND rootpage = 0 ORDER BY type = 'trigger', rowid"""


class SQLite(SQLiteValues):
    """A connection to a SQLite file."""

    dialect = "sqlite"
    errors = sqlite3.Error
    barred_in_names = r"\x00|(?i:^sqlite(?=_))"

    @classmethod
    @contextmanager
    def connect(cls, location: str | Path, writing: bool) -> Iterator[Self]:
        path = Path(location)
        try:
            address = f"{file_uri(path.absolute())}?{'mode=rwc' if writing else _reading_mode(path)}"
            with closing(sqlite3.connect(address, uri=True, isolation_level=None, timeout=WAIT_SECONDS)) as connection:
                connection.execute(f"PRAGMA query_only = {not writing}")
                connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                yield cls(connection)
                connection.execute("COMMIT")
        except (sqlite3.Error, OverflowError) as error:
            raise file_error(path, writing, str(error).partition(" with text ")[0]) from None

    def undo(self) -> None:
        self.connection.rollback()
        self.connection.execute("BEGIN IMMEDIATE")
        self.lost.clear()

    def table_names(self) -> list[str]:
        """Without virtual tables, such as full-text indexes, and the tables that they keep their state in."""
        rows = self.run("SELECT name, rootpage = 0 FROM sqlite_master WHERE type = 'table' ORDER BY rowid")
        inner = {f"{name}_{part}" for name, virtual in rows if virtual for part in SHADOWS.split()}
        return [name for name, virtual in rows if not (virtual or name in inner or name.startswith("sqlite_"))]

    def left_out(self) -> list[str]:
        return [f"the rows of {each.title}" for each in self.objects() if each.kind == "virtual table"]

    def objects(self) -> list[SqlObject]:
        names = [row[0] for row in self.run("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")]
        return [
            SqlObject(kind=kind, name=name, table=own_spelling(table, names), sql=sql)
            if kind == "trigger"
            else SqlObject(kind=kind, name=name, sql=after_name(sql, kind, self.dialect))
            for kind, name, table, sql in self.run(OBJECTS)
        ]

    def other_names(self) -> set[str]:
        return {row[0] for row in self.run("SELECT lower(name) FROM sqlite_master WHERE type IN ('table', 'view')")}

    def make(self, each: SqlObject, statement: str) -> bool:
        """SQLite takes a view that names what is not there, and then refuses to alter any table."""
        if not super().make(each, statement):
            return False
        if each.kind == "view" and not self.attempt(f"SELECT * FROM {self.object_name(each)} LIMIT 0"):
            return not self.drop(each)
        return True

    def refresh(self, each: SqlObject, is_new: bool) -> None:
        """A full-text index on another table's content."""
        if re.search(r"(?is)^USING\s+fts.*\bcontent\s*=\s*['\"]?\w", each.sql):
            self.attempt(f"INSERT INTO {self.object_name(each)} ({self.object_name(each)}) VALUES ('rebuild')")

    def describe(self, name: str) -> Definition:
        objects = self.run("SELECT type, name, sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE", [name])
        statements = {(kind, title): sql for kind, title, sql in objects}
        rows = self.run('SELECT name, type, "notnull" FROM pragma_table_xinfo(?)', [name])
        key, statement = self._primary_key(name), CreateTable(statements["table", name], self.dialect)
        columns = [
            SqlColumn(
                name=column,
                type=kind,
                nullable=not required and column not in key,
                counts_up=key == (column,) and kind.upper() == "INTEGER",
                collation=_inexact(statement.attribute(column, "COLLATE")),
            )
            for column, kind, required in rows
        ]
        indexes = self._indexes(name, statements)
        definition = Definition(
            dialect=self.dialect,
            name=name,
            columns=tuple(columns),
            primary_key=UniqueKey(columns=key) if key else None,
            unique=tuple(
                UniqueKey(columns=index.columns) for index in indexes if not index.statement and index.columns != key
            ),
            links=self._links(name),
            indexes=tuple(index for index in indexes if index.statement),
            statement=statements["table", name],
        )
        return as_stated(definition)

    def obstacles(self, old: Definition, emptying: bool) -> Iterator[str]:
        triggers = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE"
        for trigger, sql in self.run(triggers, [old.name]):
            event = re.search(r"(?is)\b(INSERT|DELETE)\s+ON\b|\bUPDATE\s+O[NF]\b", sql)
            fires = event and (event[1] or "").upper() in ("INSERT", *["DELETE"] * emptying)
            if fires and (old.name, trigger) not in self.source_triggers:
                yield trigger_problem(old.name, trigger)

    def _primary_key(self, name: str) -> tuple[str, ...]:
        return tuple(row[0] for row in self.run("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [name]))

    def _indexes(self, name: str, statements: dict[tuple[str, str], str]) -> list[Index]:
        indexes = []
        for title, unique, partial in self.run('SELECT name, "unique", partial FROM pragma_index_list(?)', [name]):
            columns = tuple(row[0] for row in self.run("SELECT name FROM pragma_index_info(?)", [title]))
            whole = () if partial or None in columns else columns
            indexes.append(Index(name=title, unique=unique, columns=whole, statement=statements.get(("index", title))))
        return indexes[::-1]

    def _links(self, name: str) -> tuple[SqlForeignKey, ...]:
        # A reference may spell names in another case, leave the parent's columns out, or name no table at all.
        listed = 'SELECT id, "table", on_delete, on_update, "from", "to" FROM pragma_foreign_key_list(?)'
        rows, links = self.run(f"{listed} ORDER BY id DESC, seq", [name]), []
        for (_, said, on_delete, on_update), group in groupby(rows, key=lambda row: row[:4]):
            ours, theirs = zip(*(row[4:] for row in group), strict=True)
            parent, actions = own_spelling(said, self.table_names()) or said, link_actions(on_delete, on_update)
            names = [row[0] for row in self.run("SELECT name FROM pragma_table_xinfo(?)", [parent])]
            theirs = self._primary_key(parent) if None in theirs else tuple(own_spelling(c, names) or c for c in theirs)
            links.append(SqlForeignKey(columns=ours, parent=parent, parent_columns=theirs, actions=actions))
        return tuple(links)

    def accepts(self, definition: Definition) -> bool:
        # SQLite looks at a default only when a row needs it.
        defaults = [f"SELECT ({column.default})" for column in definition.columns if column.default]
        return bool(probe := self.probe_sql(definition)) and self.attempt(str(probe), f"DROP TABLE {PROBE}", *defaults)

    def finish(self, created: Sequence[Definition], filled: Sequence[Definition]) -> None:
        written = {definition.name for definition in (*created, *filled)}
        for name in self.table_names():
            links = [link for link in self._links(name) if name in written or link.parent in written]
            try:
                orphans = self.run("SELECT DISTINCT parent FROM pragma_foreign_key_check(?)", [name]) if links else []
            except sqlite3.OperationalError:  # A link to columns that are no key, which SQLite refuses to check.
                orphans = []
                for link in links:
                    self.verify_link(name, link)
            for (parent,) in orphans:
                if parent.lower() in (link.parent.lower() for link in links):
                    raise broken_link(name, parent)


def file_uri(path: PurePath) -> str:
    """SQLite takes no host in a URI, so that of a network share goes into the path."""
    return re.sub(r"^file://(?!/)", "file:////", path.as_uri())


def _reading_mode(path: Path) -> str:
    """To read a file in WAL mode, SQLite makes a log beside it, which only a connection that may write removes."""
    with path.open("rb") as file:
        is_wal = file.read(20)[18:] == WAL_VERSIONS
    if not is_wal or Path(f"{path.resolve()}-wal").exists():
        return "mode=ro"
    return "mode=rw" if os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK) else "immutable=1"


def _inexact(collation: str | None) -> str | None:
    name = (collation or "").strip("\"'`[]").upper()
    return name if name in ("NOCASE", "RTRIM") else None

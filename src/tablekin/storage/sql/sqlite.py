"""SQLite, whose columns may hold any type whatever they declare."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path
from typing import Self

from tablekin.storage.sql.backend import broken_link, file_error, warn_of_broken_index
from tablekin.storage.sql.definition import Check, Column, Definition, Index, Key, Link, link_actions
from tablekin.storage.sql.expressions import sqlite_checks
from tablekin.storage.sql.sqlite_values import SQLiteValues

SHADOWS = "config content data docsize idx node parent rowid segdir segments stat"


class SQLite(SQLiteValues):
    dialect = "sqlite"
    barred_in_names = r"\x00|(?i:^sqlite(?=_))"

    @classmethod
    @contextmanager
    def connect(cls, location: str | Path, writing: bool) -> Iterator[Self]:
        path = Path(location)
        try:
            address = f"{path.resolve().as_uri()}?mode={'rwc' if writing else 'ro'}"
            with closing(sqlite3.connect(address, uri=True, isolation_level=None)) as connection:
                connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                yield cls(connection)
                connection.execute("COMMIT")
        except (sqlite3.Error, OverflowError) as error:
            raise file_error(path, writing, str(error).partition(" with text ")[0]) from None

    def table_names(self) -> list[str]:
        """Without virtual tables, such as full-text indexes, and the tables that they keep their state in."""
        rows = self.run("SELECT name, rootpage = 0 FROM sqlite_master WHERE type = 'table' ORDER BY rowid")
        inner = {f"{name}_{part}" for name, virtual in rows if virtual for part in SHADOWS.split()}
        return [name for name, virtual in rows if not (virtual or name in inner or name.startswith("sqlite_"))]

    def describe(self, name: str) -> Definition:
        objects = self.run("SELECT type, name, sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE", [name])
        statements = {(kind, title): sql for kind, title, sql in objects}
        rows = self.run('SELECT name, type, "notnull", dflt_value, hidden FROM pragma_table_xinfo(?)', [name])
        key = self._primary_key(name)
        columns = [
            Column(
                name=column,
                type=kind,
                nullable=not required and column not in key,
                default=default,
                counts_up=key == (column,) and kind.upper() == "INTEGER",
                computed=hidden > 1,
            )
            for column, kind, required, default, hidden in rows
        ]
        indexes = self._indexes(name, statements)
        return Definition(
            dialect=self.dialect,
            name=name,
            columns=tuple(columns),
            primary_key=Key(columns=key) if key else None,
            unique=tuple(
                Key(columns=index.columns) for index in indexes if not index.statement and index.columns != key
            ),
            links=self._links(name),
            checks=tuple(Check(name=title, condition=sql) for title, sql in sqlite_checks(statements["table", name])),
            indexes=tuple(index for index in indexes if index.statement),
            statement=statements["table", name],
            not_carried=tuple(f"the trigger {title!r}" for kind, title in statements if kind == "trigger"),
        )

    def _primary_key(self, name: str) -> tuple[str, ...]:
        return tuple(row[0] for row in self.run("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [name]))

    def _indexes(self, name: str, statements: dict[tuple[str, str], str]) -> list[Index]:
        indexes = []
        for title, unique, partial in self.run('SELECT name, "unique", partial FROM pragma_index_list(?)', [name]):
            columns = tuple(row[0] for row in self.run("SELECT name FROM pragma_index_info(?)", [title]))
            whole = () if partial or None in columns else columns
            indexes.append(Index(name=title, unique=unique, columns=whole, statement=statements.get(("index", title))))
        return indexes[::-1]

    def _links(self, name: str) -> tuple[Link, ...]:
        # A reference may spell names in another case, leave the parent's columns out, or name no table at all.
        tables = {table.lower(): table for table in self.table_names()}
        listed = 'SELECT id, "table", on_delete, on_update, "from", "to" FROM pragma_foreign_key_list(?)'
        links = []
        for (_, said, on_delete, on_update), group in groupby(
            self.run(f"{listed} ORDER BY id DESC, seq", [name]), key=lambda row: row[:4]
        ):
            ours, theirs = zip(*(row[4:] for row in group), strict=True)
            parent = tables.get(said.lower(), said)
            names = {row[0].lower(): row[0] for row in self.run("SELECT name FROM pragma_table_xinfo(?)", [parent])}
            theirs = self._primary_key(parent) if None in theirs else tuple(names.get(c.lower(), c) for c in theirs)
            links.append(
                Link(columns=ours, parent=parent, parent_columns=theirs, actions=link_actions(on_delete, on_update))
            )
        return tuple(links)

    def accepts(self, definition: Definition) -> bool:
        with closing(sqlite3.connect(":memory:")) as scratch:
            try:
                scratch.execute(self.probe_sql(definition))
            except sqlite3.Error:
                return False
        return True

    def create_index(self, definition: Definition, index: Index) -> None:
        try:
            super().create_index(definition, index)
        except sqlite3.IntegrityError:
            if index.columns:
                raise
            warn_of_broken_index(definition, index)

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

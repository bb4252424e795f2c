"""MySQL and MariaDB. They cannot undo CREATE TABLE, so the tables that a failed write made are dropped again."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pymysql
from sqlalchemy.dialects.mysql.pymysql import MySQLDialect_pymysql

from tablekin.storage.sql.backend import PROBE
from tablekin.storage.sql.definition import Check, Column, Definition, Index, Key, Link, link_actions
from tablekin.storage.sql.expressions import string_literals
from tablekin.storage.sql.mysql_values import MySQLValues
from tablekin.storage.sql.servers import CONNECT_SECONDS, parse_url, server_error

OURS = "table_schema = DATABASE() AND table_name = %s AND BINARY table_name = %s"
COLUMNS = f"""SELECT column_name, column_type, is_nullable, column_default, extra, generation_expression
FROM information_schema.columns WHERE {OURS} ORDER BY ordinal_position"""
INDEXES = f"""SELECT index_name, non_unique, index_type, column_name, sub_part
FROM information_schema.statistics WHERE {OURS} ORDER BY index_name, seq_in_index"""
LINKS = """
SELECT k.table_name, k.constraint_name, delete_rule, update_rule,
       IF(referenced_table_schema = DATABASE(), k.referenced_table_name,
          CONCAT(referenced_table_schema, '.', k.referenced_table_name)),
       column_name, referenced_column_name
FROM information_schema.key_column_usage k JOIN information_schema.referential_constraints r
ON (r.constraint_schema, r.table_name, r.constraint_name) = (k.constraint_schema, k.table_name, k.constraint_name)
WHERE k.table_schema = DATABASE() AND r.constraint_schema = DATABASE() AND referenced_column_name IS NOT NULL
ORDER BY 1, 2, ordinal_position"""
TRIGGERS = (
    "SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = DATABASE() AND event_object_table = %s"
)
CHECK = re.compile(r"(?m)^  .*?\bCHECK (\(.*\))(?: /\*.*\*/)?,?$")
SQL_DEFAULT = re.compile(r"(?i)'.*'|-?[\d.]+|NULL|current_timestamp.*|.*\(.*\)|b'[01]+'")
# Strict, so that a value which does not fit is refused, not cut; and a key of 0 stays 0.
SESSION = "SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO', foreign_key_checks = 0"


class MySQL(MySQLValues):
    dialect = "mysql"
    counter_clause = "AUTO_INCREMENT"
    longest_name = 64
    barred_in_names = r"[\x00\U00010000-\U0010ffff]| $"
    undoes_drops = False
    # Binary, so that keys which differ only in case or accents stay different.
    table_options = " CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"

    def __init__(self, connection: Any) -> None:
        super().__init__(connection)
        self._made: list[str] = []

    @classmethod
    @contextmanager
    def connect(cls, location: str | Path, writing: bool) -> Iterator[Self]:
        url = parse_url(location)
        options = {"connect_timeout": CONNECT_SECONDS, "password": os.environ.get("MYSQL_PWD", "")}
        try:
            options |= {**MySQLDialect_pymysql().create_connect_args(url)[1], "charset": "utf8mb4"}
            connection = pymysql.connect(**options)
        except (pymysql.Error, TypeError) as error:
            raise server_error(
                url, "connect to", str(error.args[-1]), "Check the URL, and the password in it or in MYSQL_PWD."
            ) from None
        with closing(connection):
            database = cls(connection)
            try:
                database.run(SESSION)
                database.run(f"START TRANSACTION READ {'WRITE' if writing else 'ONLY'}")
                yield database
                connection.commit()
                database._made = []
            except pymysql.Error as error:
                raise server_error(url, "write" if writing else "read", str(error.args[-1])) from None
            finally:
                database._undo()

    def _undo(self) -> None:
        with suppress(pymysql.Error):
            self.connection.rollback()
            for name in self._made:
                self.run(f"DROP TABLE {self.table(name)}")

    def run(self, sql: str, parameters: Sequence[Any] | None = None) -> list[Any]:
        with self.connection.cursor() as cursor:
            cursor.execute(sql, parameters)
            return list(cursor.fetchall())

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def table_names(self) -> list[str]:
        return [name for name, kind in self.run("SHOW FULL TABLES") if kind in ("BASE TABLE", "SYSTEM VERSIONED")]

    def checksum(self, name: str) -> str:
        return str(self.run(f"CHECKSUM TABLE {self.table(name)}"))

    def describe(self, name: str) -> Definition:
        statement = self.run(f"SHOW CREATE TABLE {self.table(name)}")[0][1]
        indexes = []
        for (title, repeats, method), group in groupby(self.run(INDEXES, [name, name]), key=lambda row: row[:3]):
            columns, prefixes = zip(*(row[3:] for row in group), strict=True)
            whole = method in ("BTREE", "HASH") and None not in columns and not any(prefixes)
            indexes.append(Index(name=title, unique=not int(repeats), columns=columns if whole else ()))
        return Definition(
            dialect=self.dialect,
            name=name,
            columns=tuple(_column(*row) for row in self.run(COLUMNS, [name, name])),
            primary_key=next((Key(columns=i.columns) for i in indexes if i.name == "PRIMARY" and i.columns), None),
            links=tuple(link for child, link in self._links() if child == name),
            checks=tuple(Check(condition=condition) for condition in CHECK.findall(statement)),
            indexes=tuple(index for index in indexes if index.name != "PRIMARY"),
            statement=re.sub(r"(?m)^(\) ENGINE=\w+) AUTO_INCREMENT=\d+", r"\1", statement),
            not_carried=tuple(f"the trigger {row[0]!r}" for row in self.run(TRIGGERS, [name])),
        )

    def _links(self) -> Iterator[tuple[str, Link]]:
        for (child, name, on_delete, on_update, parent), group in groupby(self.run(LINKS), key=lambda row: row[:5]):
            ours, theirs = zip(*(row[5:] for row in group), strict=True)
            actions = link_actions(*(rule.replace("RESTRICT", "NO ACTION") for rule in (on_delete, on_update)))
            yield child, Link(name=name, columns=ours, parent=parent, parent_columns=theirs, actions=actions)

    def accepts(self, definition: Definition) -> bool:
        columns = tuple(column.model_copy(update={"clause": ""}) for column in definition.columns)
        try:
            self.run(self.probe_sql(definition.model_copy(update={"columns": columns})))
        except pymysql.DatabaseError:
            return False
        self.run(f"DROP TEMPORARY TABLE {PROBE}")
        return True

    def create(self, definition: Definition) -> None:
        # Any CREATE commits what came before it, so indexes are made here, ahead of the first row.
        super().create(definition)
        self._made.append(definition.name)
        for index in definition.indexes:
            if index.columns and not definition.statement:
                super().create_index(definition, index)

    def create_index(self, definition: Definition, index: Index) -> None:
        """Made with the table."""

    def clear(self, emptied: Sequence[Definition], dropped: Sequence[Definition]) -> None:
        """Left to `load`, which comes after the last CREATE and can be undone."""

    def load(self, definition: Definition, table: pa.Table) -> None:
        self.run(f"DELETE FROM {self.table(definition.name)}")
        super().load(definition, table)

    def finish(self, created: Sequence[Definition], filled: Sequence[Definition]) -> None:
        written, tables = {definition.name for definition in (*created, *filled)}, self.table_names()
        for child, link in self._links():
            if written & {child, link.parent} and link.parent in tables:
                self.verify_link(child, link)


def _column(name: str, kind: str, nullable: str, default: str | None, extra: str, formula: str | None) -> Column:
    # MariaDB gives a default as SQL; MySQL gives a constant one as bare text.
    if default is not None and not SQL_DEFAULT.fullmatch(default):
        default = "'" + default.replace("\\", "\\\\").replace("'", "''") + "'"
    counts_up = "auto_increment" in extra
    return Column(
        name=name,
        type=kind,
        nullable=nullable == "YES",
        default=default,
        clause=f"GENERATED ALWAYS AS ({formula})" if formula else "AUTO_INCREMENT" * counts_up,
        counts_up=counts_up,
        computed=bool(formula),
        formula=formula or None,
        choices=string_literals(kind, "mysql") if kind.startswith("enum(") else (),
    )

"""MySQL and MariaDB. They cannot undo CREATE TABLE, so the tables that a failed write made are dropped again."""

import logging
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pymysql
from sqlalchemy import URL
from sqlalchemy.dialects.mysql.pymysql import MySQLDialect_pymysql

from tablekin.errors import TablekinError
from tablekin.storage.sql import mysql_catalog, mysql_limits, mysql_objects
from tablekin.storage.sql.backend import PROBE
from tablekin.storage.sql.ddl_parser import CreateTable
from tablekin.storage.sql.definition import Definition, SqlForeignKey
from tablekin.storage.sql.lexer import BACKTICKED, ESCAPED_STRING
from tablekin.storage.sql.messages import trigger_problem, without_values
from tablekin.storage.sql.mysql_values import MySQLValues
from tablekin.storage.sql.objects import SqlObject
from tablekin.storage.sql.servers import CONNECT_SECONDS, parse_url, server_error
from tablekin.tables.keys import Database

logger = logging.getLogger(__name__)

# Strict, so that a value which does not fit is refused, not cut; and a key of 0 stays 0.
SQL_MODE = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO"
SESSION = f"""SET time_zone = '+00:00', sql_mode = '{SQL_MODE}', foreign_key_checks = 0,
sql_quote_show_create = 1, sql_select_limit = DEFAULT, sql_safe_updates = 0"""
SNAPSHOT = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"
ENGINES = """SELECT table_name, t.engine, transactions = 'YES' FROM information_schema.tables t
JOIN information_schema.engines e ON e.engine = t.engine WHERE table_schema = DATABASE()"""
# Binary and without padding, so that keys which differ only in case, accents or final spaces stay different.
EXACT_COLLATIONS = ("utf8mb4_0900_bin", "utf8mb4_nopad_bin", "utf8mb4_bin")
# Other engines keep their rows in other tables or on other servers, or keep none.
PLAIN_ENGINES = ("innodb", "myisam", "aria", "memory", "archive", "csv", "rocksdb")
# The options that say how a table is stored, and not where. Partitions would have no place for new keys.
OPTION = re.compile(
    rf"(?i)\b(?:ENGINE=(?:{'|'.join(PLAIN_ENGINES)})\b|WITH SYSTEM VERSIONING|(?:DEFAULT CHARSET|COLLATE|ROW_FORMAT"
    r"|KEY_BLOCK_SIZE|PACK_KEYS|STATS_\w+|(?:PAGE_)?CHECKSUM|DELAY_KEY_WRITE|TRANSACTIONAL|M(?:IN|AX)_ROWS)=\w+"
    rf"|COMMENT={ESCAPED_STRING})"
)
COLLATION = re.compile(rf"(\bCOLLATE[ =])([a-z0-9_]+)|{ESCAPED_STRING}|{BACKTICKED}")
HAVING_EFFECTS = ("load_file", "sleep", "benchmark", "get_lock", "nextval", "setval", "sys_exec", "sys_eval")
SSL_MODES: dict[str, dict[str, Any]] = {
    "DISABLED": {"ssl_disabled": True},
    "PREFERRED": {},
    "REQUIRED": {"ssl": {"verify_mode": False, "check_hostname": False}},
    "VERIFY_CA": {"ssl": {"verify_mode": True, "check_hostname": False}},
    "VERIFY_IDENTITY": {"ssl": {"verify_mode": True, "check_hostname": True}},
}
DENIED = (1044, 1142, 1143)


class MySQL(MySQLValues):
    """A connection to a MySQL or MariaDB database."""

    dialect = "mysql"
    errors = pymysql.DatabaseError
    counter_clause = "AUTO_INCREMENT"
    longest_name, name_unit = 64, "characters"
    barred_in_names = r"[\x00\U00010000-\U0010ffff]| $"
    undoes_drops = False

    def __init__(self, connection: Any, url: URL) -> None:
        super().__init__(connection)
        self._url = url
        self._made: list[str] = []
        self._filled: list[str] = []
        self._lifted: list[SqlObject] = []
        self._collations: dict[str, str] = {}
        self.run(SESSION)
        self.attempt("SET restrict_fk_on_non_standard_key = OFF")  # older servers made such keys
        self.run("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        known = {row[0] for row in self.run("SHOW COLLATION LIKE 'utf8mb4%bin'")}
        self.table_options = f" DEFAULT CHARSET=utf8mb4 COLLATE={next(c for c in EXACT_COLLATIONS if c in known)}"

    @classmethod
    @contextmanager
    def connect(cls, location: str | Path, writing: bool) -> Iterator[Self]:
        url = parse_url(location)
        with closing(_connection(url)) as connection:
            try:
                database = cls(connection, url)
                try:
                    database.run("START TRANSACTION READ WRITE" if writing else SNAPSHOT)
                    yield database
                    connection.commit()
                except BaseException:
                    with suppress(pymysql.Error):
                        database.undo()
                    raise
            except pymysql.Error as error:
                raise server_error(url, "write" if writing else "read", str(error.args[-1])) from None

    def undo(self) -> None:
        self.connection.rollback()
        for name in self._filled:  # they were empty
            if name not in self._made and not self._engines[name][1]:
                self.run(f"DELETE FROM {self.table(name)}")
        while self._made:
            self.run(f"DROP TABLE {self.table(self._made.pop())}")
        for trigger in self._lifted[::-1]:
            self.make(trigger, trigger.sql)
        self._filled.clear()
        self.lost.clear()

    def run(self, sql: str, parameters: Sequence[Any] | None = None) -> list[Any]:
        with self.connection.cursor() as cursor:
            cursor.execute(sql, parameters)
            return list(cursor.fetchall())

    def complaint(self, error: Exception) -> str:
        return without_values(str(error.args[-1]))

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def table_names(self) -> list[str]:
        return [name for name, kind in self.run("SHOW FULL TABLES") if kind in ("BASE TABLE", "SYSTEM VERSIONED")]

    def objects(self) -> list[SqlObject]:
        return list(mysql_objects.objects(self, str(self._url.database)))

    def other_names(self) -> set[str]:
        return {row[0] for row in self.run(mysql_objects.OTHER_NAMES)}

    def make(self, each: SqlObject, statement: str) -> bool:
        """A view reads with the rights of whoever asks, and not with those of this user."""
        self._lifted = [other for other in self._lifted if other != each]
        mode = [] if each.mode is None else [f"SET sql_mode = {self.literal(each.mode)}"]
        made = self.attempt(*mode, re.sub("^CREATE VIEW", "CREATE SQL SECURITY INVOKER VIEW", statement))
        if mode:
            self.run(f"SET sql_mode = '{SQL_MODE}'")
        return made

    def drop(self, each: SqlObject) -> bool:
        if dropped := bool(each.sql) and super().drop(each):
            self._lifted.append(each)
        return dropped

    @contextmanager
    def adding_objects(self) -> Iterator[None]:
        self.connection.commit()
        self._made, self._filled = [], []
        yield

    @cached_property
    def _engines(self) -> dict[str, tuple[str, bool]]:
        """Each table's engine, and whether it has transactions."""
        return {name: (engine, bool(is_safe)) for name, engine, is_safe in self.run(ENGINES)}

    @cached_property
    def _links(self) -> list[tuple[str, SqlForeignKey]]:
        return list(mysql_catalog.links(self.run))

    def describe(self, name: str) -> Definition:
        statement = self.run(f"SHOW CREATE TABLE {self.table(name)}")[0][1]
        # A copy of the table must not draw from this database's sequence.
        statement = statement.replace(f"DEFAULT nextval({self.quote(str(self._url.database))}.", "DEFAULT nextval(")
        return mysql_catalog.describe(name, statement, [link for child, link in self._links if child == name], self.run)

    def read_all(self, definitions: Sequence[Definition]) -> Database:
        """Tables without transactions have no snapshot. They are locked until they are read, and the snapshot begun."""
        loose = [each for each in definitions if not self._engines.get(each.name, ("", True))[1]]
        if not loose:
            return super().read_all(definitions)
        with closing(_connection(self._url)) as connection:
            holder = MySQL(connection, self._url)
            if not holder.attempt(f"LOCK TABLES {', '.join(f'{self.table(each.name)} READ LOCAL' for each in loose)}"):
                logger.warning(
                    "%d tables without transactions, such as %r, are read one after another, so their keys may not "
                    "match if they change meanwhile. Grant this user LOCK TABLES.",
                    *(len(loose), loose[0].name),
                )
            self.run(SNAPSHOT)
            tables = {each.name: holder.read(each) for each in loose}
        return {each.name: tables[each.name] if each.name in tables else self.read(each) for each in definitions}

    def _is_denied(self, statement: str) -> bool:
        """MySQL has no function that tells a user's rights, so a statement that changes nothing tries them."""
        try:
            self.run(statement)
        except pymysql.DatabaseError as error:
            return error.args[0] in DENIED
        return False

    def why_unreadable(self, name: str) -> str | None:
        is_denied = self._is_denied(f"SELECT * FROM {self.table(name)} LIMIT 0")
        return "this user may not read it (permission denied). Grant it SELECT" if is_denied else None

    def checksum(self, name: str) -> str:
        return str(self.run(f"CHECKSUM TABLE {self.table(name)}"))

    def identities(self, name: str) -> list[str]:
        """MariaDB has no identifier, so its host and its folder stand for one."""
        servers = [self.run("SELECT @@hostname, @@port, @@datadir"), self.run("SHOW VARIABLES LIKE 'server\\_u%id'")]
        database = self.run("SELECT IF(@@lower_case_table_names, lower(DATABASE()), DATABASE())")
        return [repr((server, database, name)) for server in servers if server]

    def collated(self, text: str, collation: str) -> str:
        return text  # both ends of a foreign key have one collation

    def exact(self, text: str) -> str:
        return f"CAST(CONVERT({text} USING utf8mb4) AS BINARY)"

    def why_not_creatable(self, name: str) -> str | None:
        tries = {"CREATE": f"CREATE TABLE {PROBE} (a INT, a INT)", "DROP": f"DROP TABLE IF EXISTS {PROBE}"}
        lacking = " and ".join(right for right, statement in tries.items() if self._is_denied(statement))
        return lacking and f"This user may not create tables, or remove them after a failure. Grant it {lacking}."

    def obstacles(self, old: Definition, emptying: bool) -> Iterator[str]:
        name, table, first = old.name, self.table(old.name), self.quote(old.columns[0].name)
        tries = {"INSERT": f"INSERT INTO {table} ({first}) SELECT NULL FROM DUAL WHERE FALSE"}
        tries |= {"DELETE": f"DELETE FROM {table} WHERE FALSE"} if emptying else {}
        for right in (right for right, statement in tries.items() if self._is_denied(statement)):
            yield f"Table {name!r}: this user lacks the {right} privilege. Grant it."
        for trigger, event in self.run(mysql_catalog.TRIGGERS, [name]):
            fires = event == "INSERT" or (event == "DELETE" and emptying)
            if fires and (name, trigger) not in self.source_triggers:
                yield trigger_problem(name, trigger)
        engine, has_transactions = self._engines.get(name, ("InnoDB", True))
        if engine.lower() not in PLAIN_ENGINES or (emptying and not has_transactions):
            yield (
                f"Table {name!r}: the engine {engine} has no transactions, so a failed write would lose rows. "
                f"Drop the table, or convert it: ALTER TABLE {table} ENGINE=InnoDB."
            )

    def functions_with_effects(self) -> Collection[str]:
        return HAVING_EFFECTS

    def accepts(self, definition: Definition) -> bool:
        columns = tuple(each if each.computed else each.replace(clause="") for each in definition.columns)
        probe = self.probe_sql(definition.replace(columns=columns))
        return bool(probe) and self.attempt(str(probe), f"DROP TABLE {PROBE}")

    def adapt(self, definitions: list[Definition], tables: Database) -> list[Definition]:
        def adapted(table: Definition) -> Definition:
            if table.statement:
                return table.replace(statement=self._runnable(CreateTable(table.statement, self.dialect)))
            referred = {link.parent_columns for each in definitions for link in each.links if link.parent == table.name}
            return mysql_limits.within_limits(table, tables[table.name], referred, self.lost[table.name])

        return list(map(adapted, definitions))

    def _runnable(self, statement: CreateTable) -> str:
        """With its plain options only, and with this server's nearest collation for each that it lacks."""
        ends = [token.start for token in statement.options if token.keyword == "PARTITION"]
        options = statement.sql[statement.body.end : min(ends, default=None)]
        sql = " ".join([statement.sql[: statement.body.end], *OPTION.findall(options)])
        return COLLATION.sub(lambda found: found[1] + self._nearest_collation(found[2]) if found[1] else found[0], sql)

    def _nearest_collation(self, name: str) -> str:
        if name not in self._collations:
            charset = name.partition("_")[0]
            kinds = ("unicode_ci", "general_ci") if name.endswith("_ci") else ("0900_bin", "nopad_bin", "bin")
            tries = (name, *(f"{charset}_{kind}" for kind in kinds))
            known = (each for each in tries if self.attempt(f"DO CONVERT('' USING {charset}) COLLATE {each}"))
            if (nearest := self._collations.setdefault(name, next(known, name))) != name:
                logger.warning("The output database has no collation %s, so %s takes its place.", name, nearest)
        return self._collations[name]

    def provide(self, definition: Definition, table: pa.Table) -> None:
        """MariaDB has sequences. DROP TABLE removes them too."""
        for sequence in filter(None, map(mysql_catalog.sequence_of, definition.columns)):
            if self.attempt(f"CREATE SEQUENCE {self.quote(sequence)}"):
                self._made.append(sequence)

    def why_not_definable(self, definition: Definition) -> Iterator[str]:
        for key in () if definition.statement else mysql_limits.long_keys(definition):
            yield (
                f"Table {definition.name!r}, key {list(key)}: its values are too long for a key of MySQL, which holds "
                f"{mysql_limits.KEY_BYTES // 4} characters. Declare a shorter key in the schema file."
            )

    def create(self, definition: Definition) -> None:
        # Any CREATE commits what came before it, so indexes are made here, ahead of the first row.
        super().create(definition)
        self._made.append(definition.name)
        if not definition.statement:
            super().constrain([definition])

    def constrain(self, created: Sequence[Definition]) -> None:
        """Done with each table."""

    def clear(self, emptied: Sequence[Definition], dropped: Sequence[Definition]) -> None:
        """Left to `load`, which comes after the last CREATE and can be undone."""

    def load(self, definition: Definition, table: pa.Table) -> None:
        if self.has_rows(definition.name):
            self.run(f"DELETE FROM {self.table(definition.name)}")
        self._filled.append(definition.name)
        super().load(definition, table)

    def finish(self, created: Sequence[Definition], filled: Sequence[Definition]) -> None:
        written, tables = {definition.name for definition in (*created, *filled)}, self.table_names()
        for child, link in mysql_catalog.links(self.run):
            if written & {child, link.parent} and link.parent in tables:
                self.verify_link(child, link)
        for definition in (*created, *filled):
            for column in definition.columns:
                sequence = mysql_catalog.sequence_of(column)
                largest = sequence and self.largest(definition.name, column.name)
                if sequence and isinstance(largest, int) and (definition in filled or sequence in self._made):
                    self.run(f"DO SETVAL({self.quote(sequence)}, {largest})")


def _connection(url: URL) -> Any:
    options: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS, "password": os.environ.get("MYSQL_PWD", "")}
    # MySQL's own clients spell these with hyphens.
    query = {key.replace("-", "_").lower().replace("sslmode", "ssl_mode"): value for key, value in url.query.items()}
    mode = str(query.pop("ssl_mode", "PREFERRED")).upper()
    if mode not in SSL_MODES:
        raise TablekinError(f"The URL's ssl-mode must be one of: {', '.join(SSL_MODES)}.")
    try:
        options |= {**MySQLDialect_pymysql().create_connect_args(url.set(query=query))[1], "charset": "utf8mb4"}
        for key, value in SSL_MODES[mode].items():
            options[key] = options.get(key, {}) | value if key == "ssl" else value
        return pymysql.connect(**options)
    except (pymysql.Error, TypeError, RuntimeError, OSError) as error:
        remedy = "Check the URL, and the password in it or in MYSQL_PWD."
        raise server_error(url, "connect to", str(error.args[-1]), remedy) from None

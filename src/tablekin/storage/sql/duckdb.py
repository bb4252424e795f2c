"""DuckDB, which speaks Arrow, and checks each foreign key as its row goes in."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from tablekin import chunks
from tablekin.storage.sql.backend import damaged_definition, file_error
from tablekin.storage.sql.definition import Check, Column, Definition, Index, Key, Link, parents_first
from tablekin.storage.sql.duckdb_values import DuckDBValues
from tablekin.storage.sql.expressions import string_literals

logger = logging.getLogger(__name__)

# A database file must not make us fetch extensions or read other files.
CONFIG = {"autoinstall_known_extensions": False, "enable_external_access": False}
HERE = "database_name = current_database() AND schema_name = 'main'"


class DuckDB(DuckDBValues):
    dialect = "duckdb"

    def __init__(self, connection: Any) -> None:
        super().__init__(connection)
        self._undeclared: list[tuple[str, Link]] = []  # those that close a cycle, each with its table

    @classmethod
    @contextmanager
    def connect(cls, location: str | Path, writing: bool) -> Iterator[Self]:
        path = Path(location).resolve()
        try:
            with (
                closing(duckdb.connect(path, read_only=not writing, config={**CONFIG})) as connection,
                chunks.interruptible(),
            ):
                connection.execute("BEGIN")
                yield cls(connection)
                connection.execute("COMMIT")
                if writing:
                    connection.execute("CHECKPOINT")
        except duckdb.Error as error:
            raise file_error(path, writing, str(error)) from None

    def table_names(self) -> list[str]:
        return [row[0] for row in self.run(f"SELECT table_name FROM duckdb_tables() WHERE {HERE} ORDER BY table_name")]

    def _about(self, catalog: str, fields: str, name: str) -> list[tuple]:
        return self.run(f"SELECT {fields} FROM {catalog}() WHERE {HERE} AND table_name = ?", [name])

    def describe(self, name: str) -> Definition:
        ((statement,),) = self._about("duckdb_tables", "sql", name)
        rows = self._about("duckdb_columns", "column_name, data_type, is_nullable, column_default", name)
        fields = "constraint_type, constraint_column_names, expression, referenced_table, referenced_column_names"
        constraints = self._about("duckdb_constraints", fields, name)
        keys = {
            kind: [Key(columns=row[1]) for row in constraints if row[0] == kind] for kind in ("PRIMARY KEY", "UNIQUE")
        }
        links = [row for row in constraints if row[0] == "FOREIGN KEY"]
        columns = tuple(_column(statement, *row) for row in rows)
        indexes = self._about("duckdb_indexes", "index_name, is_unique, sql", name)
        return Definition(
            dialect=self.dialect,
            name=name,
            columns=columns,
            primary_key=next(iter(keys["PRIMARY KEY"]), None),
            unique=tuple(keys["UNIQUE"]),
            links=tuple(dict.fromkeys(Link(columns=row[1], parent=row[3], parent_columns=row[4]) for row in links)),
            checks=tuple(Check(condition=row[2]) for row in constraints if row[0] == "CHECK"),
            indexes=tuple(
                Index(name=title, unique=unique, statement=sql, columns=_indexed(sql, columns))
                for title, unique, sql in indexes
            ),
        )

    def accepts(self, definition: Definition) -> bool:
        with closing(duckdb.connect(config={**CONFIG})) as scratch:
            try:
                DuckDB(scratch).provide(definition, pa.table({}))
                scratch.execute(self.probe_sql(definition, temporary=False))
            except duckdb.Error:
                return False
        return True

    def run(self, sql: str, parameters: Sequence[object] | None = None) -> list[tuple]:
        if len(self.connection.extract_statements(sql)) != 1:
            raise damaged_definition()
        return super().run(sql, parameters)

    def adapt(self, definitions: list[Definition]) -> list[Definition]:
        order, ahead = parents_first(definitions)
        for definition, link in ahead:
            logger.warning(
                "DuckDB cannot declare foreign keys that form a cycle: the one from %r to %r is checked, not declared.",
                *(definition.name, link.parent),
            )
        if any(link.actions for definition in definitions for link in definition.links):
            logger.warning("DuckDB has no ON DELETE or ON UPDATE actions: foreign keys are declared without them.")
        self._undeclared = [(definition.name, link) for definition, link in ahead]
        return [definition.model_copy(update={"links": self._declarable(definition)}) for definition in order]

    def _declarable(self, definition: Definition) -> tuple[Link, ...]:
        links = [link for link in definition.links if (definition.name, link) not in self._undeclared]
        return tuple(link.model_copy(update={"actions": ""}) for link in links)

    def provide(self, definition: Definition, table: pa.Table) -> None:
        for column in definition.columns:
            if column.sequence:
                largest = pc.max(table[column.name]).as_py() if column.name in table.column_names else None
                start = max(largest, 0) + 1 if isinstance(largest, int) else 1
                self.run(f"CREATE SEQUENCE IF NOT EXISTS {self.quote(column.sequence)} START {start}")

    def clear(self, emptied: Sequence[Definition], dropped: Sequence[Definition]) -> None:
        # Rows that others refer to cannot be deleted in the transaction that deleted those others; tables can.
        remade = list(emptied) if any(self.has_rows(definition.name) for definition in emptied) else []
        for definition in reversed(parents_first([*remade, *dropped])[0]):
            self.run(f"DROP TABLE {self.table(definition.name)}")
        for definition in parents_first(remade)[0]:
            self.create(definition)
            for index in definition.indexes:
                self.create_index(definition, index)

    def finish(self, created: Sequence[Definition], filled: Sequence[Definition]) -> None:
        for child, link in self._undeclared:
            self.verify_link(child, link)
        for definition in (*created, *filled):
            for column in definition.columns:
                if column.sequence and "INT" in column.type:
                    self._advance(column.sequence, self.largest(definition.name, column.name))

    def _advance(self, sequence: str, largest: int | None) -> None:
        state = f"SELECT start_value, increment_by FROM duckdb_sequences() WHERE {HERE} AND sequence_name = ?"
        for start, step in self.run(state, [sequence]):
            if step > 0 and largest is not None and largest >= start:
                literal = "'" + self.quote(sequence).replace("'", "''") + "'"
                ((drawn,),) = self.run(f"SELECT nextval({literal})")
                self.run(f"SELECT max(nextval({literal})) FROM range({max(largest - drawn, 0) // step})")


def _column(statement: str, name: str, kind: str, nullable: bool, default: str | None) -> Column:
    formula = (default or "").removeprefix("CAST(").removesuffix(f" AS {kind})")
    computed = f"GENERATED ALWAYS AS({formula})" in statement
    sequence = re.fullmatch(r"nextval\('(?:main\.)?\"?([^'\"]+)\"?'\)", default or "")
    return Column(
        name=name,
        type=kind,
        nullable=nullable,
        default=None if computed else default,
        clause=f"GENERATED ALWAYS AS ({formula})" if computed else "",
        computed=computed,
        formula=formula if computed else None,
        counts_up=bool(sequence),
        sequence=sequence[1] if sequence else None,
        choices=string_literals(kind, "duckdb") if kind.startswith("ENUM(") and kind.endswith(")") else (),
    )


def _indexed(statement: str, columns: Sequence[Column]) -> tuple[str, ...]:
    listed = re.search(r"\(([^()]*)\);?$", statement)
    if not listed or statement.count("(") > 1:
        return ()
    names = tuple(name.strip().strip('"') for name in listed[1].split(","))
    return names if set(names) <= {column.name for column in columns} else ()

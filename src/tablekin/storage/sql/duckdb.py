"""DuckDB, which speaks Arrow, and checks each foreign key as its row goes in."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Self

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.storage.sql.ddl_editing import revised
from tablekin.storage.sql.ddl_parser import after_name, as_stated
from tablekin.storage.sql.definition import (
    DEFINITION,
    Definition,
    Index,
    SqlColumn,
    SqlForeignKey,
    UniqueKey,
    parents_first,
)
from tablekin.storage.sql.duckdb_types import quote_text
from tablekin.storage.sql.duckdb_values import DuckDBValues
from tablekin.storage.sql.lexer import damaged_definition, split_at_commas, tokenize
from tablekin.storage.sql.messages import file_error
from tablekin.storage.sql.namespaces import Namespaces, split_schema
from tablekin.storage.sql.objects import SqlObject
from tablekin.storage.sql.transpile import string_literals
from tablekin.storage.value_formats import field_metadata
from tablekin.tables import chunks
from tablekin.tables.keys import Database
from tablekin.tables.slugs import slug

# A database file must not make us fetch extensions or read other files.
CONFIG = {"autoinstall_known_extensions": False, "enable_external_access": False}
HERE = "database_name = current_database()"
VIEWS = f"SELECT schema_name, view_name, sql FROM duckdb_views() WHERE {HERE} AND NOT internal ORDER BY view_oid"
MACROS = f"""SELECT schema_name, function_name, parameters, function_type = 'table_macro', macro_definition
FROM duckdb_functions() WHERE {HERE} AND NOT internal AND function_type LIKE '%macro' ORDER BY function_oid"""
COMMENTS = f"""SELECT * FROM (
    SELECT schema_name, table_name, '', comment, database_name FROM duckdb_tables()
    UNION ALL SELECT schema_name, view_name, '', comment, database_name FROM duckdb_views()
    UNION ALL SELECT schema_name, table_name, column_name, comment, database_name FROM duckdb_columns()
) WHERE {HERE} AND comment <> '' ORDER BY ALL"""
OTHER_NAMES = """SELECT lower(table_name) FROM duckdb_tables() UNION SELECT lower(view_name) FROM duckdb_views()
WHERE NOT internal UNION SELECT lower(schema_name) || '.' FROM duckdb_schemas()"""
# The formats that a file may need, the newest first, each with the types that need it.
FORMATS = {"v2.0.0": r"\bTUPLE\(", "v1.5.0": r"\b(VARIANT|GEOMETRY|TIME_NS)\b", "v1.0.0": ""}


class DuckDB(DuckDBValues):
    """A connection to a DuckDB file."""

    dialect = "duckdb"
    errors = duckdb.Error
    formula_clause = "GENERATED ALWAYS AS ({})"
    survives_errors = False
    home = "main"

    def __init__(self, connection: Any) -> None:
        super().__init__(connection)
        self._undeclared: list[tuple[str, SqlForeignKey]] = []  # those that close a cycle, each with its table
        self._new_sequences: set[str] = set()
        self._names = Namespaces("main")
        self.table_names()

    @classmethod
    def start_file(cls, path: Path, tables: Database) -> None:
        """In the oldest format that holds the types, so that the user's own DuckDB opens it."""
        sources = [field_metadata.load(table.schema, DEFINITION, Definition) for table in tables.values()]
        types = [column.type for each in sources if each and each.dialect == cls.dialect for column in each.columns]
        version = next(version for version, needing in FORMATS.items() if re.search(needing, " ".join(types)))
        duckdb.connect(path, config={**CONFIG, "storage_compatibility_version": version}).close()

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

    def table(self, name: str) -> str:
        schema, table = self._names.place(name)
        return f"{self.quote(schema)}." * (schema != "main") + self.quote(table)

    def table_names(self) -> list[str]:
        return self._names.add_all(
            self.run(f"SELECT schema_name, table_name FROM duckdb_tables() WHERE {HERE} ORDER BY ALL")
        )

    def place(self, sources: Mapping[str, Definition | None]) -> dict[str, str]:
        """DuckDB has no foreign keys across schemas, so only its own tables keep theirs."""
        placed = {}
        for name, source in sources.items():
            if source and source.dialect == self.dialect and source.namespace:
                schema, table = split_schema(name, [source.namespace])
                placed[name] = self._names.add(name, (schema or "main", table))
        return super().place(sources) | placed

    def _about(self, catalog: str, fields: str, name: str) -> list[tuple]:
        query = f"SELECT {fields} FROM {catalog}() WHERE {HERE} AND schema_name = ? AND table_name = ?"
        return self.run(query, self._names.place(name))

    def describe(self, name: str) -> Definition:
        ((statement,),), (schema, _) = self._about("duckdb_tables", "sql", name), self._names.place(name)
        rows = self._about("duckdb_columns", "column_name, data_type, is_nullable, column_default", name)
        fields = "constraint_type, constraint_column_names, referenced_table, referenced_column_names"
        constraints = self._about("duckdb_constraints", fields, name)
        keys = [(kind, UniqueKey(columns=columns)) for kind, columns, *_ in constraints]
        links = [
            SqlForeignKey(columns=ours, parent=self._names.name(schema, parent), parent_columns=theirs)
            for kind, ours, parent, theirs in constraints
            if kind == "FOREIGN KEY"
        ]
        columns = tuple(_column(*row) for row in rows)
        indexes = self._about("duckdb_indexes", "index_name, is_unique, sql", name)
        definition = Definition(
            dialect=self.dialect,
            name=name,
            namespace=self._names.namespace(name),
            columns=columns,
            primary_key=dict(keys).get("PRIMARY KEY"),
            unique=tuple(key for kind, key in keys if kind == "UNIQUE"),
            links=tuple(dict.fromkeys(links)),
            indexes=tuple(
                Index(name=title, unique=unique, statement=sql, columns=_indexed(sql, columns))
                for title, unique, sql in indexes
            ),
            statement=statement,
        )
        return as_stated(definition)

    def objects(self) -> list[SqlObject]:
        def named(kind: str, schema: str, name: str, sql: str) -> SqlObject:
            return SqlObject(kind=kind, name=name, namespace=None if schema == self.home else schema, sql=sql)

        macros = [
            named("macro", schema, name, f"({self.listed(parameters)}) AS {'TABLE ' * is_table}{body}")
            for schema, name, parameters, is_table, body in self.run(MACROS)
        ]
        views = [named("view", at, name, after_name(sql, "view", self.dialect)) for at, name, sql in self.run(VIEWS)]
        comments = [
            SqlObject(kind="comment", name=column, table=self._names.name(schema, table), sql=text)
            for schema, table, column, text, _ in self.run(COMMENTS)
        ]
        return [*macros, *views, *comments]

    def other_names(self) -> set[str]:
        return {row[0] for row in self.run(OTHER_NAMES)}

    def make(self, each: SqlObject, statement: str) -> bool:
        schema = [f"CREATE SCHEMA IF NOT EXISTS {self.quote(each.namespace)}"] if each.namespace else []
        return self.attempt(*schema, statement)

    def drop(self, each: SqlObject) -> bool:
        """A view does not keep its table from being made anew."""
        return False

    @contextmanager
    def adding_objects(self) -> Iterator[None]:
        self.run("COMMIT")
        yield
        self.run("BEGIN")

    def functions_with_effects(self) -> Collection[str]:
        return _functions_with_effects()

    def accepts(self, definition: Definition) -> bool:
        with closing(duckdb.connect(config={**CONFIG})) as scratch:
            trial = DuckDB(scratch)
            for sequence in filter(None, (_sequence(column.default) for column in definition.columns)):
                trial.attempt(f"CREATE SEQUENCE {'.'.join(map(self.quote, sequence))}")
            return bool(probe := trial.probe_sql(definition)) and trial.attempt(str(probe))

    def run(self, sql: str, parameters: Sequence[object] | None = None) -> list[tuple]:
        if len(self.connection.extract_statements(sql)) != 1:
            raise damaged_definition()
        return super().run(sql, parameters)

    def counting_up(self, column: SqlColumn, table: str) -> SqlColumn:
        return column.replace(default=f"nextval('{slug(f'{table}_{column.name}')}_seq')")

    def adapt(self, definitions: list[Definition], tables: Database) -> list[Definition]:
        order, ahead = parents_first(definitions)
        for definition, link in ahead:
            self.lost[definition.name].append(f"declaring the foreign key to {link.parent!r}, which closes a cycle")
        self._undeclared = [(definition.name, link) for definition, link in ahead]
        return [
            revised(each, links=tuple(link for link in each.links if (each.name, link) not in self._undeclared))
            for each in order
        ]

    def provide(self, definition: Definition, table: pa.Table) -> None:
        self.run(f"CREATE SCHEMA IF NOT EXISTS {self.quote(self._names.place(definition.name)[0])}")
        for column in definition.columns:
            if (sequence := _sequence(column.default)) and not self._sequence_state(sequence):
                self._new_sequences.add(".".join(sequence))
                largest = pc.max(table[column.name]).as_py() if pa.types.is_integer(table[column.name].type) else 0
                name = ".".join(map(self.quote, sequence))
                self.run(f"CREATE SEQUENCE IF NOT EXISTS {name} START {max(largest or 0, 0) + 1}")

    def create(self, definition: Definition) -> None:
        """With its indexes: one that is made on rows of the same transaction does not check them at once."""
        super().create(definition)
        for index in definition.indexes:
            if sql := self.index_sql(definition, index):
                self.run(sql)

    def constrain(self, created: Sequence[Definition]) -> None:
        """Done with each table."""

    def takes_index(self, definition: Definition, index: Index) -> bool:
        """A query tells, as a failure would end the transaction."""
        body = self.index_body(definition, index)
        parts = split_at_commas(next(token.inner for token in tokenize(body, self.dialect) if token.kind == "group"))
        key = [body[part[0].start : part[-1].end] for part in parts]
        return self.is_harmless(body) and not self.has_repeats(definition.name, key, is_sql=True)

    def clear(self, emptied: Sequence[Definition], dropped: Sequence[Definition]) -> None:
        # Rows that others refer to cannot be deleted in the transaction that deleted those others; tables can.
        remade = list(emptied) if any(self.has_rows(definition.name) for definition in emptied) else []
        comments = [comment for definition in remade for comment in self._comments(definition.name)]
        for definition in reversed(parents_first([*remade, *dropped])[0]):
            self.run(f"DROP TABLE {self.table(definition.name)}")
        for definition in parents_first(remade)[0]:
            self.run(str(definition.statement))
            for statement in (comment for name, comment in comments if name == definition.name):
                self.run(statement)
            for index in definition.indexes:
                self.run(str(index.statement))

    def _comments(self, name: str) -> Iterator[tuple[str, str]]:
        texts = {f"TABLE {self.table(name)}": self._about("duckdb_tables", "comment", name)[0][0]}
        for column, text in self._about("duckdb_columns", "column_name, comment", name):
            texts[f"COLUMN {self.table(name)}.{self.quote(column)}"] = text
        return ((name, f"COMMENT ON {what} IS {quote_text(text)}") for what, text in texts.items() if text)

    def finish(self, created: Sequence[Definition], filled: Sequence[Definition]) -> None:
        for child, link in self._undeclared:
            self.verify_link(child, link)
        shared = {column.sequence for definition in filled for column in definition.columns} | self._new_sequences
        for definition in (*created, *filled):
            for column in definition.columns:
                if column.sequence and column.sequence in shared and "INT" in column.type:
                    self._advance(_sequence(column.default), self.largest(definition.name, column.name))

    def _sequence_state(self, sequence: Sequence[str]) -> list[tuple]:
        state = f"SELECT start_value, increment_by FROM duckdb_sequences() WHERE {HERE} AND schema_name = ?"
        return self.run(f"{state} AND sequence_name = ?", ["main", *sequence][-2:])

    def _advance(self, sequence: Sequence[str], largest: int | None) -> None:
        for start, step in self._sequence_state(sequence):
            if step > 0 and largest is not None and largest >= start:
                literal = quote_text(".".join(map(self.quote, sequence)))
                ((drawn,),) = self.run(f"SELECT nextval({literal})")
                self.run(f"SELECT max(nextval({literal})) FROM range({max(largest - drawn, 0) // step})")


@cache
def _functions_with_effects() -> set[str]:
    with closing(duckdb.connect(config={**CONFIG})) as scratch:
        rows = scratch.execute("SELECT function_name FROM duckdb_functions() WHERE has_side_effects").fetchall()
    return {name for (name,) in rows} - {"error"}


def _sequence(default: str | None) -> list[str]:
    """The parts of the name of the sequence that a default draws from."""
    drawn = re.fullmatch(r"\(?nextval\('(.+)'\)\)?", default or "")
    return [part.strip('"') for part in re.findall(r'"[^"]+"|[^."]+', drawn[1].replace("''", "'"))] if drawn else []


def _column(name: str, kind: str, nullable: bool, default: str | None) -> SqlColumn:
    return SqlColumn(
        name=name,
        type=kind,
        nullable=nullable,
        counts_up=bool(_sequence(default)),
        sequence=".".join(_sequence(default)) or None,
        choices=string_literals(kind, "duckdb") if kind.startswith("ENUM(") and kind.endswith(")") else (),
    )


def _indexed(statement: str, columns: Sequence[SqlColumn]) -> tuple[str, ...]:
    parts = split_at_commas(next(token.inner for token in tokenize(statement, "duckdb") if token.kind == "group"))
    names = tuple(part[0].name for part in parts if len(part) == 1)
    return names if len(names) == len(parts) and set(names) <= {column.name for column in columns} else ()

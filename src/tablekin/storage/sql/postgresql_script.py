"""A script for `psql`, or for any driver: it has no command of that program."""

import re
from collections.abc import Container, Sequence
from itertools import count
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.storage.batches import table_batches
from tablekin.storage.sql import postgresql_queries as queries
from tablekin.storage.sql import temporal
from tablekin.storage.sql.backend import Backend
from tablekin.storage.sql.definition import Definition, Index
from tablekin.storage.sql.lexer import dotted_name, tokenize
from tablekin.storage.sql.namespaces import Namespaces
from tablekin.storage.sql.objects import ROUTINES, SqlObject
from tablekin.storage.sql.postgresql import SESSION, PostgreSQL
from tablekin.storage.sql.postgresql_prerequisites import TYPE_EXTENSIONS
from tablekin.storage.sql.postgresql_values import READ_AS_MISSING, as_texts
from tablekin.storage.sql.scripts import Script
from tablekin.storage.value_formats.texts import joined

# With no server to ask: the built-in functions that have effects, and the extensions that PostgreSQL marks as trusted.
WITH_EFFECTS = re.compile(
    r"(pg|lo|brin|gin|binary_upgrade|txid|dblink)_\w+|\w+_to_xml\w*|lo(read|write)|(next|set|curr|last)val|set_config"
    r"|setseed|ts_(stat|rewrite)|amvalidate|dblink"
)
TRUSTED_EXTENSIONS = (
    "btree_gin btree_gist citext cube dict_int fuzzystrmatch hstore intarray isn lo ltree pg_trgm pgcrypto seg "
    "tablefunc tcn tsm_system_rows tsm_system_time unaccent uuid-ossp"
)


class _Unsafe(set[str]):
    """Those names, and the source's own functions that are volatile or will not be there."""

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or bool(WITH_EFFECTS.fullmatch(str(name)))


class PostgreSQLScript(Script, PostgreSQL):
    """PostgreSQL's statements, in one transaction. One that may be refused becomes a warning when the script runs."""

    opening = (
        "SET client_encoding = 'UTF8'",
        "SET standard_conforming_strings = on",
        "BEGIN",
        *(f"SET LOCAL {name} = '{value}'" for name, value in SESSION.items()),
        "SET LOCAL search_path = public",
    )
    closing = ("COMMIT",)
    home = "public"

    def __init__(self, file: TextIO) -> None:
        super().__init__(file)
        self.names, self._asked, self._schemas, self._catalog = Namespaces(self.home), [], {self.home: True}, {}
        self._unsafe, self._provided = _Unsafe(), set[str]()

    def _begin(self) -> None:
        """`opening` has the settings."""

    def attempt(self, *statements: str) -> bool:
        for statement in statements:
            block = (
                f"BEGIN EXECUTE {_in_dollars(statement)};\nEXCEPTION WHEN OTHERS THEN RAISE WARNING '%', SQLERRM; END"
            )
            self.run(f"DO {_in_dollars(block)}")
        return True

    def expect(self, objects: Sequence[SqlObject]) -> None:
        is_pure = re.compile(r"(?m)^ (IMMUTABLE|STABLE)\b")
        self._unsafe |= {
            each.name.lower() for each in objects if each.kind in ROUTINES and not is_pure.search(each.sql)
        }

    def functions_with_effects(self) -> Container[str]:
        return self._unsafe

    def make(self, each: SqlObject, statement: str) -> bool:
        self._make_schema(each.namespace or self.home)
        return self._once(statement)

    def _once(self, statement: str) -> bool:
        if statement not in self._provided:
            self._provided.add(statement)
            self.attempt(statement)
        return True

    def _make_schema(self, name: str) -> None:
        if name != self.home:
            self._once(f"CREATE SCHEMA IF NOT EXISTS {self.quote(name)}")

    def provide(self, definition: Definition, table: pa.Table) -> None:
        self._make_schema(self.names.place(definition.name)[0])
        for statement in definition.prerequisites:
            tokens = tokenize(statement, self.dialect)
            is_extension, name = tokens[1].keyword == "EXTENSION", dotted_name(tokens[2:])
            is_safe = not is_extension or name[0].name in (*TYPE_EXTENSIONS, *TRUSTED_EXTENSIONS.split())
            if is_safe and self.is_harmless(statement[name[-1].end :]):
                for schema in tokens[4:] if is_extension else name[:-1]:
                    self._make_schema(schema.name)
                self._once(statement)

    def create_index(self, definition: Definition, index: Index) -> None:
        Backend.create_index(self, definition, index)

    def load(self, definition: Definition, table: pa.Table) -> None:
        table, columns = temporal.with_intervals_as_text(table), list(map(definition.column, table.column_names))
        start = f"INSERT INTO {self.table(definition.name)} ({self.listed(table.column_names)}) OVERRIDING SYSTEM VALUE"
        for batch in table_batches(table):
            cells = []
            for column, values in zip(columns, batch.columns, strict=True):
                separator = None if column.type.lower() in ("json", "jsonb", "text") else ","
                texts = as_texts(values, ";" if column.type == "box[]" else separator)
                word = None if column.nullable else READ_AS_MISSING.get(re.split(r"\W", column.type)[0])
                quoted = joined("'", pc.replace_substring(texts, "'", "''"), "'")
                cells.append(quoted.fill_null(self.literal(word) if word else "NULL"))
            self.write_rows(start, pc.binary_join_element_wise(*cells, ", ").to_pylist())

    def finish(self, created: Sequence[Definition], filled: Sequence[Definition]) -> None:
        for definition in created:
            for column in (column for column in definition.columns if column.sequence or column.clause):
                table, name = self.table(definition.name), self.quote(column.name)
                if "AS IDENTITY" in column.clause:
                    sequence = f"pg_get_serial_sequence({self.literal(table)}, {self.literal(column.name)})"
                elif column.sequence and any(f" {column.sequence} " in each for each in definition.prerequisites):
                    sequence = self.literal(column.sequence)
                    if column.owns_sequence and (parts := dotted_name(tokenize(column.sequence, self.dialect))):
                        self.attempt(f"ALTER SEQUENCE {'.'.join(each.text for each in parts)} OWNED BY {table}.{name}")
                else:
                    continue
                if re.search("(?i)int|numeric", column.type):
                    self.run(f"DO {_in_dollars(_advance(sequence, table, name))}")


def _advance(sequence: str, table: str, column: str) -> str:
    ends = {end: f"(SELECT {end}({column}) FROM {table})" for end in ("min", "max")}
    query = queries.ADVANCE % {"sequence": sequence, "least": ends["min"], "most": ends["max"]}
    return f"BEGIN {query.replace('SELECT', 'PERFORM', 1).strip()}; END"


def _in_dollars(text: str) -> str:
    tag = next(tag for tag in (f"$q{number}$" for number in count()) if tag[:-1] not in text)
    return f"{tag}{text}{tag}"

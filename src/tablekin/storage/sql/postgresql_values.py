"""PostgreSQL's values: the types that they are read in and written to. Rows go in by COPY."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.storage import cells
from tablekin.storage.batches import table_batches
from tablekin.storage.rendering import bare, coarsest, in_quotes, render, to_json
from tablekin.storage.sql import temporal, types
from tablekin.storage.sql.backend import STANDARD_TYPES, Backend
from tablekin.storage.sql.definition import Definition, SqlColumn
from tablekin.storage.sql.postgresql_types import PostgresType, TypeCatalog
from tablekin.storage.sql.transpile import index_parts
from tablekin.storage.value_formats.numbers import DECIMAL_DIGITS
from tablekin.storage.value_formats.texts import is_bytes, map_distinct
from tablekin.storage.value_formats.value_types import ValueType
from tablekin.tables.keys import cast

logger = logging.getLogger(__name__)

ARROW_TYPES = {
    "int2": pa.int16(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "float4": pa.float32(),
    "float8": pa.float64(),
    "bool": pa.bool_(),
    "bytea": pa.binary(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}
SCALAR_TYPES = {
    **ARROW_TYPES,
    "interval": pa.duration("us"),
    "money": pa.decimal128(19, 2),
    "timetz": pa.time64("us"),
    "uuid": pa.uuid(),
}
TEMPORAL = {
    **dict.fromkeys(("date", "timestamp", "timestamptz"), "moment"),
    **dict.fromkeys(("time", "timetz"), "time"),
    "interval": "interval",
}
COLUMN_TYPES = "SELECT attname::text, atttypid::int8, atttypmod FROM pg_attribute WHERE attrelid = %s::regclass"
FREE_FORM = r"(?i)(text|citext|character|varchar|jsonb?)\b"
# For the notations that name an object of the database: a value that names none.
NO_OBJECT = {"catalog object": "0", "aclitem": "=/pg_monitor"}
READ_AS_MISSING = {"numeric": "NaN", "interval": "infinity"}
# The columns of exclusion constraints, and of keys that are declared WITHOUT OVERLAPS.
EXCLUSIVE = """
SELECT attname::text FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY(conkey)
WHERE conrelid = %s::regclass AND conexclop IS NOT NULL"""
REFUSALS = (psycopg.DataError, psycopg.ProgrammingError, psycopg.InternalError, psycopg.IntegrityError)


class PostgreSQLValues(Backend):
    """The half of the PostgreSQL backend that reads and writes rows."""

    types = STANDARD_TYPES | {"bytes": "BYTEA", "json": "JSONB"}

    @cached_property
    def _type_catalog(self) -> TypeCatalog:
        return TypeCatalog(self.run)

    def _column_types(self, table: str, names: Sequence[str]) -> dict[str, PostgresType]:
        found = {name: rest for name, *rest in self.run(COLUMN_TYPES, [self.table(table)])}
        return {name: self._type_catalog.type(*found[name]) for name in names}

    def read(self, definition: Definition) -> pa.Table:
        declared = self._column_types(definition.name, definition.column_names)
        # An array in a key is read as text, because lists cannot be compared.
        # So is each in a strict read, or one row could choose the shape of the others.
        as_text = definition.column_names if self.strict else _keyed(definition)
        declared |= {name: replace(declared[name], element=None) for name in as_text}
        asked = {name: _questions(self.quote(name), type) for name, type in declared.items()}
        answers = temporal.survey(self, definition, asked)
        chosen, arrow_types, kinds = zip(
            *(_selection(self.quote(name), type, answers.get(name, ())) for name, type in declared.items()), strict=True
        )
        with self.connection.cursor("rows") as cursor:
            cursor.execute(f"SELECT {', '.join(chosen)} FROM {self.rows_of(definition)}")
            stored = types.fetch(cursor, definition.column_names, arrow_types, self.strict)
        columns, exclusive = [], {row[0] for row in self.run(EXCLUSIVE, [self.table(definition.name)])}
        for column, kind, (field, values) in zip(definition.columns, kinds, stored, strict=True):
            type = declared[column.name]
            if type.name in TEMPORAL:
                field = temporal.noted(field, definition.name, TEMPORAL[type.name], answers[column.name], self.strict)
            elif type.sql == "numeric" and pa.types.is_decimal128(field.type) and not field.type.scale:
                values = cast(values, pa.decimal128(DECIMAL_DIGITS))  # room for further ids
            elif column.name in exclusive and kind.notation.endswith("range"):
                kind = kind.model_copy(update={"is_disjoint": True})
            base = column.replace(type=type.sql)
            columns.append(types.described(field, base, values, kind))
        return cells.as_table(columns)

    def reads(self, column: SqlColumn, values: pa.ChunkedArray) -> bool:
        if re.match(FREE_FORM, column.type) or not (values.type == pa.string() or pa.types.is_list(values.type)):
            return True
        ((oid,),) = self.run("SELECT to_regtype(%s)::oid::int8", [column.type])
        if oid is None:  # A missing type is for `accepts` to find.
            return True
        type = self._type_catalog.type(oid)
        batches = table_batches(pa.table([values], ["values"]))
        literals = (pc.unique(_literals(batch[0], type)).drop_null().to_pylist() for batch in batches)
        return _names_objects(type) or all(self._takes(column.type, each) for each in literals)

    def _takes(self, sql_type: str, literals: list[str]) -> bool:
        try:
            with self.connection.transaction():
                self.run(f"SELECT count(each::{sql_type.replace('%', '%%')}) FROM unnest(%s::text[]) each", [literals])
        except REFUSALS:
            return False
        return True

    def native_type(self, values: pa.ChunkedArray) -> str | None:
        if not (pa.types.is_list(values.type) or pa.types.is_large_list(values.type)):
            return None
        element = types.generic_type(values.type.value_field)
        return None if element in ("json", "decimal", "bytes") else self.types[element] + "[]"

    def load(self, definition: Definition, table: pa.Table) -> None:
        declared = self._column_types(definition.name, table.column_names)
        table = temporal.with_intervals_as_text(table)
        for position, (name, type) in enumerate(declared.items()):
            if _names_objects(type):
                table = table.set_column(position, name, self._known_objects(definition.name, name, table[name], type))
        required = {column.name for column in definition.columns if not column.nullable}
        missing = [READ_AS_MISSING.get(type.name, "") * (name in required) for name, type in declared.items()]
        command = f"COPY {self.table(definition.name)} ({self.listed(table.column_names)}) FROM STDIN (FORMAT csv)"
        with self.connection.cursor() as cursor, cursor.copy(command) as copy:
            for batch in table_batches(table):
                texts = map(_literals, batch.columns, declared.values())
                quoted = [in_quotes(each).fill_null(word) for each, word in zip(texts, missing, strict=True)]
                copy.write("\n".join([*pc.binary_join_element_wise(*quoted, ",").to_pylist(), ""]))

    def _known_objects(self, table: str, column: str, values: pa.ChunkedArray, type: PostgresType) -> pa.Array:
        """The values, with nothing in the place of a role, a function or a table that this database lacks."""
        texts = _literals(values, type)
        named = pc.unique(texts).drop_null().to_pylist()
        if self._takes(type.sql, named):
            return texts
        logger.warning("Table %r, column %r names objects that the output lacks, and gets none there.", table, column)
        lacking = pa.array([each for each in named if not self._takes(type.sql, [each])], texts.type)
        return pc.if_else(pc.is_in(texts, lacking), NO_OBJECT.get(type.kind.notation, "{}"), texts)


def _keyed(definition: Definition) -> set[str]:
    keys = [*definition.unique_keys, *(link.columns for link in definition.links)]
    for index in definition.indexes:
        if index.unique and index.statement and not index.columns:
            keys.append(index_parts(index.statement, definition.dialect, definition.column_names)[0])
    return {name for key in keys for name in key}


def _names_objects(type: PostgresType) -> bool:
    return (type.element or type).kind.notation in NO_OBJECT


def _questions(column: str, type: PostgresType) -> list[str]:
    """For an array: its fewest and most dimensions, and how many hold an element that Arrow does not."""
    if not type.element:
        return temporal.questions(_in_utc(column, type), TEMPORAL[type.name]) if type.name in TEMPORAL else []
    elements = f"({column}::{type.element.sql}[])"
    odd = {
        "moment": f"{temporal.FIRST} > ANY{elements} OR {temporal.LAST} < ANY{elements}",
        "time": f"'24:00' = ANY{elements}",
        "numeric": f"'NaN' = ANY{elements}",
    }.get(TEMPORAL.get(type.element.name, type.element.name), "false")
    return [f"min(array_ndims({column}))", f"max(array_ndims({column}))", f"count(*) FILTER (WHERE {odd})"]


def _in_utc(column: str, type: PostgresType) -> str:
    return f"({column} AT TIME ZONE 'UTC')::time" if type.name == "timetz" else column


def _selection(column: str, type: PostgresType, answers: Sequence[int]) -> tuple[str, pa.DataType | None, ValueType]:
    """How to select a column, and the type that it arrives in. What Arrow has no type for arrives as text."""
    if type.element and answers[0] == answers[1] and not type.element.element:
        return _array_selection(column, type.element, answers[0] or 1, bool(answers[2]))
    arrow_type = SCALAR_TYPES.get(type.name) or (types.declared_decimal(type.sql) if type.name == "numeric" else None)
    bounds = type.kind.model_copy(update={"notation": ""})
    if type.name in ("numeric", "money"):
        finite = f"CASE WHEN {column}::text NOT IN ('NaN', 'Infinity', '-Infinity') THEN {column}::numeric END"
        return finite, arrow_type, type.kind if arrow_type is None else bounds
    if type.name in TEMPORAL:
        readable = temporal.readable(_in_utc(column, type), TEMPORAL[type.name])
        is_known = f"isfinite({column})" if type.name == "interval" else "true"
        return f"CASE WHEN {is_known} THEN {readable} END", arrow_type, bounds
    if type.name in ("geometry", "geography"):
        return f"{type.schema}.ST_AsEWKT({column})", pa.string(), type.kind
    return (column, arrow_type, bounds) if arrow_type else (f"{column}::text", pa.string(), type.kind)


def _array_selection(
    column: str, element: PostgresType, depth: int, as_text: bool
) -> tuple[str, pa.DataType, ValueType]:
    known = types.declared_decimal(element.sql) if element.name == "numeric" else ARROW_TYPES.get(element.name)
    arrow_type, sql = (known, element.sql) if known and not as_text else (pa.string(), "text")
    chosen, kind = f"{column}::{sql}[]", element.kind
    for outer in range(depth, 0, -1):
        arrow_type, kind = pa.list_(arrow_type), ValueType(parts=(kind,), is_fixed=outer > 1)
    return chosen, arrow_type, kind


def _literals(column: pa.ChunkedArray, type: PostgresType) -> pa.Array:
    return as_texts(column, type.element.kind.separator if type.element else None)


def as_texts(column: pa.ChunkedArray, separator: str | None) -> pa.Array:
    """As PostgreSQL reads them. An array's items have a separator."""
    values = bare(coarsest(column))
    if separator and pa.types.is_nested(values.type):
        texts = pa.array([each if each is None else _array_literal(each, separator) for each in values.to_pylist()])
    elif is_bytes(values.type):
        texts = map_distinct(values, lambda value: rf"\x{value.hex()}", pa.string())
    else:
        texts = render(values)
    return pc.replace_substring(texts.cast(pa.string()), "\0", "\ufffd")  # no text holds a zero byte here


def _array_literal(value: Any, separator: str) -> str:
    match value:
        case None:
            return "NULL"
        case list():
            return "{" + separator.join(_array_literal(each, separator) for each in value) + "}"
        case bytes():
            text = rf"\x{value.hex()}"
        case dict():
            text = to_json(value)
        case _:
            text = str(value)
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

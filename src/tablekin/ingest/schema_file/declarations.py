"""What the schema file and the source's own constraints say together, checked against the names in the data."""

import logging
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from tablekin.errors import TablekinError, located, unknown_name
from tablekin.ingest.settings import SELECTING, UNNAMED, IngestSettings
from tablekin.schema import ForeignKey, Schema, TableSchema
from tablekin.tables.keys import Database

logger = logging.getLogger(__name__)


def with_settings(declared: Schema, settings: IngestSettings, raw: Database) -> Schema:
    """The schema with the selection that the parameters make. Filters and columns add to the file's."""
    tables = dict(declared.tables)
    for key in SELECTING:
        for name, value in getattr(settings, key).items():
            if (key, name) == ("fraction", UNNAMED):
                continue
            if name == UNNAMED and len(raw) > 1:
                raise TablekinError(f"There are several tables, so name one, as in ingest.{key}.{next(iter(raw))}.")
            name = name or next(iter(raw))
            if name not in raw:
                raise TablekinError(f"Parameter 'ingest.{key}': {unknown_name('table', name, raw)}")
            table = tables.get(name, TableSchema())
            if key == "derive":
                value = table.derive | value
            elif key != "fraction":
                value = tuple(dict.fromkeys(getattr(table, key) + value))
            tables[name] = table.model_copy(update={key: value})
    return Schema(tables=tables)


def combine(raw: Database, declared: Schema, from_source: Schema, settings: IngestSettings) -> dict[str, TableSchema]:
    """One entry for each table. A key in the schema file replaces the source's, except that rules and kinds add up."""
    with located("Schema"):
        for name in declared.tables:
            if name not in raw and settings.wants(name):
                raise unknown_name("table", name, raw)
    combined = {}
    for name in raw:
        ours, theirs = declared.tables.get(name, TableSchema()), from_source.tables.get(name, TableSchema())
        _check_tables(name, ours, raw, settings)
        said = {key: value for key, value in theirs if value != TableSchema.model_fields[key].default}
        said |= {key: getattr(ours, key) for key in ours.model_fields_set}
        said |= {"rules": tuple(dict.fromkeys(ours.rules + theirs.rules)), "columns": theirs.columns | ours.columns}
        said |= {"checks": theirs.rules}
        if leaves := {column: kind for column, kind in ours.columns.items() if _is_leaf(column, raw[name], ours)}:
            said |= {"leaves": leaves, "columns": {c: kind for c, kind in said["columns"].items() if c not in leaves}}
        _check_columns(name, TableSchema(**said), raw)
        combined[name] = TableSchema(**_without_absent_parents(name, said, raw))
        _warn_of_replaced_keys(name, combined[name], theirs, raw)
    return combined


def _is_leaf(name: str, rows: pa.Table, table: TableSchema) -> bool:
    """Whether it is named like a part of a column. The planner, which finds the parts, checks the rest."""
    starts = tuple(column + mark for column in rows.column_names for mark in (".", "[]", " ("))
    return name not in rows.column_names and name not in table.derive and name.startswith(starts)


def _check_tables(name: str, table: TableSchema, raw: Database, settings: IngestSettings) -> None:
    named = [("foreign_keys", key.parent) for key in table.foreign_keys] + [("subject", table.subject or name)]
    named += [("foreign_keys", parent) for key in table.polymorphic_keys for parent in key.parents.values()]
    for key, other in named:
        with located(f"Schema of table {name!r}, {key}"):
            if other not in raw and settings.wants(other):
                raise unknown_name("table", other, raw)


def _check_columns(name: str, table: TableSchema, raw: Database) -> None:
    for key, owner, columns in _named_columns(name, table):
        known = dict.fromkeys(raw[owner].column_names) if owner in raw else columns
        with located(f"Schema of table {name!r}, {key}"):
            for column in columns:
                if column not in known and owner == name and column in table.derive:
                    raise TablekinError(f"Column {column!r} is derived, so it cannot stand here. Name a stored column.")
                if column not in known:
                    raise unknown_name("column" if owner == name else f"column of {owner!r}:", column, known)


def _named_columns(name: str, table: TableSchema) -> Iterator[tuple[str, str, Any]]:
    for field in ("primary_key", "entity", "sort_by", "drop", "generate"):
        yield field, name, getattr(table, field)
    yield "columns", name, [column for column in table.columns if column not in table.derive]
    yield "keep_common", name, table.keep_common
    yield "public", name, [column for column in table.public if column not in table.derive]
    yield "foreign_keys", name, [column for key in table.polymorphic_keys for column in (key.column, key.by)]
    for field in ("unique", "distinct", "subject_keys"):
        yield field, name, [column for columns in getattr(table, field) for column in columns]
    for key in table.foreign_keys:
        yield "foreign_keys", name, key.columns
        yield "foreign_keys", key.parent, key.parent_columns


def _without_absent_parents(name: str, said: dict[str, Any], raw: Database) -> dict[str, Any]:
    keys: tuple[ForeignKey, ...] = said.get("foreign_keys", ())
    kept = tuple(key for key in keys if key.parent in raw)
    linked = {column for key in kept for column in key.columns}
    said = dict(said)
    for key in keys:
        if key.parent not in raw:
            logger.warning(
                "Table %r: the foreign key %s is dropped, as table %r is left out.", name, list(key.columns), key.parent
            )
            ids = {column: "id" for column in key.columns if column not in linked}
            # A part of a composite key, such as a year, keeps the meaning that was declared for it.
            said["columns"] = said["columns"] | ids if len(key.columns) == 1 else ids | said["columns"]
            said["foreign_keys"] = kept
    if "polymorphic_keys" in said:
        present = [
            (key, {type: table for type, table in key.parents.items() if table in raw})
            for key in said["polymorphic_keys"]
        ]
        said["polymorphic_keys"] = tuple(
            key.model_copy(update={"parents": parents}) for key, parents in present if parents
        )
    if said.get("subject") not in raw:
        said.pop("subject", None)
    return said


def _warn_of_replaced_keys(name: str, table: TableSchema, from_source: TableSchema, raw: Database) -> None:
    links = {(key.parent, frozenset(key.columns)) for key in table.foreign_keys if key.enforced}
    lost = [key for key in from_source.unique_keys if not any(set(ours) <= set(key) for ours in table.unique_keys)]
    lost += [
        key.columns
        for key in from_source.foreign_keys
        if key.parent in raw and (key.parent, frozenset(key.columns)) not in links
    ]
    for columns in lost:
        logger.warning("Table %r: the schema leaves out the source's key %s, so it may not hold.", name, list(columns))

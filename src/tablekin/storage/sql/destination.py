"""A database as a destination. Tables that exist keep their definition; all rows go in, or none."""

import logging
import re
from collections.abc import Collection, Mapping
from pathlib import Path

import pyarrow as pa

from tablekin import chunks
from tablekin.errors import TablekinError
from tablekin.keys import Database
from tablekin.ledgers import is_ledger
from tablekin.schema import Schema
from tablekin.storage.formats import sniff_database
from tablekin.storage.sql import types
from tablekin.storage.sql.backend import BACKENDS, Backend, backend_for
from tablekin.storage.sql.blueprints import Blueprint, make_blueprints, written_names
from tablekin.storage.sql.definition import Column, Definition, parents_first
from tablekin.storage.staging import check_writable, refuse_existing, staged

logger = logging.getLogger(__name__)

REAL_TYPES = re.compile(r"(?i)date|time|bool|interval")


class DatabaseDestination:
    def __init__(self, format: str, location: str | Path, overwrite: bool) -> None:
        self.format = format
        self._backend, self._location, self._overwrite = backend_for(format), location, overwrite

    def check(self, table_names: Collection[str]) -> None:
        if isinstance(self._location, Path):
            check_writable(self._location.parent)
            if self._location.is_dir():
                raise TablekinError(f"{self._location} is a folder. Choose another --output.")
        if path := self._new_file():
            refuse_existing(path, self._overwrite or (path.exists() and not path.stat().st_size))
            return
        with self._backend.connect(self._location, writing=False) as database:
            table_names = [name for name in table_names if not _keeps_own_ledger(name, database)]
            found = self._existing(database, list(written_names(list(table_names), database).values()))
            if len(found) < len(table_names) and not database.may_create():
                raise TablekinError("This user may not create tables in the output database. Grant it CREATE there.")

    def holds(self, table_names: Collection[str]) -> bool:
        if path := self._new_file():
            return path.exists()
        with self._backend.connect(self._location, writing=False) as database:
            names = list(written_names(list(table_names), database).values())
            return any(map(database.has_rows, _matching(names, database.table_names(), database).values()))

    def problems(self, preview: Database, rows: Mapping[str, int], schema: Schema) -> list[str]:
        return []

    def write(self, tables: Database, schema: Schema) -> None:
        self.check(tables)
        if path := self._new_file():
            with staged(path.parent) as stage:
                self._write(stage / path.name, tables, schema)
        else:
            self._write(self._location, tables, schema)

    def _new_file(self) -> Path | None:
        path = self._location
        return path if isinstance(path, Path) and not (path.exists() and sniff_database(path) == self.format) else None

    def _existing(self, database: Backend, names: list[str]) -> dict[str, str]:
        """The destination's own name for each of the tables that it has already."""
        found = _matching(names, database.table_names(), database)
        if not self._overwrite and (full := [name for name in found.values() if database.has_rows(name)]):
            raise TablekinError(
                f"The output database has rows in {', '.join(map(repr, full))} already. "
                "Add --overwrite to replace them, leave them out with --exclude, or choose another --output."
            )
        return found

    def _write(self, location: str | Path, tables: Database, schema: Schema) -> None:
        with self._backend.connect(location, writing=True) as database, chunks.releasing():
            blueprints = make_blueprints(tables, schema, database)
            for name in [name for name in blueprints if _keeps_own_ledger(name, database)]:
                logger.warning("The output database keeps its own %r, which notes its migrations.", name)
                del blueprints[name]
            found = {name: database.describe(own) for name, own in self._existing(database, list(blueprints)).items()}
            kept = {name: old for name, old in found.items() if self._can_fill(old, blueprints[name], database)}
            database.clear(list(kept.values()), [old for name, old in found.items() if name not in kept])
            made = database.adapt([_feasible(each, database) for name, each in blueprints.items() if name not in kept])
            for definition in parents_first(made)[0]:
                database.create(definition)
            names = {old.name: name for name, old in kept.items()}
            for definition in parents_first([*made, *kept.values()])[0]:
                blueprint = blueprints[names.get(definition.name, definition.name)]
                database.load(definition, _rows(definition, blueprint, database, fills=definition.name in names))
            for definition in made:
                for index in definition.indexes:
                    database.create_index(definition, index)
            database.finish(made, list(kept.values()))

    def _can_fill(self, old: Definition, blueprint: Blueprint, database: Backend) -> bool:
        ours = blueprint.stored.column_names
        lacking = [name for name in ours if name not in _matching(ours, old.column_names, database)]
        if lacking and not (self._overwrite and database.undoes_drops):
            remedy = "Add --overwrite to replace the table" if database.undoes_drops else "Drop the table"
            raise TablekinError(
                f"Table {old.name!r} in the output database has no column {lacking[0]!r}. {remedy}, or add the column."
            )
        return not lacking


def _keeps_own_ledger(name: str, database: Backend) -> bool:
    return is_ledger(name) and any(map(database.has_rows, _matching([name], database.table_names(), database).values()))


def _matching(names: list[str], theirs: list[str], database: Backend) -> dict[str, str]:
    folded = {name.lower(): name for name in theirs} if database.folds_case else {}
    found = {name: name if name in theirs else folded.get(name.lower()) for name in names}
    return {name: own for name, own in found.items() if own is not None}


def _rows(definition: Definition, blueprint: Blueprint, database: Backend, fills: bool) -> pa.Table:
    """The columns that the table takes, under its names for them."""
    columns = {column.name: column for column in definition.columns}
    fields, values = [], []
    for name, own in _matching(blueprint.stored.column_names, definition.column_names, database).items():
        # The user's DATE column takes dates, however the source spelled them.
        real_type = fills and database.dialect != "sqlite" and REAL_TYPES.match(columns[own].type)
        table = blueprint.typed if real_type else blueprint.stored
        if not columns[own].computed:
            fields.append(table.schema.field(name).with_name(own))
            values.append(table[name])
    return pa.Table.from_arrays(values, schema=pa.schema(fields))


def _feasible(blueprint: Blueprint, database: Backend) -> Definition:
    """The definition, less the types, defaults and CHECKs that this database refuses, which are logged."""
    definition, lost = blueprint.definition, list(blueprint.lost)
    database.provide(definition, blueprint.stored)
    definition = _readable(definition, blueprint.stored, database, lost)
    if not definition.statement and not database.accepts(definition):
        definition = _accepted(definition, blueprint.stored, database, lost)
    if lost:
        logger.warning(
            "Table %r is written to %s without %s.", definition.name, BACKENDS[database.dialect], "; ".join(lost)
        )
    return definition


def _readable(table: Definition, rows: pa.Table, database: Backend, lost: list[str]) -> Definition:
    """Where stand-ins are not in a type's notation, such as a geometry's, the column holds text."""
    columns = []
    for column in table.columns:
        if not column.computed and not database.reads(column, rows[column.name]):
            lost.append(f"the type {column.type} of {column.name!r}")
            general = database.native_type(rows[column.name]) or database.types["text"]
            column = column.model_copy(update={"type": general, "default": None})
        columns.append(column)
    return table.model_copy(update={"columns": tuple(columns)})


def _accepted(table: Definition, rows: pa.Table, database: Backend, lost: list[str]) -> Definition:
    """Each column and each CHECK is tried by itself, and cut back until the database takes it."""
    given_up: list[str] = []
    plain = table.model_copy(update={"checks": ()})
    columns = tuple(_accepted_column(column, plain, rows, database, given_up) for column in plain.columns)
    plain = plain.model_copy(update={"columns": columns})
    if not database.accepts(plain):
        return table  # The fault is elsewhere, and creating the table will say what it is.
    checks = tuple(each for each in table.checks if database.accepts(plain.model_copy(update={"checks": (each,)})))
    lost += [*given_up, *(f"CHECK ({check.condition})" for check in table.checks if check not in checks)]
    return plain.model_copy(update={"checks": checks})


def _accepted_column(column: Column, table: Definition, rows: pa.Table, database: Backend, lost: list[str]) -> Column:
    general = types.sql_type(rows.schema.field(column.name), rows[column.name], database.types, indexed=False)
    bare = column.model_copy(update={"default": None, "clause": "", "computed": False})
    candidates = {
        "": column,
        f"the default of {column.name!r}": column.model_copy(update={"default": None}),
        f"the formula or collation of {column.name!r}": bare,
        f"the type {column.type} of {column.name!r}": bare.model_copy(update={"type": general}),
    }
    others = [c for c in table.columns if c is not column and not c.computed] if column.computed else []
    others = [other.model_copy(update={"default": None}) for other in others]
    for loss, candidate in candidates.items():
        if database.accepts(table.model_copy(update={"columns": (*others, candidate)})):
            lost += [loss] if loss else []
            return candidate
    return column

"""A database as a source: its tables, each with its definition, and its keys as a schema."""

import hashlib
import logging
from pathlib import Path

import pyarrow as pa

from tablekin import chunks
from tablekin.errors import TablekinError, unknown_name
from tablekin.read_settings import ReadSettings
from tablekin.schema import Schema, TableSchema
from tablekin.spelling import marks
from tablekin.storage import files
from tablekin.storage.limits import check_table
from tablekin.storage.sql.backend import Backend, backend_for
from tablekin.storage.sql.definition import DEFINITION, Definition, Index
from tablekin.storage.sql.expressions import index_parts, one_of, translate

logger = logging.getLogger(__name__)

RULE_DIALECT = "duckdb"


class DatabaseSource:
    schema_file: Path | None = None

    def __init__(self, format: str, location: str | Path, settings: ReadSettings) -> None:
        self.format = format
        self._backend, self._location, self._settings = backend_for(format), location, settings
        with self._backend.connect(location, writing=False) as database:
            self._names = database.table_names()
        if not self._names:
            remedy = " If they are in another schema, add ?schema=NAME to the URL." * (format == "postgresql")
            raise TablekinError(f"The source database has no tables.{remedy}")

    def table_names(self) -> list[str]:
        return list(self._names)

    def read(self, name: str) -> pa.Table:
        if name not in self._names:
            raise unknown_name("table", name, self._names)
        with self._backend.connect(self._location, writing=False) as database, chunks.releasing():
            definition = database.describe(name)
            table = check_table(name, database.read(definition), self._settings)
        return marks.marked_table(table, DEFINITION, definition)

    def declared_schema(self) -> Schema:
        with self._backend.connect(self._location, writing=False) as database:
            definitions = [database.describe(name) for name in self._names]
            tables = {definition.name: _table_schema(definition, self._names) for definition in definitions}
            for definition in definitions:
                for index in definition.indexes:
                    if index.unique and index.statement and not index.columns:
                        tables |= _keeping(index, definition, tables, database)
        return Schema(tables=tables)

    def fingerprint(self) -> str:
        if isinstance(self._location, Path):
            return files.fingerprint(Path(f"{self._location}{log_suffix}") for log_suffix in ("", "-wal", ".wal"))
        with self._backend.connect(self._location, writing=False) as database:
            facts = [(database.describe(name).model_dump_json(), database.checksum(name)) for name in self._names]
        return hashlib.sha256(repr(facts).encode()).hexdigest()


def _table_schema(definition: Definition, tables: list[str]) -> TableSchema:
    """Only what the database declares is set; the rest is left to detection."""
    primary_key = definition.primary_key.columns if definition.primary_key else ()
    links = [
        link for link in definition.links if link.parent in tables and len(link.columns) == len(link.parent_columns)
    ]
    said = {
        "primary_key": primary_key,
        "foreign_keys": tuple(dict.fromkeys(link.foreign_key for link in links)),
        "unique": tuple(key for key in definition.unique_keys if key != primary_key),
        "rules": _rules(definition),
    }
    return TableSchema.model_validate({key: value for key, value in said.items() if value})


def _keeping(
    index: Index, definition: Definition, tables: dict[str, TableSchema], database: Backend
) -> dict[str, TableSchema]:
    """The entry that has to change for a unique index on expressions, or on some of the rows, to hold."""
    name, table = definition.name, tables[definition.name]
    columns, condition = index_parts(index.statement or "", definition.dialect, definition.column_names)
    if any(set(key) <= set(columns) for key in table.unique_keys):
        return {}
    if columns and not database.has_repeats(name, columns):
        return {name: table.model_copy(update={"unique": (*table.unique, columns)})}
    owners = [key.parent for key in table.foreign_keys if set(key.columns) == set(columns) and key.parent != name]
    names = {each: each for each in definition.column_names}
    chosen = condition and translate(condition, definition.dialect, RULE_DIALECT, names)
    if chosen and owners and sum(key.parent == owners[0] for key in table.foreign_keys) == 1:
        parent, children = tables[owners[0]], '"' + name.replace('"', '""') + '"'
        at_most_one = f"COUNT({children}) FILTER (WHERE {chosen}) <= 1"
        return {owners[0]: parent.model_copy(update={"rules": (*parent.rules, at_most_one)})}
    logger.warning("Table %r: new rows may break the unique index %r, which is then left out.", name, index.name)
    return {}


def _rules(definition: Definition) -> tuple[str, ...]:
    names = {name: name for name in definition.column_names}
    rules = [one_of(column.name, column.choices, RULE_DIALECT) for column in definition.columns if column.choices]
    for check in definition.checks:
        if rule := translate(check.condition, definition.dialect, RULE_DIALECT, names):
            rules += [] if rule.startswith("JSON_VALID(") else [rule]
        else:
            logger.warning("Table %r has a CHECK that cannot be read, so new rows may break it.", definition.name)
    return tuple(dict.fromkeys(rules))

"""What a database declares of its tables, as a schema: keys, and rules from its CHECKs, enums and partial indexes."""

import logging
from collections.abc import Iterator, Mapping, Sequence

from tablekin.schema import Schema, TableSchema
from tablekin.storage.sql.backend import Backend
from tablekin.storage.sql.definition import Definition, Index, Link
from tablekin.storage.sql.expressions import index_parts, one_of, translate
from tablekin.storage.sql.reshaping import revised
from tablekin.storage.sql.tokens import mentioned, tokenize

logger = logging.getLogger(__name__)

RULE_DIALECT = "duckdb"


def describe_all(names: Sequence[str], database: Backend) -> dict[str, Definition]:
    """The tables' definitions, without the foreign keys that name no key, which SQLite and MySQL allow."""
    definitions = {name: database.describe(name) for name in names}

    def resolved(link: Link) -> Link | None:
        if not (parent := definitions.get(link.parent)):
            return link
        spelt = {name.lower(): name for name in parent.column_names} | {name: name for name in parent.column_names}
        theirs = tuple(spelt.get(name, spelt.get(name.lower(), "")) for name in link.parent_columns)
        if len(theirs) != len(link.columns) or not all(theirs):
            return None
        is_key = set(theirs) in map(set, parent.unique_keys) or not database.has_repeats(parent.name, theirs)
        return link.model_copy(update={"parent_columns": theirs}) if is_key else None

    def checked(definition: Definition) -> Definition:
        links = {link: resolved(link) for link in definition.links}
        lost = [f"the foreign key to {link.parent!r}, which names no key" for link in links if not links[link]]
        changes = {"links": tuple(filter(None, links.values())), "not_carried": (*definition.not_carried, *lost)}
        return revised(definition, (), **changes) if lost else definition.model_copy(update=changes)

    return {name: checked(definition) for name, definition in definitions.items()}


def declared_schema(definitions: Mapping[str, Definition], database: Backend) -> Schema:
    tables = {name: _table_schema(definition) for name, definition in definitions.items()}
    for definition in definitions.values():
        for index, columns, condition in _indirect_keys(definition):
            tables |= _keeping(index, columns, condition, definition, tables, database)
    return Schema(tables=tables)


def _table_schema(definition: Definition) -> TableSchema:
    """Only what the database declares is set; the rest is left to detection."""
    primary_key = definition.primary_key.columns if definition.primary_key else ()
    links = [link for link in definition.links if (link.parent, link.parent_columns) != (definition.name, link.columns)]
    said = {
        "primary_key": primary_key,
        "foreign_keys": tuple(dict.fromkeys(link.foreign_key for link in links)),
        "unique": tuple(key for key in definition.unique_keys if key != primary_key),
        "rules": _rules(definition),
    }
    return TableSchema.model_validate({key: value for key, value in said.items() if value})


def _indirect_keys(definition: Definition) -> Iterator[tuple[Index, tuple[str, ...], str | None]]:
    """The unique indexes on expressions, generated columns or some of the rows: the columns read, and the condition."""

    def stored(name: str) -> list[str]:
        read = mentioned(tokenize(definition.column(name).formula or "", definition.dialect))
        return [each for other in definition.column_names if other.lower() in read for each in stored(other)] or [name]

    keys = [
        Index(name=key.name or ", ".join(key.columns), unique=True, columns=key.columns) for key in definition.unique
    ]
    for index in (index for index in (*keys, *definition.indexes) if index.unique):
        if index.statement and not index.columns:
            yield index, *index_parts(index.statement, definition.dialect, definition.column_names)
        elif any(definition.column(name).formula for name in index.columns):
            yield index, tuple(dict.fromkeys(each for name in index.columns for each in stored(name))), None


def _keeping(
    index: Index,
    columns: tuple[str, ...],
    condition: str | None,
    definition: Definition,
    tables: dict[str, TableSchema],
    database: Backend,
) -> dict[str, TableSchema]:
    """The entry that has to change for such an index to hold."""
    name, table = definition.name, tables[definition.name]
    if any(set(key) <= set(columns) for key in table.unique_keys):
        return {}
    if columns and not database.has_repeats(name, columns):
        return {name: table.model_copy(update={"unique": (*table.unique, columns)})}
    owners = [key.parent for key in table.foreign_keys if set(key.columns) == set(columns) and key.parent != name]
    names = {each: each for each in definition.column_names}
    chosen = condition and translate(condition, definition.dialect, RULE_DIALECT, names)
    if chosen and owners and owners[0] in tables and sum(key.parent == owners[0] for key in table.foreign_keys) == 1:
        parent, children = tables[owners[0]], '"' + name.replace('"', '""') + '"'
        at_most_one = f"COUNT({children}) FILTER (WHERE {chosen}) <= 1"
        return {owners[0]: parent.model_copy(update={"rules": (*parent.rules, at_most_one)})}
    logger.warning("Table %r: new rows may break the unique index %r, which is then left out.", name, index.name)
    return {}


def _rules(definition: Definition) -> tuple[str, ...]:
    """A CHECK that the source's own rows break, as one that is not validated may be, is dropped by planning."""
    names = {name: name for name in definition.column_names}
    rules = [one_of(column.name, column.choices, RULE_DIALECT) for column in definition.columns if column.choices]
    for check in (check for check in definition.checks if "NOT ENFORCED" not in check.options):
        if rule := translate(check.condition, definition.dialect, RULE_DIALECT, names):
            rules += [] if rule.startswith("JSON_VALID(") else [rule]
        else:
            logger.warning("Table %r has a CHECK that cannot be read, so new rows may break it.", definition.name)
    return tuple(dict.fromkeys(rules))

"""What a database declares of its tables, as a schema: keys, and rules from its CHECKs, enums and partial indexes."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence

from tablekin.schema import PartialKey, Schema, TableSchema
from tablekin.storage.names import own_spelling
from tablekin.storage.sql.backend import Backend
from tablekin.storage.sql.ddl_editing import revised
from tablekin.storage.sql.definition import Definition, SqlForeignKey
from tablekin.storage.sql.lexer import mentioned, tokenize
from tablekin.storage.sql.transpile import index_parts, one_of, translate

logger = logging.getLogger(__name__)

RULE_DIALECT = "duckdb"
NULLS_EQUAL = re.compile(r"(?i)NULLS NOT DISTINCT|\b(COALESCE|IFNULL)\(")


def describe_all(names: Sequence[str], database: Backend, strict: bool = False) -> dict[str, Definition]:
    """The tables' definitions, less the foreign keys that name no key, or that hold only in some partitions.

    If `strict`, here and below, the rows are not asked whether a key holds.
    """
    definitions = {name: database.describe(name) for name in names}

    def resolved(link: SqlForeignKey, child: Definition) -> SqlForeignKey | None:
        if not (parent := definitions.get(link.parent)):
            return link
        has_rival = any(other.columns == link.columns and other != link for other in child.links)
        if link.on_partitions and (has_rival or (not strict and database.has_orphans(child.name, link))):
            return None
        theirs = tuple(own_spelling(name, parent.column_names) or "" for name in link.parent_columns)
        if len(theirs) != len(link.columns) or not all(theirs):
            return None
        is_key = set(theirs) in map(set, parent.unique_keys) or not (
            strict or database.has_repeats(parent.name, theirs)
        )
        return link.replace(parent_columns=theirs) if is_key else None

    def checked(definition: Definition) -> Definition:
        links = {link: resolved(link, definition) for link in definition.links}
        why = {True: "holds in some partitions", False: "names no key"}
        lost = [f"the foreign key to {k.parent!r}, which {why[k.on_partitions]}" for k in links if not links[k]]
        changes = {"links": tuple(filter(None, links.values())), "not_carried": (*definition.not_carried, *lost)}
        return revised(definition, (), **changes) if lost else definition.model_copy(update=changes)

    return {name: checked(definition) for name, definition in definitions.items()}


def declared_schema(definitions: Mapping[str, Definition], database: Backend, strict: bool = False) -> Schema:
    return Schema(tables={name: _table_schema(each, database, strict) for name, each in definitions.items()})


def _table_schema(definition: Definition, database: Backend, strict: bool) -> TableSchema:
    """Only what the database declares is set; the rest is left to detection."""
    primary_key = definition.primary_key.columns if definition.primary_key else ()
    links = [link for link in definition.links if (link.parent, link.parent_columns) != (definition.name, link.columns)]
    unique, partial = definition.unique_keys, []
    for title, key in _indirect_keys(definition):
        is_implied = any(set(known) <= set(key.columns) for known in unique)
        if (
            not is_implied
            and key.columns
            and ((not key.where) if strict else not database.has_repeats(definition.name, key.columns))
        ):
            unique.append(key.columns)
        elif not is_implied and not (key.columns and key.where):
            logger.warning("Table %r: new rows may break the unique index %r.", definition.name, title)
            continue
        if key.nulls_equal or not any(set(known) <= set(key.columns) for known in unique):
            partial.append(key)
    said = {
        "primary_key": primary_key,
        "foreign_keys": tuple(dict.fromkeys(link.foreign_key for link in links)),
        "unique": tuple(key for key in unique if key != primary_key),
        "partial_keys": tuple(partial),
        "rules": _rules(definition),
    }
    return TableSchema.model_validate({key: value for key, value in said.items() if value})


def _indirect_keys(definition: Definition) -> Iterator[tuple[str, PartialKey]]:
    """The unique indexes that are no plain keys, by name: each as a key of the stored columns that it reads."""

    def stored(name: str) -> list[str]:
        read = mentioned(tokenize(definition.column(name).formula or "", definition.dialect))
        return [each for other in definition.column_names if other.lower() in read for each in stored(other)] or [name]

    names = {name: name for name in definition.column_names}
    keys = [(key.name or ", ".join(key.columns), key.columns, key.clause) for key in definition.unique]
    keys += [(index.name, index.columns, index.statement or "") for index in definition.indexes if index.unique]
    for title, plain, sql in keys:
        columns, condition = (plain, None) if plain or not sql else index_parts(sql, definition.dialect, list(names))
        key = PartialKey(
            columns=tuple(dict.fromkeys(each for name in columns for each in stored(name))),
            where=condition and translate(condition, definition.dialect, RULE_DIALECT, names),
            nulls_equal=bool(NULLS_EQUAL.search(sql.partition(" WHERE ")[0])),
        )
        if key != PartialKey(columns=plain) or not plain:
            yield title, key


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

"""A table's definition, from the catalog of MySQL or MariaDB and from the statement that it prints."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

from tablekin.storage.names import own_spelling
from tablekin.storage.sql.ddl_parser import CreateTable, as_stated
from tablekin.storage.sql.definition import Definition, Index, SqlColumn, SqlForeignKey, UniqueKey, link_actions
from tablekin.storage.sql.lexer import without_mysql_comments
from tablekin.storage.sql.transpile import string_literals

OURS = "table_schema = DATABASE() AND table_name = %s AND BINARY table_name = %s"
COLUMNS = f"""SELECT column_name, column_type, is_nullable, extra, collation_name
FROM information_schema.columns WHERE {OURS} ORDER BY ordinal_position"""
INDEXES = f"""SELECT index_name, non_unique, index_type, column_name, sub_part
FROM information_schema.statistics WHERE {OURS} ORDER BY index_name, seq_in_index"""
KEY_COLUMNS = """
SELECT table_name, constraint_name,
       IF(referenced_table_schema = DATABASE(), referenced_table_name,
          CONCAT(referenced_table_schema, '.', referenced_table_name)),
       column_name, referenced_column_name
FROM information_schema.key_column_usage WHERE table_schema = DATABASE() AND referenced_column_name IS NOT NULL
ORDER BY BINARY table_name, constraint_name, ordinal_position"""
RULES = """SELECT table_name, constraint_name, delete_rule, update_rule
FROM information_schema.referential_constraints WHERE constraint_schema = DATABASE()"""
TRIGGERS = """SELECT trigger_name, event_manipulation FROM information_schema.triggers
WHERE trigger_schema = DATABASE() AND event_object_table = %s"""
EXACT_COLLATION = re.compile(r"binary|.*_(0900|nopad)_bin")
# Anywhere in the table's options, outside quotes. It tells how many rows there have been.
COUNTER = re.compile(r"(?m)^(\)(?:[^'`]|'[^']*'|`[^`]*`)*?)\sAUTO_INCREMENT=\d+")

Run = Callable[..., list[Any]]


def describe(name: str, statement: str, links: list[SqlForeignKey], run: Run) -> Definition:
    statement = COUNTER.sub(r"\1", without_mysql_comments(statement))
    parts = [(head, [row[3:] for row in rows]) for head, rows in groupby(run(INDEXES, [name, name]), lambda r: r[:3])]
    indexes = [_index(head, [column for column, _ in each], statement) for head, each in parts]
    prefixes: dict[str, list[int]] = defaultdict(list)
    for (_, repeats, _), each in parts:
        for column, length in each:
            prefixes[column] += [int(length)] if length and not int(repeats) else []
    columns = [_column(prefixes, *row) for row in run(COLUMNS, [name, name])]
    names = [column.name for column in columns]
    key = next((index.columns for index in indexes if index.name == "PRIMARY"), ())
    definition = Definition(
        dialect="mysql",
        name=name,
        columns=tuple(columns),
        primary_key=UniqueKey(columns=key) if key else None,
        links=tuple(link.replace(columns=tuple(own_spelling(c, names) for c in link.columns)) for link in links),
        indexes=tuple(index for index in indexes if index.name != "PRIMARY"),
        statement=statement,
    )
    return as_stated(definition)


def links(run: Run) -> Iterator[tuple[str, SqlForeignKey]]:
    """Every foreign key of the database, with its table."""
    rules = {(table, name): rest for table, name, *rest in run(RULES)}
    for (child, name, parent), group in groupby(run(KEY_COLUMNS), key=lambda row: row[:3]):
        ours, theirs = zip(*(row[3:] for row in group), strict=True)
        # A user who may only read is not shown the rules.
        said = rules.get((child, name), ["NO ACTION"] * 2)
        actions = link_actions(*(rule.replace("RESTRICT", "NO ACTION") for rule in said))
        yield child, SqlForeignKey(name=name, columns=ours, parent=parent, parent_columns=theirs, actions=actions)


def sequence_of(column: SqlColumn) -> str | None:
    drawn = re.fullmatch(r"nextval\(`([^`]+)`\)", column.default or "")
    return drawn[1] if drawn else None


def _index(head: tuple[str, int, str], columns: list[str | None], statement: str) -> Index:
    name, repeats, method = head
    unique = not int(repeats)
    if None not in columns:
        return Index(name=name, unique=unique, columns=tuple(map(str, columns)) if method in ("BTREE", "HASH") else ())
    clauses = [item.clauses[0] for item in CreateTable(statement, "mysql").items if item.column is None]
    parts = next(each.group for each in clauses if any(token.name == name for token in each.tokens))
    return Index(name=name, unique=unique, statement=f"CREATE INDEX i ON t {parts.text}" if parts else None)


def _column(
    prefixes: dict[str, list[int]], name: str, kind: str, nullable: str, extra: str, collation: str | None
) -> SqlColumn:
    return SqlColumn(
        name=name,
        type=kind,
        nullable=nullable == "YES",
        counts_up="auto_increment" in extra,
        choices=string_literals(kind, "mysql") if kind.startswith("enum(") else (),
        collation=None if not collation or EXACT_COLLATION.fullmatch(collation) else collation,
        key_length=min(prefixes[name], default=None),
    )

"""The definition of a SQL table: its columns, constraints and indexes. SQL in it is in its own dialect."""

from collections.abc import Callable, Iterable
from typing import Self

from tablekin.record import Record
from tablekin.schema import ForeignKey

DEFINITION = b"tablekin.definition"


class _Editable(Record):
    def replace(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class SqlColumn(_Editable):
    """A column as its database declares it."""

    name: str
    type: str
    nullable: bool = True
    default: str | None = None
    # What follows the type in its own dialect alone: a collation, an identity, a generating expression.
    clause: str = ""
    counts_up: bool = False
    sequence: str | None = None
    owns_sequence: bool = False
    computed: bool = False
    formula: str | None = None
    choices: tuple[str, ...] = ()
    # Set only if it lets different texts be equal, as `a` and `A`.
    collation: str | None = None
    # How many characters a unique key looks at, if not all.
    key_length: int | None = None

    def without_formula(self) -> Self:
        return self.replace(computed=False, clause="", formula=None)


class UniqueKey(_Editable):
    """A primary key or a UNIQUE constraint."""

    columns: tuple[str, ...]
    name: str | None = None
    # The whole constraint as PostgreSQL prints it, such as `UNIQUE (a) DEFERRABLE`.
    clause: str = ""


class SqlForeignKey(_Editable):
    """A FOREIGN KEY constraint. The schema keeps only its columns and its parent."""

    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]
    name: str | None = None
    actions: str = ""
    # Declared on partitions of the table, which need not be all of them.
    on_partitions: bool = False

    @property
    def foreign_key(self) -> ForeignKey:
        return ForeignKey(columns=self.columns, parent=self.parent, parent_columns=self.parent_columns)


class SqlCheck(_Editable):
    """A CHECK constraint."""

    condition: str
    # Part of a column's type in its own dialect, and a constraint of the table in any other.
    of_type: bool = False
    name: str | None = None
    options: str = ""  # such as NOT VALID


class Index(_Editable):
    """An index that is not part of a constraint."""

    name: str
    unique: bool = False
    # Empty unless the index is on whole columns of all rows; then only the statement can make it again.
    columns: tuple[str, ...] = ()
    statement: str | None = None


class Definition(_Editable):
    """A table as its database defines it. It is saved in models, so its SQL is checked before it runs."""

    dialect: str
    name: str
    # Its schema, if that is the first part of `name`.
    namespace: str | None = None
    columns: tuple[SqlColumn, ...]
    primary_key: UniqueKey | None = None
    unique: tuple[UniqueKey, ...] = ()
    links: tuple[SqlForeignKey, ...] = ()
    checks: tuple[SqlCheck, ...] = ()
    indexes: tuple[Index, ...] = ()
    # PostgreSQL's exclusion constraints and temporal keys, each whole as its `condition`.
    exclusions: tuple[SqlCheck, ...] = ()
    inherits: tuple[str, ...] = ()
    # The database's own CREATE TABLE, where it keeps one that can be run again.
    statement: str | None = None
    # Statements that make the types and sequences which the table uses.
    prerequisites: tuple[str, ...] = ()
    not_carried: tuple[str, ...] = ()

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    def column(self, name: str) -> SqlColumn:
        return next(column for column in self.columns if column.name == name)

    def is_indirect(self, index: Index) -> bool:
        """Whether an index is on expressions, on generated columns or on some of the rows."""
        return not index.columns or any(column.computed and column.name in index.columns for column in self.columns)

    @property
    def constraint_keys(self) -> list[tuple[str, ...]]:
        """The primary key, if any, then the UNIQUE constraints."""
        return [key.columns for key in (self.primary_key, *self.unique) if key]

    @property
    def unique_keys(self) -> list[tuple[str, ...]]:
        indexed = [index.columns for index in self.indexes if index.unique and index.columns]
        return list(dict.fromkeys(self.constraint_keys + indexed))


def link_actions(on_delete: str, on_update: str) -> str:
    actions = {"DELETE": on_delete, "UPDATE": on_update}
    return " ".join(f"ON {event} {action}" for event, action in actions.items() if action != "NO ACTION")


def referenced_column(table: str, column: str, links: Callable[[str], Iterable[SqlForeignKey]]) -> tuple[str, str]:
    """The table and the column at which a chain of foreign keys ends. `links` gives a table's."""
    seen = set()
    while (table, column) not in seen:
        seen.add((table, column))
        if link := next((link for link in links(table) if column in link.columns), None):
            table, column = link.parent, link.parent_columns[link.columns.index(column)]
    return table, column


def parents_first(definitions: Iterable[Definition]) -> tuple[list[Definition], list[tuple[Definition, SqlForeignKey]]]:
    """A topological order of the tables, and the links that point ahead in it because they close a cycle."""
    waiting = {definition.name: definition for definition in definitions}
    order, ahead = [], []

    def open_links(definition: Definition) -> list[SqlForeignKey]:
        return [link for link in definition.links if link.parent in waiting and link.parent != definition.name]

    while waiting:
        chosen = next((each for each in waiting.values() if not open_links(each)), None)
        if chosen is None:
            # Following open links for long enough ends on a cycle.
            chosen = next(iter(waiting.values()))
            for _ in waiting:
                chosen = waiting[open_links(chosen)[0].parent]
        ahead += [(chosen, link) for link in open_links(chosen)]
        order.append(waiting.pop(chosen.name))
    return order, ahead

"""A table as its database defines it. SQL in it is in the definition's own dialect."""

from collections.abc import Iterable

from tablekin.record import Record
from tablekin.schema import ForeignKey

DEFINITION = b"tablekin.definition"


class SqlColumn(Record):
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


class UniqueKey(Record):
    columns: tuple[str, ...]
    name: str | None = None
    # The whole constraint as PostgreSQL prints it, such as `UNIQUE (a) DEFERRABLE`.
    clause: str = ""


class SqlForeignKey(Record):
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


class SqlCheck(Record):
    condition: str
    # Part of a column's type in its own dialect, and a constraint of the table in any other.
    of_type: bool = False
    name: str | None = None
    options: str = ""  # such as NOT VALID


class Index(Record):
    name: str
    unique: bool = False
    # Empty unless the index is on whole columns of all rows; then only the statement can make it again.
    columns: tuple[str, ...] = ()
    statement: str | None = None


class Definition(Record):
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


def parents_first(definitions: Iterable[Definition]) -> tuple[list[Definition], list[tuple[Definition, SqlForeignKey]]]:
    """An order in which to fill the tables, and the links that point ahead in it because they close a cycle."""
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

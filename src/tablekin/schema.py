"""What a database's tables are and how they refer to each other: the content of `schema.yml`."""

import re
from collections.abc import Callable, Collection
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from tablekin.errors import TablekinError
from tablekin.kinds import Kind
from tablekin.ledger import Ledger
from tablekin.record import Record


def read_fraction(given: Any) -> tuple[float, float]:
    """A stretch of the subjects, lined up from 0 to 1: `0.1` is the first tenth, and `0.8:1` the last fifth."""
    ends = given.split(":") if isinstance(given, str) else given if isinstance(given, list | tuple) else [given]
    try:
        start, stop = map(float, ends if len(ends) > 1 else [0, *ends])
    except (TypeError, ValueError):
        start = stop = 0
    if not 0 <= start < stop <= 1:
        raise TablekinError("Expected a share of the subjects such as 0.1, or a range within 0 to 1 such as 0.8:1.")
    return start, stop


Fraction = Annotated[tuple[float, float], BeforeValidator(read_fraction)]


def split_table_name(name: str) -> tuple[str, str]:
    """`sales.orders` is the table `orders` of the database's schema `sales`. Other tables have an empty schema."""
    schema, _, table = name.rpartition(".")
    return schema, table


class ForeignKey(Record):
    """A reference from some columns of a table to a unique key of its parent, or to the id within its primary key."""

    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...] = ()
    enforced: bool = True  # otherwise rows that match no parent are valid, and the output has such rows too


class PolymorphicKey(Record):
    """A reference to a row of one of several tables. The value of `by`, as text, says which."""

    column: str
    by: str
    parents: dict[str, str]


class Subtypes(Record):
    """The tables that hold the further columns of a row, each for some values of `by`, as text.

    There are none where the classes that `by` names all share the row's own table.
    """

    by: str
    tables: dict[str, tuple[str, ...]]


class Generator(Record):
    """What a column's values are made from. It has one of the three."""

    regex: str | None = None
    faker: str | None = None
    value: str | None = None


class TreeColumn(Record):
    """A column that follows from its table's tree. `steps` is a path of counters, and `path` one of values."""

    name: str
    form: Literal["depths", "children", "descendants", "root", "tree number", "left", "right", "steps", "path"]
    start: int = 0  # the first number; of a `path`, how many top levels it leaves out
    of: str | None = None  # the column that a path or a root holds, or within which nested sets count
    by_root: bool = False  # whether nested sets count within each tree
    has_own_step: bool = True
    prefix: str = ""
    separator: str = ""
    suffix: str = ""
    empty: str | None = None  # the path of no steps
    width: int = 0
    alphabet: str = ""


class Closure(Record):
    """A table with a row for each ancestor of each row of a tree."""

    table: str
    ancestor: str
    descendant: str
    distance: str | None = None
    start: int = 0
    has_own: bool = True  # whether a row is its own ancestor


class Tree(Record):
    """How a table stores its tree."""

    key: str
    parent: str | None = None
    columns: tuple[TreeColumn, ...] = ()
    closure: Closure | None = None
    names: tuple[str, ...] = ()  # the columns of paths that no two siblings share


class PartialKey(Record):
    """A key that is unique among the rows where a condition is true, or even where values are missing."""

    columns: tuple[str, ...]
    where: str | None = None
    nulls_equal: bool = False

    @property
    def text(self) -> str:
        among = f" WHERE {self.where}" if self.where else ""
        return f"UNIQUE {'NULLS NOT DISTINCT ' * self.nulls_equal}({', '.join(self.columns)}){among}"


KeyName = tuple[str, tuple[str, ...]]  # the field of the schema that holds a key, and its columns


class TableSchema(Record):
    """One table's entry in a schema. In a declared one, what is outside `model_fields_set` is left to detection."""

    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    entity: tuple[str, ...] = ()
    sort_by: tuple[str, ...] = ()
    unique: tuple[tuple[str, ...], ...] = ()
    partial_keys: tuple[PartialKey, ...] = ()  # a database's; no part of `schema.yml`
    distinct: tuple[tuple[str, str], ...] = ()
    rules: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()  # those of the rules that a database or `derive` gave; no part of `schema.yml`
    ignore_rules: tuple[str, ...] = ()
    synthesize: bool = True
    subject: str | None = None
    protect: bool = True
    drop_invalid_rows: bool = False
    keep_invalid_rows: bool = False
    where: tuple[str, ...] = ()
    fraction: Fraction | None = None
    drop: tuple[str, ...] = ()
    derive: dict[str, str] = {}
    columns: dict[str, Kind] = {}
    leaves: dict[str, Kind] = {}  # what `columns` declared for the parts of documents
    dropped_kinds: dict[str, Kind] = {}  # what `columns` declared for the dropped ones, which expressions may read
    guessed: tuple[KeyName, ...] = ()  # the keys that nobody declared; no part of `schema.yml`
    subject_keys: tuple[tuple[str, ...], ...] = ()  # rows that agree in any of them are one subject
    dropped_foreign_keys: tuple[ForeignKey, ...] = ()  # which may still lead to a subject; no part of `schema.yml`
    polymorphic_keys: tuple[PolymorphicKey, ...] = ()  # in `schema.yml`, among the foreign keys
    public: tuple[str, ...] = ()  # the columns whose rare values may be kept
    keep_common: tuple[str, ...] = ()  # the columns whose labels are kept if enough subjects refer to them
    generate: dict[str, Generator] = {}
    # These are always detected, and no part of `schema.yml`.
    constants: tuple[str, ...] = ()  # the columns that are public if their values would otherwise be invented
    tree: Tree | None = None
    subtypes: Subtypes | None = None
    learn_text: bool = False  # whether free text within its documents is learned; no part of `schema.yml`
    is_proxy: bool = False  # whether its rows were drawn from noisy measurements, and so may break its rules
    # Only a rewritten database has these.
    branches: tuple[str, ...] = ()  # the columns that link the rows of some types only, and so own no families
    host: str | None = None  # the source's table, in whose lists this one's rows are
    side_keys: tuple[tuple[str, ...], ...] = ()  # the foreign keys that never lead to the subject

    def __eq__(self, other: object) -> bool:
        """Where its keys came from is no part of what it says."""
        unsaid = {"guessed": (), "dropped_foreign_keys": (), "constants": ()}
        return isinstance(other, TableSchema) and dict(self) | unsaid == dict(other) | unsaid

    def named_keys(self) -> dict[KeyName, Any]:
        """Every key that rows can break."""
        keys: dict[KeyName, Any] = {("primary_key", self.primary_key): self.primary_key} if self.primary_key else {}
        keys |= {("foreign_keys", key.columns): key for key in self.foreign_keys}
        return keys | {(field, key): key for field in ("unique", "distinct") for key in getattr(self, field)}

    def without_columns(self, names: Collection[str], reads: Callable[[str], bool]) -> dict[str, Any]:
        """The fields that change, as a key goes with any of its columns, and so does SQL that `reads` one."""
        stays = set(names).isdisjoint
        changed = {
            **{name: getattr(self, name) if stays(getattr(self, name)) else () for name in ("primary_key", "entity")},
            **{name: tuple(filter(stays, getattr(self, name))) for name in ("unique", "distinct")},
            **{
                name: tuple(each for each in getattr(self, name) if each not in names)
                for name in ("sort_by", "public", "keep_common")
            },
            **{name: tuple(sql for sql in getattr(self, name) if not reads(sql)) for name in ("rules", "checks")},
            **{
                name: {c: v for c, v in getattr(self, name).items() if c not in names}
                for name in ("columns", "generate")
            },
            "foreign_keys": tuple(key for key in self.foreign_keys if stays(key.columns)),
            "polymorphic_keys": tuple(key for key in self.polymorphic_keys if stays([key.column, key.by])),
            "partial_keys": tuple(
                key for key in self.partial_keys if stays(key.columns) and not reads(key.where or "1")
            ),
        }
        return {name: value for name, value in changed.items() if value != getattr(self, name)}

    def without_keys(self, names: Collection[KeyName]) -> "TableSchema":
        kept = {
            "primary_key": () if ("primary_key", self.primary_key) in names else self.primary_key,
            "foreign_keys": tuple(key for key in self.foreign_keys if ("foreign_keys", key.columns) not in names),
            "unique": tuple(key for key in self.unique if ("unique", key) not in names),
            "distinct": tuple(key for key in self.distinct if ("distinct", key) not in names),
        }
        return self.model_copy(update=kept)

    @property
    def unique_keys(self) -> tuple[tuple[str, ...], ...]:
        return tuple(dict.fromkeys(key for key in (self.primary_key, *self.unique) if key))

    @property
    def foreign_key_columns(self) -> set[str]:
        return {column for key in self.foreign_keys for column in key.columns}

    @property
    def made_up_in_copy(self) -> list[str]:
        """The personal, secret and generated columns of a copied table."""
        made = [column for column, kind in self.columns.items() if kind == Kind.PII or column in self.generate]
        return [] if self.synthesize else made

    @property
    def equations(self) -> dict[str, str]:
        """For each derived column, the rule that says what it is."""
        quoted = {name: name.replace('"', '""') for name in self.derive}
        return {name: f'"{quoted[name]}" = ({sql}' + "\n" * ("--" in sql) + ")" for name, sql in self.derive.items()}


class Schema(Record):
    """The tables of a database, by name."""

    tables: dict[str, TableSchema] = {}
    ledger: Ledger | None = None  # of proxy tables; no part of `schema.yml`

    @property
    def has_language(self) -> bool:
        return any(Kind.LANGUAGE in table.columns.values() for table in self.tables.values())

    def references_to(self, name: str) -> list[tuple[str, ForeignKey]]:
        """The foreign keys that lead to a table, each with the table that has it."""
        keys = [(child, key) for child, table in self.tables.items() for key in table.foreign_keys]
        return [(child, key) for child, key in keys if key.parent == name]

    def identifying_columns(self, name: str) -> set[str]:
        """Those of the table's primary key, and those that foreign keys refer to."""
        return set(self.tables[name].primary_key).union(*(key.parent_columns for _, key in self.references_to(name)))

    def rules_mention(self, column: str, *, but_as_missing: bool = False) -> bool:
        """Whether any table's rule has this word. It may be another table's column."""
        word = re.compile(rf"(?i)(?<!\w){re.escape(column)}(?!\w)" + '(?!"? IS (NOT )?NULL)' * but_as_missing)
        return any(word.search(rule) for table in self.tables.values() for rule in table.rules)

    def ancestors(
        self, name: str, follows: Callable[[str, ForeignKey], bool] = lambda table, key: True
    ) -> dict[str, tuple[ForeignKey, ...]]:
        """The table and all above it, by breadth-first search, each with the shortest path. Earlier keys win ties."""
        paths: dict[str, tuple[ForeignKey, ...]] = {name: ()}
        for table in (queue := [name]):
            for key in self.tables[table].foreign_keys:
                if key.parent not in paths and follows(table, key):
                    paths[key.parent] = (*paths[table], key)
                    queue.append(key.parent)
        return paths

    def constraints(self) -> "Schema":
        """For a database, which would refuse the orphans of a key that is not enforced."""
        tables = {}
        for name, table in self.tables.items():
            table = table.model_copy(update={"foreign_keys": tuple(key for key in table.foreign_keys if key.enforced)})
            is_copied_as_it_is = table.keep_invalid_rows and not table.synthesize
            tables[name] = table.model_copy(update={"primary_key": (), "unique": ()}) if is_copied_as_it_is else table
        return Schema(tables=tables)

    def public(self) -> "Schema":
        """For a model or a report. A row filter may name the very people whom it leaves out."""
        return Schema(tables={name: table.model_copy(update={"where": ()}) for name, table in self.tables.items()})

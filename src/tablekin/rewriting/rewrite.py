"""What a rewrite of one column is, and what it is fitted to."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.expressions.rules.violations import read_rule
from tablekin.ingest.selection.user_sql import mentions
from tablekin.kinds import Kind
from tablekin.privacy import Statistics, ValueStatistics
from tablekin.record import Record
from tablekin.schema import Schema, TableSchema
from tablekin.tables import chunks
from tablekin.tables.keys import Database, plain

SAMPLE_ROWS = 20_000
ENDLESS = 10**9  # children, in a rule
SAME = ""  # the suffix of the part that keeps the column's name


@dataclass(frozen=True)
class Offer:
    """A column that may be rewritten, in the database as the earlier steps have left it."""

    schema: Schema
    tables: Database
    table: str
    column: str
    find_subjects: Callable[[], np.ndarray]
    min_subjects: int
    is_part: bool = False  # of a column of the source
    has_room: bool = True  # for further columns and tables

    @property
    def field(self) -> pa.Field:
        return self.tables[self.table].field(self.column)

    @property
    def kind(self) -> Kind | None:
        """None for a part whose kind is yet to be detected."""
        return self.schema.tables[self.table].columns.get(self.column)

    @cached_property
    def values(self) -> pa.ChunkedArray:
        return plain(self.tables[self.table][self.column])

    @cached_property
    def rows(self) -> np.ndarray:
        """A sample of those that have a value."""
        present = np.flatnonzero(self.values.is_valid().to_numpy())
        return np.sort(np.random.default_rng(0).choice(present, min(len(present), SAMPLE_ROWS), replace=False))

    @cached_property
    def sample(self) -> pa.Array:
        return chunks.take_values(self.values, self.rows).combine_chunks()

    @cached_property
    def real(self) -> ValueStatistics:
        """The gate to the sample."""
        return ValueStatistics(self.sample, self._subjects, self.min_subjects)

    def is_common(self, codes: np.ndarray, size: int, rows: np.ndarray | None = None) -> np.ndarray:
        """For each code, whether enough subjects hold it. `rows` has each one's place in the sample."""
        subjects = self._subjects if rows is None else self._subjects[rows]
        return Statistics(codes, subjects, self.min_subjects).is_common(size)

    @property
    def is_keyed(self) -> bool:
        about = self.schema.tables[self.table]
        return any(self.column in key for key in (*about.unique_keys, *(key.columns for key in about.partial_keys)))

    @property
    def is_linked(self) -> bool:
        """Whether a foreign key has the column, or refers to it."""
        referred = (key.parent_columns for _, key in self.schema.references_to(self.table))
        return any(self.column in key for key in (self.schema.tables[self.table].foreign_key_columns, *referred))

    def is_bound(self) -> bool:
        """Whether a key or a rule reads the column."""
        about, column = self.schema.tables[self.table], self.column
        keys = [*about.distinct, *about.subject_keys, about.entity, about.derive]

        def reads(sql: str) -> bool:
            return any(name == column.casefold() for _, name in mentions(sql))

        def is_kept(rule: str, of: str) -> bool:
            try:
                return bool(read_rule(rule, of, self.schema, self.tables))
            except TablekinError:
                return False

        others = [*about.derive.values(), *(key.where for key in about.partial_keys if key.where)]
        rules = [(rule, name) for name, each in self.schema.tables.items() for rule in each.rules if reads(rule)]
        return (
            self.is_keyed
            or self.is_linked
            or any(column in key for key in keys)
            or any(map(reads, others))
            or any(self.table in self.schema.ancestors(name) and is_kept(rule, name) for rule, name in rules)
        )

    @cached_property
    def _subjects(self) -> np.ndarray:
        return self.find_subjects()[self.rows].astype(np.int64)


class Rewrite(Record):
    """A function from a column to its *parts*, and back. It treats each row by itself.

    A part is named by a suffix to the column's name. The part `SAME` keeps the name, and is drawn before the others.
    A rewrite is stored in the model, so whatever it holds of real values must have passed the gate.
    """

    @classmethod
    @abstractmethod
    def fit(cls, offer: Offer) -> Self | None:
        """None for a column that it is not for, which includes its own parts. Every column is offered: be quick."""

    @abstractmethod
    def forward(self, values: pa.Array, rows: pa.Table) -> pa.Table:
        """The parts, always with the same types. `rows` has the table's other columns. Unfit values become missing."""

    @abstractmethod
    def inverse(self, parts: pa.Table, field: pa.Field, rows: pa.Table) -> pa.Array:
        """Values that can be cast to the field's type, from any parts that can be drawn, and from missing ones."""

    @property
    def reads(self) -> tuple[str, ...]:
        """The other columns that it needs in `rows`."""
        return ()

    @property
    def kinds(self) -> dict[str, Kind]:
        """Of the parts, by suffix. The others are detected."""
        return {}

    def declare(self, table: TableSchema, names: Mapping[str, str]) -> TableSchema:
        """The table's schema with the keys and rules of the parts, which have these names."""
        return table


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def with_rules(table: TableSchema, rules: Iterable[str]) -> TableSchema:
    """As with a CHECK, one that cannot be kept gives only a warning."""
    added = tuple(rules)
    return table.model_copy(update={"rules": table.rules + added, "checks": table.checks + added})


def as_parts(parts: Iterable[tuple[pa.Field, pa.Array]]) -> pa.Table:
    fields, arrays = zip(*parts, strict=True)
    return pa.Table.from_arrays(list(arrays), schema=pa.schema(fields))


def presence(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """True or missing, so that `IS NULL` tests what it did."""
    missing = np.asarray(values.is_null(), bool)
    return pa.array(~missing, mask=missing)


def only(values: pa.Array, kept: np.ndarray) -> pa.Array:
    """The other rows are missing."""
    return values if kept.all() else values.take(pa.array(np.arange(len(kept)), mask=~kept))

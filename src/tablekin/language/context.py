"""What a text's row and its ancestors give it: conditions for the decoder, and values for its masked tokens."""

from collections.abc import Iterator
from functools import cache
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.strings import TEXT
from tablekin.kinds import Kind
from tablekin.planning.plan import Column, Plan
from tablekin.privacy import Statistics
from tablekin.record import Record
from tablekin.schema import ForeignKey
from tablekin.storage.value_formats.texts import is_text
from tablekin.tables import chunks
from tablekin.tables.frames import SUBJECT, find
from tablekin.tables.keys import Database, follow, parent_rows, plain

MOST_LINKS = 2
MOST_CONDITIONS, MOST_LABELS, MOST_BINS = 24, 64, 8
MOST_SLOTS = 60

Format = Literal["whole", "first word", "last word", "cents", "day"]


class Source(Record):
    """A column of the row, or of the ancestor that these keys lead to."""

    path: tuple[ForeignKey, ...] = ()
    column: str


class Condition(Source):
    """A column as a code: one for each common value or bin, one for the other values and one for missing."""

    marks: tuple[float, ...]
    is_binned: bool = False

    @property
    def size(self) -> int:
        return len(self.marks) + 2


class Slot(Source):
    """A column whose value texts mention, in one format."""

    format: Format


class Rows:
    """Some rows of a real or a synthetic table, with the way to their ancestors."""

    def __init__(self, plan: Plan, tables: Database, table: str, rows: np.ndarray) -> None:
        self.plan, self.tables, self.table, self.rows = plan, tables, table, rows
        self._ends = cache(self._follow)

    def about(self, source: Source) -> Column:
        return self.plan.parts[self._table(source.path)].columns[source.column]

    def statistics(self, values: np.ndarray, subjects: np.ndarray) -> Statistics:
        """The table's gate to values of real rows, or of their tokens."""
        return self.plan.parts[self.table].statistics({SUBJECT: subjects}, values)

    def sources(self) -> Iterator[Source]:
        """The nearest first."""
        for table, path in context_tables(self.plan, self.table).items():
            about = self.plan.database_schema.tables[table]
            for column in about.columns:
                if not column.startswith("tablekin:") and column not in about.foreign_key_columns:
                    yield Source(path=path, column=column)

    def values(self, source: Source) -> pa.ChunkedArray:
        rows, column = self._ends(source.path), plain(self.tables[self._table(source.path)][source.column])
        known = chunks.take_values(column, rows[rows >= 0])
        return known.take(pa.array(np.cumsum(rows >= 0) - 1, mask=rows < 0))

    def numbers(self, source: Source) -> np.ndarray:
        return self.about(source).numbering.numbers(self.values(source))

    def codes(self, conditions: tuple[Condition, ...], first: int) -> np.ndarray:
        """[rows, MOST_CONDITIONS]"""
        codes = np.zeros((len(self.rows), MOST_CONDITIONS), np.int32)
        for at, each in enumerate(conditions):
            numbers, marks = self.numbers(each), np.array(each.marks)
            cells = (
                np.searchsorted(marks, numbers, "right") if each.is_binned else find(marks, numbers) % (each.size - 1)
            )
            codes[:, at], first = first + np.where(np.isnan(numbers), each.size - 1, cells), first + each.size
        return codes

    def written(self, slot: Slot) -> pa.Array:
        values = self.values(slot).combine_chunks()
        if slot.format == "cents":
            values = pc.round(values.cast(pa.float64()), 2).cast(pa.decimal128(38, 2), safe=False)
        texts = values.cast(TEXT)
        if slot.format == "day":
            return pc.utf8_slice_codeunits(texts, 0, len("2000-01-01"))
        others = {"first word": r"(?s)\s.*", "last word": r"(?s).*\s"}.get(slot.format)
        return pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), others, "") if others else texts

    def _table(self, path: tuple[ForeignKey, ...]) -> str:
        return path[-1].parent if path else self.table

    def _follow(self, path: tuple[ForeignKey, ...]) -> np.ndarray:
        if not path:
            return self.rows
        child, parent = (self.tables[self._table(each)] for each in (path[:-1], path))
        return follow(self._ends(path[:-1]), parent_rows(child, parent, path[-1]))


def context_tables(plan: Plan, table: str) -> dict[str, tuple[ForeignKey, ...]]:
    return {name: path for name, path in plan.database_schema.ancestors(table).items() if len(path) <= MOST_LINKS}


def fit_conditions(rows: Rows, subjects: np.ndarray) -> tuple[Condition, ...]:
    found: list[Condition] = []
    for source in (source for source in rows.sources() if rows.about(source).kind.is_learned):
        statistics = rows.statistics(rows.numbers(source), subjects).present()
        if len(found) == MOST_CONDITIONS or not statistics.has_enough_subjects():
            continue
        if is_binned := rows.about(source).kind.is_ordered and statistics.distinct > 2 * MOST_BINS:
            marks = statistics.quantile_borders(MOST_BINS)
        else:
            frequent = statistics.frequent()
            marks = np.sort(frequent.values[np.argsort(-frequent.rows, kind="stable")[:MOST_LABELS]])
        if len(marks):
            found.append(Condition(**dict(source), marks=marks.tolist(), is_binned=is_binned))
    return tuple(found)


def possible_slots(rows: Rows) -> list[Slot]:
    """Personal data first. A label is not among them, as the decoder learns to write a common one by itself."""
    found: list[tuple[bool, Slot]] = []
    for source in rows.sources():
        kind, type = rows.about(source).kind, rows.values(source).type
        formats: tuple[Format, ...] = ()
        if is_text(type) and kind in (Kind.PII, Kind.ID, Kind.TEXT):
            formats = ("whole", "first word", "last word") if kind == Kind.PII else ("whole",)
        elif pa.types.is_floating(type) or pa.types.is_decimal(type):
            formats = ("cents",)
        elif pa.types.is_integer(type) or pa.types.is_date(type) or pa.types.is_timestamp(type):
            formats = ("whole",) if pa.types.is_integer(type) else ("day",)
        found += [(kind != Kind.PII, Slot(**dict(source), format=each)) for each in formats]
    return [slot for _, slot in sorted(found, key=lambda each: each[0])[:MOST_SLOTS]]

"""The learned texts of a sampled database. `restore` takes them in the place of their columns' stand-ins.

A text that breaks a unique key or a rule is drawn again a few times, and then leaves its cell to the stand-in.
"""

import logging
from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin import language
from tablekin.columns.fakers.strings import TEXT
from tablekin.errors import TablekinError
from tablekin.expressions.rules.violations import broken_rows, read_rule
from tablekin.ingest.selection.user_sql import mentions
from tablekin.language.context import Rows, context_tables
from tablekin.language.model import TextTable
from tablekin.progress import Advance, progress
from tablekin.sampling.output.inverse import Sampled, flattened, restored
from tablekin.sampling.output.recipes import RecipeReader
from tablekin.sampling.output.values import GIVEN, ValueReader
from tablekin.seeds import derive_seed
from tablekin.storage.value_formats.value_types import max_length, value_type
from tablekin.tables import chunks
from tablekin.tables.frames import find
from tablekin.tables.keys import Database, plain, positions, repeats

logger = logging.getLogger(__name__)

TRIES = 4
MANY_LEFT = 0.01  # of a column's texts


def write_texts(
    sampled: Mapping[str, Sampled],
    model: language.LanguageModel,
    read: ValueReader,
    copied: Database,
    device: str,
    among: Collection[str] | None = None,
) -> Database:
    """For each table with texts, or each `among` these, those columns in the order of its sampled rows."""
    plan, flat = read.plan, flattened(sampled)
    written = [each for each in model.config.lexicon.tables if each.name in (flat if among is None else among)]
    needed = {name for each in written for name in context_tables(plan, each.name)}
    recipes = RecipeReader(read, flat, copied)
    tables = {name: copied[name] if name in copied else restored(name, recipes, is_sorted=False) for name in needed}
    writer, texts = language.Writer(model, device) if written else None, dict[str, dict[str, pa.ChunkedArray]]()
    for table in (table for table in written if len(flat[table.name])):
        assert writer
        numbers = {column.name: _ordinals(flat[table.name], column.name) for column in table.columns}
        drawn = _Drawing(writer, table, tables, read).run(np.column_stack([*map(_is_first, numbers.values())]))
        for (column, ordinals), values in zip(numbers.items(), drawn, strict=True):
            distinct, firsts = np.unique(ordinals, return_index=True)
            for name, other in _sharing(read, table.name, column, flat):
                rows = np.append(firsts, -1)[find(distinct, _ordinals(flat[name], other))]
                is_own = np.array_equal(rows[rows >= 0], np.flatnonzero(rows >= 0)) and name == table.name
                texts.setdefault(name, {})[other] = values if is_own else values.take(pa.array(rows, mask=rows < 0))
    return {name: pa.table(columns) for name, columns in texts.items()}


class _Drawing:
    """The writing of one table's texts."""

    def __init__(self, writer: "language.Writer", table: TextTable, tables: Database, read: ValueReader) -> None:
        self.writer, self.table, self.tables, self.plan, self.seed = writer, table, tables, read.plan, read.seed
        self.name, self.columns = table.name, [column.name for column in table.columns]

    def run(self, wanted: np.ndarray) -> list[pa.ChunkedArray]:
        with progress(f"Writing the text of {self.name}", len(wanted)) as advance:
            texts, refused = self._draw(wanted, 0, advance), wanted
        for attempt in range(1, TRIES + 1):
            if not (refused := wanted & np.column_stack([*map(self._refused, self.columns, texts)])).any():
                break
            again = self._draw(refused & (attempt < TRIES), attempt, lambda _: None)
            texts = [pc.if_else(refused[:, at], again[at], texts[at]) for at in range(len(texts))]
        for column, left, all_ in zip(self.columns, refused.sum(0), wanted.sum(0), strict=True):
            if left > MANY_LEFT * all_:
                logger.warning(
                    "Column %r of table %r has %d stand-ins among its texts, as the drawn ones broke a key or a rule.",
                    *(column, self.name, left),
                )
        return texts

    def _draw(self, wanted: np.ndarray, attempt: int, advance: Advance) -> list[pa.ChunkedArray]:
        def piece(span: slice) -> pa.Table:
            has_any = np.asarray(wanted[span].any(1))
            if not has_any.any():
                return pa.table({name: pa.nulls(len(has_any), TEXT) for name in self.columns})
            rows = Rows(self.plan, self.tables, self.name, positions(span)[has_any])
            seed = derive_seed(self.seed, self.name, "text", attempt, span.start)
            texts = self.writer.write(self.table, rows, wanted[span][has_any], seed, advance)
            places = pa.array(has_any.cumsum() - 1, mask=~has_any)
            return pa.table(
                [self._fitted(name, each).take(places) for name, each in zip(self.columns, texts, strict=True)],
                self.columns,
            )

        return chunks.spool(map(piece, chunks.spans(len(wanted), 4 * chunks.COLUMNS))).columns

    def _fitted(self, column: str, texts: pa.Array) -> pa.Array:
        """Cut after a word, where what was filled in has made a text too long."""
        field = self.tables[self.name].field(column)
        if limit := max_length(field):
            cut = pc.replace_substring_regex(pc.utf8_slice_codeunits(texts, 0, limit), r"\s+\S*$", "")
            return pc.if_else(pc.greater(pc.utf8_length(texts), limit), cut, texts)
        return texts

    def _refused(self, column: str, texts: pa.ChunkedArray) -> np.ndarray:
        schema, table = self.plan.database_schema, self.tables[self.name]
        about, refused = schema.tables[self.name], np.zeros(len(texts), bool)
        keys = [key for key in (*about.unique_keys, *(each.columns for each in about.partial_keys)) if column in key]
        rules = [rule for rule in about.rules if any(name == column.casefold() for _, name in mentions(rule))]
        if most := value_type(table.field(column)).most_bytes:
            refused |= pc.greater(pc.binary_length(texts), most).fill_null(False).to_numpy()
        if keys or rules:
            texts = pc.coalesce(texts, plain(table[column]).cast(TEXT))
        for key in keys:  # a database may not tell upper from lower case
            refused |= repeats([pc.utf8_lower(texts) if name == column else table[name] for name in key])
        for rule in rules:
            tables = self.tables | {self.name: table.set_column(table.column_names.index(column), column, texts)}
            try:
                refused |= broken_rows(read_rule(rule, self.name, schema, tables), self.name, tables)
            except TablekinError:  # planning has said so
                continue
        return refused


def _ordinals(sampled: pa.Table, column: str) -> np.ndarray:
    """Missing where the row has no text, or has one that was given."""
    numbers = sampled[column].to_numpy()
    return (
        np.where(sampled[GIVEN + column].is_valid(), np.nan, numbers)
        if GIVEN + column in sampled.column_names
        else numbers
    )


def _is_first(ordinals: np.ndarray) -> np.ndarray:
    """The rows of an entity share a text."""
    is_first = np.zeros(len(ordinals), bool)
    is_first[np.unique(ordinals, return_index=True)[1]] = True
    return is_first & ~np.isnan(ordinals)


def _sharing(read: ValueReader, table: str, column: str, tables: Collection[str]) -> list[tuple[str, str]]:
    """The column, and those that copy it."""
    parts = read.plan.parts
    origin = parts[table].columns[column].origin
    return [(name, other) for name in tables for other, about in parts[name].columns.items() if about.origin == origin]

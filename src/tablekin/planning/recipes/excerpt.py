"""Some rows of a real table with their parents' values. Each foreign key that is followed costs one join."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property

import numpy as np
import pyarrow as pa

from tablekin.columns.fakers import FakedColumn
from tablekin.columns.fakers.pools import FALLBACK_LOCALE
from tablekin.expressions import ColumnRef
from tablekin.ingest import subject_rows
from tablekin.kinds import Kind
from tablekin.privacy import ValueStatistics
from tablekin.schema import ForeignKey, Schema
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.texts import is_text
from tablekin.storage.value_formats.value_types import notation
from tablekin.tables import chunks
from tablekin.tables.keys import Database, parent_rows, plain, plain_type

ROWS = 3000
Path = tuple[ForeignKey, ...]
Gate = Callable[[pa.ChunkedArray, np.ndarray], ValueStatistics]  # to values with their subjects


class Excerpt:
    """A random sample of a table's rows."""

    def __init__(self, table: str, schema: Schema, tables: Database, gate: Gate, locale: str = FALLBACK_LOCALE) -> None:
        self.table, self.schema, self.tables, self.gate, self.locale = table, schema, tables, gate, locale
        size = len(tables[table])
        self._rows: dict[Path, np.ndarray] = {(): np.random.default_rng(0).choice(size, min(size, ROWS), False)}
        self._values: dict[ColumnRef, pa.Array] = {}
        self._whole = cache(lambda ref: self._gate(ref, self.values(ref)))
        self.columns = cache(lambda path=(): dict.fromkeys(self._plain_columns(path)))

    def _plain_columns(self, path: Path = ()) -> Iterator[ColumnRef]:
        """The plain texts, whole numbers, flags and dates of the table or of an ancestor."""
        for name in self.schema.tables[path[-1].parent if path else self.table].columns:
            field = self.field(ref := ColumnRef(column=name, path=path))
            type = plain_type(field.type)
            is_plain = not (
                notation(field) or field_metadata.is_json(field) or field_metadata.get(field, field_metadata.DERIVED)
            )
            tests = (is_text, pa.types.is_integer, pa.types.is_boolean, pa.types.is_date, pa.types.is_timestamp)
            if (is_plain or notation(field) == "enum") and any(test(type) for test in tests):
                yield ref

    def field(self, ref: ColumnRef) -> pa.Field:
        return self.tables[ref.table_from(self.table)].field(ref.column)

    def kind(self, ref: ColumnRef) -> Kind:
        return self.schema.tables[ref.table_from(self.table)].columns[ref.column]

    def values(self, ref: ColumnRef) -> pa.Array:
        if ref not in self._values:
            rows, column = self._parents(ref.path), self.tables[ref.table_from(self.table)][ref.column]
            found = plain(chunks.take_values(column, rows[rows >= 0])).combine_chunks()
            self._values[ref] = found.take(pa.array(np.cumsum(rows >= 0) - 1, mask=rows < 0))
        return self._values[ref]

    def faked(self, ref: ColumnRef, values: pa.Array | None = None) -> FakedColumn:
        """The gate to a column, or to these values of each row under its name."""
        return self._whole(ref) if values is None else self._gate(ref, values)

    def _gate(self, ref: ColumnRef, values: pa.Array) -> FakedColumn:
        real = self.gate(pa.chunked_array([values]), self._subjects)
        return FakedColumn.of(ref.table_from(self.table), self.field(ref), real, False, self.locale)

    @cached_property
    def _subjects(self) -> np.ndarray:
        return np.asarray(subject_rows(self.schema, self.tables, self.table)[self._rows[()]], np.int64)

    def _parents(self, path: Path) -> np.ndarray:
        if path not in self._rows:
            *above, key = path
            rows = self._parents(tuple(above))
            children = self.tables[above[-1].parent if above else self.table].select(list(key.columns))
            found = np.full(len(rows), -1)
            found[rows >= 0] = parent_rows(chunks.take(children, rows[rows >= 0]), self.tables[key.parent], key)
            self._rows[path] = found
        return self._rows[path]

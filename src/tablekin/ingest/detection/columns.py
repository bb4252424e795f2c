"""Facts about a column, each worked out once: from one count of its values, or from a sample of the distinct ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.ingest.detection.names import ID_WORDS, Name
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.texts import is_text
from tablekin.storage.value_formats.value_types import OPAQUE, notation
from tablekin.tables import chunks
from tablekin.tables.keys import cast, plain, repeats
from tablekin.tables.value_counts import value_counts

Form = Literal["integer", "fraction", "text", "moment", "span", "boolean", "uuid", "opaque", "empty"]

SAMPLED_VALUES = 200
SEARCHED_VALUES = 100_000
UUID_BYTES = 16
UUID = r"(?i)\{?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?"


@dataclass(frozen=True, eq=False)
class SourceColumn:
    """A column of the source, with the facts that detection reads. `name` is its `header` as words."""

    table: str
    position: int
    field: pa.Field
    name: Name
    stored: pa.ChunkedArray

    @property
    def header(self) -> str:
        return self.field.name

    @cached_property
    def values(self) -> pa.ChunkedArray:
        return plain(self.stored)

    @cached_property
    def notation(self) -> str:
        """That of its SQL type, if its values are text that must follow one."""
        return notation(self.field)

    @cached_property
    def form(self) -> Form:
        """Whole numbers count as integers however they are stored, since a gap turns a DataFrame's ids into floats."""
        stored, types = self.values.type, pa.types
        if field_metadata.is_json(self.field) or self.notation in OPAQUE:
            return "opaque"
        if types.is_floating(stored) or types.is_decimal(stored):
            return "integer" if self.present and _integers(self.values) is not None else "fraction"
        tests: dict[Form, bool] = {
            "integer": types.is_integer(stored),
            "text": is_text(stored),
            "moment": types.is_date(stored) or types.is_timestamp(stored),
            "span": types.is_time(stored) or types.is_duration(stored),
            "boolean": types.is_boolean(stored),
            "uuid": self.field.type == pa.uuid() or self._is_binary_id(),
            "empty": types.is_null(stored),
        }
        return next((form for form, holds in tests.items() if holds), "opaque")

    def _is_binary_id(self) -> bool:
        """UUIDs as MySQL stores them."""
        stored = self.values.type
        if self.name.marker not in ID_WORDS or stored not in (pa.binary(), pa.large_binary(), pa.binary(UUID_BYTES)):
            return False
        return bool(pc.all(pc.equal(chunks.transform(pc.binary_length, self.values), UUID_BYTES)).as_py())

    @property
    def present(self) -> int:
        return len(self.values) - self.values.null_count

    @property
    def complete(self) -> bool:
        return self.present == len(self.values) > 0

    @cached_property
    def _value_counts(self) -> tuple[pa.ChunkedArray, np.ndarray]:
        if pa.types.is_nested(self.values.type) or not self.present:
            return pa.chunked_array([], pa.string()), np.zeros(0, np.int64)
        return value_counts(self.values)

    @property
    def distinct(self) -> pa.ChunkedArray:
        return self._value_counts[0]

    @property
    def counts(self) -> np.ndarray:
        return self._value_counts[1]

    @property
    def distinct_ratio(self) -> float:
        """Distinct values per row that has one."""
        return len(self.distinct) / max(self.present, 1)

    @property
    def repeats(self) -> bool:
        return len(self.distinct) < self.present

    @cached_property
    def integers(self) -> np.ndarray | None:
        """The distinct values, sorted, if all are whole numbers or are written as such."""
        whole = _integers(self.distinct) if self.form in ("integer", "text") and self.present else None
        if whole is None:
            return None
        values = np.concatenate([chunk.to_numpy() for chunk in whole.chunks])
        values.sort()
        return chunks.spill_to_disk(values)

    @cached_property
    def texts(self) -> pa.ChunkedArray:
        """The distinct values as text, in which a key compares across types."""
        if self.form in ("uuid", "opaque"):
            return chunks.transform(_hexadecimal, self.distinct if self.form == "uuid" else self.distinct[:0])
        whole = _integers(self.distinct) if self.form == "integer" else None
        return cast(self.distinct if whole is None else whole, pa.large_string())

    @cached_property
    def sample(self) -> list[str]:
        """Some distinct values as text, from all over the column, without blanks."""
        if not len(self.distinct):
            return []
        spread = np.linspace(0, len(self.distinct) - 1, min(len(self.distinct), SAMPLED_VALUES)).astype(int)
        few = SourceColumn(self.table, 0, self.field, self.name, chunks.take_values(self.distinct, spread))
        return [text for text in few.texts.to_pylist() if text.strip()]

    def share(self, *patterns: str) -> float:
        """The share of sampled values that match each of these regular expressions as a whole."""
        texts = pa.array(self.sample, pa.string())
        matches = (pc.match_substring_regex(texts, f"^\\s*(?:{pattern})\\s*$") for pattern in patterns)
        return pc.mean(reduce(pc.and_, matches)).as_py() or 0

    def holds(self, pattern: str) -> bool:
        """Whether a regular expression is found in any of the first `SEARCHED_VALUES` distinct values."""
        return bool(pc.any(pc.match_substring_regex(self.texts[:SEARCHED_VALUES], pattern)).as_py())

    @cached_property
    def is_uuid(self) -> bool:
        return self.form == "uuid" or (self.form == "text" and self.share(UUID) > 0.9)


def columns_of(name: str, table: pa.Table) -> dict[str, SourceColumn]:
    named = enumerate(zip(table.schema, Name.of_columns(table.column_names), table.columns, strict=True))
    return {
        field.name: SourceColumn(name, position, field, words, values) for position, (field, words, values) in named
    }


def unique_together(columns: Sequence[SourceColumn]) -> bool:
    """Whether no complete combination of values repeats."""
    if len(columns) == 1:
        return not columns[0].repeats
    size = len(columns[0].values)
    stages = sorted({min(2_000, size), min(chunks.ROWS, size), size})  # most fail early
    return not any(repeats([column.values[:rows] for column in columns]).any() for rows in stages)


def expected_repeats(columns: Sequence[SourceColumn]) -> float:
    """The pairs of rows that would agree in all these columns if they were independent: the evidence for a key."""
    pairs = math.comb(min(column.present for column in columns), 2)
    chances = [
        float(column.counts @ column.counts - column.counts.sum()) / 2 / max(math.comb(column.present, 2), 1)
        for column in columns
    ]
    return pairs * math.prod(chances)


def _hexadecimal(values: pa.ChunkedArray) -> pa.Array:
    return pa.array([value.hex() for value in values.to_pylist()], pa.large_string())


def _integers(values: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        return cast(values, pa.int64())
    except pa.ArrowInvalid:
        return None

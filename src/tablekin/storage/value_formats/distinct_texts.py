"""Runs a reader on the distinct texts of a column, in bounded memory, and gives each row its value."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.storage.value_formats.reading import AmbiguousError, Reading
from tablekin.tables import chunks

WITNESSES = 2_000

Read = Callable[[pa.Array], Reading | None]
Outcome = Reading | AmbiguousError | None


class _DissentError(Exception):
    """A piece of a long column that a reader takes differently from the witnesses."""

    def __init__(self, texts: pa.Array) -> None:
        self.texts = texts


@dataclass(frozen=True)
class ShortColumn:
    """A column with so few distinct texts that a reader sees them all at once."""

    texts: pa.ChunkedArray
    stored: pa.Array  # the distinct texts that stand for a value
    trimmed: pa.Array

    def read(self, read: Read) -> Reading | None:
        if not (reading := read(self.trimmed) if len(self.trimmed) else None):
            return None
        distinct, values = self.stored.cast(self.texts.type), reading.values
        return replace(
            reading, values=chunks.transform(lambda piece: values.take(pc.index_in(piece, distinct)), self.texts)
        )


@dataclass(frozen=True)
class LongColumn:
    """A column with too many distinct texts to show at once.

    A reader decides from all that it sees. So it sees each piece together with some *witnesses*: a sample, and one
    text of every shape. A piece that changes its mind joins the witnesses, and the reading starts over.
    """

    texts: pa.ChunkedArray
    # Of some texts, the distinct ones that stand for a value: as stored, and trimmed.
    present: Callable[[pa.ChunkedArray], tuple[pa.Array, pa.Array]]

    def read(self, read: Read) -> Reading | None:
        witnesses = self._witnesses
        while outcome := _outcome(read, witnesses):
            try:
                values = chunks.spool_column(self._values(read, witnesses, outcome))
            except _DissentError as dissent:
                witnesses = pa.concat_arrays([witnesses, dissent.texts])
                continue
            if isinstance(outcome, AmbiguousError):
                raise outcome
            return replace(outcome, values=values)
        return None

    def first_unreadable(self, readable: Callable[[pa.Array], bool]) -> pa.ChunkedArray:
        """The column's start, and the first piece that cannot be read along with that."""
        start = self.texts[:0]
        for span in chunks.spans(len(self.texts)):
            both = pa.chunked_array([*start.chunks, *self.texts[span].chunks], self.texts.type)
            if len(present := self.present(both)[1]):
                if not readable(present):
                    return both
                start = start if len(start) else both
        return self.texts

    @cached_property
    def _witnesses(self) -> pa.Array:
        spread = np.linspace(0, len(self.texts) - 1, min(WITNESSES, chunks.piece_rows(1))).astype(int)
        examples = pa.array([], self.texts.type)
        for span in chunks.spans(len(self.texts)):
            texts = shapes = pa.concat_arrays([examples, *self.texts[span].chunks])
            for digit in "123456789":
                shapes = pc.replace_substring(shapes, digit, "0")
            examples = texts.take(np.unique(shapes.dictionary_encode().indices.fill_null(-1), return_index=True)[1])
            if len(examples) > WITNESSES:
                break
        return self.present(pa.chunked_array([*chunks.take_values(self.texts, spread).chunks, examples]))[1]

    def _values(self, read: Read, witnesses: pa.Array, expected: Outcome) -> Iterator[pa.Array]:
        for span in chunks.spans(len(self.texts)):
            stored, trimmed = self.present(piece := self.texts[span])
            found = _outcome(read, pa.concat_arrays([witnesses, trimmed]))
            if _verdict(found) != _verdict(expected):
                raise _DissentError(trimmed)
            if isinstance(found, Reading) and isinstance(expected, Reading):
                values = found.values[len(witnesses) :].cast(expected.values.type)
                yield values.take(pc.index_in(piece, stored.cast(piece.type)).combine_chunks())
            else:
                yield pa.nulls(len(piece))


def _outcome(read: Read, texts: pa.Array) -> Outcome:
    try:
        return read(texts) if len(texts) else None
    except AmbiguousError as doubt:
        return doubt


def _verdict(outcome: Outcome) -> object:
    """What all pieces must agree on. The commonest offset from UTC may change with the season."""
    if not isinstance(outcome, Reading):
        return type(outcome)
    kind = outcome.values.type
    return pa.timestamp(kind.unit, "UTC") if getattr(kind, "tz", None) else kind, outcome.proves

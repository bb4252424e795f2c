"""Dates, years and amounts that a document holds as strings, read as a source's own columns are."""

from collections.abc import Mapping
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.errors import TablekinError
from tablekin.kinds import Kind
from tablekin.rewriting.rewrite import SAME, Offer, Rewrite, as_parts, only, quoted, with_rules
from tablekin.rewriting.stored import field_of, plain_like, stored
from tablekin.schema import TableSchema
from tablekin.storage import value_formats
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.numbers import NumberStyle
from tablekin.storage.value_formats.spelling import Spelling
from tablekin.storage.value_formats.texts import MISSING, is_text, matches
from tablekin.storage.value_formats.value_types import notation

VALUE, BLANK = "value", "blank"
MEASURE = r"-?\d+\.\d+|(1[89]|20)\d\d"  # or a year; other whole numbers in a string are more likely codes


class Spelled(Rewrite):
    """Text that stands for another type. With a `blank`, the part that keeps the name says which rows have that."""

    form: Literal["spelled"] = "spelled"
    typed: str  # the field, with its spelling
    blank: str | None = None

    @classmethod
    def fit(cls, offer: Offer) -> Self | None:
        if offer.kind or not is_text(offer.field.type) or notation(offer.field) or not len(offer.sample):
            return None
        is_blank = matches(offer.sample, MISSING)
        texts = offer.sample.filter(~is_blank)
        kinds = {SAME: Kind.NUMERICAL} if matches(texts, MEASURE).all() else {}
        try:
            typed = value_formats.parse(offer.table, pa.table({SAME: texts}), kinds, ReadSettings())
        except TablekinError:  # it can be read in two ways
            return None
        spelling = field_metadata.load(typed.field(0), field_metadata.SPELLING, Spelling)
        style = spelling and spelling.style
        if not (len(texts) and style) or typed[0].null_count or (isinstance(style, NumberStyle) and style.markers):
            return None
        blanks = offer.real.where(lambda values: matches(values, MISSING)).examples.frequent(str)
        fitted = cls(typed=stored(typed.field(0).with_nullable(True)), blank=next(iter(blanks), None))
        pieces = (piece for piece in offer.values.chunks if len(offer.values) - offer.values.null_count > len(is_blank))
        read = (read_like(only(each, ~matches(each, MISSING)), field_of(fitted.typed)) for each in pieces)
        return fitted if all(each is not None for each in read) else None

    @property
    def kinds(self) -> dict[str, Kind]:
        return {} if self.blank is None else {SAME: Kind.CATEGORICAL}

    def declare(self, table: TableSchema, names: Mapping[str, str]) -> TableSchema:
        if self.blank is None:
            return table
        which, value = map(quoted, names.values())
        return with_rules(table, [f"({value} IS NOT NULL) = COALESCE({which} = '{VALUE}', FALSE)"])

    def forward(self, values: pa.Array, rows: pa.Table) -> pa.Table:
        field, is_blank = field_of(self.typed), matches(values, MISSING)
        typed = read_like(only(values, ~is_blank), field)
        typed = pa.nulls(len(values), field.type) if typed is None else typed
        if self.blank is None:
            return as_parts([(field, typed)])
        which = only(pa.array(np.where(is_blank, BLANK, VALUE)), is_blank | np.asarray(typed.is_valid(), bool))
        return as_parts(
            [(pa.field(SAME, pa.string()), which.cast(pa.string())), (field.with_name(f" ({VALUE})"), typed)]
        )

    def inverse(self, parts: pa.Table, field: pa.Field, rows: pa.Table) -> pa.Array:
        typed = as_parts([(field_of(self.typed), parts.columns[-1])])
        texts = value_formats.spell(typed)[0].combine_chunks()
        return (
            texts
            if self.blank is None
            else pc.if_else(pc.equal(parts[SAME].combine_chunks(), BLANK), self.blank, texts)
        )


def read_like(texts: pa.Array, field: pa.Field) -> pa.Array | None:
    try:
        typed = value_formats.parse_like("", pa.table({field.name: texts}), pa.schema([field]), ReadSettings())
    except TablekinError:
        return None
    return plain_like(typed[0], field)

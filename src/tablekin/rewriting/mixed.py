"""Text that is a number or a date in some rows and a word in others, as a label and that value."""

import logging
from collections.abc import Mapping
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.ingest.detection.kinds import PLAIN_NUMBER, dates_among
from tablekin.kinds import Kind
from tablekin.rewriting.rewrite import SAME, Offer, Rewrite, as_parts, only, quoted, with_rules
from tablekin.rewriting.spelled import read_like
from tablekin.rewriting.stored import field_of, stored
from tablekin.schema import TableSchema
from tablekin.storage.value_formats import spell
from tablekin.storage.value_formats.dates import are_dates
from tablekin.storage.value_formats.numbers import NumberStyle
from tablekin.storage.value_formats.spelling import tagged_style
from tablekin.storage.value_formats.texts import is_text, lengths, matches

logger = logging.getLogger(__name__)

NUMBER, DATE = "(number)", "(date)"  # the labels of the rows that have one
PART, DATE_PART = f" {NUMBER}", f" {DATE}"


class Mixed(Rewrite):
    """The part that keeps the name has the words."""

    form: Literal["mixed"] = "mixed"
    style: NumberStyle

    @classmethod
    def fit(cls, offer: Offer) -> Self | None:
        if offer.kind != Kind.MIXED or not is_text(offer.values.type):
            return None
        if offer.is_keyed or offer.is_linked:  # all its numbers would be one label to the key
            logger.warning("Column %r of table %r is made up, as a key reads it.", offer.column, offer.table)
            return None
        numbers = pc.utf8_trim_whitespace(offer.sample.filter(matches(offer.sample, rf"\s*{PLAIN_NUMBER}\s*")))
        mark = max(".,", key=lambda each: matches(numbers, f".*[{each}].*").sum())
        places = lengths(pc.replace_substring_regex(numbers, r"^[^.,]*[.,]?", ""))
        return cls(style=NumberStyle(of="number", mark=mark, least_places=min(places.tolist(), default=0)))

    @property
    def kinds(self) -> dict[str, Kind]:
        return {SAME: Kind.CATEGORICAL, PART: Kind.NUMERICAL}

    def declare(self, table: TableSchema, names: Mapping[str, str]) -> TableSchema:
        return _with_label_rule(table, names, NUMBER)

    def forward(self, values: pa.Array, rows: pa.Table) -> pa.Table:
        texts = pc.utf8_trim_whitespace(values)
        is_number = matches(texts, PLAIN_NUMBER.replace("[.,]", f"[{self.style.mark}]"))
        numbers = pc.replace_substring(only(texts, is_number), ",", ".").cast(pa.float64())
        words = pc.if_else(is_number, pa.scalar(NUMBER, values.type), values)
        return as_parts([(pa.field(SAME, words.type), words), (pa.field(PART, numbers.type), numbers)])

    def inverse(self, parts: pa.Table, field: pa.Field, rows: pa.Table) -> pa.Array:
        words, numbers = parts[SAME].combine_chunks(), parts[PART].combine_chunks()
        is_number = np.asarray(pc.equal(words, NUMBER).fill_null(False), bool)
        return pc.if_else(is_number, self.style.write(numbers.fill_null(0)).cast(words.type), words)


class Dated(Rewrite):
    """The part that keeps the name has the words, such as `present`, and the dates that are mistyped."""

    form: Literal["dated"] = "dated"
    typed: str  # the field of the dates, with its spelling
    patterns: tuple[str, ...]

    @classmethod
    def fit(cls, offer: Offer) -> Self | None:
        if offer.kind != Kind.MIXED or not is_text(offer.values.type) or offer.is_keyed or offer.is_linked:
            return None
        if not (found := dates_among(offer.table, offer.column, pc.unique(offer.sample))):
            return None
        field, patterns = found
        return cls(typed=stored(field.with_name(DATE_PART).with_nullable(True)), patterns=patterns)

    @property
    def kinds(self) -> dict[str, Kind]:
        is_tagged = tagged_style(field_of(self.typed))  # then `Moments` has yet to take it apart
        return {SAME: Kind.CATEGORICAL} | ({} if is_tagged else {DATE_PART: Kind.DATETIME})

    def declare(self, table: TableSchema, names: Mapping[str, str]) -> TableSchema:
        return _with_label_rule(table, names, DATE)

    def forward(self, values: pa.Array, rows: pa.Table) -> pa.Table:
        field, texts = field_of(self.typed), pc.utf8_trim_whitespace(values)
        dates = read_like(only(texts, are_dates(texts, self.patterns)), field)
        dates = pa.nulls(len(values), field.type) if dates is None else dates
        words = pc.if_else(dates.is_valid(), pa.scalar(DATE, values.type), values)
        return as_parts([(pa.field(SAME, words.type), words), (field, dates)])

    def inverse(self, parts: pa.Table, field: pa.Field, rows: pa.Table) -> pa.Array:
        words, dates = parts[SAME].combine_chunks(), spell(as_parts([(field_of(self.typed), parts[DATE_PART])]))[0]
        return pc.if_else(pc.equal(words, DATE), dates.combine_chunks().cast(words.type), words)


def _with_label_rule(table: TableSchema, names: Mapping[str, str], label: str) -> TableSchema:
    word, value = map(quoted, names.values())
    return with_rules(table, [f"({value} IS NOT NULL) = COALESCE({word} = '{label}', FALSE)"])

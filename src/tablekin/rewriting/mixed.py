"""Text that is a number in some rows and a word in others, as a label and a number."""

import logging
from collections.abc import Mapping
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.ingest.detection.kinds import PLAIN_NUMBER
from tablekin.kinds import Kind
from tablekin.rewriting.rewrite import SAME, Offer, Rewrite, as_parts, only, quoted, with_rules
from tablekin.schema import TableSchema
from tablekin.storage.value_formats.numbers import NumberStyle
from tablekin.storage.value_formats.texts import is_text, lengths, matches

logger = logging.getLogger(__name__)

NUMBER = "(number)"  # the label of the rows that have one
PART = f" {NUMBER}"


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
        word, number = quoted(names[SAME]), quoted(names[PART])
        return with_rules(table, [f"({number} IS NOT NULL) = COALESCE({word} = '{NUMBER}', FALSE)"])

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

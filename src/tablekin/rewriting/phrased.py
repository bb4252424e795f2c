"""Text that is a common phrase around a date, as a label and that date. One pass either way."""

import re
from collections.abc import Mapping
from typing import Literal, Self

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.ingest.detection.phrases import SLOT, are_phrases, split_phrases
from tablekin.kinds import Kind
from tablekin.rewriting.rewrite import SAME, Offer, Rewrite, as_parts, quoted, with_rules
from tablekin.schema import TableSchema
from tablekin.storage.value_formats.texts import is_text

PART = f" {SLOT}"


class Phrased(Rewrite):
    """The part that keeps the name has the phrases. The values' kind is detected."""

    form: Literal["phrased"] = "phrased"

    @classmethod
    def fit(cls, offer: Offer) -> Self | None:
        if offer.kind not in (Kind.MIXED, Kind.CATEGORICAL) or not is_text(offer.values.type):
            return None
        return cls() if are_phrases(offer.sample) and not offer.is_bound() else None

    @property
    def kinds(self) -> dict[str, Kind]:
        return {SAME: Kind.CATEGORICAL}

    def declare(self, table: TableSchema, names: Mapping[str, str]) -> TableSchema:
        phrase, value = map(quoted, names.values())
        return with_rules(table, [f"({value} IS NOT NULL) = COALESCE({phrase} LIKE '%{SLOT}%', FALSE)"])

    def forward(self, values: pa.Array, rows: pa.Table) -> pa.Table:
        phrases, inserted = split_phrases(values)
        return as_parts([(pa.field(SAME, phrases.type), phrases), (pa.field(PART, inserted.type), inserted)])

    def inverse(self, parts: pa.Table, field: pa.Field, rows: pa.Table) -> pa.Array:
        phrases, values = (parts[name].combine_chunks().cast(pa.large_string()) for name in (SAME, PART))
        before, after = pc.extract_regex(phrases, f"(?s)^(?P<before>.*){re.escape(SLOT)}(?P<after>.*)$").flatten()
        return pc.coalesce(pc.binary_join_element_wise(before, after, values.fill_null("")), phrases)

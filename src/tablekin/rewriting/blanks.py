"""Empty text as a missing value, so that it is learned which rows have a made-up text. Either way costs one pass."""

from collections.abc import Mapping
from typing import Literal, Self

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.kinds import Kind
from tablekin.rewriting.rewrite import SAME, Offer, Rewrite, as_parts
from tablekin.rewriting.stored import field_of, stored
from tablekin.schema import TableSchema
from tablekin.storage.value_formats.texts import is_text, matches
from tablekin.storage.value_formats.value_types import notation
from tablekin.tables.keys import repeats

FEWEST_UNIQUE = 10


class Blanks(Rewrite):
    """Made-up text that is never missing, but empty where there is none."""

    form: Literal["blanks"] = "blanks"
    field: str
    kind: Kind
    is_unique: bool  # as logins and emails are, among the rows that have one

    @classmethod
    def fit(cls, offer: Offer) -> Self | None:
        if offer.kind not in (Kind.PII, Kind.TEXT) or not is_text(offer.field.type) or notation(offer.field):
            return None
        filled = offer.sample.filter(pc.not_equal(offer.sample, ""))
        if offer.values.null_count or not 0 < len(filled) < len(offer.sample) or offer.is_bound():
            return None
        is_handle = offer.kind == Kind.PII and len(filled) >= FEWEST_UNIQUE and matches(filled, r"\S*[a-z]\S*").all()
        is_unique = (
            is_handle and not matches(filled, "[A-Z].*").all() and not repeats([pa.chunked_array([filled])]).any()
        )
        return cls(field=stored(offer.field.with_name(SAME).with_nullable(True)), kind=offer.kind, is_unique=is_unique)

    @property
    def kinds(self) -> dict[str, Kind]:
        return {SAME: self.kind}

    def declare(self, table: TableSchema, names: Mapping[str, str]) -> TableSchema:
        return table.model_copy(update={"unique": (*table.unique, (names[SAME],))}) if self.is_unique else table

    def forward(self, values: pa.Array, rows: pa.Table) -> pa.Table:
        return as_parts([(field_of(self.field), pc.if_else(pc.equal(values, ""), None, values))])

    def inverse(self, parts: pa.Table, field: pa.Field, rows: pa.Table) -> pa.Array:
        return parts[SAME].combine_chunks().fill_null("")

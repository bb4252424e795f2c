"""Structs as their members, and short lists of one length as structs. Neither copies a value more than once."""

from collections.abc import Mapping
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.kinds import Kind
from tablekin.rewriting.lists import is_list, list_lengths, lists_of, offsets_and_items
from tablekin.rewriting.rewrite import SAME, Offer, Rewrite, as_parts, only, presence, quoted, with_rules
from tablekin.rewriting.stored import as_type, field_of, stored
from tablekin.schema import TableSchema
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.texts import is_text, matches
from tablekin.storage.value_formats.value_types import ValueType, value_type, with_value_type

MOST_POSITIONS = 4  # as of a point, a range or a colour
MOST_FIXED_POSITIONS = 32  # where the type fixes the length


class Members(Rewrite):
    """A struct. If it may be missing, the part that keeps the name says whether it is there."""

    form: Literal["members"] = "members"
    fields: tuple[str, ...]
    is_optional: bool = False
    filled: tuple[int, ...] = ()  # the members that are missing only where the struct is

    @classmethod
    def fit(cls, offer: Offer) -> Self | None:
        type, kind = offer.field.type, value_type(offer.field) if offer.kind == Kind.JSON else None
        if not kind or kind.notation or not pa.types.is_struct(type) or not 0 < len({*type.names}) == type.num_fields:
            return None
        missing = offer.values.null_count
        return cls(
            fields=[stored(inner_field(field, kind.part(at))) for at, field in enumerate(type)],
            is_optional=missing > 0,
            filled=[at for at, member in enumerate(offer.values.flatten()) if member.null_count == missing],
        )

    @property
    def kinds(self) -> dict[str, Kind]:
        return {SAME: Kind.BOOLEAN} if self.is_optional else {}

    def declare(self, table: TableSchema, names: Mapping[str, str]) -> TableSchema:
        if not self.is_optional:
            return table
        whole, *members = map(quoted, names.values())
        rules = (
            f"({member} IS NULL) = ({whole} IS NULL)"
            if at in self.filled
            else f"{member} IS NULL OR {whole} IS NOT NULL"
            for at, member in enumerate(members)
        )
        return with_rules(table, rules)

    def forward(self, values: pa.Array, rows: pa.Table) -> pa.Table:
        fields = [field.with_name(f".{field.name}") for field in map(field_of, self.fields)]
        marker = [(pa.field(SAME, pa.bool_()), presence(values))] * self.is_optional
        return as_parts([*marker, *zip(fields, values.flatten(), strict=True)])

    def inverse(self, parts: pa.Table, field: pa.Field, rows: pa.Table) -> pa.Array:
        members = [as_type(parts[f".{each.name}"].combine_chunks(), each.type) for each in field.type]
        missing = parts[SAME].combine_chunks().is_null() if self.is_optional else None
        return pa.StructArray.from_arrays(members, type=field.type, mask=missing)


class Positions(Rewrite):
    """Lists that all have the same few plain values, each of which has a meaning of its own."""

    form: Literal["positions"] = "positions"
    length: int
    item: str

    @classmethod
    def fit(cls, offer: Offer) -> Self | None:
        type = offer.field.type
        if offer.kind != Kind.JSON or not is_list(type) or pa.types.is_map(type) or not len(offer.sample):
            return None
        least, most = (each.as_py() for each in pc.min_max(pc.list_value_length(offer.values)).values())
        is_fixed = pa.types.is_fixed_size_list(type)
        if not 0 < least == most <= (MOST_FIXED_POSITIONS if is_fixed else MOST_POSITIONS):
            return None
        item = inner_field(type.field(0), value_type(offer.field).part(0))
        if not (is_fixed or most == 1 or _are_numbers(item, offer.sample.flatten())):
            return None
        return cls(length=most, item=stored(item))

    def forward(self, values: pa.Array, rows: pa.Table) -> pa.Table:
        whole, item = list_lengths(values) == self.length, field_of(self.item)
        offsets, items = offsets_and_items(values)
        members = [items.take(pa.array(offsets[:-1] + at, mask=~whole)) for at in range(self.length)]
        fields = [item.with_name(str(at)) for at in range(self.length)]
        return pa.table({SAME: pa.StructArray.from_arrays(members, fields=fields, mask=pa.array(~whole))})

    def inverse(self, parts: pa.Table, field: pa.Field, rows: pa.Table) -> pa.Array:
        structs = parts[SAME].combine_chunks()
        places = np.arange(self.length * len(structs)).reshape(self.length, -1).T.ravel()
        lists = lists_of(
            pa.concat_arrays(structs.flatten()).take(places), np.full(len(structs), self.length), field.type
        )
        return only(lists, np.asarray(structs.is_valid(), bool))


def inner_field(field: pa.Field, kind: ValueType) -> pa.Field:
    """Of a member or an item, with what its SQL type demands of it."""
    if kind.notation == "json":
        field, kind = field_metadata.put(field, field_metadata.JSON), kind.model_copy(update={"notation": ""})
    return with_value_type(field.with_nullable(True), kind)


def _are_numbers(item: pa.Field, items: pa.Array) -> bool:
    """Labels and objects, however many, are more likely a set."""
    if field_metadata.is_json(item) and is_text(items.type):
        return bool(matches(items.drop_null(), r"-?\d.*").all())
    return pa.types.is_integer(items.type) or pa.types.is_floating(items.type) or pa.types.is_decimal(items.type)

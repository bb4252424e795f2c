"""JSON text as Arrow values, one level at a time: a part for each type that enough subjects have at that place.

An object becomes a struct, or a map if its keys are data. Their members are JSON text again, for later steps. Each
level of a document is parsed once for every level above it.
"""

import logging
from collections.abc import Mapping
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.fixed_text import may_be_personal
from tablekin.columns.fakers.strings import TEXT, join
from tablekin.kinds import Kind
from tablekin.rewriting import json_text
from tablekin.rewriting.json_text import TYPES, Members
from tablekin.rewriting.lists import MOST_ITEMS, lists_of, offsets_and_items
from tablekin.rewriting.rewrite import SAME, Offer, Rewrite, as_parts, only, quoted, with_rules
from tablekin.schema import TableSchema
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.texts import is_text, lengths, matches
from tablekin.storage.value_formats.value_types import max_length

logger = logging.getLogger(__name__)

MOST_KEYS = 100
FEW_KEYS = 8  # more than so many, if they look like ids or dates, are data
LOST_MEMBERS = 0.01  # the share from which the user is told
NUMBERED = r".*\d\d.*|\d"
WHOLE = r"-?\d{1,18}"
EMPTY = {"object": "{}", "array": "[]", "string": '""', "number": "0", "boolean": "false", "null": "null"}

Variant = Literal["object", "map", "array", "string", "integer", "number", "boolean", "null", "{}", "[]"]
LITERALS = ("null", "{}", "[]")  # the variants that need no column
JSON_TYPES = {"map": "object", "{}": "object", "[]": "array", "integer": "number"}


class Document(Rewrite):
    """JSON text. With several variants, the part that keeps the name says which one a row has."""

    form: Literal["json"] = "json"
    variants: tuple[Variant, ...]  # the commonest first
    keys: tuple[str, ...] = ()
    required: tuple[str, ...] = ()  # the keys that every object has: their missing values are `null`
    has_point: bool = False  # in whole numbers too
    is_compact: bool = False
    is_complete: bool = False

    @classmethod
    def fit(cls, offer: Offer) -> Self | None:
        is_json = offer.kind == Kind.JSON and is_text(offer.values.type)
        if not is_json or not len(offer.sample):
            return None
        texts = json_text.trimmed(offer.sample)
        types = json_text.types_of(texts)
        counts = np.bincount(types + 1, minlength=len(TYPES) + 1)[1:]
        is_common = offer.is_common(types + 1, len(TYPES) + 1)[1:]
        order = [at for at in np.argsort(-counts, kind="stable") if counts[at]]
        found: dict[str, dict] = {}
        for at in [at for at in order if is_common[at]] or order[:1]:
            rows = np.flatnonzero(types == at)
            if not (fitted := _fit_variant(TYPES[at], texts.take(rows), rows, offer)):
                return None
            found[fitted[0]] = fitted[1]
        if not found:
            return None
        is_compact = field_metadata.get(offer.field, field_metadata.JSON) == b"compact"
        if not offer.is_part:
            is_compact = not matches(pc.replace_substring_regex(texts, r'"(?:[^"\\]|\\.)*"', ""), r"(?s).*\s.*").any()
        details = {name: value for each in found.values() for name, value in each.items()}
        return cls(variants=tuple(found), is_compact=is_compact, is_complete=not offer.values.null_count, **details)

    @property
    def kinds(self) -> dict[str, Kind]:
        return {SAME: Kind.CATEGORICAL} if self._is_union else {}

    def declare(self, table: TableSchema, names: Mapping[str, str]) -> TableSchema:
        rules = (
            f"({quoted(names[suffix])} IS NOT NULL) = COALESCE({quoted(names[SAME])} = '{variant}', FALSE)"
            for variant, suffix in self._suffixes.items()
        )
        return with_rules(table, rules) if self._is_union else table

    def forward(self, values: pa.Array, rows: pa.Table) -> pa.Table:
        texts = json_text.trimmed(values)
        types, parts, chosen = json_text.types_of(texts), [], np.full(len(values), -1)
        for at, variant in enumerate(self.variants):
            is_it = types == TYPES.index(JSON_TYPES.get(variant, variant))
            if variant in self._suffixes:
                read = self._read(variant, only(texts, is_it))
                parts.append((pa.field(self._suffixes[variant], read.type), read))
                is_it = np.asarray(read.is_valid(), bool)
            chosen[is_it] = at
        if self._is_union:
            parts.insert(
                0, (pa.field(SAME, TEXT), pa.array(self.variants, TEXT).take(pa.array(chosen, mask=chosen < 0)))
            )
        return as_parts(parts)

    def inverse(self, parts: pa.Table, field: pa.Field, rows: pa.Table) -> pa.Array:
        texts = pa.nulls(len(parts), TEXT)
        for variant in self.variants:
            suffix = self._suffixes.get(variant)
            written = (
                pa.scalar(variant, TEXT) if suffix is None else self._write(variant, parts[suffix].combine_chunks())
            )
            is_it = pc.equal(parts[SAME].combine_chunks(), variant).fill_null(False) if self._is_union else True
            texts = pc.if_else(is_it, written, texts)
        empty = EMPTY[JSON_TYPES.get(self.variants[0], self.variants[0])]
        if limit := max_length(field):
            texts = _within(texts, limit, empty)
        return texts.fill_null(empty) if self.is_complete else texts

    @property
    def _is_union(self) -> bool:
        return len(self.variants) > 1 or self.variants[0] in LITERALS

    @property
    def _suffixes(self) -> dict[str, str]:
        return {each: f" ({each})" * self._is_union for each in self.variants if each not in LITERALS}

    def _member(self, name: str) -> pa.Field:
        return pa.field(name, TEXT, metadata={field_metadata.JSON: b"compact" if self.is_compact else b"true"})

    def _read(self, variant: str, texts: pa.Array) -> pa.Array:
        if variant == "object":
            return self._struct(json_text.members(texts), texts.is_null())
        if variant == "map":
            found = json_text.members(texts)
            fields = [pa.field("key", TEXT, nullable=False), self._member("value")]
            entries = pa.StructArray.from_arrays([found.keys, _without_nulls(found.values)], fields=fields)
            return lists_of(entries, _counts(found, texts), pa.map_(*fields), texts.is_null())
        if variant == "array":
            found, type = json_text.items(texts), pa.large_list(self._member("item"))
            return lists_of(_without_nulls(found.values), _counts(found, texts), type, texts.is_null())
        if variant == "string":
            return json_text.read_strings(texts)
        if variant == "boolean":
            return pc.equal(texts, "true")
        if variant == "integer":
            return only(texts, matches(texts, WHOLE)).cast(pa.int64())
        return pc.if_else(pc.is_finite(numbers := texts.cast(pa.float64())), numbers, None)

    def _struct(self, found: Members, missing: pa.Array) -> pa.Array:
        columns, keys = [], pc.index_in(found.keys, pa.array(self.keys, TEXT)).fill_null(-1).to_numpy()
        for at, key in enumerate(self.keys):
            places, chosen = np.full(len(missing), -1), np.flatnonzero(keys == at)
            places[found.rows[chosen]] = chosen
            values = found.values.take(pa.array(places, mask=places < 0))
            columns.append(_without_nulls(values) if key in self.required else values)
        return pa.StructArray.from_arrays(columns, fields=list(map(self._member, self.keys)), mask=missing)

    def _write(self, variant: str, values: pa.Array) -> pa.Array:
        comma, colon = (",", ":") if self.is_compact else (", ", ": ")
        if variant == "object":
            pairs = []
            for key, member in zip(self.keys, values.flatten(), strict=True):
                name = json_text.write_strings(pa.array([key]))[0].as_py()
                pair = join(comma + name + colon, member.fill_null("null") if key in self.required else member)
                pairs.append(pair.fill_null(""))
            inner = pc.utf8_slice_codeunits(join(*pairs), len(comma))
            return pc.if_else(values.is_valid(), join("{", inner, "}"), None)
        if variant in ("map", "array"):
            offsets, items = offsets_and_items(values)
            if variant == "map":
                items = join(json_text.write_strings(items.field(0)), colon, items.field(1).fill_null("null"))
            lists = pa.LargeListArray.from_arrays(offsets, items.fill_null("null"), mask=values.is_null())
            opening, closing = "{}" if variant == "map" else "[]"
            return join(opening, pc.binary_join(lists, pa.scalar(comma, TEXT)), closing)
        if variant == "string":
            return json_text.write_strings(values)
        return json_text.write_numbers(values, self.has_point) if variant == "number" else values.cast(TEXT)


def _fit_variant(type: str, texts: pa.Array, rows: np.ndarray, offer: Offer) -> tuple[str, dict] | None:
    """The variant of one type's texts and its fields of `Document`, or None if they are too large to unfold."""
    if type == "number":
        is_whole = matches(texts, WHOLE)
        return ("integer", {}) if is_whole.all() else ("number", {"has_point": not is_whole.any()})
    if type not in ("object", "array"):
        return type, {}
    found = json_text.members(texts) if type == "object" else json_text.items(texts)
    if not len(found.rows):
        return EMPTY[type], {}
    if not offer.has_room or not offer.is_common(np.zeros(len(rows), int), 1, rows)[0]:
        return None
    holders = np.unique(rows[found.rows])
    if type == "array" and not offer.is_common(np.zeros(len(holders), int), 1, holders)[0]:
        return EMPTY[type], {}  # its items would lose their keys
    keys = _fit_keys(found, rows, offer) if type == "object" else None
    if not keys and len(found.rows) > MOST_ITEMS * len(texts):
        return None
    return ("object", keys) if keys else ("map" if type == "object" else "array", {})


def _fit_keys(found: Members, rows: np.ndarray, offer: Offer) -> dict | None:
    """None if the keys are data, such as users' names or ids."""
    coded = pc.dictionary_encode(found.keys)
    names, codes = coded.dictionary, coded.indices.to_numpy().astype(np.int64)
    counts = np.bincount(codes)
    common = np.flatnonzero(offer.is_common(codes, len(names), rows[found.rows]))
    if len(common) > FEW_KEYS and matches(names.take(common), NUMBERED).mean() > 0.5 and counts.mean() < len(rows) / 2:
        return None
    common = common[np.argsort(-counts[common], kind="stable")][:MOST_KEYS]
    kept = [int(code) for code in common if counts[code] > len(rows) / 2 or not may_be_personal(names[code].as_py())]
    if (lost := 1 - counts[kept].sum() / len(codes)) > 0.5:
        return None
    if lost >= LOST_MEMBERS:
        logger.warning(
            "Column %r of table %r has JSON keys that are left out, as they are rare, look personal or are more than "
            "%d: %.0f%% of its members.",
            *(offer.column, offer.table, MOST_KEYS, 100 * lost),
        )
    ordered = _in_order(kept, codes, found.rows)
    required = [code for code in ordered if counts[code] >= len(rows)]
    return {"keys": [names[code].as_py() for code in ordered], "required": [names[code].as_py() for code in required]}


def _in_order(kept: list[int], codes: np.ndarray, rows: np.ndarray) -> list[int]:
    """Each key follows the one that it follows in the first object that has it."""
    ordered: list[int] = []
    for place in np.sort(np.unique(codes, return_index=True)[1][kept]):
        before = codes[np.searchsorted(rows, rows[place]) : place].tolist()
        ordered.insert(max((at + 1 for at, code in enumerate(ordered) if code in before), default=0), codes[place])
    return ordered


def _counts(found: Members, texts: pa.Array) -> np.ndarray:
    return np.bincount(found.rows, minlength=len(texts))


def _without_nulls(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(texts, "null"), None, texts)


def _within(texts: pa.Array, limit: int, empty: str) -> pa.Array:
    """A document that is too long for its column gives way to the last one before it that is not."""
    if not (is_long := lengths(texts) > limit).any():
        return texts
    fitting = pc.fill_null_backward(pc.fill_null_forward(only(texts, ~is_long))).fill_null(empty)
    return pc.if_else(is_long, fitting, texts)

"""Matches the fields and codes of a new network with an earlier one's, by what they stand for. O(codes log codes)."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from tablekin.columns.codecs import Calendar, Category, Codec, Ending, Number
from tablekin.expressions.ast import Call, Cell, Constant, Term
from tablekin.planning.plan import Part, Summary
from tablekin.tables.frames import find
from tablekin.tokenization.encoder import FAMILY_FIELDS, RowEncoder
from tablekin.tokenization.fields import DrawFields
from tablekin.tokenization.layout import Field

NEW = -1


class NamedField(NamedTuple):
    """A field of a network, under a key that is the same in any plan that has that field."""

    key: Hashable
    field: Field
    codec: Codec | None = None
    digit: int = 0
    choices: tuple[Hashable, ...] = ()  # what the codes stand for, in a field without a codec
    references: tuple[Hashable, ...] = ()

    @property
    def shares(self) -> np.ndarray:
        return np.array(self.codec.digits[self.digit].shares) if self.codec else np.ones(self.field.size)


class NamedFields(NamedTuple):
    """All the named fields of a part's network, in the order of its layout."""

    fields: list[NamedField]
    context: list[NamedField]
    parents: dict[str, list[NamedField]]  # by pointer

    @classmethod
    def of(cls, encoder: RowEncoder) -> "NamedFields":
        part, fields = encoder.part, []
        for column, step in encoder.steps.items():
            if isinstance(step, DrawFields):
                fields += _drawn(step)
            else:
                fields.append(NamedField(column, step.fields[0], choices=(*step.step.scopes, "any", "none")))
        family = [NamedField(each.name, each, choices=tuple(range(each.size))) for each in FAMILY_FIELDS if part.owner]
        parents = {
            each.step.column: _seen(encoder, encoder.plan.parts[part.parents[each.step.column]], each.step.describe)
            for each in encoder.pointers
        }
        return cls(fields, family + _seen(encoder, part, part.context), parents)


def predecessors(new: Sequence[Hashable], old: Sequence[Hashable]) -> np.ndarray:
    """The position of each new key among the old ones, or `NEW`. Equal keys pair up in order."""
    waiting: dict[Hashable, list[int]] = {}
    for position, key in enumerate(old):
        waiting.setdefault(key, []).append(position)
    return np.array([waiting[key].pop(0) if waiting.get(key) else NEW for key in new], np.int64)


def earlier_codes(new: NamedField, old: NamedField) -> np.ndarray:
    """For each code, the old one that held its values: the nearest for a quantity, and `NEW` for an unknown label."""
    if not (new.codec and old.codec):
        return predecessors(new.choices, old.choices)
    bins, old_bins = new.codec.digits[new.digit], old.codec.digits[old.digit]
    if isinstance(new.codec, Category) and isinstance(old.codec, Category):
        labels = np.array([*new.codec.kept, np.nan])[np.array(bins.low, int)]  # the last code is for the rare ones
        order = np.argsort(old.codec.kept)
        ranks = np.append(order, NEW)[find(np.array(old.codec.kept)[order], labels)]
        codes = np.where(ranks == NEW, NEW, old_bins.encode(ranks.astype(float)))
        return np.r_[codes[:-1], old_bins.missing - 1, old_bins.missing]
    codes = old_bins.encode(bins.lows / 2 + bins.highs / 2)
    return np.where(codes < old.field.size, codes, NEW)


def _drawn(step: DrawFields) -> list[NamedField]:
    column, fields = step.step.column, iter(step.fields)
    options = {"exception": step.step.usual_bounds, "shortcut": tuple(map(_shape, step.step.shortcuts))}
    named = [
        NamedField((column, name), next(fields), choices=("drawn", *some, "missing"))
        for name, some in options.items()
        if some
    ]
    references = tuple(map(_shape, step.step.references))
    if interval := step.step.interval:
        near = ("last interval", *references, "sunday")[: (field := next(fields)).references]
        named.append(NamedField((column, "interval", _shape(interval.base)), field, interval.codec, references=near))
    for digit, field in zip(step.digit_fields, fields, strict=True):
        with_landmarks = (*references, *range(field.references))[: field.references]
        named.append(NamedField((column, _unit(step.codec, digit)), field, step.codec, digit, (), with_landmarks))
    return named


def _seen(encoder: RowEncoder, part: Part, sources: Sequence[Cell | Summary]) -> list[NamedField]:
    named = []
    for source in sources:
        codec = encoder.codecs[encoder.holder(part, source)].codecs[source.column]
        for digit, field in encoder.digits_seen(part, source).items():
            named.append(NamedField((source, _unit(codec, digit)), field, codec, digit))
    return named


def _unit(codec: Codec, digit: int) -> Hashable:
    """Two digits with one unit count the same thing."""
    if isinstance(codec, Calendar):
        return codec.units[digit]
    if isinstance(codec, Number | Ending):
        return getattr(codec, "endings", "roundness") if digit else "bin"
    return type(codec).__name__, digit, getattr(codec, "notation", None)


def _shape(term: Term) -> Hashable:
    """A term without its fitted numbers, which change a little with every row."""
    if isinstance(term, Cell | Constant):
        return term if isinstance(term, Cell) else None
    return term.function if isinstance(term, Call) else "table", *map(_shape, term.arguments)

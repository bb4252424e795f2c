"""The column that a stand-in is fitted to: what its values must fit, and the gate to the real ones."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.pools import known_locale
from tablekin.privacy import ArrowRowWise, ExampleStatistics, ValueStatistics
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.texts import MISSING, is_bytes, is_text, matches
from tablekin.storage.value_formats.value_types import ANY_VALUE, ValueType, max_length, value_type
from tablekin.tables.name_words import singular

PATH = " > "  # between the names of a value and of its part
EMPTY = r"|empty|\{\}|\(,\)|[A-Z ]+ EMPTY|0000-00-00[ :0]*"  # in the notations of SQL's types
UNKNOWN = r"(?i:unknown|tb[ad]|undefined|not (?:available|applicable|known|provided|specified|given))"
VARIANT = re.compile(r" \((object|map|array|string|integer|number|value)\)")  # in the name of a document's leaf
ANY_TABLES = {"name", "title", "label", "code", "iso", "display", "short", "long", "full", "original", "nom", "nombre"}
# PostgreSQL and Oracle fold `CustZipCode` into one word.
GLUED = re.compile(
    r"(?!(?:(?:sur|fore|vor|nach|nick|familien|benutzer)name|telephone|.*(?:[aiou]|ar)city|.*lestate)$)(.{3,}?)"
    r"((?:sur|nick)?name|first|last|middle|title|description|notes|company|category|brand|price|quantity|salary|gender"
    r"|street|address|city|state|province|region|country|zip|postal|code|(?:tele)?phone|fax|number|email|web(?:page|site))"
)


def name_words(name: str) -> list[str]:
    """Of a column's name, also where they run together."""
    return [part for word in words_of(name) for part in _unglued(word)]


def _unglued(word: str) -> list[str]:
    return [*_unglued(found[1]), found[2]] if (found := GLUED.fullmatch(word)) else [word]


def shortens(word: str, table: str) -> bool:
    """Whether a word stands for the table's last one, as `agt` does for `agents`."""
    return len(word) > 2 and bool(re.match(".*".join(word), "".join(words_of(table)[-1:])))


def words_of(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", VARIANT.sub("", name))
    return re.findall(r"[^\W\d_]+", spaced.lower())


@dataclass(frozen=True)
class FakedColumn:
    """A column whose values are to be made up, or a part of its nested values."""

    table: str
    name: str
    real: ValueStatistics
    unique: bool
    locale: str
    invented: int = 0  # how many of its first values must be none of the real ones
    secret: int = 0  # a seed that takes the real table to compute, and is never stored
    max_length: int | None = None
    is_json: bool = False
    keeps_labels: bool = False  # the common ones inside its lists and documents
    value_type: ValueType = ANY_VALUE

    @classmethod
    def of(cls, table: str, field: pa.Field, real: ValueStatistics, unique: bool, locale: str) -> Self:
        kind = value_type(field)
        return cls(
            table=table,
            name=field.name,
            real=real,
            unique=unique or kind.is_disjoint,
            locale=known_locale(locale),
            max_length=max_length(field),
            is_json=field_metadata.is_json(field),
            value_type=kind,
        )

    def holding(self, real: ValueStatistics | ExampleStatistics) -> Self:
        return replace(self, real=real if isinstance(real, ValueStatistics) else ValueStatistics.of(real))

    def map(self, function: ArrowRowWise) -> Self:
        return self.holding(self.real.map(function))

    def where(self, test: ArrowRowWise) -> Self:
        return self.holding(self.real.where(test))

    def among(self, texts: ExampleStatistics[str]) -> Self:
        return self.holding(self.real.among(texts))

    def part(self, name: str, kind: ValueType | None = None) -> Self:
        """What lies under a name inside a nested or JSON value."""
        kind = kind or ValueType(encoding=self.value_type.encoding)
        name, is_json = f"{self.name}{PATH}{name}", kind.notation == "json"
        return replace(self, name=name, max_length=kind.length, is_json=is_json, value_type=kind)

    def pieces(self, name: str, split: Callable[[str], list], kind: ValueType | None = None) -> Self:
        """The part that holds what `split` finds in the texts."""
        return self.part(name, kind).holding(self.real.pieces(split))

    @property
    def type(self) -> pa.DataType:
        return self.real.type

    @property
    def texts(self) -> ExampleStatistics[str]:
        return self.real.examples

    @cached_property
    def words(self) -> list[str]:
        """The name in lower-case words: `BillingZIPCode2` has billing, zip and code."""
        return name_words(self.name.rpartition(PATH)[2])

    @cached_property
    def subject(self) -> list[str]:
        """Its words, after those of the table if they could be any table's: `cities.name` has city and name."""
        table = [singular(word) for word in words_of(self.table.rpartition(".")[2])][-1:]
        first, *rest = self.words or [""]
        is_short = rest and set(rest) <= ANY_TABLES and shortens(first, self.table)  # `publishers.pub_name`
        words = rest if is_short else self.words
        return table * (bool(is_short) or (set(words) <= ANY_TABLES and PATH not in self.name)) + words

    @property
    def variety(self) -> int:
        """How many different values a sample has. Flags and short enums count for nothing: they run out."""
        if self.type == pa.bool_() or self.value_type.notation in ("boolean", "enum"):
            return len(self.value_type.labels) // 100 - 1
        return self.real.sample.distinct

    @cached_property
    def blanks(self) -> ValueStatistics:
        """The empty values, and the words for nothing, such as `n/a`, that enough subjects have."""
        return self.real.where(self._is_blank)

    @cached_property
    def without_blanks(self) -> Self:
        return self.where(lambda values: ~self._is_blank(values)) if self.blanks.rows else self

    def _is_blank(self, values: pa.Array) -> np.ndarray:
        if not is_text(self.type):
            return pc.binary_length(values).to_numpy() == 0 if is_bytes(self.type) else np.zeros(len(values), bool)
        if self.value_type.notation not in ("", "json"):
            return matches(values, rf"(?:SRID=\d+;)?(?:{EMPTY})") & (self.value_type.notation != "enum")
        is_empty = pc.equal(pc.utf8_trim_whitespace(values), "")
        return np.asarray(pc.or_(is_empty, pc.is_in(values, self._missing_words)), bool)

    @cached_property
    def _missing_words(self) -> pa.Array:
        return pa.array(
            self.real.where(lambda texts: matches(texts, f"{MISSING}|{UNKNOWN}")).examples.frequent(str), self.type
        )

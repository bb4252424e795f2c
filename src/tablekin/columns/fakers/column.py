"""A real column as fitting sees it: only through what several subjects have in common."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.scramble import uniform
from tablekin.record import Record
from tablekin.storage.value_formats.texts import MISSING, is_bytes, is_text
from tablekin.storage.value_formats.value_types import ANY_VALUE, ValueType
from tablekin.tables.keys import plain

EXAMPLES = 3000
MOST = 0.9
PATH = " > "
EMPTY = r"|empty|\{\}|\(,\)|[A-Z ]+ EMPTY|0000-00-00[ :0]*"  # in the notations of SQL's types
QUANTILES = (0, 0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1)

Examples = dict[str, set[int]]  # a text and the subjects who hold it
Trait = TypeVar("Trait", bound=Hashable)


class Lengths(Record):
    quantiles: tuple[int, ...]

    @classmethod
    def of(cls, length: int) -> Self:
        return cls(quantiles=(length,) * len(QUANTILES))

    def within(self, least: int, most: int) -> "Lengths":
        return Lengths(quantiles=tuple(min(max(length, least), most) for length in self.quantiles))

    def draw(self, ordinals: np.ndarray, seed: int) -> np.ndarray:
        return np.interp(uniform(ordinals, seed, "length"), QUANTILES, self.quantiles).round().astype(np.int64)


@dataclass(frozen=True)
class Column:
    table: str
    name: str
    values: pa.Array  # none is missing
    subjects: np.ndarray
    min_subjects: int
    unique: bool
    locale: str
    max_length: int | None = None
    is_json: bool = False
    keeps_labels: bool = False  # the common ones inside its lists and documents
    value_type: ValueType = ANY_VALUE

    def holding(self, values: pa.Array | pa.ChunkedArray) -> Self:
        """The column with these values in place of its own, less those that are missing."""
        values = plain(pa.chunked_array([values]) if isinstance(values, pa.Array) else values)
        if is_text(values.type) or pa.types.is_null(values.type):
            values = values.cast(pa.large_string())
        values = values.combine_chunks()
        return replace(self, values=values).where(pc.invert(pc.is_null(values, nan_is_null=True)))

    def part(self, name: str, kind: ValueType | None = None) -> Self:
        """What lies under a name inside a nested or JSON value."""
        kind = kind or ValueType(encoding=self.value_type.encoding)
        name, is_json = f"{self.name}{PATH}{name}", kind.notation == "json"
        return replace(self, name=name, max_length=kind.length, is_json=is_json, value_type=kind)

    def pieces(self, name: str, split: Callable[[str], list], kind: ValueType | None = None) -> Self:
        """The part that holds what `split` finds in a sample of the texts."""
        found = [split(text) for text in self.values.take(self.example_rows).to_pylist()]
        subjects = np.repeat(self.subjects[self.example_rows], list(map(len, found)))
        return replace(self.part(name, kind), subjects=subjects).holding(pa.array(list(chain.from_iterable(found))))

    def among(self, texts: list[str]) -> Self:
        return self.where(pc.is_in(self.values, pa.array(texts, self.values.type)))

    def where(self, keep: np.ndarray | pa.Array) -> Self:
        keep = np.asarray(keep, bool)
        return replace(self, values=self.values.filter(keep), subjects=self.subjects[keep])

    @cached_property
    def words(self) -> list[str]:
        """The name in lower-case words: `BillingZIPCode2` has billing, zip and code."""
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", self.name.rpartition(PATH)[2])
        return re.findall(r"[^\W\d_]+", name.lower())

    @cached_property
    def blanks(self) -> np.ndarray:
        """The empty values, and words for nothing such as `n/a` that enough subjects have."""
        if is_text(self.values.type) and self.value_type.notation not in ("", "json"):
            is_empty = np.asarray(pc.match_substring_regex(self.values, f"^(?:SRID=\\d+;)?(?:{EMPTY})$"), bool)
            return is_empty & (self.value_type.notation != "enum")
        if is_text(self.values.type):
            nothing = self.where(pc.match_substring_regex(self.values, f"^(?:{MISSING})$"))
            common = pa.array(list(nothing.shared(nothing.examples, str)), self.values.type)
            is_empty = pc.equal(pc.utf8_trim_whitespace(self.values), "")
            return np.asarray(pc.or_(is_empty, pc.is_in(self.values, common)), bool)
        if is_bytes(self.values.type):
            return pc.binary_length(self.values).to_numpy() == 0
        return np.zeros(len(self.values), bool)

    @property
    def variety(self) -> int:
        """How many different values a sample has. Flags and short enums count for nothing: they run out."""
        sample = self.values.take(self.example_rows)
        if sample.type == pa.bool_() or self.value_type.notation in ("boolean", "enum"):
            return len(self.value_type.labels) // 100 - 1
        return len(set(map(str, sample)))

    @cached_property
    def example_rows(self) -> np.ndarray:
        count = len(self.values)
        return np.sort(np.random.default_rng(0).choice(count, min(count, EXAMPLES), replace=False))

    @cached_property
    def examples(self) -> Examples:
        """A bounded sample as text. Counting subjects in a sample errs on the side of privacy."""
        texts = self.values.take(self.example_rows).cast(pa.large_string()).to_pylist()
        examples: Examples = defaultdict(set)
        for text, subject in zip(texts, self.subjects[self.example_rows].tolist(), strict=True):
            examples[text].add(subject)
        return dict(examples)

    def mostly(self, test: str | Callable[[str], object], share: float = MOST) -> bool:
        """Whether most of the distinct values pass a test or match a regular expression."""
        passes = re.compile(test, re.DOTALL).fullmatch if isinstance(test, str) else test
        return sum(bool(passes(text)) for text in self.examples) >= max(share * len(self.examples), 1)

    def shared(self, texts: Iterable[str], trait: Callable[[str], Trait]) -> dict[Trait, list[str]]:
        """Examples grouped by a trait, the largest group first, without the traits that too few subjects have."""
        return {key: group for key, group in grouped(texts, trait).items() if self.holders(group) >= self.min_subjects}

    def common(self, texts: Collection[str], trait: Callable[[str], Trait]) -> dict[Trait, list[str]]:
        """As `shared`, but at least the largest group. For a layout, which says nothing of the values."""
        return self.shared(texts, trait) or dict(list(grouped(texts, trait).items())[:1])

    def holders(self, texts: Iterable[str]) -> int:
        return len(set().union(*(self.examples[text] for text in texts)))

    def bounds(self, numbers: np.ndarray) -> tuple[int, int] | None:
        """The lowest and highest of the rows' numbers that enough subjects reach; None if subjects are too few."""
        order = np.argsort(numbers, kind="stable")
        ends = []
        for rows in (order, order[::-1]):
            holders = self.subjects[rows]
            in_order = pc.unique(pa.array(holders))
            if len(in_order) < self.min_subjects:
                return None
            rank = min(self.min_subjects - 1, len(in_order) // 2)  # past the middle, it would be the other extreme
            ends.append(int(numbers[rows[np.argmax(holders == in_order[rank].as_py())]]))
        return min(ends), max(ends)

    def lengths(self, lengths: pa.Array, default: int) -> Lengths:
        if not len(lengths):
            return Lengths.of(default)
        numbers = pc.cast(lengths, pa.int64()).to_numpy()
        typical = two_digits(int(np.median(numbers)))
        low, high = self.bounds(numbers) or (typical, typical)
        return Lengths(quantiles=tuple(np.quantile(numbers.clip(low, high), QUANTILES).round().astype(int).tolist()))


def grouped(texts: Iterable[str], trait: Callable[[str], Trait]) -> dict[Trait, list[str]]:
    groups = defaultdict(list)
    for text in texts:
        groups[trait(text)].append(text)
    return dict(sorted(groups.items(), key=lambda item: -len(item[1])))


def two_digits(number: int) -> int:
    return round(number, 2 - len(str(abs(number))))

"""Table and column names as words, and what the words suggest."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations
from typing import Self

from tablekin.schema import split_table_name
from tablekin.tables.name_words import singular, split_words


def vocabulary(words: str) -> frozenset[str]:
    """Words in the form that a `Name` holds them."""
    return frozenset(singular("".join(split_words(word))) for word in words.split())


ID_WORDS = vocabulary("id key fk pk sk uuid guid uid ident identifier ref clave chave chiave ид идентификатор")
CODE_WORDS = vocabulary("code cd cod codi codigo codice kod код 代码 コード")
SERIAL_WORDS = vocabulary("no nr nbr num number numero nummer nro номер 编号 番号")
KEY_WORDS = ID_WORDS | CODE_WORDS | SERIAL_WORDS
_GLUED_ENDS = vocabulary("uuid guid id key code number nummer num nr no 编号 番号 代码 コード")
_GLUED_STARTS = ("id", "cod")
_NOT_GLUED = re.compile(
    r".*(paid|valid|grid|brid|humid|liquid|solid|acid|fluid|rapid|void|roid|lipid|opioid|covid|caid|bid|morbid|madrid"
    r"|[md]onkey|turkey|hockey|jockey|whiskey|barcode|zipcode|postcode|inum|[aioumn]no|[ou]rno|terno|[ru]eno)"
    r"|ide[an].*|idle.*|idiom.*|code.*|codi[nc].*|codo.*"
)
_TABLE_FILLERS = vocabulary("tbl tb t dim fact fct stg raw ref lu lkp lookup data dataset table master info list dbo")
_REMARK = re.compile(r"(?<=.)\(.*\)$")  # in the name of a file, as in `statuses (copy)`
_FEWEST_WITH_PREFIX = 3


def _unglued(word: str) -> tuple[str, ...]:
    """`custkey` is cust, key; `idcliente` is id, cliente; `prepaid` is one word."""
    if word not in KEY_WORDS and not _NOT_GLUED.fullmatch(word):
        for end in sorted(_GLUED_ENDS, key=len, reverse=True):
            if word.endswith(end) and len(word) >= len(end) + (3 if word.isascii() else 1):
                return word.removesuffix(end), end
        for start in _GLUED_STARTS:
            if word.startswith(start) and len(word) >= len(start) + 4:
                return start, word.removeprefix(start)
    return (word,)


@dataclass(frozen=True)
class Name:
    """A table's or a column's name, as words that are singular, in lower case and without accents."""

    words: tuple[str, ...]
    plural: bool = False

    @classmethod
    def of_table(cls, name: str) -> Self:
        words = tuple(map(singular, split_words(_REMARK.sub("", split_table_name(name)[1] or name))))
        return cls(tuple(word for word in words if word not in _TABLE_FILLERS and not word.isdigit()) or words)

    @classmethod
    def of_columns(cls, names: Sequence[str]) -> list[Self]:
        """The names of one table's columns, less a short prefix that all share, such as the `l_` of `l_orderkey`."""
        split = [split_words(name) for name in names]
        prefixes = {words[0] if len(words) > 1 and not words[1].isdigit() else "" for words in split}
        if len(names) > 2 and len(prefixes) == 1 and 0 < len(min(prefixes)) <= 3 and not prefixes & KEY_WORDS:
            split = [words[1:] for words in split]
        return [
            cls(
                words=tuple(singular(part) for word in words for part in _unglued(word)),
                plural=any(singular(word) != word for word in words),
            )
            for words in split
        ]

    @cached_property
    def marker(self) -> str | None:
        """The word that marks a key, if any. `num_orders` and `number_of_children` are counts."""
        words = [word for word in self.words if not word.isdigit()]
        if found := [word for word in words if word in ID_WORDS and word not in ("key", "ref")]:
            return found[0]
        if words and words[-1] in KEY_WORDS:
            return words[-1]
        if words and words[0] in KEY_WORDS and "of" not in words and not self.plural:
            return words[0]
        return None

    @cached_property
    def stem(self) -> tuple[str, ...]:
        """What the name is about: its words less those that mark a key."""
        return tuple(word for word in self.words if not (self.marker and word in KEY_WORDS))

    @cached_property
    def joined(self) -> str:
        return "".join(self.stem)

    def has(self, words: frozenset[str]) -> bool:
        return not words.isdisjoint(self.words)

    def ends_in(self, words: frozenset[str]) -> bool:
        """Whether the name's head is one of the words, in any of its variants."""
        head = next((word for word in reversed(self.stem) if not word.isdigit()), "")
        return not words.isdisjoint(_variants(head)) or self.joined in words

    @property
    def variants(self) -> set[str]:
        """Two names are the same if they share one of these."""
        return _variants(self.joined) if self.joined else set()

    def same_as(self, other: "Name") -> bool:
        return not self.variants.isdisjoint(other.variants)

    def contains(self, other: "Name") -> bool:
        """`billing_customer_id` contains `customers`, and `device_type_id` only a part of `content_types`."""
        runs = ("".join(self.stem[start:end]) for start, end in combinations(range(len(self.stem) + 1), 2))
        return any(_variants(run) & other.variants for run in runs)

    def mentions(self, other: "Name") -> bool:
        """`billing_customer_id` mentions `customer`, and so does the abbreviation `cust_id`."""
        if not self.joined or not other.joined:
            return False
        if len(other.joined) > 3 and (self.joined.endswith(other.joined) or self.joined.startswith(other.joined)):
            return True
        theirs = (other.joined, other.stem[-1])
        return any(
            _variants(word) & _variants(name) or _abbreviates(word, name) for word in self.stem for name in theirs
        )


def without_prefixes(tables: Iterable[str]) -> dict[str, Name]:
    """The tables' names less a first word such as `wp` or `auth`, which several share and which is no table itself."""
    split = {table: tuple(map(singular, split_words(split_table_name(table)[1]))) for table in tables}
    firsts = Counter(words[:1] for words in split.values())
    prefixes = {first for first, count in firsts.items() if count >= _FEWEST_WITH_PREFIX} - set(split.values())
    return {
        table: Name.of_table("_".join(words[1:]) if words[:1] in prefixes else table) for table, words in split.items()
    }


@lru_cache(maxsize=2**16)
def _variants(word: str) -> set[str]:
    """The word less the plural and case endings of common languages: Kunde and Kunden, cliente and clienti."""
    endings = ("e", "en", "n", "i", "o", "a", "x", "y", "ы", "и")
    return {word} | {word.removesuffix(ending) for ending in endings if len(word) - len(ending) > 3}


def _abbreviates(short: str, word: str) -> bool:
    """`cust` and `dept` do, as a start and as a start with later consonants."""
    if len(short) < 3 or len(short) >= len(word) or short[0] != word[0]:
        return False
    letters = iter(word)
    return word.startswith(short) or (not set(short[2:]) & set("aeiou") and all(each in letters for each in short))

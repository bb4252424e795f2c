"""Texts as words, numbers, contacts and signs, by one regular expression. The cost is linear."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.strings import TEXT, join

SEPARATOR = "\x1f"
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"  # each character is a word
LETTER = rf"(?:[^\PL{UNSPACED}]|\pM)"
HANDLE = "user name"
# What is one token although it has signs in it. The first that matches wins.
FORMS = {
    "url": r"(?:https?://|www\.)[^\s<>\"]*[^\s<>\".,;:!?)]",
    "email": r"[\w.%+-]+@[\w-]+(?:\.[\w-]+)+",
    HANDLE: r"@\w+",
    "ip address": r"\d{1,3}(?:\.\d{1,3}){3}",
    "date": r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./](?:\d{4}|\d\d\b)|\d\d?-\d\d?-\d{4}",
    "phone": r"\+\d[\d ().-]{6,18}\d|(?:\(\d{2,5}\) ?|\d{3,5}[ .-])\d{3,4}(?:[ .-]\d{3,4}){1,2}|\d{3}-(?:\d\d-)?\d{4}",
    "code": r"[A-Za-z]+[_-]?\d(?:[_-]?[A-Za-z\d])*|\d+[A-Za-z]+\d(?:[_-]?[A-Za-z\d])*",
    "number": r"\d+(?:[.,]\d+)*",
}
TOKEN = "|".join([*FORMS.values(), rf"{LETTER}+(?:['\x{{2019}}]{LETTER}+)*", r"\n+", r"\.{2,3}", r"\S"])


class Tokens(NamedTuple):
    """Some texts' tokens end to end, each with the space before it, if there is one."""

    texts: pa.Array
    rows: np.ndarray

    @property
    def words(self) -> pa.Array:
        return pc.utf8_ltrim(self.texts, " ")

    def keep(self, kept: np.ndarray) -> "Tokens":
        return Tokens(self.texts.filter(kept), self.rows[kept])


def split(texts: pa.Array) -> Tokens:
    """A text begins with a space, so that its first word is the same token as elsewhere."""
    texts = pc.replace_substring_regex(texts.cast(TEXT), r"\r\n?", "\n")
    texts = pc.replace_substring_regex(texts, r"[\x00-\x09\x0b-\x20\x{e000}\pZ]+", " ")
    marked = pc.replace_substring_regex(join(" ", pc.utf8_trim_whitespace(texts)), f" ?(?:{TOKEN})", SEPARATOR + r"\0")
    lists = pc.list_slice(pc.split_pattern(marked, SEPARATOR), 1)
    return Tokens(lists.flatten(), pc.list_parent_indices(lists).to_numpy())


def joined(tokens: pa.Array, counts: np.ndarray) -> pa.Array:
    lists = pa.LargeListArray.from_arrays(np.append(0, counts.cumsum()), tokens.cast(TEXT))
    return pc.utf8_trim_whitespace(pc.binary_join(lists, pa.scalar("", TEXT)))


def coded(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The different texts, and each one's place among them."""
    encoded = pc.dictionary_encode(texts)
    return encoded.dictionary, encoded.indices.to_numpy().astype(np.int64)

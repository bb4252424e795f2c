"""The last resort for text that no maker recognises: the column's own noun with a number, as in `Ingredient 12`.

It claims nothing about its row, so it is never wrong.
"""

import re
from typing import Literal

import numpy as np
import pyarrow as pa

from tablekin.columns.fakers.column import FakedColumn, words_of
from tablekin.columns.fakers.prose import is_title
from tablekin.columns.fakers.scramble import ENDLESS
from tablekin.columns.fakers.strings import TEXT
from tablekin.columns.fakers.wording import Wording, fit_wording
from tablekin.tables.name_words import singular

NAMING = {"name", "title", "label", "description", "desc", "original", "display", "short", "long", "full", "english"}
VAGUE = NAMING | {"id", "identifier", "ref", "slug", "key", "code", "text", "value", "nom", "nombre", "nome", "naam"}
FILLERS = {"detail", "info", "data", "list", "master", "table", "lookup", "dim"}
WORDY = re.compile(r"[^\W\d_]+([-_.][^\W\d_]+)*|(.* )?[A-Za-z][a-z]{2,} .*|.* [A-Za-z][a-z]{2,}")
ROOM = 8  # a shorter column cannot number its words
WORDY_SHARE = 0.3
FEWEST_LENGTHS, VOWEL_SHARE = 4, 0.32  # of random letters, under a quarter are vowels


class NumberedNouns(Wording):
    """A maker of a noun with the numbers from 1."""

    form: Literal["numbered_nouns"] = "numbered_nouns"
    noun: str
    separator: str

    @property
    def mark(self) -> str:
        return self.separator

    @property
    def vocabulary(self) -> pa.Array:
        return pa.array([self.noun], TEXT)

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        numbers = (ordinals + 1) % min(self.capacity, ENDLESS)
        return self.finished(self.vocabulary.take(np.zeros_like(ordinals)), numbers, 0)


def fit_numbered_nouns(column: FakedColumn) -> NumberedNouns:
    """In the real texts' case, and without a space if they have none and are no capitalised labels."""
    marks = column.texts.map(lambda text: next(iter(re.findall("[-_.]", text)), None))
    mark = marks.commonest(str, "-") if len(marks) >= WORDY_SHARE * len(column.texts) else "-"
    is_label = column.invented and column.texts.mostly("[A-Z][a-z]+", 0.5)
    separator = mark if column.texts.mostly(r"\S+") and not is_label else " "
    noun = noun_of(column).title() if column.texts.mostly(is_title, 0.5) else noun_of(column).capitalize()
    wording = fit_wording(column) | {"unique": True}
    return NumberedNouns(noun=noun.replace(" ", separator), separator=separator, **wording)


def has_room_for_number(column: FakedColumn) -> bool:
    return (column.max_length or ROOM) >= ROOM


def noun_of(column: FakedColumn) -> str:
    """What one value is: `plot type` for `plot_type`, and `building` for `buildings.name`."""
    words = [word for word in column.subject if word not in VAGUE | FILLERS and len(word) > 1]
    return " ".join(words[-3:]) or row_noun(column)


def row_noun(column: FakedColumn) -> str:
    words = map(singular, reversed(words_of(column.table.rpartition(".")[2])))
    return next((word for word in words if len(word) > 1 and word not in FILLERS), "item")


def holds_words(column: FakedColumn) -> bool:
    """Whether texts that could be codes, as `pin-missile` and `12 Annex`, have words: of many lengths, with vowels."""
    words = column.texts.where(WORDY.fullmatch).map(lambda text: re.findall(r"[^\W\d_]", text.lower()))
    is_varied = len(words) >= WORDY_SHARE * len(column.texts) and words.distinct(len) >= FEWEST_LENGTHS
    return is_varied and words.flat_map(list).where(str.isascii).mostly("[aeiouy]", VOWEL_SHARE)

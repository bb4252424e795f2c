"""Which real text a stand-in may repeat, such as the `CUST-` of ids or the `.pdf` of file names.

Enough subjects must hold it, which is not enough where a table does not say whom its rows are about: one person's name
may be in a hundred file names. So it must also be a habit of the whole column, and no name. A question costs one pass
over the sample.
"""

import re
from collections.abc import Callable
from functools import cache
from itertools import pairwise

from tablekin.columns.fakers.pools import known_names
from tablekin.privacy import MOST, ExampleStatistics

MAX_CHOICES = 8  # a piece with more values than this is no prefix or code
LEAST_SHARE = 0.05  # of the column's different values
WORD = re.compile(r"[^\W_]+")
RUN = re.compile(r"\d+|[A-Z]+|[^\W\d_A-Z]+")
NAME_PART = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[^\W\d_][^\W\d_A-Z]*")  # also of JaneDoe
PERSONAL = re.compile(r"(?i)[^\s@]@[^\s@]+\.|\d{7}|(^|[/\\])(home|users)[/\\]\w")  # an email, a phone, a home folder

Place = tuple[str, int, int, int]  # the text's punctuation, a word, a run of like characters in it, and a length


class FixedText:
    """The beginnings of words and numbers that take only a few values in a column."""

    def __init__(self, texts: ExampleStatistics[str]) -> None:
        self._texts, self._runs = texts, cache(_runs)
        self._choices: Callable[[Place], set[str]] = cache(self._find_choices)

    def includes(self, text: str, position: int) -> bool:
        """Whether the character at this position, and those of its run before it, may be repeated."""
        runs = self._runs(text).items()
        word, run, start = next(((*key, span[0]) for key, span in runs if position in range(*span)), (0, 0, -1))
        if start < 0:
            return True  # punctuation
        place = _punctuation(text), word, run, position + 1 - start
        return text[start : position + 1] in self._choices(place) and start not in personal_positions(text)

    def _find_choices(self, place: Place) -> set[str]:
        punctuation, word, run, length = place

        def beginning(text: str) -> str:
            return text[slice(*self._runs(text).get((word, run), (0, 0)))][:length]

        alike = self._texts.where(lambda text: _punctuation(text) == punctuation)
        choices = dict(list(alike.frequent(beginning).items())[:MAX_CHOICES])
        if sum(map(len, choices.values())) < MOST * len(alike):
            return set()
        least = LEAST_SHARE * len(self._texts)
        return {choice for choice, texts in choices.items() if len(texts) >= least and texts.has_enough_values()}


def may_be_personal(text: str) -> bool:
    """Whether a text has a full name, a contact or a home folder in it."""
    return bool(PERSONAL.search(text) or personal_positions(text))


def personal_positions(text: str) -> set[int]:
    """Where the text has a known first name beside a known last name or before a capital, or a user's folder."""
    spans = [found.span(1) for found in re.finditer(r"(?i)(?:^|[/\\])(?:home|users)[/\\]([^/\\]+)", text)]
    for one, other in pairwise(NAME_PART.finditer(text)):
        if other.start() - one.end() <= len(", ") and _is_full_name(one[0], other[0]):
            spans.append((one.start(), other.end()))
    return {position for span in spans for position in range(*span)}


def _is_full_name(one: str, other: str) -> bool:
    if min(len(one), len(other)) < 3:
        return False
    first, last = known_names()
    if one.casefold() in first and (other.casefold() in last or (one.istitle() and other.istitle())):
        return True
    return one.casefold() in last and other.casefold() in first


def _punctuation(text: str) -> str:
    return WORD.sub("w", text)


def _runs(text: str) -> dict[tuple[int, int], tuple[int, int]]:
    return {
        (word, run): found.span()
        for word, whole in enumerate(WORD.finditer(text))
        for run, found in enumerate(RUN.finditer(text, *whole.span()))
    }

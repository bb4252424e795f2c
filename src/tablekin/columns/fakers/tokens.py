"""Short structured text, such as `6-4 7-6(5)` or `10 mg PO BID`, put together from tokens that enough subjects hold.

Tokens that share a neighbour are of one *class*, as the sets that a player won are. A *form* is a sequence of classes.
Fitting costs a few passes over the sample for each place.
"""

import re
from collections import defaultdict
from dataclasses import replace
from math import prod
from operator import itemgetter
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from tablekin.columns.fakers.choices import by_shares
from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.fixed_text import may_be_personal
from tablekin.columns.fakers.folding import distinct
from tablekin.columns.fakers.pools import known_names
from tablekin.columns.fakers.recognition import fit_public
from tablekin.columns.fakers.scramble import noise
from tablekin.columns.fakers.strings import TEXT, by_groups
from tablekin.columns.fakers.wording import Wording, fit_wording
from tablekin.privacy import ExampleStatistics

STRUCTURED = r"(?=.{3,60}$)(?=.*\d|(\S{1,3} )+\S{1,3}$)\S+( \S+){1,7}"  # with a digit, or of abbreviations alone
TOKEN = re.compile(r"(?!.*\d{5})[^@]{1,15}")
LEAST_SHARE = 0.5  # of the different values, for the forms to stand for the column
DRAWS_PER_VALUE, MOST_DRAWS = 40, 400_000

Class = tuple[str, ...]
Form = tuple[Class, ...]
Lists = ExampleStatistics[list[str]]


class Tokens(Wording):
    """A maker of texts that have one token of each class of a form."""

    form: Literal["tokens"] = "tokens"
    forms: tuple[Form, ...]
    shares: tuple[float, ...]
    draws: int = Field(ge=1, le=MOST_DRAWS)  # in which to look for different texts

    @property
    def vocabulary(self) -> pa.Array:
        return pa.array(sorted({token for form in self.forms for tokens in form for token in tokens}), TEXT)

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        if not self.unique:
            return self.finished(self._drawn(ordinals, seed), ordinals, 0)
        texts = self.fitting(distinct(self._drawn(np.arange(self.draws), seed)))
        return self.finished(texts.take(ordinals % len(texts)), ordinals, len(texts))

    def _drawn(self, ordinals: np.ndarray, seed: int) -> pa.Array:
        def made(at: int, some: np.ndarray) -> pa.Array:
            classes = enumerate(self.forms[at])
            tokens = [pa.array(each, TEXT).take(noise(some, seed, place) % len(each)) for place, each in classes]
            return pc.binary_join_element_wise(*tokens, pa.scalar(" ", TEXT))

        return by_groups(by_shares(self.shares, ordinals, seed), ordinals, made)


def fit_tokens(column: FakedColumn) -> Tokens | None:
    """Where the classes give too few of the real values or too few new ones, any token may follow any other."""
    if not column.texts.mostly(STRUCTURED, 0.6):
        return None
    texts = column.texts.where(lambda text: re.fullmatch(STRUCTURED, text) and not may_be_personal(text))
    by_length = texts.map(str.split).frequent(len)
    for by_neighbours in (True, False):
        forms: dict[Form, int] = {}
        for length, lists in by_length.items():
            classes = [_public(column, lists, at) or _classes(lists, at, length, by_neighbours) for at in range(length)]
            forms |= _forms(lists, classes)
        covered, room = sum(forms.values()), sum(prod(map(len, form)) for form in forms)
        needed = column.real.distinct if by_neighbours and column.unique else LEAST_SHARE * column.variety
        if covered >= LEAST_SHARE * len(column.texts) and room >= needed and room > len(forms):
            shares = [float(f"{count / covered:.1g}") for count in forms.values()]
            draws = min(DRAWS_PER_VALUE * 10 ** len(str(column.real.distinct)), MOST_DRAWS)
            return Tokens(forms=list(forms), shares=shares, draws=draws, **fit_wording(column) | {"case": "mixed"})
    return None


def _forms(lists: Lists, classes: list[dict[str, Class]]) -> dict[Form, int]:
    """Those that enough subjects have, each with its number of different values."""
    found = lists.map(lambda tokens: tuple(map(dict.get, classes, tokens))).where(all)
    return {tuple(filter(None, form)): len(alike) for form, alike in found.frequent(tuple).items()}


def _public(column: FakedColumn, lists: Lists, place: int) -> dict[str, Class]:
    """One class of a whole public list, if the tokens of a place are of one, as in `Round 2: FRA vs PER`."""
    tokens = lists.map(itemgetter(place))
    maker = fit_public(replace(column.part("token").holding(tokens), invented=0))
    members = tuple(maker.vocabulary.to_pylist()) if maker else ()
    return dict.fromkeys(members, members) if tokens.mostly(members.__contains__, LEAST_SHARE) else {}


def _classes(lists: Lists, place: int, length: int, by_neighbours: bool) -> dict[str, Class]:
    """For each common token of a place. A token of one value alone may be somebody's name."""
    common = sorted(token for token, alike in lists.frequent(itemgetter(place)).items() if len(alike) > 1)
    sides = [_kin(lists, place, other) for other in (place - 1, place + 1) if by_neighbours and 0 <= other < length]
    groups = defaultdict[tuple[str, ...], list[str]](list)
    for token in filter(_is_plain, common):
        groups[tuple(min(kin.get(token, [token])) for kin in sides)].append(token)
    return {token: tuple(group) for group in groups.values() for token in group}


def _kin(lists: Lists, place: int, other: int) -> dict[str, set[str]]:
    """For each token, all that a chain of shared neighbours leads to. Only pairs of enough subjects count."""
    by_neighbour = defaultdict[str, list[str]](list)
    for token, neighbour in lists.frequent(itemgetter(place, other)):
        by_neighbour[neighbour].append(token)
    kin: dict[str, set[str]] = {}
    for tokens in by_neighbour.values():
        joined = set[str]().union(*(kin.get(token, {token}) for token in tokens))
        kin |= dict.fromkeys(joined, joined)
    return kin


def _is_plain(token: str) -> bool:
    word = token.strip(".,:;()")
    is_name = (word.istitle() or len(word) > 3) and word.casefold() in known_names()[0]
    return bool(TOKEN.fullmatch(token)) and not is_name

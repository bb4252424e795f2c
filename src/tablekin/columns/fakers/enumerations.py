"""Texts that list several things, such as a film's cast or its genres."""

import re
from collections import defaultdict
from itertools import chain
from math import prod
from operator import itemgetter

from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.fixed_text import may_be_personal
from tablekin.columns.fakers.grammar import BAR
from tablekin.columns.fakers.phrases import Phrases
from tablekin.columns.fakers.pools import known_names
from tablekin.columns.fakers.recognition import FULL_NAME, MANY
from tablekin.columns.fakers.things import one_of, phrases_of
from tablekin.privacy import ExampleStatistics

SEPARATORS = ("; ", ";", ", ", ",", " / ", "/", " | ", "|")
SOME = 0.3
MOST_ITEMS, MOST_LABELS = 10, 200
PLAIN_ITEM = re.compile(r"(?=[^()]*(\([^()]*\)[^()]*)*$)[^\W\d][^{|}<>%\d]{,40}")  # no bracket is left open
BRACKETS = str.maketrans("", "", "[]")


def fit_name_lists(column: FakedColumn) -> Phrases | None:
    separator, lists = _split(column)
    names, (first, _) = lists.flat_map(list), known_names()
    if not (names.mostly(FULL_NAME, MANY) and names.mostly(lambda name: name.split(" ")[0].casefold() in first, SOME)):
        return None
    return phrases_of(column, one_of([separator.join(["<first> <last>"] * count) for count in _counts(lists)]))


def fit_label_lists(column: FakedColumn) -> Phrases | None:
    """New lists of the items that enough subjects have. None comes twice.

    Each keeps its usual place, unless that gives too few lists.
    """
    separator, lists = _split(column)
    items = lists.flat_map(enumerate)
    plain = items.where(lambda item: PLAIN_ITEM.fullmatch(item[1]) and not may_be_personal(item[1]))
    common = {item: alike for item, alike in plain.frequent(itemgetter(1)).items() if len(alike) > 1}
    if lists.distinct(len) < 2 or sum(map(len, common.values())) < MANY * len(items):  # `Austin, TX` is no list
        return None
    by_place = defaultdict[int, list[str]](list)
    for item in sorted(list(common)[:MOST_LABELS]):
        by_place[common[item].commonest(itemgetter(0), 0)].append(item)
    if len(places := [by_place[place] for place in sorted(by_place)]) < 2:
        return None
    orders, counts = [places], _counts(lists)
    if sum(prod(map(len, places[:count])) for count in set(counts)) < column.variety + column.invented:
        every, further = list(chain(*places)), min(max(*counts, 3), len(common)) - 1
        others = ([each for each in every if each != first] for first in every)
        orders = [[[a], *(rest[at::further] for at in range(further))] for a, rest in zip(every, others, strict=True)]
        counts = [*counts, further + 1]
    options = [separator.join(map(one_of, order[:count])) for order in orders for count in counts]
    return phrases_of(column, f"[{one_of(options)}]" if column.texts.mostly(r"\[.*\]", MANY) else one_of(options))


def _split(column: FakedColumn) -> tuple[str, ExampleStatistics[list[str]]]:
    separator = next((each for each in SEPARATORS if column.texts.mostly(f".+{re.escape(each)}.+", SOME)), "")
    lists = column.texts.map(lambda text: text.translate(BRACKETS).split(separator) if separator else None)
    return separator.replace("|", BAR), lists


def _counts(lists: ExampleStatistics[list[str]]) -> list[int]:
    """Some usual lengths."""
    return [min(max(round(count), 1), MOST_ITEMS) for count in lists.numbers(len).quantiles((0.1, 0.3, 0.5, 0.7, 0.9))]

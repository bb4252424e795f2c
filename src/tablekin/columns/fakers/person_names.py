"""Whether texts are people's names, and of which sex, judged by the texts alone."""

import re
from typing import get_args

from tablekin.columns.fakers import pools
from tablekin.columns.fakers.personas import Sex
from tablekin.privacy import ExampleStatistics

WORD = re.compile(r"[^\W\d_][\w'-]*")
SEVERAL_WORDS = r"[A-ZÀ-Þ][^\s\d]*( [^\s\d]+){0,3} [A-ZÀ-Þ][^\s\d]*"
MANY_FIRST_NAMES, SOME_FIRST_NAMES, SOME_LAST_NAMES = 0.45, 0.2, 0.35
FEWEST_BY_SHAPE, FEWEST_FOR_SEX = 10, 12


def are_names(texts: ExampleStatistics[str]) -> bool:
    first, last = pools.known_names()
    initialled = texts.mostly(lambda text: text[1:2] == "." and _words(text)[-1] in last, SOME_LAST_NAMES)
    return texts.mostly(lambda text: _words(text)[0] in first, MANY_FIRST_NAMES) or initialled or are_full_names(texts)


def are_full_names(texts: ExampleStatistics[str]) -> bool:
    """No list has most names. So some known ones will do, if the others have no common word and seldom end alike."""
    if len(texts) < FEWEST_BY_SHAPE or not texts.mostly(SEVERAL_WORDS, 0.7) or are_things(texts, 0.15):
        return False
    (first, last), words = pools.known_names(), texts.map(_words)
    has_first = words.mostly(lambda each: each[0] in first, SOME_FIRST_NAMES)
    is_known = has_first or words.mostly(lambda each: each[-1] in last or each[-1] in first, SOME_LAST_NAMES)
    return is_known and words.distinct(lambda each: each[-1]) >= 0.6 * len(words)


def are_things(texts: ExampleStatistics[str], share: float = 0.6) -> bool:
    """Whether so many have an everyday word that is nobody's name, as `Dubai International Airport` has."""
    return texts.mostly(lambda text: not pools.english_words().isdisjoint(_words(text)), share)


def only_sex(names: ExampleStatistics[str]) -> Sex | None:
    """That of nearly all the first names that tell one, as in a women's league."""
    told = {sex: pools.first_names_of(sex) for sex in get_args(Sex)}
    sexes = names.map(lambda name: next((sex for sex in told if _words(name)[0] in told[sex]), None))
    groups = sexes.frequent(lambda sex: sex) if len(sexes) >= FEWEST_FOR_SEX else {}
    return next((sex for sex, alike in groups.items() if len(alike) >= 0.93 * len(sexes)), None)


def _words(text: str) -> list[str]:
    return WORD.findall(text.casefold()) or [""]

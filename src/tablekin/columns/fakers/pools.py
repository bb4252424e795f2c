"""Names and words from Faker, gathered once so that Arrow can combine them by the million."""

import re
import warnings
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.folding import distinct
from tablekin.columns.fakers.strings import TEXT
from tablekin.errors import unknown_name

if TYPE_CHECKING:
    from faker import Faker

DRAWS = 5000
FEWEST_NAMES = 5  # for some locales Faker has only John and Jane
FALLBACK_LOCALE = "en_US"
NAME_LOCALES = ("en_US", "en_GB", "en_IN", "de_DE", "fr_FR", "es_ES", "it_IT", "pt_BR", "nl_NL", "pl_PL", "ru_RU")
LAST_CHARACTER = "\uffff"  # that MySQL's utf8mb3 holds


@cache
def known_locale(locale: str) -> str:
    """Faker's spelling of a locale, so `de-de` is `de_DE`."""
    if locale == FALLBACK_LOCALE:
        return locale
    from faker.config import AVAILABLE_LOCALES

    for known in AVAILABLE_LOCALES:
        if known.lower() == locale.replace("-", "_").lower():
            return known
    raise unknown_name("locale", locale, AVAILABLE_LOCALES)


@cache
def pool(locale: str, what: str, draws: int = DRAWS) -> pa.Array:
    """Different results of one Faker method, sorted. They differ in more than case and accents, and hold no `#`."""
    faker = _faker(locale)
    if not hasattr(faker, what):
        return pool(FALLBACK_LOCALE, what, draws)
    draw = getattr(faker, what)
    texts = sorted({" ".join(draw().replace("\n", ", ").replace("#", "").split()) for _ in range(draws)} - {""})
    cased = {text.upper().casefold(): text for text in texts if max(text) <= LAST_CHARACTER}
    return distinct(pa.array(cased.values(), TEXT))


@cache
def words(locale: str) -> pa.Array:
    usable = [word.lower() for word in pool(locale, "word").to_pylist() if not re.search(r"[\d\s.,_-]", word)]
    return pa.array(usable, TEXT)


@cache
def names(locale: str, what: str) -> tuple[pa.Array, pa.Array]:
    """One-word names and their ASCII spellings, which all differ. A script that has none borrows English ones."""
    from faker.decode import unidecode

    spare = iter(names(FALLBACK_LOCALE, what)[1].to_pylist() if locale != FALLBACK_LOCALE else [])
    singles = distinct(pc.replace_substring_regex(pool(locale, what), ".*[ -]", "")).to_pylist()
    spelt = {re.sub("[^a-z]", "", unidecode(name).lower()) or next(spare, ""): name for name in singles if name}
    spelt.pop("", None)
    if len(spelt) < FEWEST_NAMES:
        return names(FALLBACK_LOCALE, what)
    return pa.array(spelt.values(), TEXT), pa.array(spelt.keys(), TEXT)


@cache
def known_names() -> tuple[frozenset[str], frozenset[str]]:
    """The first and the last names of some large locales, case-folded."""
    providers = [import_module(f"faker.providers.person.{locale}").Provider for locale in NAME_LOCALES]
    first, last = (
        frozenset(name.casefold() for provider in providers for name in getattr(provider, part))
        for part in ("first_names", "last_names")
    )
    return first, last


def _faker(locale: str) -> "Faker":
    from faker import Faker

    with warnings.catch_warnings(action="ignore"):
        faker = Faker(locale, use_weighting=False)
    faker.seed_instance(0)
    for provider in faker.get_providers():
        if isinstance(cities := getattr(provider, "cities", None), list):
            vars(provider)["cities"] = sorted(cities)  # Italy's come from a set, whose order differs between processes
    return faker

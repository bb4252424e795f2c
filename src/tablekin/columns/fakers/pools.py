"""Names and words from Faker, gathered once so that Arrow can combine them by the million."""

import re
import warnings
from collections import Counter
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.folding import distinct
from tablekin.columns.fakers.strings import TEXT
from tablekin.errors import unknown_name

if TYPE_CHECKING:
    from faker import Faker

DRAWS = 5000
FEWER_DRAWS = 1000  # for a table whose rows may need the names of fifty countries
FEWEST_NAMES = 5  # for some locales Faker has only John and Jane
FALLBACK_LOCALE = "en_US"
NAME_LOCALES = ("en_US", "en_GB", "en_IN", "de_DE", "fr_FR", "es_ES", "it_IT", "pt_BR", "nl_NL", "pl_PL", "ru_RU")
LAST_CHARACTER = "\uffff"  # that MySQL's utf8mb3 holds
LATIN = "@latin"  # after a locale: its names in Latin letters
PROVIDERS = {"street": "address", "word": "lorem", "job": "job", "company": "company", "name": "person", "iban": "bank"}
CONTENTS = {"person": "names", "address": "addresses", "lorem": "words"}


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
    provider = next((each for word, each in PROVIDERS.items() if word in what), "address")
    faker = _faker(_lender(locale, provider) or FALLBACK_LOCALE, provider)
    if not hasattr(faker, what):
        return pool(FALLBACK_LOCALE, what, draws)
    draw = getattr(faker, what)
    real = {"", *(name for each in faker.get_providers() for name in getattr(each, "large_companies", ()))}
    drawn = (text for _ in range(draws) if (text := draw()) not in real)
    texts = sorted({" ".join(text.replace("\n", ", ").replace("#", "").split()) for text in drawn} - {""})
    cased = {text.upper().casefold(): text for text in texts if max(text) <= LAST_CHARACTER}
    return distinct(pa.array(cased.values(), TEXT))


def lacking(locale: str) -> list[str]:
    """What Faker has in no locale of this one's language."""
    return [content for provider, content in CONTENTS.items() if not _lender(locale, provider)]


def is_latin(locale: str) -> bool:
    return max("".join(names(locale, "last_name_male")[0].to_pylist())[:20]) < "\u0370" or locale.startswith("vi")


@cache
def words(locale: str) -> pa.Array:
    usable = [word.lower() for word in pool(locale, "word").to_pylist() if not re.search(r"[\d\s.,_-]", word)]
    return pa.array(usable, TEXT)


@cache
def names(locale: str, what: str) -> tuple[pa.Array, pa.Array]:
    """One-word names and their ASCII spellings, which all differ. A script that has none borrows English ones."""
    from faker.decode import unidecode

    spare = iter(names(FALLBACK_LOCALE, what)[1].to_pylist() if locale != FALLBACK_LOCALE else [])
    if what.endswith("male"):
        singles = _names_of_one_sex(locale, what)
    else:
        singles = distinct(pc.replace_substring_regex(pool(locale, what), ".*[ -]", "")).to_pylist()
    singles = [re.sub("^Mc[a-z]", lambda start: f"Mc{start[0][2].upper()}", name) for name in singles]
    spelt = {re.sub("[^a-z]", "", unidecode(name).lower()) or next(spare, ""): name for name in singles if name}
    spelt.pop("", None)
    if len(spelt) < FEWEST_NAMES:
        return names(FALLBACK_LOCALE, what)
    return pa.array(spelt.values(), TEXT), pa.array(spelt.keys(), TEXT)


def _names_of_one_sex(locale: str, what: str) -> list[str]:
    """Without double first names, whose second part may be the other sex's, and those that both sexes have."""
    from faker.decode import unidecode

    own = locale.removesuffix(LATIN)
    if locale == "ja_JP" + LATIN:  # whose characters would be read as Chinese
        what = "last_romanized_name" if what.startswith("last") else what.replace("first", "first_romanized")
    draws = DRAWS if own == FALLBACK_LOCALE else FEWER_DRAWS
    found = [name for name in pool(own, what, draws).to_pylist() if re.fullmatch(r"[^\s.-]+", name)]
    if what.startswith("first"):
        other = what.replace("_female", "_male") if "_female" in what else what.replace("_male", "_female")
        theirs = set(pool(own, other, draws).to_pylist())
        foreign = first_names_of("male" if "_female" in what else "female") if own != FALLBACK_LOCALE else ()
        found = [name for name in found if name not in theirs and name.casefold() not in foreign] or found
    if own != locale and max("".join(found), default="") >= "\u0370":
        found = [re.sub("[^A-Za-z]", "", unidecode(name)).capitalize() for name in found]
    return [name[:1].upper() + name[1:] for name in found if len(name) > 1 or not name.isascii()]


@cache
def known_names() -> tuple[frozenset[str], frozenset[str]]:
    """The first and the last names of some large locales, case-folded."""
    providers = [import_module(f"faker.providers.person.{locale}").Provider for locale in NAME_LOCALES]
    first, last = (
        frozenset(name.casefold() for provider in providers for name in getattr(provider, part))
        for part in ("first_names", "last_names")
    )
    return first, last


@cache
def first_names_of(sex: str) -> frozenset[str]:
    """Case-folded: those that far more of the large locales give to this sex than to the other."""
    providers = [import_module(f"faker.providers.person.{locale}").Provider for locale in NAME_LOCALES]
    ours, theirs = (
        Counter(name.casefold() for provider in providers for name in set(getattr(provider, f"first_names_{each}")))
        for each in (sex, "female" if sex == "male" else "male")
    )
    return frozenset(name for name, votes in ours.items() if votes > 2 * theirs[name])


@cache
def english_words() -> frozenset[str]:
    """About 2,000 common ones, without those that are also names."""
    lorem = import_module("faker.providers.lorem.en_US").Provider
    return frozenset(lorem.word_list).union(*lorem.parts_of_speech.values()).difference(*known_names())


@cache
def _lender(locale: str, provider: str) -> str | None:
    """The locale, or another of its language, that has the provider. Faker would take American or Latin ones."""
    from faker.config import AVAILABLE_LOCALES

    language = locale.partition("_")[0]
    alike = [each for each in AVAILABLE_LOCALES if each.startswith(f"{language}_")]
    main = FALLBACK_LOCALE if language == "en" else f"{language}_{language.upper()}"
    options = (each for each in (locale, main, *alike) if each in AVAILABLE_LOCALES)
    return next((each for each in options if find_spec(f"faker.providers.{provider}.{each}")), None)


def _faker(locale: str, provider: str) -> "Faker":
    from faker import Faker

    with warnings.catch_warnings(action="ignore"):
        only = ["faker.providers.person"] if provider == "person" else None  # the others read further providers
        faker = Faker(locale, providers=only, use_weighting=False)
    faker.seed_instance(0)
    for provider in faker.get_providers():
        if isinstance(cities := getattr(provider, "cities", None), list):
            vars(provider)["cities"] = sorted(cities)  # Italy's come from a set, whose order differs between processes
    return faker

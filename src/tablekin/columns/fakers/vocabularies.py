"""Public lists that labels may draw on, such as states, currencies and languages, and which of them a column uses."""

from collections.abc import Iterable
from functools import cache
from importlib import import_module
from itertools import product
from string import ascii_uppercase
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import gazetteer, grammar
from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.folding import distinct
from tablekin.columns.fakers.scramble import permute
from tablekin.columns.fakers.strings import TEXT
from tablekin.columns.fakers.wording import Wording, fit_wording

COUNTRY_CODES = "country codes"
LEAST_SHARE = 0.8
FEWEST_MEMBERS, FEWEST_PAIRS = 3, 8  # any two letters are some country's code one time in three


class Members(Wording):
    """A maker of the members of a public list."""

    form: Literal["members"] = "members"
    listing: str

    @property
    def vocabulary(self) -> pa.Array:
        return self.fitting(distinct(pa.array(_listings()[self.listing], TEXT)))

    @property
    def capacity(self) -> int:
        return len(self._all(self.vocabulary)) if self.listing.endswith("codes") else super().capacity

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        count = len(self.vocabulary)
        members = self._all(self.vocabulary.take(permute(np.arange(count), count, seed)))
        return self.finished(members.take(ordinals % len(members)), ordinals, len(members))

    def _all(self, members: pa.Array) -> pa.Array:
        return with_other_codes(members) if self.listing.endswith("codes") else members


def with_other_codes(codes: pa.Array) -> pa.Array:
    """Followed by all others of as many capitals, for a key that needs more than there are.

    Namibia's is left out, which readers take as missing.
    """
    letters = product(ascii_uppercase, repeat=pc.max(pc.utf8_length(codes)).as_py())
    codes = pc.unique(pa.concat_arrays([codes, pa.array(map("".join, letters), TEXT)]))
    return codes.filter(pc.not_equal(codes, "NA"))


def fit_members(column: FakedColumn) -> Members | None:
    listing = listing_of(column)
    if listing is None or listing == COUNTRY_CODES:
        return None
    members = Members(listing=listing, **fit_wording(column))
    if listing in grammar.section("lists") and column.invented > len(members.vocabulary) / 2:
        return None  # these lists are not complete
    return members if members.capacity >= len(members.vocabulary) else None


def listing_of(column: FakedColumn) -> str | None:
    """The list that has most of the common labels, or of all labels if few are common."""
    fewest = FEWEST_PAIRS if column.texts.mostly(r"\w\w\s*", 0.5) else FEWEST_MEMBERS
    texts = column.texts.map(lambda text: text.strip().casefold())
    if len(common := texts.frequent(str)) >= fewest:
        texts = texts.where(common.__contains__)
    if not texts.mostly(r"\D{2,40}", LEAST_SHARE):
        return None
    counts = {name: len(texts.where(members.__contains__)) for name, members in _casefolded().items()}
    best = max(counts, key=counts.__getitem__)
    if any(len(word) > 3 and best.replace(" ", "").startswith(word) for word in column.words):  # `lang`, `timezone`
        fewest = 1
    return best if counts[best] >= max(LEAST_SHARE * len(texts), fewest) else None


@cache
def _casefolded() -> dict[str, frozenset[str]]:
    return {name: frozenset(map(str.casefold, members)) for name, members in _listings().items()}


@cache
def _listings() -> dict[str, list[str]]:
    """Saved models name these. Of two that fit a column equally, the earlier is taken."""
    providers = ("address.en_US", "address.en_CA", "address.en_AU", "address.pt_BR", "address.de_DE", "address.en_IN")
    us, canada, australia, brazil, germany, india, money, person, time = (
        import_module(f"faker.providers.{name}").Provider for name in (*providers, "currency", "person", "date_time")
    )
    countries = gazetteer.countries().values()
    listings: dict[str, Iterable[str]] = {
        "US state codes": us.states_abbr,
        "US states": us.states,
        "Canadian province codes": canada.provinces_abbr,
        "Canadian provinces": canada.provinces,
        "Australian state codes": australia.states_abbr,
        "Australian states": australia.states,
        "Brazilian state codes": dict(brazil.estados),
        "Brazilian states": dict(brazil.estados).values(),
        "German states": germany.states,
        "Indian states": india.states,
        COUNTRY_CODES: (each.spelt(letters) for each in countries for letters in gazetteer.CODES),
        "currency codes": dict(money.currencies),
        "currencies": dict(money.currencies).values(),
        "language codes": (code.upper() for code in person.language_locale_codes if len(code) == 2),
        "languages": (name for name in person.language_names if name.isalpha()),
        "time zones": (zone for country in time.countries for zone in country.timezones),
        "nationalities": (name for each in countries for name in each.people[:1]),
        **{name: members.split("|") for name, members in grammar.section("lists").items()},
    }
    return {name: sorted(set(members)) for name, members in listings.items()}

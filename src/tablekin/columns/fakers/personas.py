"""Personal details. All columns of one row describe the same invented person, who is chosen by the ordinal."""

import math
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import pools
from tablekin.columns.fakers.folding import distinct
from tablekin.columns.fakers.scramble import noise, permute
from tablekin.columns.fakers.strings import TEXT, join
from tablekin.columns.fakers.wording import Wording
from tablekin.record import Record
from tablekin.seeds import derive_seed

DOMAINS = ("example.com", "example.org", "example.net")  # reserved by RFC 2606, so no mail reaches anyone
FAMILY_NAME_FIRST = ("hu", "ja", "ko", "vi", "zh")
BEFORE_DOMAIN = {"email": "@", "host": "."}
FURTHER_NAMES = ("middle", "maiden", "second", "nick")
HOUSES = 9999
RESERVED_HOSTS = 2**28 - 1  # 240.0.0.0/4 without the broadcast address

Sex = Literal["male", "female"]
Detail = Literal[
    "first_name", "last_name", "name", "name_reversed", "name_capitalised", "name_initialled",
    "email", "user_name", "url", "host",
]  # fmt: skip
Entry = Literal[
    "street_address", "street_name", "address", "secondary_address",
    "company", "city", "administrative_unit", "country", "job",
]  # fmt: skip


class Person(Wording):
    """A maker of one detail of a person: a name, or an address on the internet."""

    form: Literal["person"] = "person"
    detail: Detail
    role: str = ""  # somebody else in the row, such as a spouse
    separator: str = "."
    prefix: str = ""
    ending: str = ""  # of a picture's address
    sex: Sex | None = None
    domain: int = 0  # each of a person's further emails is at another one

    @property
    def room(self) -> int | None:
        domain = len(f"@{DOMAINS[0]}") * (self.detail in BEFORE_DOMAIN)
        return self.max_length and self.max_length - len(self.prefix + self.ending) - domain

    @property
    def whose(self) -> str:
        return owner_of(self.role)

    @property
    def is_name(self) -> bool:
        return self.detail not in ("email", "user_name", "url", "host")

    @property
    def mark(self) -> str:
        return " #" if self.is_name else ""

    @property
    def vocabulary(self) -> pa.Array:
        return pa.concat_arrays([pools.names(self.locale, what)[not self.mark] for what in ("first_name", "last_name")])

    def further(self, number: int) -> "Person":
        """For a further column of the same detail: the person's other email or login, or somebody else's name."""
        if self.detail in BEFORE_DOMAIN and number < len(DOMAINS):
            return self.model_copy(update={"domain": number})
        if self.detail == "user_name" and number == 1:
            return self.model_copy(update={"separator": "" if self.separator else "."})
        return self.model_copy(update={"role": f"{self.role} #{number}"}) if number else self

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        texts, different = self._texts(ordinals, derive_seed(seed, "person", self.role))
        texts = self.finished(texts, ordinals, different)
        if self.detail in BEFORE_DOMAIN:
            domains = pa.array(DOMAINS).take(
                (noise(ordinals, seed, "domain") % len(DOMAINS) + self.domain) % len(DOMAINS)
            )
            return join(texts, BEFORE_DOMAIN[self.detail], domains)
        return join(self.prefix, texts, self.ending)

    def _texts(self, ordinals: np.ndarray, seed: int) -> tuple[pa.Array, int]:
        """The texts, and for how many ordinals they differ.

        The two lists of names have coprime lengths, so going round both at once meets every pair before any repeats.
        """
        plain, sex = not self.mark, f"_{self.sex}" if self.sex else ""
        firsts, lasts = (pools.names(self.locale, what + sex)[plain] for what in ("first_name", "last_name"))
        while math.gcd(len(firsts), len(lasts)) > 1:
            lasts = lasts[:-1]
        first = firsts.take(permute(ordinals, len(firsts), seed))
        last = lasts.take(permute(ordinals, len(lasts), seed + 1))
        pairs = len(firsts) * len(lasts)
        match self.detail:
            case "first_name":
                return self._doubled(first, firsts, ordinals)
            case "last_name":
                return self._doubled(last, lasts, ordinals)
            case "name" if self.locale[:2] in FAMILY_NAME_FIRST and not self.locale.endswith(pools.LATIN):
                return join(last, " ", first), pairs
            case "name":
                return join(first, " ", last), pairs
            case "name_reversed":
                return join(last, ", ", first), pairs
            case "name_capitalised":
                return join(pc.utf8_upper(last), " ", first), pairs
            case "name_initialled":
                return join(pc.utf8_slice_codeunits(first, 0, 1), self.separator, " ", last), len(lasts)
        if self.case == "mixed":
            first, last = pc.ascii_capitalize(first), pc.ascii_capitalize(last)
        if self.separator:
            return join(first, self.separator, last), pairs
        return join(pc.utf8_slice_codeunits(first, 0, 1), last), len(lasts)

    def _doubled(self, texts: pa.Array, names: pa.Array, ordinals: np.ndarray) -> tuple[pa.Array, int]:
        """Where names must differ, those that come round again get a second one."""
        rounds = ordinals // len(names) * self.unique
        if rounds.any():
            texts = pc.if_else(rounds > 0, join(texts, "-", names.take((rounds + ordinals) % len(names))), texts)
        return texts, len(names) ** 2


class Listed(Wording):
    """A maker of Faker's addresses, companies, places or jobs."""

    form: Literal["listed"] = "listed"
    entry: Entry

    @property
    def vocabulary(self) -> pa.Array:
        return pools.pool(self.locale, self.entry)

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        entries = self.fitting(self.vocabulary)
        if self.entry in ("street_address", "address"):
            texts, different = _renumbered(entries, ordinals, seed)
        else:
            texts, different = entries.take(permute(ordinals, len(entries), seed)), len(entries)
        return self.finished(texts, ordinals, different)


class Hosts(Record):
    """A maker of IPv4 addresses that are reserved. A private address could reach a machine beside the copy."""

    form: Literal["hosts"] = "hosts"
    unique: bool

    @property
    def capacity(self) -> int:
        return RESERVED_HOSTS

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        hosts = (240 << 24) + permute(ordinals, RESERVED_HOSTS, seed)
        return join(hosts >> 24, ".", hosts >> 16 & 255, ".", hosts >> 8 & 255, ".", hosts & 255)


def owner_of(role: str) -> str:
    """A middle name has a role of its own, so as not to repeat the first, but it is the same person's."""
    return " ".join(word for word in role.split() if word not in FURTHER_NAMES)


def _renumbered(addresses: pa.Array, ordinals: np.ndarray, seed: int) -> tuple[pa.Array, int]:
    """Each street with any house number in the place of the first one, and how many such addresses there are."""
    streets = distinct(pc.replace_substring_regex(addresses, "[0-9]+", "#", max_replacements=1))
    streets = streets.filter(pc.match_substring_regex(streets, "^[^,]*#"))
    if not len(streets):
        return addresses.take(permute(ordinals, len(addresses), seed)), len(addresses)
    return with_house_numbers(pc.split_pattern(streets, "#"), ordinals, seed)


def with_house_numbers(streets: pa.Array, ordinals: np.ndarray, seed: int) -> tuple[pa.Array, int]:
    """Each street is the text before the number and the text after it."""
    rounds, street = ordinals // len(streets), permute(ordinals, len(streets), seed)
    house = 1 + (noise(street, seed) % 200 + rounds) % HOUSES
    before, after = (pc.list_element(streets, side).cast(TEXT).take(street) for side in (0, 1))
    return join(before, house, after), len(streets) * HOUSES

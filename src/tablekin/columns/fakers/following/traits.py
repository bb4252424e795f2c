"""What a row says of its person and place, and the base of the makers that read it.

A follower decides once for each combination of traits, and then makes all rows of one decision at once.
"""

import zlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import gazetteer
from tablekin.columns.fakers.gazetteer import City, Country, Spot
from tablekin.columns.fakers.standin import StandIn
from tablekin.columns.fakers.strings import by_groups
from tablekin.record import Record
from tablekin.seeds import derive_seed
from tablekin.tables.keys import key_numbers

Trait = Literal[
    "sex", "title", "party", "rank", "nationality", "continent", "country", "region", "city", "latitude", "longitude",
    "category", "subcategory", "brand", "price", "quantity",
]  # fmt: skip
Traits = Mapping[Trait, str | None]  # of one row; without those that its table does not have
SPOT: tuple[Trait, ...] = ("latitude", "longitude")  # in whole degrees
Choice = TypeVar("Choice", bound=Hashable)


@dataclass(frozen=True)
class Row:
    """Some rows of a column that is made up, with their traits as text."""

    standin: StandIn
    ordinals: np.ndarray
    seed: int
    traits: Mapping[Trait, pa.Array]
    longest: float  # that a value may be
    kept: Mapping[Trait, Sequence[str]]  # the real labels of each trait's column, which are never made

    @property
    def column_seed(self) -> int:
        return derive_seed(self.seed, self.standin.salt, self.standin.table, self.standin.column, "row")

    def made(
        self, choose: Callable[[Traits], Choice | None], make: Callable[[Choice, np.ndarray], pa.Array]
    ) -> pa.Array:
        """What `make` gives for each choice and the ordinals of its rows. Missing where there is no choice."""
        columns = [pa.chunked_array([each.fill_null("")]) for each in self.traits.values()]
        groups = key_numbers(columns) if columns else np.zeros(len(self.ordinals), np.int64)
        firsts = np.unique(groups, return_index=True)[1]
        texts = {trait: each.take(firsts).to_pylist() for trait, each in self.traits.items()}
        choices = [choose({trait: each[at] for trait, each in texts.items()}) for at in range(len(firsts))]
        numbers = {choice: number for number, choice in enumerate(dict.fromkeys(choices))}
        chosen = np.array([numbers[choice] for choice in choices], np.int64)[groups]
        distinct = list(numbers)

        def made(at: int, ordinals: np.ndarray) -> pa.Array:
            return pa.nulls(len(ordinals)) if (choice := distinct[at]) is None else make(choice, ordinals)

        return by_groups(chosen, self.ordinals, made)


class Follower(Record):
    """The base of the makers whose values depend on their row. A missing value leaves the row its stand-in's own."""

    tells: ClassVar[tuple[Trait, ...]] = ()  # the trait that its own column is

    home: str = ""  # the country of a table that names none; empty if its cities lie in many
    case: Literal["upper", "lower", "mixed"] = "mixed"

    def serves(self, standin: StandIn) -> bool:
        return True

    def country(self, traits: Traits) -> Country | None:
        """In a row that has coordinates, it has only the nearest of its cities."""
        if "country" in traits:
            country = gazetteer.country_named(traits["country"])
        else:
            cities = [] if self.home else gazetteer.cities_named(traits.get("city"))
            country = gazetteer.countries().get(cities[0].country if cities else self.home)
        if not (spot := spot_of(traits)) or ("country" in traits and not country):
            return country
        return gazetteer.country_at(spot, (country.code,) if country else tuple(gazetteer.countries())) or country

    def nearest_cities(self, traits: Traits) -> tuple[City, ...]:
        """The row's own city if it is known, or else one for each town of its region or its country."""
        if not (country := self.country(traits)):
            return ()
        nearby = country.cities_in(traits.get("region"))
        if (city := country.city(traits.get("city"))) and (city in nearby or not nearby):
            return (city,)
        return for_town(nearby or country.cities, traits.get("city"))

    def cased(self, texts: pa.Array) -> pa.Array:
        return texts if self.case == "mixed" else pc.utf8_upper(texts) if self.case == "upper" else pc.utf8_lower(texts)


def spot_of(traits: Traits) -> Spot | None:
    north, east = (float(traits.get(each) or "nan") for each in SPOT)
    return (north, east) if np.isfinite([north, east]).all() else None


def for_town(options: tuple[City, ...], town: str | None) -> tuple[City, ...]:
    """The same one whenever the town is the same, and all if there is no town."""
    return (options[zlib.crc32(gazetteer.plain(town).encode()) % len(options)],) if town and options else options

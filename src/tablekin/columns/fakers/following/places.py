"""Cities, regions and postal codes that lie in their row's country, and in each other."""

import re
from collections.abc import Iterable
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa

from tablekin.columns.fakers import gazetteer, grammar, pools
from tablekin.columns.fakers.following.traits import Follower, Row, Trait, Traits, for_town, spot_of
from tablekin.columns.fakers.gazetteer import ABBREVIATE_REGIONS, City, Country, plain
from tablekin.columns.fakers.patterns import Patterned
from tablekin.columns.fakers.scramble import noise, permute
from tablekin.columns.fakers.strings import TEXT, by_groups
from tablekin.storage.value_formats.texts import lengths

DIGITS = ("#####",)  # for a country whose postal codes are not known
MARKETS = {
    **{"Europe": "EMEA", "Africa": "EMEA", "Asia": "APAC", "Oceania": "APAC"},
    **{"North America": "AMER", "South America": "LATAM"},
}
POSITIONS = {"#": "0-9", "@": gazetteer.LETTERS}


class Town(Follower):
    """A maker of real cities, and of invented towns where the table has more than are known."""

    tells = ("city",)

    form: Literal["town"] = "town"
    variety: int  # of the towns in one country, or in one region if the row has it

    def make(self, row: Row) -> pa.Array:
        kept_cities = {city for name in row.kept.get("city", ()) for city in gazetteer.cities_named(name)}
        kept_regions = set(map(plain, row.kept.get("region", ())))

        def unused(cities: Iterable[City]) -> tuple[City, ...]:
            return tuple(city for city in cities if city not in kept_cities and len(city.names[0]) <= row.longest)

        def choose(traits: Traits) -> tuple[Country | None, tuple[City, ...]] | None:
            if not (country := self.country(traits)):
                known = (city for each in gazetteer.countries().values() if each.calling_code for city in each.cities)
                return None if "country" in traits else (None, unused(known))
            if traits.get("region"):
                return country, unused(country.cities_in(traits["region"]))
            cities = unused(country.cities)
            return country, tuple(each for each in cities if kept_regions.isdisjoint(_spellings(each))) or cities

        return self.cased(row.made(choose, partial(self._towns, row)))

    def _towns(self, row: Row, choice: tuple[Country | None, tuple[City, ...]], ordinals: np.ndarray) -> pa.Array:
        (country, cities), seed = choice, row.column_seed
        names = pa.array([city.names[0] for city in cities], TEXT)
        places = permute(ordinals, max(len(cities), self.variety if country and country.calling_code else 0, 1), seed)
        if country and (places >= len(cities)).any():
            towns = grammar.phrases(grammar.local_template(country.code, country.locale, "town"), pools.FALLBACK_LOCALE)
            short = towns.filter(lengths(towns) <= row.longest)
            names = pa.concat_arrays([names, towns := short if len(short) else towns])
            places = np.where(places < len(cities), places, len(cities) + permute(ordinals, len(towns), seed))
        return names.take(places)


class Region(Follower):
    """A maker of the region that the row's city lies in, or of one in its country."""

    tells = ("region",)

    form: Literal["region"] = "region"
    codes: Literal["all", "usual", "none"]

    def make(self, row: Row) -> pa.Array:
        kept = set(map(plain, row.kept.get("region", ())))

        def choose(traits: Traits) -> tuple[str, ...] | None:
            if not (country := self.country(traits)):
                return None
            others = tuple(each for each in country.cities if kept.isdisjoint(_spellings(each))) or country.cities
            cities = (city,) if (city := country.city(traits.get("city"))) else for_town(others, traits.get("city"))
            cities = country.cities_in(traits["region"]) if "region" in traits else cities  # in another column
            is_short = self.codes == "all" or (self.codes == "usual" and country.code in ABBREVIATE_REGIONS)
            codes = {each.region: each.region_code for each in cities}
            names = {
                code if (is_short and code.isalpha()) or len(name) > row.longest else name
                for name, code in codes.items()
            }
            return tuple(sorted(names - {""})) or None

        def make(regions: tuple[str, ...], ordinals: np.ndarray) -> pa.Array:
            return pa.array(regions, TEXT).take(permute(ordinals, len(regions), row.column_seed))

        return self.cased(row.made(choose, make))


class Nation(Follower):
    """A maker of the row's country once more, as a code beside its name, or of the one that its coordinates are in."""

    tells = ("country",)

    form: Literal["nation"] = "nation"
    letters: gazetteer.Letters

    def make(self, row: Row) -> pa.Array:
        def make(country: Country, ordinals: np.ndarray) -> pa.Array:
            return pa.repeat(country.spelt(self.letters), len(ordinals))

        kept = {each.code for each in map(gazetteer.country_named, row.kept.get("country", ())) if each}
        others = tuple(code for code in gazetteer.countries() if code not in kept)

        def nearest(traits: Traits) -> Country | None:
            return (spot := spot_of(traits)) and gazetteer.country_at(spot, others)

        return self.cased(row.made(self.country if "country" in row.traits else nearest, make))


class Continent(Follower):
    """A maker of the part of the world that the row's country lies in."""

    form: Literal["continent"] = "continent"
    is_market: bool  # then it is written as sales teams do

    def make(self, row: Row) -> pa.Array:
        def make(country: Country, ordinals: np.ndarray) -> pa.Array:
            name = gazetteer.continent_of(country)
            return pa.repeat(MARKETS.get(name or "") if self.is_market else name, len(ordinals))

        return self.cased(row.made(self.country, make))


class PostalCode(Follower):
    """A maker of postal codes. In a layout, `#` is any digit and `@` a letter."""

    form: Literal["postal_code"] = "postal_code"
    learned: dict[Trait, dict[str, str]] = {}  # the layout that enough subjects of a city, region or country share
    is_foreign: bool = False  # the real codes are not written as the known cities' are
    is_compact: bool = False

    def make(self, row: Row) -> pa.Array:
        def make(layouts: tuple[str, ...], ordinals: np.ndarray) -> pa.Array:
            return fill(
                [each.replace(" ", "" if self.is_compact else " ") for each in layouts], ordinals, row.column_seed
            )

        return row.made(self._layouts, make)

    def _layouts(self, traits: Traits) -> tuple[str, ...] | None:
        """The most exact that is known: of the city, of the region, or of the country."""
        country = None if self.is_foreign else self.country(traits)
        is_known = {
            "city": country and country.city(traits.get("city")),
            "region": country and country.cities_in(traits.get("region")),
            "country": country and country.calling_code,
        }
        for trait, known in is_known.items():
            layout = self.learned.get(trait, {}).get(traits.get(trait) or "")  # type: ignore[call-overload]
            if layout and (not known or (trait == "city" and re.match(r"\w\w", layout))):
                return (layout,)
            if known:
                return tuple(each.postal_code for each in self.nearest_cities(traits) if each.postal_code) or DIGITS
        return DIGITS if country else None


def fill(layouts: list[str], ordinals: np.ndarray, seed: int) -> pa.Array:
    """For each ordinal one of the layouts, with random digits and letters."""
    chosen = noise(ordinals, seed, "layout") % len(layouts)
    makers = [Patterned(patterns=([POSITIONS.get(c, c) for c in each],), unique=False) for each in layouts]
    return by_groups(chosen, ordinals, lambda at, some: makers[at].make(some, seed, TEXT))


def _spellings(city: City) -> set[str]:
    return {plain(city.region), plain(city.region_code)}

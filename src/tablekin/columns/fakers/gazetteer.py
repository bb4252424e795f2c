"""Real countries, and some large cities of the commonest ones with their regions, codes and whole degrees."""

import csv
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple

import numpy as np

from tablekin.columns.fakers.folding import ALIKE
from tablekin.columns.fakers.pools import FALLBACK_LOCALE

ABBREVIATE_REGIONS = ("US", "CA", "AU", "BR")
LETTERS = "ABEHJLNPRTWXY"  # that every country with letters in its postal codes uses
COMPASS = re.compile("(north|south)?(east|west)?(ern)?|central|cent(re|er)|coast|capital")
_ALIKE = str.maketrans(ALIKE)

# Where the Olympic code, which most sports use, is not ISO's.
_OLYMPIC = """
    AEUAE AGANT AOANG BBBAR BDBAN BFBUR BGBUL BHBRN BNBRU BSBAH BTBHU BWBOT BZBIZ CGCGO CHSUI CLCHI CRCRC DEGER DKDEN
    DZALG FJFIJ GDGRN GMGAM GNGUI GQGEQ GRGRE GTGUA GWGBS HNHON HRCRO HTHAI IDINA IRIRI KHCAM KNSKN KWKUW LKSRI LSLES
    LVLAT LYLBA MCMON MGMAD MMMYA MNMGL MRMTN MUMRI MWMAW MYMAS NENIG NGNGR NINCA NLNED NPNEP OMOMA PHPHI PSPLE PTPOR
    PYPAR SAKSA SBSOL SCSEY SDSUD SISLO SVESA TDCHA TGTOG TOTGA TWTPE TZTAN UYURU VCVIN VNVIE VUVAN WSSAM ZARSA ZMZAM
    ZWZIM
"""
OLYMPIC = {each[:2]: each[2:] for each in _OLYMPIC.split()}

Letters = Literal[0, 2, 3, "olympic"]  # of a country's code; 0 for its name
CODES: tuple[Letters, ...] = (2, 3, "olympic")
Spot = tuple[float, float]  # latitude and longitude


class City(NamedTuple):
    """In its postal code, `#` is any digit and `@` a letter."""

    country: str
    names: tuple[str, ...]
    region: str
    region_code: str
    postal_code: str
    area_code: str
    spot: Spot | None = None


class Country(NamedTuple):
    """Of a country that `data/countries.csv` lacks, only the names and the capital are known."""

    code: str
    long_code: str
    names: tuple[str, ...]
    cities: tuple[City, ...]
    locale: str = FALLBACK_LOCALE
    calling_code: str = ""
    trunk: str = ""  # dialled before a national number
    digits: int = 0  # of a national number
    people: tuple[str, ...] = ()  # `French`

    def spelt(self, letters: Letters) -> str:
        """Its code of so many letters, or else its name."""
        olympic = OLYMPIC.get(self.code, self.long_code)
        return {0: self.names[0], 2: self.code, 3: self.long_code, "olympic": olympic}[letters]

    def city(self, name: str | None) -> City | None:
        return next((each for each in cities_named(name) if each.country == self.code), None)

    def cities_in(self, region: str | None) -> tuple[City, ...]:
        return _regions().get((self.code, plain(region)), ())


@cache
def countries() -> dict[str, Country]:
    """By their two-letter codes. Those with cities of their own come first."""
    from faker.providers.date_time import Provider

    cities, known = defaultdict(list), {each.alpha_2_code: each for each in Provider.countries}
    for code, names, region, region_code, postal_code, area_code, north, east in _rows("cities.csv"):
        spellings, spot = tuple(names.split("/")), (float(north), float(east))
        cities[code].append(City(code, spellings, region, region_code, postal_code, area_code, spot))
    found = {}
    for code, names, locale, calling_code, trunk, digits, people in _rows("countries.csv"):
        long_code = known[code].alpha_3_code if code in known else {"HK": "HKG"}[code]
        spellings, phones = tuple(names.split("/")), (calling_code, trunk, int(digits))
        found[code] = Country(code, long_code, spellings, (*cities[code],), locale, *phones, tuple(people.split("/")))
    for code in sorted(known.keys() - found.keys()):
        name, capital = _mended(known[code].name), _mended(known[code].capital)
        found[code] = Country(code, known[code].alpha_3_code, (name,), (City(code, (capital,), capital, "", "", ""),))
    return found


def country_named(text: str | None) -> Country | None:
    """By a name or a code, or by the name that a long official one begins with."""
    known, head = _countries_by_name(), re.split(r" of (?=.* and )| \(", text or "")[0]
    return known.get(plain(text)) or (known.get(plain(head)) if len(head) > 3 else None)


def country_of_people(text: str | None) -> Country | None:
    return _countries_by_people().get(plain(text))


def continent_of(country: Country) -> str | None:
    from faker.providers.date_time import Provider

    return next((each.continent for each in Provider.countries if each.alpha_2_code == country.code), None)


def country_at(spot: Spot, codes: tuple[str, ...]) -> Country | None:
    """The one of these countries whose known city is nearest, with that city alone."""
    cities, directions = _directions(codes)
    if not cities:
        return None
    nearest = cities[int(np.argmax(directions @ _direction(spot)))]
    return countries()[nearest.country]._replace(cities=(nearest,))


@cache
def _directions(codes: tuple[str, ...]) -> tuple[list[City], np.ndarray]:
    cities = [city for code in codes for city in countries()[code].cities if city.spot]
    return cities, np.array([_direction(city.spot) for city in cities if city.spot])


def _direction(spot: Spot) -> np.ndarray:
    """From the centre of the earth."""
    north, east = np.radians(spot)
    return np.array([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])


def cities_named(text: str | None) -> list[City]:
    return _cities_by_name().get(plain(text), [])


def countries_with_region(text: str | None) -> list[str]:
    """There are none for a word such as `Central`, which any map has."""
    name = plain(text)
    return [code for code in countries() if (code, name) in _regions() and not COMPASS.fullmatch(name)]


def plain(text: str | None) -> str:
    """Without case, accents and punctuation."""
    bare = re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", (text or "").casefold()))
    return bare if bare.isascii() else bare.translate(_ALIKE)


@cache
def _countries_by_name() -> dict[str, Country]:
    known = countries().values()
    olympic = {plain(each.spelt("olympic")): each for each in known}
    return olympic | {plain(name): each for each in known for name in (each.code, each.long_code, *each.names)}


@cache
def _countries_by_people() -> dict[str, Country]:
    return {plain(name): each for each in countries().values() for name in each.people}


@cache
def _cities_by_name() -> dict[str, list[City]]:
    found = defaultdict(list)
    for city in (city for country in countries().values() for city in country.cities):
        for name in set(map(plain, city.names)):
            found[name].append(city)
    return dict(found)


@cache
def _regions() -> dict[tuple[str, str], tuple[City, ...]]:
    found: dict[tuple[str, str], tuple[City, ...]] = {}
    for city in (city for country in countries().values() for city in country.cities if city.region_code):
        for name in {plain(city.region), plain(city.region_code)}:
            found[city.country, name] = (*found.get((city.country, name), ()), city)
    return found


def _mended(name: str) -> str:
    """Faker has some names as UTF-8 that was read as Latin-1."""
    try:
        return name.encode("latin-1").decode()
    except UnicodeError:
        return name


def _rows(name: str) -> Iterator[list[str]]:
    return csv.reader((files(__package__) / "data" / name).read_text("utf-8").splitlines()[1:])

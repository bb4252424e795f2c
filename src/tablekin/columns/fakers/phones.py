"""Phone numbers in the column's layouts, from the ranges that regulators keep for films and books."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.patterns import Pattern, Patterned, overlap
from tablekin.columns.fakers.shapes import MAX_PATTERNS, TURN

# National numbers without their leading 0, by country code. N is 2 to 9, and # any digit.
RESERVED = {
    "1": "N##55501## 55501##",
    "33": "19900#### 26191#### 35301#### 46571#### 53649#### 63998####",
    "353": "2091#####",
    "44": "7700900### 2079460### 1632960### 1134960### 1214960### 1314960### 1414960### 1514960### 1614960###",
    "46": "8465004## 3139006## 4062804## 7017406N#",
    "47": "6805####",
    "49": "3023125### 6990009### 4066969### 2214710### 8999998### 17139200## 176040690##",
    "61": "25550#### 35550#### 75550#### 85550#### 27010#### 37010#### 77010#### 87010####",
}
NO_EXCHANGE = ("N##1######", "1######")  # no North American exchange starts with 1; for when the others run out
COUNTRIES = {"US": "1", "CA": "1", "FR": "33", "IE": "353", "GB": "44", "SE": "46", "NO": "47", "DE": "49", "AU": "61"}
POSITIONS = {"N": "2-9", "#": "0-9", "?": "1-9"}
COUNTRY_CODE = r"[17]|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|\d{3}"  # ITU-T E.164
EXTENSION = r"(?i: ?(?:x|ext\.?) ?\d{1,6})?"
ANY_PHONE = rf"(?:tel:)?\+?(?:[ ()./-]{{0,3}}[0-9]){{7,15}}{EXTENSION}"
# With a country code, a bracketed area code, or grouped as in North America.
PLAINLY_PHONE = r"(?:(?:tel:)?\+[1-9](?:[ ()/-]{0,3}[0-9]){7,14}|\(\d{2,5}\)(?:[ .-]?[0-9]){6,9}"
PLAINLY_PHONE += rf"|(?:\+?\d{{1,3}}[ .-])?(?:\(\d{{3}}\) ?|\d{{3}}[ .-])\d{{3}}[ .-]\d{{4}}){EXTENSION}"
NAME = re.compile(
    r"phone|telefon|landline|hotline|rufnummer|\b(tel|fax|mobile?|cell|handy|movil|celular|cellulare|gsm|msisdn|sms)\b"
    r"|whats ?app|\b(contact|mob|ph|caller|callee|calling|called) ?(no|nr|num|number|info|details?)$|\bcontact$"
)
PREFIXES = (
    rf"(?:tel:)?\(?(?:\+|00) ?\(?({COUNTRY_CODE})(?: ?\(0\))?",
    rf"({COUNTRY_CODE})(?=(?:\D*\d){{10}})",  # too long to be a national number
)


class Layout(NamedTuple):
    """How a number is written."""

    prefix: str  # up to the national number
    country: str  # its code, if the prefix has it
    rest: str  # the national number, with # for each digit
    extension: str


USUAL = Layout("", "", "###-###-####", "")


def is_named_as_phone(column: FakedColumn) -> bool:
    return names_phone(column.words)


def names_phone(words: Sequence[str]) -> bool:
    return bool(NAME.search(" ".join(words))) and {"id", "key", "imei", "serial"}.isdisjoint(words[-1:])


def fit_phones(column: FakedColumn) -> Patterned:
    """Of a real number, only its layout and its country are kept, and those only if enough subjects share them."""
    phones = column.texts.where(re.compile(ANY_PHONE).fullmatch).map(layout_of)
    countries = phones.frequent(lambda layout: layout.country).values() or [phones.where(lambda each: not each.country)]
    counts = {layout: len(alike) for each in countries for layout, alike in each.layouts(lambda same: same).items()}
    weights: dict[Pattern, int] = {}
    spares: list[Pattern] = []
    for layout, count in sorted((counts or {USUAL: 1}).items(), key=lambda item: -item[1])[:MAX_PATTERNS]:
        numbers = _national_numbers(layout, COUNTRIES.get(column.locale[-2:]))
        for number in numbers:
            pattern = _pattern(layout, number)[-(column.max_length or 0) :]
            if not any(overlap(pattern, other) for other in weights):
                weights[pattern] = max(round(TURN * count / max(len(phones), 1) / len(numbers)), 1)
        spares += [_pattern(layout, spare) for spare in NO_EXCHANGE if spare.replace("1####", "55501") in numbers]
    return Patterned(
        patterns=tuple(weights),
        weights=tuple(weights.values()),
        spares=[spare for spare in spares if len(spare) <= (column.max_length or len(spare))],
        unique=column.unique,
        max_length=column.max_length,
    )


def layout_of(text: str) -> Layout:
    number, extension = re.split(r"(?i)(?= ?[xe][xt. ]*\d+$)|$", text, maxsplit=1)
    found = next(filter(None, (re.match(prefix, number) for prefix in PREFIXES)), None)
    trunk = re.match(r"\D*0?", number)
    assert trunk
    prefix, country = (found[0], found[1]) if found else (trunk[0], "")
    return Layout(prefix, country, re.sub(r"\d", "#", number[len(prefix) :]), re.sub(r"\d", "#", extension))


def _national_numbers(layout: Layout, home: str | None) -> list[str]:
    """The reserved ranges that fit the layout best. Where the country has none, any digits."""
    digits = layout.rest.count("#")
    if layout.country:
        countries = [layout.country]
    elif layout.prefix.endswith("0"):  # which North America does not dial
        countries = [home, "44", "33", "49"] if home and home != "1" else ["44", "33", "49"]
    else:
        countries = [home or "1", "1"]
    for country in countries:
        if fitting := [number for number in RESERVED.get(country, "").split() if len(number) == digits]:
            return fitting
    is_known = layout.country or countries[0] == home != "1"
    return (RESERVED.get(countries[0], "").split()[:1] if is_known else []) or ["?" + "#" * (digits - 1)]


def _pattern(layout: Layout, number: str) -> Pattern:
    """Digits that the layout has no place for come at its end, and spare places get any digit."""
    digits = iter(number)
    rest = [next(digits, "#") if each == "#" else each for each in layout.rest]
    return (*layout.prefix, *(POSITIONS.get(each, each) for each in (*rest, *digits, *layout.extension)))

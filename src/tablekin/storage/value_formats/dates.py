"""Dates and timestamps as text or as digits: 2023-06-23T10:00Z, 6/23/23 9:05 PM, 23 Jun 2023, 20230623."""

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.record import Record
from tablekin.storage.value_formats import calendars, centuries
from tablekin.storage.value_formats.calendars import MONTH_FIRST_TWINS, CalendarStyle
from tablekin.storage.value_formats.clocks import CLOCK, ClockStyle, clock_style, clock_ticks
from tablekin.storage.value_formats.reading import AmbiguousError, Conventions, Reading
from tablekin.storage.value_formats.texts import commonest, joined, lengths, matches, parts
from tablekin.tables.dates import DAY, PER_SECOND

# Hours ahead of UTC. CST, IST and BST are left out, as each names several zones.
NAMED_ZONES = {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2, "JST": 9}
ZONE = rf" ?(?:Z|(?:UTC|GMT)?[+-](?:0\d|1[0-4])(?::?[0-5]\d)?|UTC|GMT|{'|'.join(NAMED_ZONES)})"
TIME = rf"(?:(?P<gap>[T:]| at |,? {{1,2}}){CLOCK}(?P<zone>{ZONE})?)?"
TIME_FIELDS = ("gap", "hour", "minute", "second", "point", "fraction", "half", "zone")
MOST_PATTERNS_IN_A_COLUMN = 4
NANOSECOND_DAYS = 106_000
# Eight digits alone are a date only in the years in which such dates are usual.
COMPACT, USUAL_COMPACT = "{Y}{M}{D}", r"(?:18|19|20|21)\d{6}|99991231|\d{8}\D.*"


class Rewrite(NamedTuple):
    """A timestamp that is no date followed by a clock time: how to rewrite it as one, and back."""

    found: str
    as_usual: str
    usual: str
    as_found: str


LAYOUTS = {
    "digits": Rewrite(r"((?:19|20)\d{6})(\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4", "[ :]", ""),
    "basic": Rewrite(r"(\d{8}T\d\d)(\d\d)(\d\dZ?)", r"\1:\2:\3", ":", ""),
    "dotted": Rewrite(r"(\S+ \d\d)\.(\d\d)\.(\d\d(?:\.\d+)?(?: [AP]M)?)", r"\1:\2:\3", ":", "."),
    "year last": Rewrite(
        r"(\w{3} \w{3}) +(\d\d?) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})", r"\1 \2 \4 \3", r"( \d{4})( .*)", r"\2\1"
    ),
}


class DateStyle(Record):
    """The way in which a column writes a date or a timestamp."""

    of: Literal["date"]
    calendar: CalendarStyle = CalendarStyle()
    gap: str = " "
    clock: ClockStyle | None = None
    zone: str = ""
    layout: str = ""

    def write(self, values: pa.Array) -> pa.Array:
        unit = getattr(values.type, "unit", "s")
        per_second = PER_SECOND[unit]
        moments = values.cast(pa.timestamp(unit, getattr(values.type, "tz", None)))
        ticks = moments.view(pa.int64()).fill_null(0).to_numpy() + _offset(self.zone) * per_second
        days, rest = np.divmod(ticks, DAY * per_second)
        texts = self.calendar.write(days)
        if self.clock:
            texts = joined(texts, self.gap, self.clock.face(rest, per_second), self.zone)
        if layout := LAYOUTS.get(self.layout):
            texts = pc.replace_substring_regex(texts, layout.usual, layout.as_found)
        return pc.if_else(values.is_valid(), texts, None)


@dataclass(frozen=True)
class _Group:
    """The texts of a column that one pattern reads."""

    pattern: str
    rows: np.ndarray
    piece: dict[str, pa.Array]
    days: np.ndarray


def read_dates(texts: pa.Array, known: Conventions, declared: bool) -> Reading | None:
    for name, layout in LAYOUTS.items():
        if len(texts) and matches(texts, layout.found).all():
            usual = pc.replace_substring_regex(texts, f"^{layout.found}$", layout.as_usual)
            found = read_dates(usual, known, declared)
            return found and replace(found, style=found.style.model_copy(update={"layout": name}))
    if declared and matches(texts, r"\d{3,6}").all() and lengths(texts).max() > 4:
        texts = pc.utf8_lpad(texts, 6, "0")  # As an integer, yymmdd loses the zeros of the years 2000 to 2009.
    patterns = calendars.PATTERNS + calendars.DECLARED_PATTERNS * declared
    orders = {True: set(MONTH_FIRST_TWINS.values()), False: set(MONTH_FIRST_TWINS)}
    readings = {}
    for day_first, barred in orders.items():
        if groups := _group(texts, [pattern for pattern in patterns if pattern not in barred], declared):
            readings[day_first] = groups
            if day_first and not any(group.pattern in MONTH_FIRST_TWINS or "{y}" in group.pattern for group in groups):
                return _reading(groups, known)
    return _choose(readings, known)


def date_regex() -> str:
    """Whatever some pattern may read."""
    either = "|".join(map(calendars.pattern_regex, calendars.PATTERNS + calendars.DECLARED_PATTERNS))
    return re.sub(r"\?P<\w+>", "?:", f"(?:{either}){TIME}")


def _choose(readings: dict[bool, list[_Group]], known: Conventions) -> Reading | None:
    # A reading that needs fewer patterns wins; so does one with the year last over one that falls back to yy/mm/dd.
    cost = {first: (len(groups), groups[0].pattern.startswith("{y}")) for first, groups in readings.items()}
    best = [first for first in readings if cost[first] == min(cost.values())]
    if not best:
        return None
    if len(best) == 1:
        return _reading(readings[best[0]], known, day_first=best[0])
    if known.day_first is not None:
        return _reading(readings[known.day_first], known)
    if all(np.array_equal(one.days, other.days) for one, other in zip(*readings.values(), strict=True)):
        return _reading(readings[True], known)
    raise AmbiguousError(
        "dates written like 01/02/2024 may have the day or the month first, and no other value in the table "
        "settles it. Set read.day_first to true or false"
    )


@cache
def _regex(pattern: str) -> str:
    return calendars.pattern_regex(pattern) + TIME


def _group(texts: pa.Array, patterns: list[str], declared: bool) -> list[_Group] | None:
    groups: list[_Group] = []
    left = np.arange(len(texts))
    while len(left) and len(groups) < MOST_PATTERNS_IN_A_COLUMN:
        first = texts[int(left[0])].as_py()
        fitting = [pattern for pattern in patterns if _python_regex(pattern).fullmatch(first)]
        if not fitting:
            return None
        rest = texts.take(left)
        pattern, found = max(((each, matches(rest, _regex(each))) for each in fitting), key=lambda pair: pair[1].sum())
        piece = parts(rest.filter(found), _regex(pattern))
        days = calendars.count_days(piece)
        unusual = not declared and pattern == COMPACT and not matches(rest.filter(found), USUAL_COMPACT).all()
        if unusual or not days.real.all():
            return None
        groups.append(_Group(pattern, left[found], piece, days.numbers))
        left = left[~found]
    return None if len(left) else sorted(groups, key=lambda group: -len(group.rows))


@cache
def _python_regex(pattern: str) -> re.Pattern[str]:
    return re.compile(_regex(pattern), re.ASCII)


def _reading(groups: list[_Group], known: Conventions, day_first: bool | None = None) -> Reading | None:
    """`day_first` is what the texts prove."""
    proves, latest = Conventions(day_first), known.latest_date
    if short := [group.days for group in groups if "y" in group.piece]:
        latest = latest or centuries.latest_date(np.concatenate(short), known.tense)
        groups = [replace(group, days=calendars.count_days(group.piece, latest).numbers) for group in groups]
        proves = replace(proves, latest_date=latest)
    order = np.argsort(np.concatenate([group.rows for group in groups]))
    days = np.concatenate([group.days for group in groups])[order]
    piece = {key: pa.concat_arrays([group.piece[key] for group in groups]).take(order) for key in TIME_FIELDS}
    calendar = calendars.calendar_style(groups[0].pattern, groups[0].piece)
    calendar = calendar.model_copy(update={"latest_date": proves.latest_date})
    if not lengths(piece["hour"]).any():
        return Reading(
            pa.array(days.astype(np.int32)).view(pa.date32()), DateStyle(of="date", calendar=calendar), proves
        )
    clock, zone = clock_style(piece), commonest(piece["zone"])
    unit = "us" if clock.unit == "ns" and np.abs(days).max() > NANOSECOND_DAYS else clock.unit
    zones = pc.dictionary_encode(piece["zone"])
    offsets = np.array([_offset(each or zone) for each in zones.dictionary.to_pylist()])[zones.indices.to_numpy()]
    ticks = (days * DAY - offsets) * PER_SECOND[unit] + clock_ticks(piece, unit)
    style = DateStyle(of="date", calendar=calendar, gap=commonest(piece["gap"]), clock=clock, zone=zone)
    return Reading(pa.array(ticks).view(pa.timestamp(unit, _zone_name(zone))), style, proves)


def _offset(zone: str) -> int:
    """Seconds ahead of UTC."""
    if zone.strip() in NAMED_ZONES:
        return NAMED_ZONES[zone.strip()] * 3600
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return (int(digits[:2]) * 3600 + int(digits[2:]) * 60) * (-1 if "-" in zone else 1)


def _zone_name(zone: str) -> str | None:
    if not zone:
        return None
    hours, minutes = divmod(abs(_offset(zone)) // 60, 60)
    return f"{'-' if _offset(zone) < 0 else '+'}{hours:02}:{minutes:02}" if hours or minutes else "UTC"

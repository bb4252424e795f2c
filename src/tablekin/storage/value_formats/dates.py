"""Dates and timestamps as text or as digits: 2023-06-23T10:00Z, 6/23/23 9:05 PM, 23 Jun 2023, 20230623."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.record import Record
from tablekin.storage.value_formats import calendars, centuries, tags
from tablekin.storage.value_formats.calendars import MONTH_FIRST_TWINS, CalendarStyle
from tablekin.storage.value_formats.clocks import CLOCK, ClockStyle, clock_style, clock_ticks
from tablekin.storage.value_formats.reading import AmbiguousError, Conventions, Reading
from tablekin.storage.value_formats.tags import FINER, NAMED_ZONES, PRECISIONS, TAGS, offset
from tablekin.storage.value_formats.texts import commonest, joined, lengths, matches, parts
from tablekin.tables.dates import DAY, PER_SECOND

ZONE = rf" ?(?:Z|(?:UTC|GMT)?[+-](?:0\d|1[0-4])(?::?[0-5]\d)?|UTC|GMT|{'|'.join(NAMED_ZONES)})"
TIME = rf"(?:(?P<gap>[T:]| at |,? {{1,2}}){CLOCK}(?P<zone>{ZONE})?)?"
TIME_FIELDS = ("gap", "hour", "minute", "second", "point", "fraction", "half", "zone")
MOST_PATTERNS_IN_A_COLUMN = 4
USUAL_PATTERN = 0.05  # of the texts
YEAR, MOST_YEARS = "{C}", 0.9  # a bare year is a date only beside fuller ones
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
    is_tagged: bool = False  # see `tags.py`; then these say how a month, a year and an offset in digits are written
    month: CalendarStyle = CalendarStyle(pattern="{C}-{M}")
    year: CalendarStyle = CalendarStyle(pattern=YEAR)
    offsets: str = "+00:00"

    def write(self, values: pa.Array) -> pa.Array:
        if not (self.is_tagged and pa.types.is_timestamp(values.type)):
            return self._written(values)
        numbers = tags.split(values)[1]
        texts = pa.nulls(len(values), pa.string())
        for number in np.unique(numbers).tolist():
            written = self._of_tag(TAGS[number])._written(tags.untagged(values.filter(numbers == number)))
            texts = pc.replace_with_mask(texts, pa.array(numbers == number), written.cast(pa.string()))
        return texts

    def _of_tag(self, tag: str) -> "DateStyle":
        if tag in PRECISIONS:
            calendar = {"day": self.calendar, "month": self.month, "year": self.year}[tag]
            return self.model_copy(update={"calendar": calendar, "clock": None, "layout": ""})
        if tag == "usual":
            return self
        if not tag[1:2].isdigit():
            return self.model_copy(update={"zone": " " * (tag != "Z" and self.zone[:1] in " Z") + tag})
        start, _, minutes = self.offsets.partition("+00")
        zone = tag[:3] if not minutes and tag.endswith("00") else tag if minutes != "00" else tag.replace(":", "")
        return self.model_copy(update={"zone": start + zone})

    def _written(self, values: pa.Array) -> pa.Array:
        unit = getattr(values.type, "unit", "s")
        per_second = PER_SECOND[unit]
        moments = values.cast(pa.timestamp(unit, getattr(values.type, "tz", None)))
        ticks = moments.view(pa.int64()).fill_null(0).to_numpy() + offset(self.zone) * per_second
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
    if 0 < _share_of_years(texts) <= MOST_YEARS:
        patterns = [*patterns, YEAR]
    orders = {True: set(MONTH_FIRST_TWINS.values()), False: set(MONTH_FIRST_TWINS)}
    readings = {}
    for day_first, barred in orders.items():
        if groups := _group(texts, [pattern for pattern in patterns if pattern not in barred], declared):
            readings[day_first] = groups
            if day_first and not any(group.pattern in MONTH_FIRST_TWINS or "{y}" in group.pattern for group in groups):
                return _reading(groups, known)
    return _choose(readings, known)


def _share_of_years(texts: pa.Array) -> float:
    return matches(texts, calendars.pattern_regex(YEAR)).sum() / max(len(texts), 1)


def date_regex() -> str:
    """Whatever some pattern may read."""
    either = "|".join(map(calendars.pattern_regex, calendars.PATTERNS + calendars.DECLARED_PATTERNS))
    return re.sub(r"\?P<\w+>", "?:", f"(?:{either}){TIME}")


def usual_patterns(texts: pa.Array) -> list[str]:
    """Those in which many of the texts are dates, whatever the others are. None, unless most of them are."""
    found: list[str] = []
    left = texts if 2 * matches(texts, date_regex()).sum() > len(texts) else texts[:0]
    while len(left) and len(found) < MOST_PATTERNS_IN_A_COLUMN:
        options = [each for each in calendars.PATTERNS + [YEAR] * bool(found) if each != COMPACT]
        best = max(options, key=lambda each: are_dates(left, [each]).sum())
        if (read := are_dates(left, [best])).sum() < USUAL_PATTERN * len(texts):
            break
        found, left = [*found, best], left.filter(~read)
    return found


def are_dates(texts: pa.Array, patterns: Iterable[str]) -> np.ndarray:
    """Which texts are days of the calendar in one of these patterns."""
    found = np.zeros(len(texts), bool)
    for regex in map(_regex, patterns):
        if (fits := matches(texts, regex)).any():
            found[fits] |= calendars.count_days(parts(texts.filter(fits), regex)).real
    return found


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
    fullest = min(groups, key=lambda group: _precision(group.pattern))
    calendar = calendars.calendar_style(fullest.pattern, fullest.piece)
    style = DateStyle(of="date", calendar=calendar.model_copy(update={"latest_date": proves.latest_date}))
    for group in reversed(groups):  # the commonest spelling of a month or a year comes last
        if (precision := TAGS[_precision(group.pattern)]) != "day":
            style = style.model_copy(update={precision: calendars.calendar_style(group.pattern, group.piece)})
    precisions = np.concatenate([np.full(len(group.rows), _precision(group.pattern)) for group in groups])[order]
    if lengths(piece["hour"]).any():
        return _with_clock(days, piece, precisions, style, proves)
    if not (numbers := np.where(precisions > precisions.min(), precisions, 0)).any():
        return Reading(pa.array(days.astype(np.int32)).view(pa.date32()), style, proves)
    return Reading(
        tags.tagged(days * DAY, numbers, pa.timestamp("ms")), style.model_copy(update={"is_tagged": True}), proves
    )


def _with_clock(
    days: np.ndarray, piece: dict[str, pa.Array], precisions: np.ndarray, style: DateStyle, proves: Conventions
) -> Reading:
    clock, zone = clock_style(piece), commonest(piece["zone"])
    is_far = np.abs(days).max() > NANOSECOND_DAYS
    unit = "us" if clock.unit == "ns" and is_far else clock.unit
    zones = pc.dictionary_encode(piece["zone"])
    spelt, places = [each or zone for each in zones.dictionary.to_pylist()], zones.indices.to_numpy()
    ticks = (days * DAY - np.array(list(map(offset, spelt)))[places]) * PER_SECOND[unit] + clock_ticks(piece, unit)
    style = style.model_copy(update={"gap": commonest(piece["gap"]), "clock": clock, "zone": zone})
    has_offsets = len(set(map(offset, spelt))) > 1
    numbers = np.where(
        lengths(piece["hour"]), np.array(list(map(tags.tag_of, spelt)))[places] * has_offsets, precisions
    )
    if not numbers.any() or unit not in FINER or (unit == "us" and is_far):
        return Reading(pa.array(ticks).view(pa.timestamp(unit, _zone_name(zone))), style, proves)
    offsets = re.sub(r"\d", "0", max(spelt, key=lambda each: len(re.sub(r"\D", "", each)))).replace("-", "+")
    style = style.model_copy(update={"is_tagged": True, "offsets": offsets if "+" in offsets else style.offsets})
    return Reading(tags.tagged(ticks, numbers, pa.timestamp(FINER[unit], _zone_name(zone))), style, proves)


def _precision(pattern: str) -> int:
    """The tag of a text that has this pattern and no time of day."""
    has_day, has_month = (re.search(f"{{[{keys}]}}", pattern) for keys in ("dD", "mMb"))
    return TAGS.index("day" if has_day else "month" if has_month else "year")


def _zone_name(zone: str) -> str | None:
    if not zone:
        return None
    return tags.numeric_zone(offset(zone)) if offset(zone) else "UTC"

"""The ways to write a day, as patterns such as `{d}/{m}/{Y}` that both read and write."""

import datetime as dt
import re
from dataclasses import dataclass
from string import Formatter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.record import Record
from tablekin.storage.value_formats.centuries import USUAL_END
from tablekin.storage.value_formats.texts import commonest, integers, joined, lengths, matches, padded

# Not from the `calendar` module, whose names follow the machine's locale.
MONTHS = re.findall(r"\w+", "January February March April May June July August September October November December")
WEEKDAYS = re.findall(r"\w+", "Thursday Friday Saturday Sunday Monday Tuesday Wednesday")  # from 1970-01-01
ORDINALS = [{1: "st", 2: "nd", 3: "rd"}.get(day % 10 if day // 10 != 1 else 0, "th") for day in range(32)]


def _names(names: list[str]) -> str:
    return "(?i:" + "|".join([*names, *(name[:3] for name in names)]) + ")"


# Y is any year and C a usual one; M and D are the month and day with their zeros, m and d with or without.
# N and n are the year after, in a season such as 2019/20.
FIELDS = {
    "Y": r"\d{4}",
    "C": r"(?:19|20)\d\d",
    "y": r"\d\d",
    "N": r"(?:19|20)\d\d",
    "n": r"\d\d",
    "m": r"0?[1-9]|1[0-2]",
    "d": r"0?[1-9]|[12]\d|3[01]",
    "M": r"0[1-9]|1[0-2]",
    "D": r"0[1-9]|[12]\d|3[01]",
    "b": _names(MONTHS) + "|Sept",
    "a": _names(WEEKDAYS),
    "th": "st|nd|rd|th",
}
# Each of these reads the same text as its twin, with day and month swapped.
MONTH_FIRST_TWINS = {
    f"{{d}}{gap}{{m}}{gap}{year}": f"{{m}}{gap}{{d}}{gap}{year}" for gap in "/-" for year in ("{Y}", "{y}")
}
PATTERNS = [
    *(f"{{Y}}{gap}{{m}}{gap}{{d}}" for gap in "-/."),
    *MONTH_FIRST_TWINS,
    *MONTH_FIRST_TWINS.values(),
    *("{d}.{m}.{Y}", "{d}. {m}. {Y}", "{D}.{M}.{y}", "{m}.{d}.{Y}", "{y}-{M}-{D}", "{y}/{M}/{D}"),
    *(f"{{d}}{gap}{{b}}{gap}{year}" for gap in (" ", "-", "/", "") for year in ("{Y}", "{y}")),
    *("{b} {d}, {Y}", "{b} {d} {Y}", "{b}. {d}, {Y}", "{b}-{d}-{Y}", "{Y}-{b}-{d}", "{d} {b}, {Y}", "{d}. {b} {Y}"),
    *("{b} {d}{th}, {Y}", "{d}{th} {b} {Y}", "{a}, {d} {b} {Y}", "{a} {d} {b} {Y}", "{a}, {b} {d}, {Y}"),
    *("{a} {b} {d} {Y}", "{Y}年{m}月{d}日", "{Y}{M}{D}"),
    *("{C}-{M}", "{C}/{M}", "{M}/{C}", "{b} {Y}", "{b}-{Y}"),
    *("{Y}-{M}-00", "{Y}-00-00", "00.{M}.{Y}", "00.00.{Y}", "00/00/{Y}"),  # zeros for what is not known
    *(f"{{C}}{gap}{after}" for gap in "/-" for after in ("{N}", "{n}")),
]
# Too like other things to be read as dates unless the schema says so.
DECLARED_PATTERNS = ["{C}{M}", "{y}{M}{D}", "{Y}", "{b}-{y}", "{d}.{m}.{y}", "{m}/{Y}", "{Y}-{m}"]


def pattern_regex(pattern: str) -> str:
    pieces = Formatter().parse(pattern)
    return "".join(text.replace(".", r"\.") + (f"(?P<{key}>{FIELDS[key]})" if key else "") for text, key, *_ in pieces)


@dataclass(frozen=True)
class Days:
    """A count of days since 1970 for each text, and which of those texts are on the calendar."""

    numbers: np.ndarray
    real: np.ndarray


def count_days(piece: dict[str, pa.Array], latest: dt.date = USUAL_END) -> Days:
    """Two-digit years fall in the hundred years that end on the `latest` date."""
    year = next(integers(piece[key]) for key in "YCy" if key in piece)
    month, day = (next((integers(piece[key]) for key in keys if key in piece), 1) for keys in ("mM", "dD"))
    if "b" in piece:
        short = pc.utf8_title(pc.utf8_slice_codeunits(piece["b"], 0, 3))
        month = pc.index_in(short, pa.array([name[:3] for name in MONTHS])).to_numpy() + 1
    if "y" in piece:
        year = latest.year - (latest.year - year) % 100
        year -= 100 * ((year == latest.year) & (month * 100 + day > latest.month * 100 + latest.day))
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + np.asarray(day - 1).astype("timedelta64[D]")
    follows = next((integers(piece[key]) % 100 == (year + 1) % 100 for key in "Nn" if key in piece), True)
    return Days(days.astype(np.int64), (days.astype("datetime64[M]") == months) & (year > 0) & follows)


class CalendarStyle(Record):
    """The way in which a column writes a day: its pattern, its zeros and its names."""

    pattern: str = "{Y}-{m}-{d}"
    unpadded: tuple[str, ...] = ()
    in_full: tuple[str, ...] = ()
    case: str = "title"
    latest_date: dt.date | None = None  # that a two-digit year stood for; before this was kept, always `USUAL_END`

    def write(self, numbers: np.ndarray) -> pa.Array:
        days = numbers.astype("datetime64[D]")
        months = days.astype("datetime64[M]")
        year, month = np.divmod(months.astype(np.int64) + 1970 * 12, 12)
        day = (days - months).astype(np.int64) + 1
        counted = {"Y": year, "C": year, "y": year % 100, "m": month + 1, "M": month + 1, "d": day, "D": day}
        counted |= {"N": year + 1, "n": (year + 1) % 100}
        named = {"b": (MONTHS, month), "a": (WEEKDAYS, numbers % 7), "th": (ORDINALS, day)}
        pieces: list[pa.Array | str] = []
        for text, key, *_ in Formatter().parse(self.pattern):
            pieces.append(text)
            if key in counted:
                pieces.append(padded(counted[key], 4 if key == "Y" else 1 if key in self.unpadded else 2))
            elif key:
                pieces.append(self._words(key, named[key][0]).take(named[key][1]))
        return joined(*pieces)

    def _words(self, key: str, words: list[str]) -> pa.Array:
        words = words if key in self.in_full else [word[:3] for word in words]
        return pa.array(words if key == "th" else [getattr(word, self.case)() for word in words])


def calendar_style(pattern: str, piece: dict[str, pa.Array]) -> CalendarStyle:
    numeric = [key for key in "md" if key in piece]
    short = {key for key in numeric if (lengths(piece[key]) == 1).any()}
    zeroed = {key for key in numeric if matches(piece[key], "0.").any()}
    name = commonest(piece["b"]) if "b" in piece else ""
    return CalendarStyle(
        pattern=pattern,
        unpadded=tuple(key for key in numeric if key in short or (short and key not in zeroed)),
        in_full=tuple(key for key in "ab" if key in piece and not matches(piece[key], "...|Sept").all()),
        case="upper" if name.isupper() else "lower" if name.islower() else "title",
    )

"""SQL's functions of dates, as terms."""

from collections.abc import Callable

from tablekin.errors import unknown_name
from tablekin.expressions.ast import Term, call
from tablekin.expressions.sql.typed import MONTHS, SECONDS, Value, interval
from tablekin.tables.dates import DAY

JULIAN_1970 = 2_440_587.5
MONDAY = -3 * DAY  # the last one before 1970


def _floor(term: Term, unit: float) -> Term:
    return call("floor", call("/", term, unit))


def _within(term: Term, unit: float) -> Term:
    return call("-", term, call("*", _floor(term, unit), unit))


def _months(moment: Term) -> Term:
    return call("+", call("*", call("year", moment), 12), call("-", call("month", moment), 1))


PARTS: dict[str, Callable[[Term], Term]] = {
    "year": lambda moment: call("year", moment),
    "quarter": lambda moment: call("quarter", moment),
    "month": lambda moment: call("month", moment),
    "day": lambda moment: call("day", moment),
    "hour": lambda moment: call("hour", moment),
    "minute": lambda moment: _floor(_within(moment, 3600), 60),
    "second": lambda moment: call("floor", _within(moment, 60)),
    "dayofweek": lambda moment: call("weekday", moment),
    "isodow": lambda moment: call("+", call("weekday", call("-", moment, DAY)), 1),
    "dayofyear": lambda moment: call("+", _floor(call("-", moment, truncated(moment, "year").term), DAY), 1),
    "epoch": lambda moment: moment,
    "julianday": lambda moment: call("+", call("/", moment, DAY), JULIAN_1970),
}
ALIASES = {
    "dow": "dayofweek",
    "weekday": "dayofweek",
    "dayofweekiso": "isodow",
    "doy": "dayofyear",
    "dayofmonth": "day",
    "timetounix": "epoch",
}


def part_of(moment: Term, unit: str) -> Term:
    if (name := ALIASES.get(unit.lower(), unit.lower())) not in PARTS:
        raise unknown_name("part of a date", unit, PARTS)
    return PARTS[name](moment)


def periods(moment: Term, unit: str) -> Term:
    """Counts the calendar's years, days or other periods, so that a difference is the number of borders crossed."""
    size, unit = interval(moment, unit), unit.lower().removesuffix("s")
    if size.type == "months":
        return _floor(_months(moment), MONTHS[unit])
    return _floor(call("-", moment, MONDAY) if unit == "week" else moment, SECONDS[unit])


def truncated(moment: Term, unit: str) -> Value:
    count, unit = periods(moment, unit), unit.lower().removesuffix("s")
    if unit == "day":
        return Value("date", call("date", moment))
    if unit in MONTHS:
        return Value("date", call("add months", 0, call("-", call("*", count, MONTHS[unit]), 1970 * 12)))
    start = call("*", count, SECONDS[unit])
    return Value("date", call("+", start, MONDAY)) if unit == "week" else Value("timestamp", start)


def last_day(moment: Term) -> Value:
    return Value("date", call("-", call("add months", truncated(moment, "month").term, 1), DAY))

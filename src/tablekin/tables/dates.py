"""Calendar arithmetic on seconds since 1970, as floats with NaN for missing."""

from functools import cache

import numpy as np

DAY = 86_400
YEARS = np.arange(1500, 2200)  # what a number may be to pass for one
YEAR = 31_556_952  # on average
FIRST_MOMENT = -62_135_596_800  # of the year 1
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}  # ticks, by Arrow's unit
LAST_DAY = 31
CYCLE_DAYS, CYCLE_MONTHS = 146_097, 4800  # in 400 years, after which the calendar repeats


def months(seconds: np.ndarray) -> np.ndarray:
    """Whole months since January 1970."""
    cycles, within = _looked_up(_cycle()[0], seconds)
    return cycles * CYCLE_MONTHS + within


def month_start(month: np.ndarray) -> np.ndarray:
    known = np.isfinite(month)
    days = np.where(known, month, 0).astype(np.int64).view("datetime64[M]").astype("datetime64[D]")
    return np.where(known, days.view(np.int64), np.nan) * DAY


def day_of_month(seconds: np.ndarray) -> np.ndarray:
    return _looked_up(_cycle()[1], seconds)[1]


def day_or_last(seconds: np.ndarray) -> np.ndarray:
    """The day of the month, with every month's last day as the 31st."""
    return _looked_up(_cycle()[2], seconds)[1]


def midnight(month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """The start of that day, or of the month's last day if the month is shorter."""
    return np.minimum(month_start(month) + (day - 1) * DAY, month_start(month + 1) - DAY)


def weekday(seconds: np.ndarray) -> np.ndarray:
    """0 for Sunday, as in SQL."""
    return (seconds // DAY + 4) % 7


def add_months(seconds: np.ndarray, count: np.ndarray) -> np.ndarray:
    return midnight(months(seconds) + count, day_or_last(seconds)) + seconds % DAY


@np.errstate(invalid="ignore")
def _looked_up(table: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each moment's cycle, and its day's entry. That is several times faster than NumPy's conversion."""
    days = np.floor(seconds / DAY)
    cycles = np.floor(days / CYCLE_DAYS)
    places = days - cycles * CYCLE_DAYS
    return cycles, table.take(places.astype(np.intp), mode="clip") + 0 * places


@cache
def _cycle() -> np.ndarray:
    """[3, days of a cycle]: the month, the day of the month, and the same with each last day as the 31st."""
    starts = (month_start(np.arange(CYCLE_MONTHS + 1)) // DAY).astype(int)
    month = np.arange(CYCLE_MONTHS).repeat(np.diff(starts))
    day = np.arange(CYCLE_DAYS) - starts[month] + 1
    return np.array([month, day, np.where(np.roll(day, -1) == 1, LAST_DAY, day)], np.int16)

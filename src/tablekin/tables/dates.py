"""Calendar arithmetic on seconds since 1970, as floats with NaN for missing."""

from functools import cache

import numpy as np

DAY = 86_400
YEAR = 31_556_952  # on average
FIRST_MOMENT = -62_135_596_800  # of the year 1
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}  # ticks, by Arrow's unit
LAST_DAY = 31
CYCLE_DAYS, CYCLE_MONTHS = 146_097, 4800  # in 400 years, after which the calendar repeats


@np.errstate(invalid="ignore")
def months(seconds: np.ndarray) -> np.ndarray:
    """Whole months since January 1970."""
    days = np.floor(seconds / DAY)
    cycles = np.floor(days / CYCLE_DAYS)
    places = days - cycles * CYCLE_DAYS
    within = _months_of_cycle().take(places.astype(np.intp), mode="clip")
    return np.where(np.isnan(places), np.nan, cycles * CYCLE_MONTHS + within)


def month_start(month: np.ndarray) -> np.ndarray:
    known = np.isfinite(month)
    days = np.where(known, month, 0).astype(np.int64).view("datetime64[M]").astype("datetime64[D]")
    return np.where(known, days.view(np.int64), np.nan) * DAY


def day_of_month(seconds: np.ndarray) -> np.ndarray:
    return (seconds - month_start(months(seconds))) // DAY + 1


def day_or_last(seconds: np.ndarray) -> np.ndarray:
    """The day of the month, with every month's last day as the 31st."""
    return np.where(months(seconds + DAY) > months(seconds), LAST_DAY, day_of_month(seconds))


def midnight(month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """The start of that day, or of the month's last day if the month is shorter."""
    return np.minimum(month_start(month) + (day - 1) * DAY, month_start(month + 1) - DAY)


def weekday(seconds: np.ndarray) -> np.ndarray:
    """0 for Sunday, as in SQL."""
    return (seconds // DAY + 4) % 7


def add_months(seconds: np.ndarray, count: np.ndarray) -> np.ndarray:
    return midnight(months(seconds) + count, day_or_last(seconds)) + seconds % DAY


@cache
def _months_of_cycle() -> np.ndarray:
    """Each day's month. Looking it up is several times faster than NumPy's conversion."""
    return np.arange(CYCLE_MONTHS, dtype=np.int16).repeat(
        np.diff(month_start(np.arange(CYCLE_MONTHS + 1))).astype(int) // DAY
    )

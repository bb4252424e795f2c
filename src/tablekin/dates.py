"""Calendar arithmetic on seconds since 1970, as floats with NaN for missing."""

import numpy as np

DAY = 86_400
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}  # ticks, by Arrow's unit
LAST_DAY = 31


def months(seconds: np.ndarray) -> np.ndarray:
    """Whole months since January 1970."""
    return _convert(np.floor(seconds / DAY), "D", "M")


def month_start(month: np.ndarray) -> np.ndarray:
    return _convert(month, "M", "D") * DAY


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


def _convert(values: np.ndarray, unit: str, to: str) -> np.ndarray:
    known = np.isfinite(values)
    moments = np.where(known, values, 0).astype(np.int64).view(f"datetime64[{unit}]")
    return np.where(known, moments.astype(f"datetime64[{to}]").view(np.int64), np.nan)

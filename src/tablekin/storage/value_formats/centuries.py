"""Date windowing: the hundred years in which a column's two-digit years fall. Costs O(n log n) for n dates."""

import datetime as dt
from typing import Literal

import numpy as np

from tablekin.tables.name_words import split_words

Tense = Literal["past", "future"]

USUAL_END = dt.date(2068, 12, 31)  # as in POSIX
WORDS: dict[Tense, tuple[str, ...]] = {
    "future": ("due", "exp", "until", "thru", "maturity", "renewal", "deadline", "ablauf", "echeance", "scadenza"),
    "past": ("dob", "born", "bday", "dod", "death", "died", "hire", "hired", "created", "geb"),
}
STEMS: dict[Tense, tuple[str, ...]] = {
    "future": ("expir", "expect", "duedate", "venc", "fallig", "verval"),
    "past": ("birth", "geburt", "geboort", "naiss", "nacim", "nascim", "nascit", "рожден"),
}
# What a year costs by which the dates reach back from today, or ahead. A year of their span costs 1.
COST_BACK = 0.4
COST_AHEAD = {"past": 100, None: 2, "future": 0.5}
ROOM_YEARS = 10  # at both ends, for dates that come later
PLAIN_BACK, PLAIN_AHEAD = 50, 10  # years from today, within which the last date leaves little doubt
YEAR = 365.2425


def tense(column: str) -> Tense | None:
    """What the name says, as `birth_date` and `card_expiry` do."""
    words = split_words(column)
    for said, stems in STEMS.items():
        if any(word in WORDS[said] or any(stem in word for stem in stems) for word in words):
            return said
    return None


def today() -> dt.date:
    return dt.date.today()


def latest_date(days: np.ndarray, said: Tense | None) -> dt.date:
    """The last day of the hundred years in which the dates lie closest together and closest to today.

    `days` count from 1970, and lie within one hundred years. The result is a round date, and so tells no row's.
    """
    dates = np.unique(days).astype("datetime64[D]")
    around = np.concatenate([_years_later(dates, shift) for shift in (-200, -100, 0, 100)])
    first, last = around[: 1 - len(dates) or None], around[len(dates) - 1 :]
    now = np.datetime64(today())
    span, back, ahead = ((b - a).astype(int).clip(0) for a, b in ((first, last), (first, now), (now, last)))
    span = span.clip(max=99 * YEAR)  # a gap of less than a year is chance
    best = np.argmin(span + COST_BACK * back + COST_AHEAD[said] * ahead)
    # Any end from the last date on, and before the first comes round again, reads these dates alike.
    earliest, beyond = last[best].item(), _years_later(first[best], 100).item()
    room = min(dt.timedelta(ROOM_YEARS * YEAR), (beyond - earliest) / 4)
    decades = [dt.date(year, 12, 31) for year in range(1809, 2300, 10)]
    years = [dt.date(year, 12, 31) for year in range(earliest.year, beyond.year)]
    for ends in ([USUAL_END] * (said != "past"), decades, years):
        if fitting := [end for end in ends if earliest + room <= end < beyond - room]:
            return min(fitting, key=lambda end: abs(end - (today() if said == "past" else USUAL_END)))
    return today() if earliest <= today() < beyond else earliest + (beyond - earliest) / 2


def _years_later(dates: np.ndarray, years: int) -> np.ndarray:
    months = dates.astype("datetime64[M]")
    return (months + np.timedelta64(12 * years, "M")).astype("datetime64[D]") + (dates - months)

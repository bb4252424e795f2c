"""Dates that travel as text or as integers such as 19840623, in any of the formats that tablekin reads."""

import re
from functools import partial
from itertools import product

import pyarrow.compute as pc

from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.numbers import Numbers, fit_numbers
from tablekin.columns.fakers.strings import TEXT
from tablekin.privacy import MOST
from tablekin.storage.value_formats.calendars import PATTERNS, pattern_regex
from tablekin.storage.value_formats.dates import COMPACT, ZONE

DIRECTIVES = {"Y": "%Y", "m": "%m", "M": "%m", "d": "%d", "D": "%d", "b": "%b"}
# Those that `strftime` can write, and that tell the day and the century.
WHOLE_DAYS = [
    each for each in PATTERNS if len(set(re.findall(r"{(\w+)}", each)) & DIRECTIVES.keys()) == each.count("{") == 3
]
CLOCKS = {"": "", " %H:%M:%S": r" \d\d:\d\d:\d\d.*", "T%H:%M:%S": r"T\d\d:\d\d:\d\d.*"}


def fit_written_dates(column: FakedColumn) -> Numbers | None:
    if not column.texts.mostly(r".*(1[5-9]|20)\d\d.*"):
        return None
    if quote := "'" * column.texts.mostly("'.*'"):  # left over from SQL
        column = column.map(partial(pc.utf8_trim, characters=quote))
    for day, clock in product(WHOLE_DAYS, CLOCKS):
        if column.texts.mostly("(?=19|20)" * (day == COMPACT) + pattern_regex(day) + CLOCKS[clock]):
            date_format = day.format_map(DIRECTIVES) + clock
            texts = column.map(lambda values: pc.replace_substring_regex(values.cast(TEXT), r"(:\d\d:\d\d).*", r"\1"))
            dates = texts.map(partial(pc.strptime, format=date_format, unit="s", error_is_null=True))
            if dates.real.rows >= MOST * column.real.rows:
                zone = "Z" * column.texts.mostly(f".*:.*(?:{ZONE})")
                written = quote + date_format + zone + quote
                return fit_numbers(dates, shuffled=True).model_copy(update={"date_format": written})
    return None

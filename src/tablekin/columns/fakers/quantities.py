"""Numbers, dates and lengths of time that travel as text, and the ranges between two of them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.numbers import WIDE, Numbers, are_multiples, fit_numbers
from tablekin.columns.fakers.standin import StandIn, Written
from tablekin.privacy import Statistics
from tablekin.storage.value_formats.texts import matches
from tablekin.tables.dates import DAY, FIRST_MOMENT
from tablekin.tables.decimals import two_digits

MOMENTS = {"date": "%Y-%m-%d", "timestamp": "%Y-%m-%d %H:%M:%S", "time": "%H:%M:%S"}
QUANTITIES = (*MOMENTS, "zoned timestamp", "zoned time", "number", "interval")
UNITS = (("year", 360 * DAY), ("mon", 30 * DAY), ("day", DAY), ("minute", 60), ("second", 1))
LONGEST = 2**31 - 1
WIDTHS = (0.5, 0.7, 0.3, 0.1, 0.9)  # the quantiles that ranges take theirs from, the typical one first


def fit_quantity(column: FakedColumn) -> Numbers:
    notation = column.value_type.notation
    numbers = column.map(lambda texts: pa.array(quantities(texts, notation)))
    if notation == "number":
        is_whole = 0 < column.real.rows == column.real.where(lambda texts: matches(texts, r"-?\d{1,50}")).rows
        return fit_numbers(column.map(lambda texts: texts.cast(WIDE)) if is_whole else numbers, shuffled=True)
    if notation == "interval":
        units, seconds = UNITS[0 if column.texts.mostly(r".*(year|mon).*", share=0.5) else 2 :], numbers.real.numbers()
        word, unit = next(each for each in units if are_multiples(seconds, each[1]))
        found = fit_numbers(numbers.map(lambda seconds: pc.divide(seconds, unit)), shuffled=True)
        return found.within(-LONGEST, LONGEST).model_copy(update={"suffix": f" {word}s", "unit": unit})
    kind = notation.removeprefix("zoned ")
    type = pa.time32("s") if kind == "time" else pa.timestamp("s")
    found = fit_numbers(numbers.map(lambda seconds: seconds.cast(f"int{type.bit_width}").cast(type)), shuffled=True)
    found = found.within(0 if kind == "time" else FIRST_MOMENT // found.unit, found.last)
    return found.model_copy(update={"date_format": MOMENTS[kind] + "+00" * (kind != notation)})


def quantities(texts: pa.Array, notation: str) -> np.ndarray:
    """Numbers or seconds, and NaN for a text such as `infinity`."""
    if notation == "interval":
        return np.array([_seconds(text) for text in texts.to_pylist()], float)
    if notation == "number":
        found = pc.extract_regex(pc.replace_substring_regex(texts, "[$,]", ""), r"^(?P<number>-?\d[\d.e+-]*)$")
        return found.flatten()[0].cast(pa.float64()).to_numpy(zero_copy_only=False)
    kind = notation.removeprefix("zoned ")
    written = pc.utf8_slice_codeunits(texts, 0, len(MOMENTS[kind]) + 2 * (kind != "time"))
    seconds = pc.strptime(written, MOMENTS[kind], "s", error_is_null=True).cast(pa.int64())
    numbers = seconds.to_numpy(zero_copy_only=False).astype(float)
    return numbers % DAY if kind == "time" else numbers


def fit_spans(starts: FakedColumn, widths: Statistics, literals: tuple[str, str, str], disjoint: bool) -> list[Written]:
    """Two bounds between these literals, once for each of the usual widths; the typical one first."""
    notation, start = starts.value_type.notation, fit_quantity(starts)
    scale = 10**start.places / start.unit
    widths = widths.map(lambda widths: np.nan_to_num(widths * scale).round())
    usual = widths.quantiles(WIDTHS, "lower")
    chosen = [min(max(two_digits(int(each)), 1), start.last) for each in usual]
    if disjoint:
        chosen = chosen[:1]
    elif starts.unique:  # the times of a day soon run out
        chosen = [chosen[0] >> halved for halved in range(chosen[0].bit_length() if "time" in notation.split() else 1)]
    spans = []
    for width in chosen:
        low = start.within(start.first, start.last - width)
        if disjoint:
            step = width + literals[2].endswith("]")
            low = low.model_copy(update={"step": step, "span": max(low.span // step, 1)})
        bounds = StandIn.of(starts, low), StandIn.of(starts, low.shifted(width))
        spans.append(Written(pieces=(literals[0], bounds[0], literals[1], bounds[1], literals[2])))
    return spans


def _seconds(interval: str) -> float:
    seconds = sum(int(count) * dict(UNITS)[unit] for count, unit in re.findall(r"(-?\d+) (year|mon|day)", interval))
    if clock := re.search(r"(-?)(\d+):(\d\d):(\d\d)", interval):
        seconds += (-1 if clock[1] else 1) * (3600 * int(clock[2]) + 60 * int(clock[3]) + int(clock[4]))
    return seconds

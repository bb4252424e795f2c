"""Numbers, dates and lengths of time that travel as text, and the ranges between two of them."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.column import Column, two_digits
from tablekin.columns.fakers.numbers import WIDE, Numbers, fit_numbers
from tablekin.columns.fakers.standin import StandIn, Written
from tablekin.tables.dates import DAY

MOMENTS = {"date": "%Y-%m-%d", "timestamp": "%Y-%m-%d %H:%M:%S", "time": "%H:%M:%S"}
QUANTITIES = (*MOMENTS, "zoned timestamp", "zoned time", "number", "interval")
UNITS = (("year", 360 * DAY), ("mon", 30 * DAY), ("day", DAY), ("minute", 60), ("second", 1))
LONGEST = 2**31 - 1
FIRST_SECOND = -62_135_596_800  # of the year 1
WIDTHS = (0.1, 0.3, 0.5, 0.7, 0.9)  # the quantiles that ranges take theirs from


def fit_quantity(column: Column) -> Numbers:
    notation, numbers = column.value_type.notation, quantities(column.values, column.value_type.notation)
    if notation == "number":
        is_whole = pc.all(pc.match_substring_regex(column.values, r"^-?\d{1,50}$")).as_py()
        return fit_numbers(column.holding(column.values.cast(WIDE) if is_whole else pa.array(numbers)), shuffled=True)
    if notation == "interval":
        has_months = column.mostly(r".*(year|mon).*", share=0.5)
        word, unit = next(each for each in UNITS[0 if has_months else 2 :] if not np.nansum(numbers % each[1]))
        found = fit_numbers(column.holding(pa.array(numbers // unit)), shuffled=True)
        return found.within(-LONGEST, LONGEST).model_copy(update={"suffix": f" {word}s", "unit": unit})
    kind, is_missing = notation.removeprefix("zoned "), np.isnan(numbers)
    seconds = pa.array(np.nan_to_num(numbers).astype(np.int64), mask=is_missing)
    moments = seconds.cast(pa.int32()).cast(pa.time32("s")) if kind == "time" else seconds.cast(pa.timestamp("s"))
    found = fit_numbers(column.holding(moments), shuffled=True)
    found = found.within(0 if kind == "time" else FIRST_SECOND // found.unit, found.last)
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


def fit_spans(starts: Column, ends: pa.Array, literals: tuple[str, str, str], disjoint: bool) -> list[Written]:
    """Two bounds between these literals, once for each of the usual widths; the typical one first."""
    notation, start = starts.value_type.notation, fit_quantity(starts)
    scale = 10**start.places / start.unit
    widths = np.nan_to_num((quantities(ends, notation) - quantities(starts.values, notation)) * scale).round()
    protected = replace(starts, unique=False).bounds(widths) or (np.median(widths),) * 2
    usual = np.quantile(widths.clip(*protected), sorted(WIDTHS, key=lambda share: abs(share - 0.5)), method="lower")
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

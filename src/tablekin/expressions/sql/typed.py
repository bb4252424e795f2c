"""Values with SQL's types, and the coercions that apply when two types meet."""

import contextlib
import re
from dataclasses import dataclass
from typing import Literal

import pandas as pd
import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.expressions.ast import Call, Constant, Term, call
from tablekin.expressions.expression import ColumnRef, Text
from tablekin.expressions.values import as_numbers
from tablekin.storage.value_formats.booleans import DECLARED_PAIRS, PAIRS
from tablekin.tables import chunks
from tablekin.tables.dates import DAY

# A date or timestamp is seconds since 1970, a time of day and a span are seconds, and `months` is an interval.
Type = Literal["number", "boolean", "date", "timestamp", "time", "span", "months", "text", "null"]
MOMENTS = ("date", "timestamp")
TRUTHS = {word: 1 - place for pair in (*PAIRS, *DECLARED_PAIRS) for place, word in enumerate(pair)}
SECONDS = {"week": 7 * DAY, "day": DAY, "hour": 3600, "minute": 60, "second": 1, "millisecond": 0.001}
MONTHS = {"year": 12, "quarter": 3, "month": 1, "mon": 1}
ISO_DATE = r"\d{4}-\d\d?-\d\d?"
CLOCK = r"\d+:\d\d(:\d\d(\.\d+)?)?"
SPAN = r"\s*(-?[\d.]+)\s*([a-z]+)\s*"
NULL_TERM = Constant(value=None)


@dataclass(frozen=True)
class Value:
    """A translated piece of SQL, with its type."""

    type: Type
    term: Term = NULL_TERM
    text: "Text | ColumnRef | str | Branches | None" = None  # how to get it as text, where that is possible


@dataclass(frozen=True)
class Branches:
    """A choice between two texts, as by CASE. Whatever is done with it is done to each branch."""

    test: Term
    then: Value
    otherwise: Value


NULL = Value("null")


def number(value: float, type: Type = "number") -> Value:
    return Value(type, Constant(value=value))


def column_type(column: pa.ChunkedArray) -> Type:
    """Timestamps that are all at midnight are dates, as data frames have no other way to hold those."""
    if pa.types.is_timestamp(column.type):
        seconds = as_numbers(column)
        return "timestamp" if any((seconds[span] % DAY > 0).any() for span in chunks.spans(len(seconds))) else "date"
    tests: dict[Type, bool] = {
        "null": pa.types.is_null(column.type),
        "boolean": pa.types.is_boolean(column.type),
        "date": pa.types.is_date(column.type),
        "time": pa.types.is_time(column.type),
        "span": pa.types.is_duration(column.type),
        "number": any(test(column.type) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)),
    }
    return next((type for type, fits in tests.items() if fits), "text")


def from_literal(text: str, type: Type) -> Value:
    """A quoted literal where a value of this type is expected."""
    words = text.strip().lower()
    with contextlib.suppress(ValueError, KeyError):
        if type in MOMENTS and re.match(ISO_DATE, words):
            return number(pd.Timestamp(text).timestamp(), "date" if re.fullmatch(ISO_DATE, words) else "timestamp")
        if type in ("time", "span") and re.fullmatch(CLOCK, words):
            return number(sum(float(part) * 60 ** (2 - at) for at, part in enumerate(words.split(":"))), type)
        if type == "span" and re.fullmatch(f"({SPAN})+", words):
            return _span([interval(Constant(value=float(count)), unit) for count, unit in re.findall(SPAN, words)])
        if type in ("boolean", "number"):
            return number(TRUTHS[words] if type == "boolean" else float(words), type)
    example = {"date": " such as '2024-12-31'", "timestamp": " such as '2024-12-31 18:30'", "span": " such as '3 days'"}
    raise TablekinError(f"{text!r} is not a {type}{example.get(type, '')}.")


def interval(count: Term, unit: str) -> Value:
    unit = unit.lower().removesuffix("s")
    if unit not in SECONDS | MONTHS:
        raise TablekinError(f"{unit!r} is not a unit of time. Choose from: {', '.join(MONTHS | SECONDS)}.")
    return Value("months" if unit in MONTHS else "span", call("*", count, (SECONDS | MONTHS)[unit]))


def _span(pieces: list[Value]) -> Value:
    total = pieces[0]
    for piece in pieces[1:]:
        if piece.type != total.type:
            raise TablekinError("An interval mixes months with shorter units. Add two intervals instead.")
        total = Value(total.type, call("+", total.term, piece.term))
    return total


def alike(first: Value, second: Value) -> tuple[Value, Value]:
    """Both in one kind of type, for a comparison or a choice between them."""
    first, second = _like(first, second), _like(second, first)
    types = {first.type, second.type} - {"null"}
    if len(types) > 1 and types not in ({"number", "boolean"}, set(MOMENTS)):
        raise TablekinError(f"It compares a {first.type} with a {second.type}.")
    return first, second


def _like(value: Value, other: Value) -> Value:
    if value.type == "text" and isinstance(value.text, str) and other.type not in ("text", "null"):
        return from_literal(value.text, other.type)
    if value.type == "span" and other.type == "number":
        return Value("number", call("/", value.term, DAY))
    if value.type == "number" and other.type in MOMENTS and isinstance(value.term, Constant):
        digits = re.fullmatch(r"(\d{4})(\d\d)(\d\d)\.0", str(value.term.value))  # a date written as 20240131
        return from_literal("-".join(digits.groups()), "date") if digits else value
    return value


def arithmetic(operator: str, first: Value, second: Value) -> Value:
    """Next to a date or a span, a number that is added or subtracted counts days."""
    if "null" in (first.type, second.type):
        return NULL
    if operator == "+" and second.type in MOMENTS:
        first, second = second, first
    ours, theirs = ("number" if value.type == "boolean" else value.type for value in (first, second))
    term = call(operator, first.term, second.term)
    if ours == theirs == "number":
        return Value("number", term)
    if operator in ("+", "-"):
        return _shifted(operator, first, second)
    if {ours, theirs} in ({"span", "number"}, {"months", "number"}) and (operator == "*" or theirs == "number"):
        return Value(ours if theirs == "number" else theirs, term)
    if operator == "/" and theirs == "span" and ours in ("span", "number"):
        return Value("number", term if ours == "span" else call("/", first.term, call("/", second.term, DAY)))
    raise TablekinError(f"`{operator}` does not work on a {first.type} and a {second.type}.")


def _shifted(operator: str, first: Value, second: Value) -> Value:
    is_whole_days = second.type != "span" or _is_whole_days(second.term)
    if first.type in (*MOMENTS, "span") and second.type == "number":
        second = interval(second.term, "day")
    elif first.type == "number" and second.type == "span":
        first = interval(first.term, "day")
    term = call(operator, first.term, second.term)
    if first.type in MOMENTS and second.type == "months":
        return Value(first.type, call("add months", first.term, call("*", second.term, 1 if operator == "+" else -1)))
    if first.type in MOMENTS and second.type in ("span", "time"):
        return Value(first.type if is_whole_days and second.type == "span" else "timestamp", term)
    if first.type in ("time", "span") and second.type == "span":
        return Value(first.type, term)
    if operator == "-" and ({first.type, second.type} <= set(MOMENTS) or first.type == second.type == "time"):
        return Value("span", term)
    raise TablekinError(f"`{operator}` does not work on a {first.type} and a {second.type}.")


def _is_whole_days(span: Term) -> bool:
    unit = span.arguments[-1] if isinstance(span, Call) and span.function == "*" else span
    return isinstance(unit, Constant) and (unit.value or 0) % DAY == 0

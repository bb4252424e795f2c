"""Dates and times that PostgreSQL and DuckDB hold and Python does not: years beyond 1 to 9999, 24:00, and months.

A column's `group` is "moment", "time" or "interval".
"""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.record import Record
from tablekin.storage.rendering import coarsest, render
from tablekin.storage.sql.backend import Backend
from tablekin.storage.sql.definition import Definition
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.texts import joined, padded
from tablekin.tables import chunks
from tablekin.tables.dates import DAY, PER_SECOND

logger = logging.getLogger(__name__)

INTERVAL_STYLE = b"tablekin.interval_style"
MONTH = 30  # days, as when SQL compares intervals
MICROSECONDS = DAY * PER_SECOND["us"]
FIRST, LAST, LAST_DAY = "'0001-01-01 00:00:00+00'", "'9999-12-31 23:59:59.999999+00'", "'9999-12-31 00:00:00+00'"


class IntervalStyle(Record):
    """The units in which a column's lengths of time are written, beside days and hours."""

    months: Literal[0, 1, 12] = 0  # the fewest that they count in
    rest: Literal["none", "apart", "together"] = "apart"  # whether there are days or hours, and in a value with months

    def write(self, values: pa.ChunkedArray) -> pa.Array:
        ticks = values.cast(pa.duration("us"), safe=False).cast(pa.int64()).fill_null(0).to_numpy()
        size, step = np.abs(ticks), max(self.months, 1) * MONTH * MICROSECONDS
        size = (size + step // 2) // step * step if self.rest == "none" else size
        steps = size // step * (self.months > 0) * ((size % step == 0) | (self.rest == "together"))
        days, clock = np.divmod(size - steps * step, MICROSECONDS)
        sign, counts = pc.if_else(ticks < 0, "-", ""), (*np.divmod(steps * self.months, 12), days)
        words = [
            pc.if_else(count > 0, joined(sign, padded(count, 1), f" {unit}", pc.if_else(count > 1, "s ", " ")), "")
            for count, unit in zip(counts, ("year", "month", "day"), strict=True)
        ]
        hours = joined(sign, render(coarsest(pa.chunked_array([clock]).cast(pa.duration("us")))))
        texts = pc.ascii_rtrim(joined(*words, pc.if_else((clock > 0) | (size == 0), hours, "")), " ")
        return pc.if_else(values.is_valid().combine_chunks(), texts, None)


def interval_style(field: pa.Field) -> IntervalStyle | None:
    return field_metadata.load(field, INTERVAL_STYLE, IntervalStyle) if pa.types.is_duration(field.type) else None


def with_intervals_as_text(table: pa.Table, only_months: bool = False) -> pa.Table:
    """With each interval in its source's units. `only_months` leaves alone the columns that count no months."""
    for position, field in enumerate(table.schema):
        if (style := interval_style(field)) and (style.months or not only_months):
            table = table.set_column(position, field.name, chunks.transform(style.write, table[position]))
    return table


def readable(column: str, group: str) -> str:
    """SQL for the nearest value that is an ordinary one."""
    if group == "moment":
        return f"CASE WHEN {column} > {LAST} THEN {LAST_DAY} WHEN {column} < {FIRST} THEN {FIRST} ELSE {column} END"
    if group == "time":
        return f"CASE WHEN extract(hour FROM {column}) = 24 THEN '23:59:59' ELSE {column} END"
    months = _months(column)
    return f"({column} - {months} * interval '1 month' + {months} * interval '{MONTH} days')"


def questions(column: str, group: str) -> list[str]:
    """Aggregates whose answers `noted` takes."""
    if group == "moment":
        tests = [f"isfinite({column}) AND {column} NOT BETWEEN {FIRST} AND {LAST}"]
    elif group == "time":
        tests = [f"extract(hour FROM {column}) = 24"]
    else:
        months, day = _months(column), f"extract(day FROM {column})"
        has_rest = f"{column} <> {months} * interval '1 month'"
        tests = [f"{months} <> 0", f"{months} % 12 <> 0", f"{day} <> 0", has_rest, f"{months} <> 0 AND {has_rest}"]
    return [f"count(*) FILTER (WHERE {test})" for test in tests]


def noted(field: pa.Field, table: str, group: str, answers: Sequence[int], quietly: bool) -> pa.Field:
    """An interval's field with its style. For the others, a warning if values were moved."""
    if group == "interval":
        months, odd_months, days, rest, together = answers
        style = IntervalStyle(
            months=1 if odd_months else 12 if months else 0,
            rest="together" if together else "apart" if rest else "none",
        )
        return field_metadata.put(field, INTERVAL_STYLE, style) if months or days else field
    if answers[0] and not quietly:
        moved = "dates before the year 1 or after 9999" if group == "moment" else "times of 24:00"
        nearest = "0001-01-01 or 9999-12-31" if group == "moment" else "23:59:59"
        logger.warning("Table %r, column %r: %s are read as %s.", table, field.name, moved, nearest)
    return field


def survey(database: Backend, definition: Definition, asked: Mapping[str, Sequence[str]]) -> dict[str, list[Any]]:
    """The answers to each column's aggregates, which are whole numbers, in one pass over the table."""
    lists = {name: f"ARRAY[{', '.join(each)}]" for name, each in asked.items() if each}
    rows = database.own_rows(definition.name)
    answers = database.run(f"SELECT {', '.join(lists.values())} FROM {rows}")[0] if lists else ()
    return dict(zip(lists, answers, strict=True))


def _months(column: str) -> str:
    return f"(12 * extract(year FROM {column}) + extract(month FROM {column}))::integer"

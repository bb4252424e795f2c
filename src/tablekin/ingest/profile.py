"""A few safe words about each column, and the reason for each guess."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from tablekin.ingest.detection.columns import Column
from tablekin.ingest.detection.draft import Draft
from tablekin.ingest.subjects import subject_rows
from tablekin.kinds import Kind
from tablekin.record import Record
from tablekin.tables import chunks

FEWEST_SUBJECTS = 20  # behind any value that a profile shows; well above what the output requires
LISTED_VALUES = 3
LONGEST_VALUE = 24
SAMPLED_ROWS = 20_000
KEY_LISTS = ("foreign_keys", "unique", "distinct")


class TableProfile(Record):
    rows: int
    columns: dict[str, str] = Field(default_factory=dict)
    """A summary of each column, free of personal and rare values."""
    kind_reasons: dict[str, str] = Field(default_factory=dict)
    """Why a column got its kind, where that was a guess."""
    reasons: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Why a key of the schema got its value: one reason, or one for each item of a list of keys."""


class Profile(Record):
    tables: dict[str, TableProfile] = Field(default_factory=dict)


def describe(draft: Draft) -> Profile:
    return Profile(tables={table: _describe_table(draft, table) for table in draft.tables})


def _describe_table(draft: Draft, table: str) -> TableProfile:
    schema, guessed = draft.tables[table], draft.reasons[table]
    step = draft.rows(table) // SAMPLED_ROWS + 1
    rows = np.arange(0, draft.rows(table), step)
    subjects = subject_rows(draft.schema, draft.data, table)[rows]
    reasons = {
        key: tuple(guessed.get((key, item), "") for item in (value if key in KEY_LISTS else [value]))
        for key, value in schema
        if not isinstance(value, dict)
    }
    return TableProfile(
        rows=draft.rows(table),
        columns={
            label: _summary(column, schema.columns[label], rows, subjects)
            for label, column in draft.columns[table].items()
        },
        kind_reasons={label: reason for (key, label), reason in guessed.items() if key == "columns"},
        reasons={key: each for key, each in reasons.items() if any(each)},
    )


def _summary(column: Column, kind: Kind, rows: np.ndarray, subjects: np.ndarray) -> str:
    if not column.present:
        return "empty"
    parts = [] if column.form == "opaque" else [f"{len(column.distinct):,} distinct"]
    if not column.complete:
        parts.append(f"{min(max(1 - column.present / len(column.values), 0.01), 0.99):.0%} missing")
    if kind.is_nominal and column.form in ("text", "integer", "boolean"):
        parts += _common_values(column, chunks.take_values(column.values, rows), subjects)
    elif kind.is_ordered and column.form in ("integer", "fraction", "moment"):
        parts += _usual_range(chunks.take_values(column.values, rows), subjects)
    return ", ".join(parts)


def _common_values(column: Column, values: pa.ChunkedArray, subjects: np.ndarray) -> list[str]:
    shown = []
    for index in np.argsort(-column.counts, kind="stable")[:LISTED_VALUES]:
        value = column.distinct[index]
        holders = subjects[pc.equal(values, value).fill_null(False).to_numpy()]
        if len(np.unique(holders)) >= FEWEST_SUBJECTS:
            shown.append(f"{str(value.as_py())[:LONGEST_VALUE]!r} {column.counts[index] / len(column.values):.0%}")
    return shown


def _usual_range(values: pa.ChunkedArray, subjects: np.ndarray) -> list[str]:
    """Rounded bounds, each with many subjects at or beyond it."""
    is_date = pa.types.is_temporal(values.type)
    if is_date and pa.types.is_timestamp(values.type):
        values = values.cast(pa.timestamp(values.type.unit))
    numbers = (pc.year(values) if is_date else values).cast(pa.float64(), safe=False).to_numpy()
    known = np.flatnonzero(np.isfinite(numbers))
    rising = known[np.argsort(numbers[known], kind="stable")]
    bounds = []
    for order in (rising, rising[::-1]):
        newcomers = np.sort(np.unique(subjects[order], return_index=True)[1])
        if len(newcomers) < 3 * FEWEST_SUBJECTS:  # with fewer, the two bounds all but meet
            return []
        bounds.append(numbers[order[max(newcomers[FEWEST_SUBJECTS - 1], len(order) // 20)]])
    is_year = is_date or all(1800 <= bound <= 2100 and bound % 1 == 0 for bound in bounds)
    low, high = (f"{bound if is_year else float(f'{bound:.2g}'):g}" for bound in sorted(bounds))
    return [f"mostly {low} to {high}" if low != high else f"mostly {'in' if is_year else 'near'} {low}"]

"""A few safe words about each column, and the reason for each guess."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.ingest.detection.columns import SourceColumn
from tablekin.ingest.detection.state import DetectionState
from tablekin.ingest.subjects import subject_rows
from tablekin.kinds import Kind
from tablekin.record import Record
from tablekin.tables import chunks

FEWEST_SUBJECTS = 20  # behind any value that a profile shows; well above what the output requires
LISTED_VALUES = 3
LONGEST_VALUE = 24
SAMPLED_ROWS = 20_000
KEY_LISTS = ("foreign_keys", "unique", "distinct", "subject_keys")


class TableProfile(Record):
    """The comments on one table in a printed schema."""

    rows: int
    columns: dict[str, str] = {}  # a summary of each column, free of personal and rare values
    kind_reasons: dict[str, str] = {}  # why a column got its kind, where that was a guess
    reasons: dict[str, tuple[str, ...]] = {}  # why a key of the schema got its value, or each item in a list of keys


class Profile(Record):
    """The comments on every table in a printed schema."""

    tables: dict[str, TableProfile] = {}


def describe(state: DetectionState) -> Profile:
    return Profile(tables={table: _describe_table(state, table) for table in state.tables})


def _describe_table(state: DetectionState, table: str) -> TableProfile:
    schema, guessed = state.tables[table], state.reasons[table]
    step = state.rows(table) // SAMPLED_ROWS + 1
    rows = np.arange(0, state.rows(table), step)
    subjects = subject_rows(state.schema, state.data, table)[rows]
    reasons = {
        key: tuple(guessed.get((key, item), "") for item in (value if key in KEY_LISTS else [value]))
        for key, value in schema
        if not isinstance(value, dict) and key not in ("polymorphic_keys", "tree", "subtypes")
    }
    return TableProfile(
        rows=state.rows(table),
        columns={
            header: _summary(column, schema.columns[header], rows, subjects)
            for header, column in state.columns[table].items()
        },
        kind_reasons={header: reason for (key, header), reason in guessed.items() if key == "columns"},
        reasons={key: each for key, each in reasons.items() if any(each)},
    )


def _summary(column: SourceColumn, kind: Kind, rows: np.ndarray, subjects: np.ndarray) -> str:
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


def _common_values(column: SourceColumn, values: pa.ChunkedArray, subjects: np.ndarray) -> list[str]:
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

"""Finding what groups a table's rows into sequences, and what orders them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.ingest.detection import words
from tablekin.ingest.detection.columns import Column
from tablekin.ingest.detection.draft import Draft
from tablekin.ingest.detection.individuals import holds_individuals, names_individual
from tablekin.ingest.detection.unique_keys import is_running_number, is_time
from tablekin.kinds import Kind
from tablekin.tables import chunks
from tablekin.tables.keys import key_numbers

FEWEST_ROWS_IN_SERIES = 3
MOSTLY = 0.95
MOST_LABELS = 300


def find_entity(draft: Draft, table: str) -> None:
    schema = draft.tables[table]
    if not draft.is_open(table, "entity") or not schema.synthesize:
        return
    if entity := _series_in_key(draft, table):
        draft.decide(table, "entity", entity, "with a time, it identifies a row")
    elif not _owner(draft, table) and (column := _recurring_id(draft, table)):
        draft.decide(table, "entity", (column.label,), "an identifier that recurs, with no table of its own")
    for column in draft.pick(table, draft.tables[table].entity):
        _mark_kind(draft, column)


def _mark_kind(draft: Draft, column: Column) -> None:
    """An entity is an id, or a label where it names a thing of which there are few or that other tables name too."""
    table = column.table
    shared = draft.linked(table).union(*(key.parent_columns for _, key in draft.references_to(table)))
    if (
        column.label in shared
        or draft.declared_kind(column)
        or draft.tables[column.table].columns[column.label].identifies
    ):
        return
    is_id = column.name.marker or names_individual(column.name) or len(column.distinct) > MOST_LABELS
    draft.set_kind(column, Kind.ID if is_id else Kind.CATEGORICAL, "the entity")


def find_sort_order(draft: Draft, table: str) -> None:
    schema = draft.tables[table]
    family = schema.entity or _owner(draft, table)
    if not draft.is_open(table, "sort_by") or not schema.synthesize or not family:
        return
    for key in schema.unique_keys:
        rest = draft.pick(table, [label for label in key if label not in family])
        times = [column for column in rest if is_time(draft, column)]
        counters = [column for column in rest if column not in times and is_running_number(draft, column)]
        if set(family) <= set(key) and (order := times + counters):
            draft.decide(table, "sort_by", tuple(column.label for column in order), "the ordered part of a key")
            return
    if holds_individuals(draft, table) and not schema.entity:
        return
    if not (times := _times(draft, table, family)):
        return
    rows, families = _first_families(draft.pick(table, family))
    ranked = [(_rising(chunks.take_values(each.values, rows), families), -each.position, each.label) for each in times]
    if ranked := [(rising > MOSTLY, place, label) for rising, place, label in ranked if rising >= 0]:
        in_order, _, label = max(ranked)
        reason = "rows already follow it within each family" if in_order else "the first time in a row"
        draft.decide(table, "sort_by", (label,), reason)


def _owner(draft: Draft, table: str) -> tuple[str, ...]:
    """The columns of the first foreign key, if that makes families."""
    keys = draft.tables[table].foreign_keys
    return keys[0].columns if keys and keys[0].parent != table and draft.tables[keys[0].parent].synthesize else ()


def _times(draft: Draft, table: str, family: tuple[str, ...]) -> list[Column]:
    """Columns that may date an event. Dates are preferred to numbers such as a year."""
    columns = [
        column
        for column in draft.columns[table].values()
        if column.label not in family
        and is_time(draft, column)
        and column.present >= MOSTLY * len(column.values)
        and not column.name.has(words.BIRTHS | (words.HOUSEKEEPING - {"order"}))
    ]
    dates = [column for column in columns if draft.kind(column) == Kind.DATETIME]
    return dates or [column for column in columns if len(column.name.stem) == 1]


def _first_families(key: list[Column]) -> tuple[np.ndarray, np.ndarray]:
    """Some rows and their families: all, or of a long table those of as many families as fit in memory."""
    families = key_numbers([column.values for column in key])
    last = (int(families.max(initial=0)) + 1) * chunks.ROWS / max(len(families), 1)
    rows = np.flatnonzero(chunks.gather(lambda span: (families[span] >= 0) & (families[span] < last), len(families)))
    return rows[: chunks.ROWS], families[rows[: chunks.ROWS]]


def _rising(values: pa.ChunkedArray, families: np.ndarray) -> float:
    """Of the changes from one row of a family to the next, the share that go up; -1 if there are none."""
    order = np.argsort(families, kind="stable")
    ranks = pc.rank(values, tiebreaker="dense").cast(pa.int64()).to_numpy()
    steps = np.diff(ranks[order])[np.diff(families[order]) == 0]
    return float((steps > 0).sum() / (steps != 0).sum()) if steps.any() else -1


def _series_in_key(draft: Draft, table: str) -> tuple[str, ...]:
    """What a unique key holds beside its time, where no parent table stands for it: the team of (year, team)."""
    schema, owner = draft.tables[table], set(_owner(draft, table))
    pointers = {label for key in schema.foreign_keys if draft.tables[key.parent].synthesize for label in key.columns}
    for key in schema.unique_keys:
        columns = draft.pick(table, key)
        rest = [column for column in columns if not is_time(draft, column) and not is_running_number(draft, column)]
        labels = {column.label for column in rest}
        if not any(is_time(draft, column) for column in columns) or not owner < labels or (labels - owner) & pointers:
            continue
        series = key_numbers([column.values for column in rest]).max(initial=-1) + 1
        if 0 < series * FEWEST_ROWS_IN_SERIES <= draft.rows(table):
            return tuple(column.label for column in rest)
    return ()


def _recurring_id(draft: Draft, table: str) -> Column | None:
    """The id of individuals, or of other things whose rows have a time."""
    if holds_individuals(draft, table) and draft.tables[table].primary_key:
        return None
    timed = bool(_times(draft, table, ())) and not draft.is_described(table)
    candidates = [
        column
        for column in draft.columns[table].values()
        if (draft.kind(column) == Kind.ID or (column.name.marker and draft.kind(column) == Kind.CATEGORICAL))
        and column.label not in draft.linked(table)
        and column.present >= len(column.values) / 2
        and len(column.distinct) > 1
        and not column.name.ends_in(words.CODE_LISTS)
    ]
    people = [column for column in candidates if names_individual(column.name) and column.variety < MOSTLY]
    things = [column for column in candidates if timed and column.variety <= 1 / 2 and column.position < 3]
    return next(iter(people + things), None)

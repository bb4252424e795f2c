"""Finding what groups a table's rows into sequences, and what orders them. Each candidate date costs one sort."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.ingest.detection import words
from tablekin.ingest.detection.columns import SourceColumn
from tablekin.ingest.detection.individuals import holds_individuals, names_individual
from tablekin.ingest.detection.state import DetectionState
from tablekin.ingest.detection.unique_keys import is_running_number, is_time
from tablekin.kinds import Kind
from tablekin.tables import chunks
from tablekin.tables.keys import first_rows, key_numbers

FEWEST_ROWS_IN_SERIES = 3
FEWEST_REPEATS = 20  # of an id, to show that it keeps to its family
MOSTLY = 0.95
MOST_LABELS = 300


def find_entity(state: DetectionState, table: str) -> None:
    schema = state.tables[table]
    if not state.is_open(table, "entity") or not schema.synthesize:
        return
    if entity := _series_in_key(state, table):
        state.decide(table, "entity", entity, "with a time, it identifies a row")
    elif column := _person_across_families(state, table) if _owner(state, table) else _recurring_id(state, table):
        state.decide(table, "entity", (column.header,), "an identifier that recurs, with no table of its own")
    elif _owner(state, table) and (column := _id_within_families(state, table)):
        state.decide(table, "entity", (column.header,), "an identifier that recurs within one family alone")
    for column in state.pick(table, state.tables[table].entity):
        _mark_kind(state, column)


def _mark_kind(state: DetectionState, column: SourceColumn) -> None:
    """An entity is an id, or a label where it names a thing of which there are few or that other tables name too."""
    table = column.table
    shared = state.linked(table).union(*(key.parent_columns for _, key in state.schema.references_to(table)))
    if (
        column.header in shared
        or state.declared_kind(column)
        or state.tables[column.table].columns[column.header].identifies
    ):
        return
    is_id = column.name.marker or names_individual(column.name) or len(column.distinct) > MOST_LABELS
    state.set_kind(column, Kind.ID if is_id else Kind.CATEGORICAL, "the entity")


def find_sort_order(state: DetectionState, table: str) -> None:
    schema = state.tables[table]
    family = schema.entity or _owner(state, table)
    if not state.is_open(table, "sort_by") or not schema.synthesize or not family:
        return
    for key in schema.unique_keys:
        rest = state.pick(table, [header for header in key if header not in family])
        times = [column for column in rest if is_time(state, column)]
        counters = [column for column in rest if column not in times and is_running_number(state, column)]
        if set(family) <= set(key) and (order := times + counters):
            state.decide(table, "sort_by", tuple(column.header for column in order), "the ordered part of a key")
            return
    if holds_individuals(state, table) and not schema.entity:
        return
    if schema.entity and (owner := _owner(state, table)) and _lies_within(state, table, schema.entity, owner):
        family = owner if all(state.kind(each) == Kind.ID for each in state.pick(table, schema.entity)) else family
    if not (times := _times(state, table, family)):
        return
    rows, families = _first_families(state.pick(table, family))
    ranked = [(_rising(chunks.take_values(each.values, rows), families), -each.position, each.header) for each in times]
    if ranked := [(rising > MOSTLY, place, header) for rising, place, header in ranked if rising >= 0]:
        in_order, _, header = max(ranked)
        reason = "rows already follow it within each family" if in_order else "the first time in a row"
        state.decide(table, "sort_by", (header,), reason)


def _owner(state: DetectionState, table: str) -> tuple[str, ...]:
    """The columns of the first foreign key, if that makes families."""
    keys = state.tables[table].foreign_keys
    return keys[0].columns if keys and keys[0].parent != table and state.tables[keys[0].parent].synthesize else ()


def _times(state: DetectionState, table: str, family: tuple[str, ...]) -> list[SourceColumn]:
    """Columns that may date an event. Dates are preferred to numbers such as a year."""
    columns = [
        column
        for column in state.columns[table].values()
        if column.header not in family
        and is_time(state, column)
        and column.present >= MOSTLY * len(column.values)
        and not column.name.has(words.BIRTHS | (words.HOUSEKEEPING - {"order"}))
    ]
    dates = [column for column in columns if state.kind(column) == Kind.DATETIME]
    return dates or [column for column in columns if len(column.name.stem) == 1]


def _first_families(key: list[SourceColumn]) -> tuple[np.ndarray, np.ndarray]:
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


def _series_in_key(state: DetectionState, table: str) -> tuple[str, ...]:
    """What a unique key holds beside its time, where no parent table stands for it: the team of (year, team)."""
    schema, owner = state.tables[table], set(_owner(state, table))
    pointers = {header for key in schema.foreign_keys if state.tables[key.parent].synthesize for header in key.columns}
    for key in schema.unique_keys:
        columns = state.pick(table, key)
        rest = [column for column in columns if not is_time(state, column) and not is_running_number(state, column)]
        headers = {column.header for column in rest}
        if not any(is_time(state, column) for column in columns) or not owner < headers or (headers - owner) & pointers:
            continue
        if _counts_dates(state, table, rest, [column for column in columns if column not in rest]):
            continue
        series = key_numbers([column.values for column in rest]).max(initial=-1) + 1
        if 0 < series * FEWEST_ROWS_IN_SERIES <= state.rows(table):
            return tuple(column.header for column in rest)
    return ()


def _counts_dates(state: DetectionState, table: str, rest: list[SourceColumn], times: list[SourceColumn]) -> bool:
    """Whether it is a number that rises with a date, as a season's rounds do, and so names no series."""
    if len(rest) > 1 or state.kind(rest[0]) != Kind.NUMERICAL:
        return False
    rows, groups = _first_families(times)
    order = pc.sort_indices(chunks.take_values(rest[0].values, rows)).to_numpy()
    dates = [each for each in _times(state, table, ()) if state.kind(each) == Kind.DATETIME]
    return any(_rising(chunks.take_values(each.values, rows).take(order), groups[order]) == 1 for each in dates)


def _recurring_id(state: DetectionState, table: str) -> SourceColumn | None:
    """The id of individuals, or of other things whose rows have a time."""
    if holds_individuals(state, table) and state.tables[table].primary_key:
        return None
    timed = bool(_times(state, table, ())) and not state.is_described(table)
    candidates = [
        column
        for column in state.columns[table].values()
        if (state.kind(column) == Kind.ID or (column.name.marker and state.kind(column) == Kind.CATEGORICAL))
        and column.header not in state.linked(table)
        and column.present >= len(column.values) / 2
        and len(column.distinct) > 1
        and not column.name.ends_in(words.CODE_LISTS)
    ]
    people = [column for column in candidates if names_individual(column.name) and column.distinct_ratio < MOSTLY]
    things = [column for column in candidates if timed and column.distinct_ratio <= 1 / 2 and column.position < 3]
    return next(iter(people + things), None)


def _person_across_families(state: DetectionState, table: str) -> SourceColumn | None:
    """The id of individuals who have no table, as the users who rate films. They would own the rows if they had one."""
    column = _recurring_id(state, table)
    if not column or not names_individual(column.name) or column.name.has(words.ROLES) or not column.complete:
        return None
    is_chosen = state.in_file(table, "foreign_keys")  # whose first names the owner
    if is_chosen or any(holds_individuals(state, name) for name in state.schema.ancestors(table)):
        return None
    is_owners = _lies_within(state, table, _owner(state, table), (column.header,))
    return column if column.distinct_ratio * FEWEST_ROWS_IN_SERIES <= 1 and not is_owners else None


def _id_within_families(state: DetectionState, table: str) -> SourceColumn | None:
    """The id of a visit or a basket that has no table. Of several, the one with the largest groups."""
    if state.is_described(table):
        return None
    owner = _owner(state, table)
    owners = key_numbers([column.values for column in state.pick(table, owner)]).max(initial=-1) + 1
    candidates = [
        column
        for column in state.columns[table].values()
        if state.kind(column) == Kind.ID
        and column.header not in state.linked(table)
        and column.complete
        and owners <= len(column.distinct) <= min(MOSTLY * column.present, column.present - FEWEST_REPEATS)
        and not any(column.header in key.parent_columns for _, key in state.schema.references_to(table))
    ]
    inside = (each for each in candidates if _lies_within(state, table, (each.header,), owner))
    return min(inside, key=lambda column: len(column.distinct), default=None)


def _lies_within(state: DetectionState, table: str, inner: tuple[str, ...], outer: tuple[str, ...]) -> bool:
    """Whether rows that agree in the inner columns agree in the outer ones too."""
    keys = (inner, tuple(dict.fromkeys(inner + outer)))
    alone, together = (first_rows([column.values for column in state.pick(table, key)]) for key in keys)
    return all(np.array_equal(alone[span], together[span]) for span in chunks.spans(len(alone)))

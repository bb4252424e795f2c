"""Finding primary keys, unique keys and distinct pairs, by a bounded search for unique column combinations.

At most 85 combinations are tried, each first on a few rows. One counts only if chance would have brought repeats.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from tablekin.ingest.detection import words
from tablekin.ingest.detection.columns import SourceColumn, expected_repeats, unique_together
from tablekin.ingest.detection.kinds import is_year
from tablekin.ingest.detection.names import vocabulary
from tablekin.ingest.detection.personal import EMAIL_PATTERN, LOGIN, personal_data
from tablekin.ingest.detection.reference_data import is_application
from tablekin.ingest.detection.state import DetectionState
from tablekin.kinds import Kind
from tablekin.tables import chunks
from tablekin.tables.keys import agree

EVIDENCE = 7  # repeats that chance would bring; seeing none then happens once in a thousand times
NEARLY_UNIQUE = 0.98
LEADING = 4  # keys are written first
MOST_PARTS_TRIED = 8
FEWEST_ROWS = 10
_TITLES = vocabulary("name title slug")


def find_primary_key(state: DetectionState, table: str) -> None:
    if not state.is_open(table, "primary_key"):
        return
    columns = [column for column in state.columns[table].values() if _may_identify(state, column)]
    if found := next((column for column in columns if is_own_id(state, column) and _nearly_unique(column)), None):
        state.decide(table, "primary_key", (found.header,), "unique, and named like the table's id")
    elif not state.is_described(table):
        for key, reason in _other_primary_keys(state, table, columns):
            state.decide(table, "primary_key", tuple(column.header for column in key), reason)
            return


def find_unique_keys(state: DetectionState, table: str) -> None:
    if state.in_file(table, "unique") or state.is_described(table) or not state.tables[table].synthesize:
        return
    for key, reason in _unique_keys(state, table):
        headers = tuple(column.header for column in key)
        if not any(set(known) <= set(headers) for known in state.tables[table].unique_keys):
            state.add(table, "unique", headers, reason)


def find_distinct_pairs(state: DetectionState, table: str) -> None:
    if not state.is_open(table, "distinct") or state.is_described(table):
        return
    keys = state.tables[table].foreign_keys
    rivals = [(key.parent_columns, key.columns) for key in keys if key.parent == table]
    rivals += [
        (first.columns, second.columns)
        for first, second in combinations(keys, 2)
        if (first.parent, first.parent_columns) == (second.parent, second.parent_columns)
    ]
    for first, second in rivals:
        differing = [pair for pair in zip(first, second, strict=True) if pair[0] != pair[1]]
        if len(differing) != 1 or not all(column.present > 1 for column in state.pick(table, differing[0])):
            continue
        if not agree(state.data[table], *differing[0]).any():
            state.add(table, "distinct", differing[0], "both name a row of one table, and never the same")


def is_own_id(state: DetectionState, column: SourceColumn) -> bool:
    """`id` or `rowid`; `customer_id` and `Customer` in `customers`; `meta_id` in `postmeta`, if no table is `meta`."""
    name, table = column.name, state.names[column.table]
    if not name.marker:
        return name.same_as(table) and column.position == 0
    if name.stem in ((), ("row",)):
        return True
    if named := state.tables_named(name):
        return name.same_as(table) or (column.table in named and not any(name.same_as(state.names[t]) for t in named))
    is_shortened = len(name.stem) == len(table.stem) == 1 and name.mentions(table)
    return is_shortened or table.joined.endswith(name.joined)


def id_part(state: DetectionState, table: str) -> SourceColumn | None:
    """The table's own id within a longer primary key, as in (status_id, language_id) of a table of statuses."""
    key = state.pick(table, state.tables[table].primary_key)
    return next((column for column in key if len(key) > 1 and is_own_id(state, column)), None)


def is_time(state: DetectionState, column: SourceColumn) -> bool:
    named = column.form == "integer" and column.name.ends_in(words.TIMES) and not column.name.plural
    return state.kind(column) == Kind.DATETIME or is_year(column) or (named and state.kind(column) == Kind.NUMERICAL)


def is_running_number(state: DetectionState, column: SourceColumn) -> bool:
    """A position within a group: 1, 2, 3 and so on, each rarer than the one before, or named so."""
    integers = column.integers
    if integers is None or state.kind(column) != Kind.NUMERICAL or len(integers) < 2:
        return False
    if column.name.ends_in(words.RUNNING_NUMBERS) and not column.name.plural:
        return True
    if not column.repeats or integers[0] not in (0, 1) or integers[-1] - integers[0] != len(integers) - 1:
        return False
    counts = column.counts[np.argsort(column.distinct.to_numpy())]
    return bool((np.diff(counts) <= 0).all() and counts[0] > counts[-1])


def _may_identify(state: DetectionState, column: SourceColumn) -> bool:
    said = state.declared_kind(column)
    return column.form in ("integer", "text", "uuid") and column.present > 0 and (not said or said.identifies)


def _nearly_unique(column: SourceColumn) -> bool:
    """A few repeated or missing ids are faults in the data, and do not hide the key."""
    return len(column.distinct) >= NEARLY_UNIQUE * len(column.values)


def _other_primary_keys(
    state: DetectionState, table: str, columns: list[SourceColumn]
) -> Iterator[tuple[Sequence[SourceColumn], str]]:
    """Candidates, the likeliest first."""
    unique = [column for column in columns if column.complete and not column.repeats]
    others = [name for other, name in state.names.items() if other != table]
    foreign = [column for column in unique if any(column.name.same_as(name) for name in others)]
    for column in unique:
        if column not in foreign and _looks_like_key(state, column):
            yield [column], "unique, and looks like an identifier"
    yield from (([column], "unique, and the first column") for column in foreign if column.position == 0)
    for key in _composite_keys(state, table):
        if all(column.complete for column in key):
            yield key, "unique together"
    for column in state.columns[table].values():
        if column.position == 0 and column.complete and not column.repeats and _is_calendar(state, column):
            yield [column], "each date occurs once"


def _looks_like_key(state: DetectionState, column: SourceColumn) -> bool:
    if column.is_uuid or (column.name.marker and state.kind(column) == Kind.ID):
        return column.position == 0 or column.present >= FEWEST_ROWS
    if column.position > 0 or is_time(state, column):
        return False
    if column.form == "text":
        return column.share(r"\S*\d\S*|[^\s\p{Ll}]{1,12}|\S{1,4}") > 0.9 or column.share(EMAIL_PATTERN) > 0.9
    return _expected_in_range(column) >= EVIDENCE


def _expected_in_range(column: SourceColumn) -> float:
    """The repeats among as many numbers drawn at random from the column's range."""
    if column.integers is None:
        return 0
    return math.comb(column.present, 2) / (float(column.integers[-1]) - float(column.integers[0]) + 1)


def _is_calendar(state: DetectionState, column: SourceColumn) -> bool:
    """Dates or years at such regular steps that chance would repeat some."""
    if not is_time(state, column) or column.present < FEWEST_ROWS:
        return False
    moments = np.unique(column.distinct[: chunks.ROWS].to_numpy().astype(float))
    if len(moments) < min(column.present, chunks.ROWS):
        return False
    steps = (moments[-1] - moments[0]) / np.diff(moments).min()
    return bool(math.comb(len(moments), 2) / steps >= EVIDENCE)


def _composite_keys(state: DetectionState, table: str) -> Iterator[tuple[SourceColumn, ...]]:
    """Combinations of key-like columns that are unique beyond chance: the shortest first, then the leftmost."""
    columns = list(state.columns[table].values())
    parts = [column for column in columns if _may_be_part(state, column)][:MOST_PARTS_TRIED]
    tried = [*combinations(parts, 2), *combinations(parts, 3), *([tuple(parts[:4])] if len(parts) > 3 else [])]
    found: list[set[SourceColumn]] = []
    for key in sorted(tried, key=lambda key: (not _is_prefix(key), len(key))):
        if not any(known <= set(key) for known in found) and _is_significant(state, key) and unique_together(key):
            found.append(set(key))
            yield key


def _is_prefix(key: Sequence[SourceColumn]) -> bool:
    return key[-1].position == len(key) - 1


def _is_dimension(state: DetectionState, column: SourceColumn) -> bool:
    """Whether the column says which thing or which time a row is about."""
    names_table = any(column.name.same_as(name) for name in state.names.values())
    is_linked = column.header in state.linked(column.table)
    return bool(column.name.marker) or names_table or is_linked or is_time(state, column)


def _may_be_part(state: DetectionState, column: SourceColumn) -> bool:
    if column.form not in ("integer", "text", "moment", "uuid") or not column.complete or len(column.distinct) < 2:
        return False
    if state.kind(column) in (Kind.PII, Kind.TEXT, Kind.MIXED, Kind.LANGUAGE, Kind.JSON) or column.name.has(
        words.HOUSEKEEPING - {"order", "position"}
    ):
        return False
    is_late = column.position > 1 and not _leads_another_table(state, column)
    is_measure = state.kind(column) == Kind.NUMERICAL and (is_late or column.distinct_ratio > 1 / 3)
    early = column.position < LEADING and (not is_measure or is_running_number(state, column))
    named_position = column.name.ends_in(words.RUNNING_NUMBERS) and is_running_number(state, column)
    return (column.repeats or _is_dimension(state, column)) and (
        early or named_position or _is_dimension(state, column)
    )


def _leads_another_table(state: DetectionState, column: SourceColumn) -> bool:
    others = (columns.get(column.header) for table, columns in state.columns.items() if table != column.table)
    return any(other and other.position < LEADING for other in others)


def _is_significant(state: DetectionState, key: Sequence[SourceColumn]) -> bool:
    """Whether it would be no accident if the combination were unique."""
    table = key[0].table
    dimensions = sum(_is_dimension(state, column) for column in key)
    if dimensions == len(key) == 2 and len(state.columns[table]) == 2 and not state.tables[table].primary_key:
        return True
    if not all(column.repeats for column in key):
        return False
    if _is_prefix(key) and dimensions == len(key):
        return expected_repeats(key) >= 1
    crowded = max(EVIDENCE, state.rows(table) / 10)
    return expected_repeats(key) >= (
        EVIDENCE if dimensions and (len(key) == 2 or key[-1].position < LEADING) else crowded
    )


def _unique_keys(state: DetectionState, table: str) -> Iterator[tuple[Sequence[SourceColumn], str]]:
    schema = state.tables[table]
    for key in schema.foreign_keys:
        columns = state.pick(table, key.columns)
        chance = math.comb(min(column.present for column in columns), 2) / max(state.rows(key.parent), 1)
        if chance >= EVIDENCE and unique_together(columns):
            yield columns, f"at most one row for each row of {key.parent}"
    for column in state.columns[table].values():
        plentiful = state.kind(column) == Kind.PII and column.present >= FEWEST_ROWS and not column.repeats
        if plentiful and column.share(EMAIL_PATTERN) > 0.9:
            yield [column], "no email address repeats"
        if plentiful and personal_data(state, column).what == LOGIN:
            yield [column], "no login repeats"
    if is_application(state) and state.rows(table) >= FEWEST_ROWS:
        yield from _validated_keys(state, table)
    if len(schema.primary_key) == 1:
        for columns_together in _composite_keys(state, table):
            yield columns_together, "unique together"
            return


def _validated_keys(state: DetectionState, table: str) -> Iterator[tuple[Sequence[SourceColumn], str]]:
    """An application often keeps a key in its code alone. A wrong guess costs less than a row that it refuses."""
    schema, columns = state.tables[table], state.columns[table].values()
    linked = state.linked(table).union(*((key.by, key.column) for key in schema.polymorphic_keys))
    links = [column for column in columns if column.header in linked]
    content = [column for column in columns if column.header not in {*linked, *schema.primary_key} and column.present]
    is_bare = len(schema.foreign_keys + schema.polymorphic_keys) > 1 and all(each.form == "moment" for each in content)
    if is_bare and all(column.complete for column in links) and unique_together(links):
        yield links, "nothing but links, which never repeat"
    for key in schema.foreign_keys[:1]:
        for column in (each for each in content if state.kind(each) == Kind.TEXT and each.name.ends_in(_TITLES)):
            titled = [*state.pick(table, key.columns), column]
            if column.repeats and expected_repeats(titled) >= 1 and unique_together(titled):
                yield titled, f"no two in one row of {key.parent}"

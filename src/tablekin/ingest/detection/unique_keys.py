"""Finding primary keys, unique keys and distinct pairs, each only on evidence."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from tablekin.ingest.detection import words
from tablekin.ingest.detection.columns import Column, expected_repeats, unique_together
from tablekin.ingest.detection.draft import Draft
from tablekin.ingest.detection.kinds import is_year
from tablekin.ingest.detection.personal import EMAIL_PATTERN
from tablekin.kinds import Kind
from tablekin.tables import chunks
from tablekin.tables.keys import agree

EVIDENCE = 7  # repeats that chance would bring; seeing none then happens once in a thousand times
NEARLY_UNIQUE = 0.98
LEADING = 4  # keys are written first
MOST_PARTS_TRIED = 8
FEWEST_ROWS = 10


def find_primary_key(draft: Draft, table: str) -> None:
    if not draft.is_open(table, "primary_key"):
        return
    columns = [column for column in draft.columns[table].values() if _may_identify(draft, column)]
    if found := next((column for column in columns if is_own_id(draft, column) and _nearly_unique(column)), None):
        draft.decide(table, "primary_key", (found.label,), "unique, and named like the table's id")
    elif not draft.is_described(table):
        for key, reason in _other_primary_keys(draft, table, columns):
            draft.decide(table, "primary_key", tuple(column.label for column in key), reason)
            return


def find_unique_keys(draft: Draft, table: str) -> None:
    if draft.in_file(table, "unique") or draft.is_described(table) or not draft.tables[table].synthesize:
        return
    for key, reason in _unique_keys(draft, table):
        labels = tuple(column.label for column in key)
        if not any(set(known) <= set(labels) for known in draft.tables[table].unique_keys):
            draft.add(table, "unique", labels, reason)


def find_distinct_pairs(draft: Draft, table: str) -> None:
    if not draft.is_open(table, "distinct") or draft.is_described(table):
        return
    keys = draft.tables[table].foreign_keys
    rivals = [(key.parent_columns, key.columns) for key in keys if key.parent == table]
    rivals += [
        (first.columns, second.columns)
        for first, second in combinations(keys, 2)
        if (first.parent, first.parent_columns) == (second.parent, second.parent_columns)
    ]
    for first, second in rivals:
        differing = [pair for pair in zip(first, second, strict=True) if pair[0] != pair[1]]
        if len(differing) != 1 or not all(column.present > 1 for column in draft.pick(table, differing[0])):
            continue
        if not agree(draft.data[table], *differing[0]).any():
            draft.add(table, "distinct", differing[0], "both name a row of one table, and never the same")


def is_own_id(draft: Draft, column: Column) -> bool:
    """`id` or `rowid`; `customer_id` and `Customer` in `customers`; `meta_id` in `postmeta`, if no table is `meta`."""
    name, table = column.name, draft.names[column.table]
    if not name.marker:
        return name.same_as(table) and column.position == 0
    if name.stem in ((), ("row",)):
        return True
    if named := draft.tables_named(name):
        return name.same_as(table) or (column.table in named and not any(name.same_as(draft.names[t]) for t in named))
    is_shortened = len(name.stem) == len(table.stem) == 1 and name.mentions(table)
    return is_shortened or table.joined.endswith(name.joined)


def is_time(draft: Draft, column: Column) -> bool:
    named = column.form == "integer" and column.name.ends_in(words.TIMES) and not column.name.plural
    return draft.kind(column) == Kind.DATETIME or is_year(column) or (named and draft.kind(column) == Kind.NUMERICAL)


def is_running_number(draft: Draft, column: Column) -> bool:
    """A position within a group: 1, 2, 3 and so on, each rarer than the one before, or named so."""
    integers = column.integers
    if integers is None or draft.kind(column) != Kind.NUMERICAL or len(integers) < 2:
        return False
    if column.name.ends_in(words.RUNNING_NUMBERS) and not column.name.plural:
        return True
    if not column.repeats or integers[0] not in (0, 1) or integers[-1] - integers[0] != len(integers) - 1:
        return False
    counts = column.counts[np.argsort(column.distinct.to_numpy())]
    return bool((np.diff(counts) <= 0).all() and counts[0] > counts[-1])


def _may_identify(draft: Draft, column: Column) -> bool:
    said = draft.declared_kind(column)
    return column.form in ("integer", "text", "uuid") and column.present > 0 and (not said or said.identifies)


def _nearly_unique(column: Column) -> bool:
    """A few repeated or missing ids are faults in the data, and do not hide the key."""
    return len(column.distinct) >= NEARLY_UNIQUE * len(column.values)


def _other_primary_keys(draft: Draft, table: str, columns: list[Column]) -> Iterator[tuple[Sequence[Column], str]]:
    """Candidates, the likeliest first."""
    unique = [column for column in columns if column.complete and not column.repeats]
    others = [name for other, name in draft.names.items() if other != table]
    foreign = [column for column in unique if any(column.name.same_as(name) for name in others)]
    for column in unique:
        if column not in foreign and _looks_like_key(draft, column):
            yield [column], "unique, and looks like an identifier"
    yield from (([column], "unique, and the first column") for column in foreign if column.position == 0)
    for key in _composite_keys(draft, table):
        if all(column.complete for column in key):
            yield key, "unique together"
    for column in draft.columns[table].values():
        if column.position == 0 and column.complete and not column.repeats and _is_calendar(draft, column):
            yield [column], "each date occurs once"


def _looks_like_key(draft: Draft, column: Column) -> bool:
    if column.is_uuid or (column.name.marker and draft.kind(column) == Kind.ID):
        return column.position == 0 or column.present >= FEWEST_ROWS
    if column.position > 0 or is_time(draft, column):
        return False
    if column.form == "text":
        return column.share(r"\S*\d\S*|[^\s\p{Ll}]{1,12}|\S{1,4}") > 0.9 or column.share(EMAIL_PATTERN) > 0.9
    return _expected_in_range(column) >= EVIDENCE


def _expected_in_range(column: Column) -> float:
    """The repeats among as many numbers drawn at random from the column's range."""
    if column.integers is None:
        return 0
    return math.comb(column.present, 2) / (float(column.integers[-1]) - float(column.integers[0]) + 1)


def _is_calendar(draft: Draft, column: Column) -> bool:
    """Dates or years at such regular steps that chance would repeat some."""
    if not is_time(draft, column) or column.present < FEWEST_ROWS:
        return False
    moments = np.unique(column.distinct[: chunks.ROWS].to_numpy().astype(float))
    if len(moments) < min(column.present, chunks.ROWS):
        return False
    steps = (moments[-1] - moments[0]) / np.diff(moments).min()
    return bool(math.comb(len(moments), 2) / steps >= EVIDENCE)


def _composite_keys(draft: Draft, table: str) -> Iterator[tuple[Column, ...]]:
    """Combinations of key-like columns that are unique beyond chance: the shortest first, then the leftmost."""
    columns = list(draft.columns[table].values())
    parts = [column for column in columns if _may_be_part(draft, column)][:MOST_PARTS_TRIED]
    tried = [*combinations(parts, 2), *combinations(parts, 3), *([tuple(parts[:4])] if len(parts) > 3 else [])]
    found: list[set[Column]] = []
    for key in sorted(tried, key=lambda key: (not _leads(key), len(key))):
        if not any(known <= set(key) for known in found) and _would_convince(draft, key) and unique_together(key):
            found.append(set(key))
            yield key


def _leads(key: Sequence[Column]) -> bool:
    return key[-1].position == len(key) - 1


def _is_anchor(draft: Draft, column: Column) -> bool:
    """Whether the column says which thing or which time a row is about."""
    names_table = any(column.name.same_as(name) for name in draft.names.values())
    is_linked = column.label in draft.linked(column.table)
    return bool(column.name.marker) or names_table or is_linked or is_time(draft, column)


def _may_be_part(draft: Draft, column: Column) -> bool:
    if column.form not in ("integer", "text", "moment", "uuid") or not column.complete or len(column.distinct) < 2:
        return False
    if draft.kind(column) in (Kind.PII, Kind.TEXT) or column.name.has(words.HOUSEKEEPING - {"order", "position"}):
        return False
    is_measure = draft.kind(column) == Kind.NUMERICAL and (column.position > 1 or column.variety > 1 / 3)
    early = column.position < LEADING and (not is_measure or is_running_number(draft, column))
    named_position = column.name.ends_in(words.RUNNING_NUMBERS) and is_running_number(draft, column)
    return (column.repeats or _is_anchor(draft, column)) and (early or named_position or _is_anchor(draft, column))


def _would_convince(draft: Draft, key: Sequence[Column]) -> bool:
    """Whether it would be no accident if the combination were unique."""
    table = key[0].table
    anchors = sum(_is_anchor(draft, column) for column in key)
    if anchors == len(key) == 2 and len(draft.columns[table]) == 2 and not draft.tables[table].primary_key:
        return True
    if not all(column.repeats for column in key):
        return False
    if _leads(key) and anchors == len(key):
        return expected_repeats(key) >= 1
    crowded = max(EVIDENCE, draft.rows(table) / 10)
    return expected_repeats(key) >= (EVIDENCE if anchors and (len(key) == 2 or key[-1].position < LEADING) else crowded)


def _unique_keys(draft: Draft, table: str) -> Iterator[tuple[Sequence[Column], str]]:
    schema = draft.tables[table]
    for key in schema.foreign_keys:
        columns = draft.pick(table, key.columns)
        chance = math.comb(min(column.present for column in columns), 2) / max(draft.rows(key.parent), 1)
        if chance >= EVIDENCE and unique_together(columns):
            yield columns, f"at most one row for each row of {key.parent}"
    for column in draft.columns[table].values():
        plentiful = draft.kind(column) == Kind.PII and column.present >= FEWEST_ROWS and not column.repeats
        if plentiful and column.share(EMAIL_PATTERN) > 0.9:
            yield [column], "no email address repeats"
    if len(schema.primary_key) == 1:
        for columns_together in _composite_keys(draft, table):
            yield columns_together, "unique together"
            return

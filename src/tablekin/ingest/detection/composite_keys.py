"""Finding foreign keys of several columns, once those of one column are known."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, product

from tablekin.ingest.detection.columns import Column
from tablekin.ingest.detection.draft import Draft
from tablekin.ingest.detection.likeness import KEY_FORMS, Likeness, is_namesake, is_pointer, name_likeness
from tablekin.ingest.detection.unique_keys import EVIDENCE, is_own_id
from tablekin.ingest.integrity.orphans import OrphanRows
from tablekin.schema import ForeignKey, split_table_name
from tablekin.tables.keys import agree, incomplete, repeats

MOST_PAIRINGS = 16


def find_composite_keys(draft: Draft, table: str) -> None:
    """Each set of columns gets one parent at most, the largest, and never one that closes a cycle."""
    found = [pair for pair in _pairings(draft, table) if _adds_evidence(draft, *pair)]
    for columns, key in sorted(found, key=lambda pair: -draft.rows(pair[1][0].table)):
        ours, theirs, parent = _labels(columns), _labels(key), key[0].table
        is_taken = any(set(ours) == set(other.columns) for other in draft.tables[table].foreign_keys)
        if is_taken or draft.closes_cycle(table, parent):
            continue
        foreign_key = ForeignKey(columns=ours, parent=parent, parent_columns=theirs)
        if not len(OrphanRows.find(draft.data[table], draft.data[parent], foreign_key).rows):
            draft.add(table, "foreign_keys", foreign_key, "all values occur there, and the names are alike")


def _labels(columns: Sequence[Column]) -> tuple[str, ...]:
    return tuple(column.label for column in columns)


def _pairings(draft: Draft, table: str) -> Iterator[tuple[Sequence[Column], Sequence[Column]]]:
    """Columns of the table, and a composite key for whose parts they are named."""
    near = [name for name in draft.tables if split_table_name(name)[0] == split_table_name(table)[0]]
    for parent, schema in draft.tables.items():
        if parent not in near and any(is_namesake(parent, name) for name in near):
            continue
        for labels in schema.unique_keys:
            key = draft.pick(parent, labels)
            if len(key) < 2 or _is_time_series(draft, key):
                continue
            choices = [_parts_like(draft, table, part) for part in key]
            for columns in islice(product(*choices), MOST_PAIRINGS):
                if len(set(columns)) == len(key) and _is_below(draft, columns, key):
                    yield columns, key


def _parts_like(draft: Draft, table: str, part: Column) -> list[Column]:
    return [
        column
        for column in draft.columns[table].values()
        if column.form in KEY_FORMS
        and 0 < len(column.distinct) <= len(part.distinct)
        and (column.name.words == part.name.words or _is_named_for(draft, column, part))
        and (column is part or not (draft.is_primary_key(column) and is_own_id(draft, column)))
    ]


def _is_named_for(draft: Draft, column: Column, part: Column) -> bool:
    if not part.name.stem:
        return name_likeness(draft, column, part) > Likeness.NONE
    comparable = is_pointer(column) or column.form != "integer" or column.name.same_as(part.name)
    if not (comparable and column.name.mentions(part.name)):
        return False
    ours, theirs = _tables_meant(draft, column), _tables_meant(draft, part)
    return not ours or column.name.same_as(part.name) or bool(ours & (theirs | {part.table}))


def _tables_meant(draft: Draft, column: Column) -> set[str]:
    """The table that the column refers to, or else those that it is named for."""
    keys = draft.tables[column.table].foreign_keys
    return {key.parent for key in keys if key.columns == (column.label,)} or draft.tables_named(column.name)


def _is_time_series(draft: Draft, key: Sequence[Column]) -> bool:
    """A key of a parent and a date. Two such series that share their dates are siblings, not parent and child."""
    rest = [column for column in key if column.label not in draft.linked(column.table)]
    return len(rest) == 1 and rest[0].form == "moment"


def _is_below(draft: Draft, columns: Sequence[Column], key: Sequence[Column]) -> bool:
    """Of two tables with the same primary key, the larger, or else the earlier, is the parent. No row is its own."""
    table, parent = columns[0].table, key[0].table
    if table == parent:
        pairs = [(ours, theirs) for ours, theirs in zip(columns, key, strict=True) if ours is not theirs]
        return any(agree(draft.data[table], *_labels(pair)).sum() < pair[0].present for pair in pairs)
    if set(draft.tables[table].primary_key) != set(_labels(columns)):
        return True
    order = list(draft.tables)
    return (draft.rows(table), order.index(parent)) < (draft.rows(parent), order.index(table))


def _adds_evidence(draft: Draft, columns: Sequence[Column], key: Sequence[Column]) -> bool:
    """Whether containment would show more than the keys of single columns do. That of a constant shows nothing."""
    table = columns[0].table
    varying = {column.label for column in columns if len(column.distinct) > 1}
    complete = ~incomplete(draft.data[table], _labels(columns))
    if not varying <= draft.linked(table):
        return bool(complete.any())
    if len(varying) < 2:
        return False
    # The fewer of the possible combinations the parent holds, the less likely is each of ours to be there by chance.
    density = draft.rows(key[0].table) / math.prod(len(part.distinct) for part in key)
    combinations = int((complete & ~repeats([column.values for column in columns])).sum())
    return -combinations * math.log(density) >= EVIDENCE

"""Finding foreign keys of several columns, once those of one column are known.

Names pair a table's columns with each composite key, in at most `MOST_PAIRINGS` ways. One join tests each pairing.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, product

from tablekin.ingest.detection.columns import SourceColumn
from tablekin.ingest.detection.key_evidence import KEY_FORMS, NameMatch, is_namesake, is_referring, match_names
from tablekin.ingest.detection.state import DetectionState
from tablekin.ingest.detection.unique_keys import EVIDENCE, is_own_id
from tablekin.ingest.integrity.orphans import OrphanRows
from tablekin.schema import ForeignKey, split_table_name
from tablekin.tables.keys import agree, incomplete, repeats

MOST_PAIRINGS = 16


def find_composite_keys(state: DetectionState, table: str) -> None:
    """Each set of columns gets one parent at most, the largest, and never one that closes a cycle."""
    found = [pair for pair in _pairings(state, table) if _adds_evidence(state, *pair)]
    for columns, key in sorted(found, key=lambda pair: -state.rows(pair[1][0].table)):
        ours, theirs, parent = _headers(columns), _headers(key), key[0].table
        is_taken = any(set(ours) == set(other.columns) for other in state.tables[table].foreign_keys)
        if is_taken or state.closes_cycle(table, parent):
            continue
        foreign_key = ForeignKey(columns=ours, parent=parent, parent_columns=theirs)
        if not len(OrphanRows.find(state.data[table], state.data[parent], foreign_key).rows):
            state.add(table, "foreign_keys", foreign_key, "all values occur there, and the names are alike")


def _headers(columns: Sequence[SourceColumn]) -> tuple[str, ...]:
    return tuple(column.header for column in columns)


def _pairings(state: DetectionState, table: str) -> Iterator[tuple[Sequence[SourceColumn], Sequence[SourceColumn]]]:
    """Columns of the table, and a composite key for whose parts they are named."""
    near = [name for name in state.tables if split_table_name(name)[0] == split_table_name(table)[0]]
    for parent, schema in state.tables.items():
        if parent not in near and any(is_namesake(parent, name) for name in near):
            continue
        for headers in schema.unique_keys:
            key = state.pick(parent, headers)
            if len(key) < 2 or _is_time_series(state, key):
                continue
            choices = [_parts_like(state, table, part) for part in key]
            for columns in islice(product(*choices), MOST_PAIRINGS):
                if len(set(columns)) == len(key) and _is_below(state, columns, key):
                    yield columns, key


def _parts_like(state: DetectionState, table: str, part: SourceColumn) -> list[SourceColumn]:
    return [
        column
        for column in state.columns[table].values()
        if column.form in KEY_FORMS
        and 0 < len(column.distinct) <= len(part.distinct)
        and (column.name.words == part.name.words or _is_named_for(state, column, part))
        and (column is part or not (state.is_primary_key(column) and is_own_id(state, column)))
    ]


def _is_named_for(state: DetectionState, column: SourceColumn, part: SourceColumn) -> bool:
    if not part.name.stem:
        return match_names(state, column, part) > NameMatch.NONE
    comparable = is_referring(column) or column.form != "integer" or column.name.same_as(part.name)
    if not (comparable and column.name.mentions(part.name)):
        return False
    ours, theirs = _tables_meant(state, column), _tables_meant(state, part)
    return not ours or column.name.same_as(part.name) or bool(ours & (theirs | {part.table}))


def _tables_meant(state: DetectionState, column: SourceColumn) -> set[str]:
    """The table that the column refers to, or else those that it is named for."""
    keys = state.tables[column.table].foreign_keys
    return {key.parent for key in keys if key.columns == (column.header,)} or state.tables_named(column.name)


def _is_time_series(state: DetectionState, key: Sequence[SourceColumn]) -> bool:
    """A key of a parent and a date. Two such series that share their dates are siblings, not parent and child."""
    rest = [column for column in key if column.header not in state.linked(column.table)]
    return len(rest) == 1 and rest[0].form == "moment"


def _is_below(state: DetectionState, columns: Sequence[SourceColumn], key: Sequence[SourceColumn]) -> bool:
    """Of two tables with the same primary key, the larger, or else the earlier, is the parent. No row is its own."""
    table, parent = columns[0].table, key[0].table
    if table == parent:
        pairs = [(ours, theirs) for ours, theirs in zip(columns, key, strict=True) if ours is not theirs]
        return any(agree(state.data[table], *_headers(pair)).sum() < pair[0].present for pair in pairs)
    if set(state.tables[table].primary_key) != set(_headers(columns)):
        return True
    order = list(state.tables)
    return (state.rows(table), order.index(parent)) < (state.rows(parent), order.index(table))


def _adds_evidence(state: DetectionState, columns: Sequence[SourceColumn], key: Sequence[SourceColumn]) -> bool:
    """Whether containment would show more than the keys of single columns do. That of a constant shows nothing."""
    table = columns[0].table
    varying = {column.header for column in columns if len(column.distinct) > 1}
    complete = ~incomplete(state.data[table], _headers(columns))
    if not varying <= state.linked(table):
        return bool(complete.any())
    if len(varying) < 2:
        return False
    # The fewer of the possible combinations the parent holds, the less likely is each of ours to be there by chance.
    density = state.rows(key[0].table) / math.prod(len(part.distinct) for part in key)
    combinations = int((complete & ~repeats([column.values for column in columns])).sum())
    return -combinations * math.log(density) >= EVIDENCE

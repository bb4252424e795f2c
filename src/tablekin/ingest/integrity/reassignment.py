"""Gives orphans a valid key, so that they can be learned under a foreign key that the output has to keep.

Parents are drawn by rejection sampling against the unique keys, in at most `ATTEMPTS` rounds of one grouping each.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.ingest.integrity.orphans import OrphanRows, own_columns
from tablekin.ingest.selection.user_sql import mentions
from tablekin.schema import ForeignKey, Schema, TableSchema
from tablekin.seeds import generator
from tablekin.tables import chunks
from tablekin.tables.frames import occurrence
from tablekin.tables.keys import Database, first_rows, incomplete, orphans, parent_rows, plain, positions

ATTEMPTS = 30  # to find a parent under which a row repeats no unique key


def reassign_orphans(tables: Database, schema: Schema, name: str, key: ForeignKey) -> Database:
    """The orphans get no parent where the key may be null, and else some parent. One that fits none stays an orphan."""
    about, tables, child, parent = schema.tables[name], dict(tables), tables[name], tables[key.parent]
    own = own_columns(about, key) or list(key.columns)
    if not len(rows := (found := OrphanRows.find(child, parent, key, own[-1])).rows):
        return tables
    if nullable := [column for column in own if _may_be_null(child.field(column), name, schema)]:
        return tables | {name: _replaced(child, rows, {column: pa.nulls(len(rows)) for column in nullable})}
    unique_keys = [columns for columns in about.unique_keys if set(columns) & set(own)]
    counter = _counter(child, about, unique_keys)
    families = np.where(found.dangling, found.groups, np.arange(len(rows)))
    parents = (
        rows
        if key.parent == name and not unique_keys
        else _new_parents(child, parent, rows, families, key, own, [] if counter else unique_keys)
    )
    rows, parents = rows[parents >= 0], parents[parents >= 0]
    values = _key_of(parent, key, parents)
    if counter:  # the rows join the end of their new families
        last = np.zeros(len(parent) + 1, np.int64)
        np.maximum.at(last, parent_rows(child, parent, key), plain(child[counter]).fill_null(0).to_numpy())
        values[counter] = pa.chunked_array([last[parents] + 1 + occurrence(parents)])
    _rekey(tables, schema, name, rows, values)
    return tables


def _counter(child: pa.Table, about: TableSchema, unique_keys: list[tuple[str, ...]]) -> str | None:
    """A whole number that keeps all these keys unique, such as that of an order's line."""
    linked = about.foreign_key_columns
    shared = [column for column in next(iter(unique_keys), ()) if all(column in key for key in unique_keys)]
    numbers = [column for column in shared if column not in linked and pa.types.is_integer(child[column].type)]
    return next((column for column in numbers if (pc.min(child[column]).as_py() or 0) <= 1), None)


def _may_be_null(field: pa.Field, name: str, schema: Schema) -> bool:
    about = schema.tables[name]
    ruled = {column for rule in about.rules if "NULL" in rule.upper() for _, column in mentions(rule)}
    return field.nullable and field.name not in schema.identifying_columns(name) and field.name.casefold() not in ruled


def _new_parents(
    child: pa.Table,
    parent: pa.Table,
    rows: np.ndarray,
    families: np.ndarray,
    key: ForeignKey,
    own: list[str],
    unique_keys: list[tuple[str, ...]],
) -> np.ndarray:
    """For each orphan a parent, or -1. The rows of one family stay together if their keys allow."""
    child = child.select(list({*key.columns, *(column for columns in unique_keys for column in columns)}))
    rng, chosen = generator(0, key.parent, *key.columns), np.full(len(rows), -1)
    is_open = ~incomplete(parent, key.parent_columns)
    is_single = any(set(columns) <= set(key.columns) for columns in unique_keys)
    ours, theirs = _shared_key_groups(chunks.take(child, rows), parent, key, own)
    for attempt in range(ATTEMPTS):
        if is_single:
            is_open &= ~np.isin(np.arange(len(parent)), parent_rows(child, parent, key))
        options = np.flatnonzero(is_open)[np.argsort(theirs[is_open], kind="stable")]
        start, end = (np.searchsorted(theirs[options], ours, side) for side in ("left", "right"))
        if not len(waiting := np.flatnonzero((chosen < 0) & (ours >= 0) & (start < end))):
            break
        lots = rng.random(len(rows))
        lots = lots if attempt else lots[families]
        offered = options[(start + lots * (end - start)).astype(int)[waiting]]
        trial = _replaced(child, rows[waiting], _key_of(parent, key, offered))
        fits = np.ones(len(waiting), bool)
        for columns in unique_keys:
            firsts = first_rows([trial[column] for column in columns])
            fits &= np.append(np.bincount(firsts[firsts >= 0], minlength=len(trial)), 1)[firsts[rows[waiting]]] == 1
        chosen[waiting[fits]] = offered[fits]
        child = _replaced(child, rows[waiting[fits]], _key_of(parent, key, offered[fits]))
    return chosen


def _shared_key_groups(
    child: pa.Table, parent: pa.Table, key: ForeignKey, own: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Equal numbers for the rows and the parents that agree in the columns which the key shares with others."""
    shared = [(ours, theirs) for ours, theirs in zip(key.columns, key.parent_columns, strict=True) if ours not in own]
    if not shared:
        return np.zeros(len(child), int), np.zeros(len(parent), int)
    ours, theirs = zip(*shared, strict=True)
    match = ForeignKey(columns=ours, parent=key.parent, parent_columns=theirs)
    return parent_rows(child, parent, match), first_rows([parent[column] for column in theirs])


def _rekey(tables: Database, schema: Schema, name: str, rows: np.ndarray, values: dict[str, pa.ChunkedArray]) -> None:
    """Gives the rows these values. Where that changes a key of theirs, their own children follow."""
    keys = [(child, key) for child, key in schema.references_to(name) if values.keys() & set(key.parent_columns)]
    followers = [(child, key, parent_rows(tables[child], tables[name], key)) for child, key in keys]
    tables[name] = _replaced(tables[name], rows, values)
    for child, key, before in followers:
        left = np.flatnonzero(np.isin(before, rows) & orphans(tables[child], tables[name], key))
        if len(left):
            _rekey(tables, schema, child, left, _key_of(tables[name], key, before[left]))


def _key_of(parent: pa.Table, key: ForeignKey, rows: np.ndarray) -> dict[str, pa.ChunkedArray]:
    pairs = zip(key.columns, key.parent_columns, strict=True)
    return {ours: chunks.take_values(plain(parent[theirs]), rows) for ours, theirs in pairs}


def _replaced(table: pa.Table, rows: np.ndarray, columns: dict[str, pa.ChunkedArray]) -> pa.Table:
    places = chunks.gather(positions, len(table))
    places[rows] = len(table) + np.arange(len(rows))
    for name, values in columns.items():
        field, old = table.field(name), plain(table[name])
        both = pa.chunked_array([*old.chunks, *pa.chunked_array(values).cast(old.type).chunks], old.type)
        new = chunks.spool_column(chunks.take_values(both, places[span]) for span in chunks.spans(len(table)))
        new = new.dictionary_encode() if pa.types.is_dictionary(field.type) else new
        table = table.set_column(table.column_names.index(name), field, new.cast(field.type))
    return table

"""An upsert of the new rows into the old ones, after which every key holds. One join for each key."""

import logging

import numpy as np
import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.ingest.integrity.invalid_rows import settle_invalid_rows, strict_keys
from tablekin.ingest.integrity.verification import verify_keys, without_invalid_rows
from tablekin.schema import ForeignKey, Schema, TableSchema
from tablekin.tables import chunks
from tablekin.tables.keys import Database, parent_rows

logger = logging.getLogger(__name__)


def joined(
    old: Database, new: Database, schema: Schema, from_source: Schema, *, is_real: bool, drop_invalid: bool
) -> tuple[Database, Schema]:
    """A new row takes the place of the old one with its primary key. Drawn rows give way to new ones on any key."""
    strict = strict_keys(schema, from_source).tables
    if not is_real:  # a parent that is not at hand may be an old one, so its children are no orphans
        strict = {
            name: table if (about := schema.tables[name]).keep_invalid_rows else _with_links(table, about)
            for name, table in strict.items()
        }
    new = _verified(old, new, Schema(tables=strict), is_real, drop_invalid)
    tables = {
        name: _joined_table(name, old[name], new[name], about, strict[name], is_real)
        for name, about in schema.tables.items()
    }
    if not is_real:  # some rows' parents have just gone
        tables = without_invalid_rows(tables, Schema(tables=strict), {})[0]
    return settle_invalid_rows(tables, schema, from_source, {}, drop_invalid)


def _with_links(table: TableSchema, of: TableSchema) -> TableSchema:
    return table.model_copy(update={"foreign_keys": of.foreign_keys})


def _verified(old: Database, new: Database, schema: Schema, is_real: bool, drop_invalid: bool) -> Database:
    """The new rows are checked on their own, so that a fault has the row number that it has in the source."""
    both = {name: f"{name}, old or new" for name in new}
    tables = new | {both[name]: pa.concat_tables([old[name], new[name]]) for name in new}
    checked: dict[str, TableSchema] = {}
    for name, about in schema.tables.items():
        keys = tuple(key.model_copy(update={"parent": both[key.parent]}) for key in about.foreign_keys)
        checked |= {name: about.model_copy(update={"foreign_keys": keys}), both[name]: TableSchema()}
    if drop_invalid:
        tables, faults = without_invalid_rows(tables, Schema(tables=checked), {})
        for fault in faults:
            logger.warning("Dropped from %s.", fault)
    try:
        verify_keys(tables, Schema(tables=checked), {})
    except TablekinError as error:
        if is_real or "foreign key" not in str(error):
            raise
        advice = "The real old rows are not at hand: add the parents to the source, or name the model's --workspace."
        raise TablekinError(f"{error}\n{advice}") from None
    return {name: tables[name] for name in new}


def _joined_table(
    name: str, old: pa.Table, new: pa.Table, about: TableSchema, strict: TableSchema, is_real: bool
) -> pa.Table:
    """Old rows keep their places: a lookup table's codes and the choice of held-out subjects go by position."""
    if not len(new):
        return old
    is_real = is_real or not about.synthesize
    # A lookup table without a key comes again whole.
    identity = about.primary_key or (() if about.synthesize else next(iter(about.unique), tuple(old.column_names)))
    successors = _matches(old, new, identity)
    stays = np.ones(len(old), bool)
    for columns in (strict if is_real else about).unique_keys:
        if (clashes := (_matches(old, new, columns) >= 0) & (successors < 0)).any() and is_real:
            raise TablekinError(
                f"Table {name!r}: {clashes.sum():,} new rows repeat an old row's unique key {list(columns)}. "
                "Correct them, or leave the key out of `unique` in a --schema file."
            )
        stays &= ~clashes
    added = np.ones(len(new), bool)
    added[successors[successors >= 0]] = False
    if about.synthesize and not added.all():
        logger.warning("Table %r: %d new rows replace old rows with the same key.", name, (~added).sum())
    logger.info("Table %r: %d rows join %d.", name, added.sum(), stays.sum())
    both = pa.concat_tables([old, new])
    if added.all() and stays.all():
        return both
    rows = np.r_[
        np.where(successors < 0, np.arange(len(old)), len(old) + successors)[stays], len(old) + added.nonzero()[0]
    ]
    return chunks.spool((chunks.take(both, rows[span]) for span in chunks.spans(len(rows))), both.schema)


def _matches(old: pa.Table, new: pa.Table, columns: tuple[str, ...]) -> np.ndarray:
    """For each old row, the new one that is equal in these columns, or -1."""
    if not columns:
        return np.full(len(old), -1)
    return parent_rows(old, new, ForeignKey(columns=columns, parent="", parent_columns=columns))

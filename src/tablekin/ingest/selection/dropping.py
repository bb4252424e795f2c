"""Leaving columns out, with all that was declared of them."""

import logging
import re
from functools import partial
from typing import Any

import pyarrow as pa

from tablekin.errors import TablekinError, shortened
from tablekin.ingest.selection.user_sql import mentions
from tablekin.kinds import Kind
from tablekin.schema import TableSchema
from tablekin.tables.keys import Database

logger = logging.getLogger(__name__)

Tables = dict[str, TableSchema]


def without_dropped(said: Tables, raw: Database) -> Tables:
    """Each entry about the stored columns that stay. A key goes with any of its columns, and so does a rule."""
    for name in said:
        _check(name, said, raw[name])
    return {name: table.model_copy(update=_changes(name, said)) for name, table in said.items()}


def needed_columns(name: str, table: pa.Table, said: Tables) -> pa.Table:
    """Without the dropped columns that no expression or subject key reads, so that they need not be readable."""
    if not said[name].drop:
        return table
    expressions = [sql for each in said.values() for sql in (*each.where, *each.derive.values())]
    read = {column for sql in expressions for _, column in mentions(sql)}
    read |= {column.casefold() for key in said[name].subject_keys for column in key}
    return without(table, [column for column in said[name].drop if column.casefold() not in read])


def without(table: pa.Table, columns: list[str] | tuple[str, ...]) -> pa.Table:
    present = [column for column in columns if column in table.column_names]
    return table.drop_columns(present) if present else table


def _check(name: str, said: Tables, table: pa.Table) -> None:
    dropped, stored = set(said[name].drop), {column.casefold() for column in table.column_names}
    if dropped >= set(table.column_names):
        raise TablekinError(f"Table {name!r}: `drop` leaves no stored column. Leave the table out with --exclude.")
    if taken := [column for column in said[name].derive if column.casefold() in stored]:
        raise TablekinError(f"Table {name!r} has a column {taken[0]!r} already. Give the derived one another name.")
    for child, schema in said.items():
        for key in (key for key in schema.foreign_keys if key.parent == name):
            lost = dropped.intersection(key.parent_columns or said[name].primary_key)
            if lost and set(schema.drop).isdisjoint(key.columns):
                raise TablekinError(
                    f"Table {name!r}: column {min(lost)!r} cannot be dropped, as table {child!r} refers to it. "
                    f"Keep it, or drop {list(key.columns)} from {child!r} too."
                )


def _changes(name: str, said: Tables) -> dict[str, Any]:
    table = said[name]
    stays = set(table.drop).isdisjoint
    changed = table.without_columns(table.drop, partial(_reads_dropped, name=name, said=said))
    for rule in (rule for rule in table.rules if rule not in changed.get("rules", table.rules)):
        logger.warning("Table %r: the rule `%s` is not kept, as it reads a dropped column.", name, shortened(rule))
    changed |= {
        "columns": {key: kind for key, kind in table.columns.items() if stays([key]) and key not in table.derive},
        "leaves": {key: kind for key, kind in table.leaves.items() if stays([re.split(r"[.[]", key)[0]])},
        "dropped_kinds": {key: kind for key, kind in table.columns.items() if not stays([key])},
        "dropped_foreign_keys": tuple(key for key in table.foreign_keys if not stays(key.columns)),
    }
    if not stays(table.entity) and all(table.columns.get(column, Kind.ID).identifies for column in table.entity):
        changed["subject_keys"] = (*table.subject_keys, table.entity)
    return {key: value for key, value in changed.items() if value != getattr(table, key)}


def _reads_dropped(rule: str, name: str, said: Tables) -> bool:
    """A qualifier that is no table's name is a foreign key's column, which may lead to any table."""
    dropped = {other.casefold(): set(map(str.casefold, table.drop)) for other, table in said.items()}
    if not (anywhere := set().union(*dropped.values())):
        return False
    return any(column in dropped.get(table or name.casefold(), anywhere) for table, column in mentions(rule))

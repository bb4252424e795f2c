"""Carrying a choice of rows along the foreign keys, so that every key still holds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.ingest.subjects import ancestors
from tablekin.schema import ForeignKey, Schema
from tablekin.tables import chunks
from tablekin.tables.keys import Database, first_rows, marked, parent_rows, plain

Masks = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Link:
    child: str
    key: ForeignKey
    schema: Schema
    tables: Database

    @cached_property
    def rows(self) -> np.ndarray:
        return parent_rows(self.tables[self.child], self.tables[self.key.parent], self.key)

    @cached_property
    def _firsts(self) -> np.ndarray:
        """Keys are not verified yet: a filter may be there to remove the first of two equal ones."""
        return first_rows([self.tables[self.key.parent][column] for column in self.key.parent_columns])

    @cached_property
    def in_cycle(self) -> bool:
        return self.child in ancestors(self.key.parent, lambda table: self.schema.tables[table].foreign_keys)

    @cached_property
    def clearable(self) -> list[str]:
        """The columns to empty in a row that loses this parent. With none, the row goes too.

        A key is optional if the source leaves it empty somewhere. Even so, a row goes with its owner.
        """
        if self.key == self.schema.tables[self.child].foreign_keys[0] and not self.in_cycle:
            return []
        keys = [key for table in self.schema.tables.values() for key in table.foreign_keys if key.parent == self.child]
        needed = {*self.schema.tables[self.child].primary_key, *(name for key in keys for name in key.parent_columns)}
        return [name for name in self.key.columns if name not in needed and self.tables[self.child][name].null_count]

    def bereft(self, kept: Masks) -> np.ndarray:
        """The child's rows that had a parent, and have none among the kept rows."""
        stays = marked(self._firsts, kept[self.key.parent], len(self._firsts))
        stays[-1] = True
        return chunks.gather(lambda span: ~stays[self.rows[span]], len(self.rows))

    def referred_to(self, kept: Masks) -> np.ndarray:
        return marked(self.rows, kept[self.child], len(self.tables[self.key.parent]))[:-1]


def all_links(schema: Schema, tables: Database) -> list[Link]:
    return [Link(name, key, schema, tables) for name, table in schema.tables.items() for key in table.foreign_keys]


def carried_down(kept: Masks, links: list[Link]) -> Masks:
    """Less the rows that cannot do without a parent that is gone."""
    kept = dict(kept)
    changed = {name for name, mask in kept.items() if not mask.all()}
    while due := [link for link in links if link.key.parent in changed and not link.clearable]:
        changed = set()
        for link in due:
            if (lost := kept[link.child] & link.bereft(kept)).any():
                kept[link.child] = kept[link.child] & ~lost
                changed.add(link.child)
    return kept


def carried_up(kept: Masks, links: list[Link]) -> Masks:
    """With all rows that the kept ones lead to."""
    kept, changed = dict(kept), set(kept)
    while due := [link for link in links if link.child in changed]:
        changed = set()
        for link in due:
            if (gained := link.referred_to(kept) & ~kept[link.key.parent]).any():
                kept[link.key.parent] = kept[link.key.parent] | gained
                changed.add(link.key.parent)
    return kept


def kept_rows(tables: Database, kept: Masks, links: list[Link]) -> Database:
    """The kept rows, with their optional keys to other rows emptied."""
    tables = dict(tables)
    for link in links:
        if link.clearable and not kept[link.key.parent].all():
            bereft, table = pa.chunked_array([link.bereft(kept)]), tables[link.child]
            for name in link.clearable:
                emptied = chunks.transform(_emptied, table[name], bereft)
                table = table.set_column(table.column_names.index(name), table.schema.field(name), emptied)
            tables[link.child] = table
    return {name: chunks.keep(table, kept[name]) for name, table in tables.items()}


def _emptied(values: pa.ChunkedArray, where: pa.ChunkedArray) -> pa.ChunkedArray:
    emptied = pc.if_else(where, None, plain(values))
    return (emptied.dictionary_encode() if pa.types.is_dictionary(values.type) else emptied).cast(values.type)

"""Propagates a choice of rows along the foreign keys, so that every key still holds.

It is a fixed-point iteration of semi-joins. A round is linear in the rows, and there is one for each level of rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.schema import ForeignKey, Schema
from tablekin.tables import chunks
from tablekin.tables.keys import Database, Masks, first_rows, marked, parent_rows, plain


@dataclass(frozen=True, eq=False)
class Edge:
    """A foreign key, with the join that it makes between the rows."""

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
        return self.child in self.schema.ancestors(self.key.parent)

    @cached_property
    def clearable(self) -> list[str]:
        """The columns to empty in a row that loses this parent. With none, the row goes too.

        A key is optional if the source leaves it empty somewhere. Even so, a row goes with its owner.
        """
        if self.key == self.schema.tables[self.child].foreign_keys[0] and not self.in_cycle:
            return []
        needed = self.schema.identifying_columns(self.child)
        return [name for name in self.key.columns if name not in needed and self.tables[self.child][name].null_count]

    def without_parent(self, kept: Masks) -> np.ndarray:
        """The child's rows that had a parent, and have none among the kept rows."""
        stays = marked(self._firsts, kept[self.key.parent], len(self._firsts))
        stays[-1] = True
        return chunks.gather(lambda span: ~stays[self.rows[span]], len(self.rows))

    def referred_to(self, kept: Masks) -> np.ndarray:
        return marked(self.rows, kept[self.child], len(self.tables[self.key.parent]))[:-1]


def all_edges(schema: Schema, tables: Database) -> list[Edge]:
    return [Edge(name, key, schema, tables) for name, table in schema.tables.items() for key in table.foreign_keys]


def propagate_down(kept: Masks, edges: list[Edge]) -> Masks:
    """Less the rows that cannot do without a parent that is gone."""
    kept = dict(kept)
    changed = {name for name, mask in kept.items() if not mask.all()}
    while due := [edge for edge in edges if edge.key.parent in changed and not edge.clearable]:
        changed = set()
        for edge in due:
            if (lost := kept[edge.child] & edge.without_parent(kept)).any():
                kept[edge.child] = kept[edge.child] & ~lost
                changed.add(edge.child)
    return kept


def propagate_up(kept: Masks, edges: list[Edge]) -> Masks:
    """With all rows that the kept ones lead to."""
    kept, changed = dict(kept), set(kept)
    while due := [edge for edge in edges if edge.child in changed]:
        changed = set()
        for edge in due:
            if (gained := edge.referred_to(kept) & ~kept[edge.key.parent]).any():
                kept[edge.key.parent] = kept[edge.key.parent] | gained
                changed.add(edge.key.parent)
    return kept


def kept_rows(tables: Database, kept: Masks, edges: list[Edge]) -> Database:
    """The kept rows, with their optional keys to other rows emptied."""
    tables = dict(tables)
    for edge in edges:
        if edge.clearable and not kept[edge.key.parent].all():
            without_parent, table = pa.chunked_array([edge.without_parent(kept)]), tables[edge.child]
            for name in edge.clearable:
                emptied = chunks.transform(_emptied, table[name], without_parent)
                table = table.set_column(table.column_names.index(name), table.schema.field(name), emptied)
            tables[edge.child] = table
    return {name: chunks.keep(table, kept[name]) for name, table in tables.items()}


def _emptied(values: pa.ChunkedArray, where: pa.ChunkedArray) -> pa.ChunkedArray:
    emptied = pc.if_else(where, None, plain(values))
    return (emptied.dictionary_encode() if pa.types.is_dictionary(values.type) else emptied).cast(values.type)

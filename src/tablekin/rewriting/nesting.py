"""A column of lists or maps as a child table, with a row for each item. The way back costs a join and a sort."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.record import Record
from tablekin.rewriting.lists import lists_of, offsets_and_items
from tablekin.rewriting.rewrite import presence
from tablekin.rewriting.stored import as_type, field_of, plain_like, spliced
from tablekin.schema import ForeignKey
from tablekin.tables import chunks
from tablekin.tables.keys import Database, parent_rows, positions

ROW_KEY, PARENT_KEY = "tablekin:key", "tablekin:parent"


class Nesting(Record):
    """A step that moves the items to the table `child`. If lists may be missing, the column says which are there."""

    form: Literal["nesting"] = "nesting"
    table: str
    column: str
    position: int
    field: str
    child: str
    item: str  # the field of the child's column
    is_optional: bool = False
    adds_key: bool = False  # the first such step of a table numbers its rows

    @property
    def key(self) -> ForeignKey:
        return ForeignKey(columns=(PARENT_KEY,), parent=self.table, parent_columns=(ROW_KEY,))

    @property
    def order(self) -> str:
        """The child's column that counts a list's items."""
        return f"{field_of(self.item).name} position"

    def apply(self, tables: Database) -> Database:
        table = tables[self.table]
        if self.adds_key:
            table = table.append_column(
                ROW_KEY, chunks.spool_column(map(pa.array, map(positions, chunks.spans(len(table)))))
            )
        if self.column not in table.column_names:
            return tables | {self.table: table}
        marker = [(pa.field(self.column, pa.bool_()), presence(table[self.column]))] * self.is_optional
        children = chunks.spool(map(self._items, chunks.pieces(table.select([self.column, ROW_KEY]))))
        return tables | {self.table: spliced(table, self.position, [self.column], marker), self.child: children}

    def undo(self, tables: Database) -> Database:
        table, field = tables[self.table], field_of(self.field)
        lists = chunks.spool_column(self._lists(table, tables[self.child], field))
        table = spliced(table, self.position, [self.column, *[ROW_KEY] * self.adds_key], [(field, lists)])
        return {name: each for name, each in tables.items() if name != self.child} | {self.table: table}

    def _items(self, rows: pa.Table) -> pa.Table:
        offsets, items = offsets_and_items(plain_like(rows[self.column], field_of(self.field)))
        parents = np.repeat(np.arange(len(rows)), np.diff(offsets))
        fields = [pa.field(PARENT_KEY, pa.int64()), pa.field(self.order, pa.int64()), field_of(self.item)]
        columns = [rows[ROW_KEY].take(parents), np.arange(len(items)) - offsets[parents], items]
        return pa.Table.from_arrays(columns, schema=pa.schema(fields))

    def _lists(self, table: pa.Table, children: pa.Table, field: pa.Field) -> Iterator[pa.Array]:
        """A family's rows are in order already."""
        parents, items = parent_rows(children, table, self.key), children[field_of(self.item).name]
        if pa.types.is_map(field.type):  # too few subjects may have left no key to draw
            parents = np.where(pc.struct_field(items, 0).is_valid().to_numpy(), parents, -1)
        order = np.argsort(parents, kind="stable")
        starts = np.searchsorted(parents[order], np.arange(len(table) + 1))
        for span in chunks.spans(len(table), chunks.COLUMNS * max(len(children) // max(len(table), 1), 1)):
            counts, rows = np.diff(starts[span.start : span.stop + 1]), order[starts[span.start] : starts[span.stop]]
            missing = table[self.column][span].is_null().to_numpy() if self.is_optional else np.zeros(len(counts), bool)
            taken = chunks.take_values(items, rows[np.repeat(~missing, counts)]).combine_chunks()
            yield lists_of(as_type(taken, field.type.field(0).type), counts * ~missing, field.type, pa.array(missing))

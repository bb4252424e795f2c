"""A stored tree as a plain self-reference. Its paths, nested sets, depths, counts and closure table are computed."""

from typing import Literal, Self

import numpy as np
import pyarrow as pa

from tablekin.ingest.stored_trees import computed, read_forest, rows_of
from tablekin.rewriting.stored import as_type, field_of, plain_like, stored
from tablekin.rewriting.structure import Removed, StructureStep, without_columns
from tablekin.schema import Closure, ForeignKey, TableSchema, Tree
from tablekin.tables.keys import Database, orphans, plain, repeats
from tablekin.tables.trees import Forest

PARENT = "(parent)"  # the link of a table that has none of its own


class StoredTree(StructureStep):
    """The columns that hold a table's tree."""

    form: Literal["tree"] = "tree"
    tree: Tree
    link: str | None = None  # the field of `PARENT`

    @classmethod
    def fit(cls, name: str, tree: Tree, tables: Database) -> Self:
        link = None if tree.parent else stored(tables[name].field(tree.key).with_name(PARENT).with_nullable(True))
        return cls(
            table=name, tree=tree, link=link, removed=Removed.of(tables[name], [each.name for each in tree.columns])
        )

    @property
    def key(self) -> ForeignKey:
        return ForeignKey(columns=(self.tree.parent or PARENT,), parent=self.table, parent_columns=(self.tree.key,))

    def declare(self, tables: Database, schema: dict[str, TableSchema]) -> dict[str, TableSchema]:
        """The tree's link comes before other self-references, as the first decides the rows' depths."""
        about, table, (parent,) = (
            without_columns(schema[self.table], self.removed.names),
            tables[self.table],
            self.key.columns,
        )
        own = next((key for key in about.foreign_keys if key.columns == (parent,)), None)
        own = own or self.key.model_copy(update={"enforced": not orphans(table, table, self.key).any()})
        others = [key for key in about.foreign_keys if key != own]
        names = [(parent, name) if repeats([table[name]]).any() else (name,) for name in self.tree.names]
        changes = {
            "foreign_keys": tuple(sorted([own, *others], key=lambda key: key.parent == self.table)),
            "unique": tuple(dict.fromkeys((*about.unique, *names))),
            "columns": about.columns | {parent: about.columns[self.tree.key]},
            "tree": Tree(key=self.tree.key, parent=parent),
        }
        return schema | {self.table: about.model_copy(update=changes)}

    def apply(self, tables: Database) -> Database:
        table = tables[self.table]
        if self.link and (forest := read_forest(self.tree, self.table, tables)):
            field, rows = field_of(self.link), pa.array(forest.parents, mask=forest.parents < 0)
            table = table.append_column(field, as_type(plain_like(table[self.tree.key], field).take(rows), field.type))
        return tables | {self.table: self.removed.cut(table)}

    def undo(self, tables: Database) -> Database:
        table = tables[self.table]
        forest = Forest(rows_of(table[self.key.columns[0]], table[self.tree.key]))
        columns = {column.name: computed(column, forest, table) for column in self.tree.columns}
        return tables | {self.table: self.removed.put_back(table.drop_columns([PARENT] * bool(self.link)), columns)}


class ClosureRows(StructureStep):
    """A closure table, which is learned as an empty one."""

    form: Literal["closure"] = "closure"
    closure: Closure
    nodes: ForeignKey  # the tree's self-reference

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.nodes.parent,)

    def declare(self, tables: Database, schema: dict[str, TableSchema]) -> dict[str, TableSchema]:
        return schema | {self.table: TableSchema(columns=schema[self.table].columns, subject=self.table)}

    def apply(self, tables: Database) -> Database:
        return tables | {self.table: tables[self.table][:0]}

    def undo(self, tables: Database) -> Database:
        closure, nodes, schema = self.closure, tables[self.nodes.parent], tables[self.table].schema
        keys = plain(nodes[self.nodes.parent_columns[0]]).combine_chunks()
        above, below, distances = Forest(rows_of(nodes[self.nodes.columns[0]], keys)).pairs()
        kept = distances >= (not closure.has_own)
        columns = {
            closure.ancestor: keys.take(above[kept]),
            closure.descendant: keys.take(below[kept]),
            closure.distance: pa.array(distances[kept] + closure.start),
        }
        ids = pa.array(np.arange(kept.sum()) + 1)
        values = [as_type(columns.get(field.name, ids), field.type) for field in schema]
        return tables | {self.table: pa.Table.from_arrays(values, schema=schema)}

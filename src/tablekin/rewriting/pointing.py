"""A copied table's link to a synthesized one, such as a site's to its first page. A copy holds none of its real values.

Each row points at a synthetic row that has the depth and the type of its real parent, as far as there is one.
"""

from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.ingest.stored_trees import rows_of
from tablekin.rewriting.structure import Removed, StructureStep, without_columns
from tablekin.schema import ForeignKey, TableSchema
from tablekin.tables.keys import Database, cast, parent_rows, plain
from tablekin.tables.trees import Forest

Look = tuple[int, str]  # a row's depth and type


class PointedAnew(StructureStep):
    """The rows that had one parent have one again."""

    form: Literal["pointed anew"] = "pointed anew"
    key: ForeignKey
    above: str | None  # the parent's self-reference, if it is a tree
    by: str | None  # the parent's column of types
    targets: tuple[int, ...]  # for each row, a place among the `looks`, or -1
    looks: tuple[Look, ...]

    @classmethod
    def fit(cls, name: str, key: ForeignKey, tables: Database, parent: TableSchema) -> Self:
        rows = parent_rows(tables[name], tables[key.parent], key)
        distinct = list(dict.fromkeys(rows[rows >= 0].tolist()))
        is_tree = parent.tree and key.parent_columns == (parent.tree.key,)
        above, by = (
            parent.tree.parent if parent.tree and is_tree else None,
            parent.subtypes.by if parent.subtypes else None,
        )
        depths, types = _looks(tables[key.parent], key, above, by)
        return cls(
            table=name,
            removed=Removed.of(tables[name], key.columns),
            key=key,
            above=above,
            by=by,
            targets=[distinct.index(row) if row >= 0 else -1 for row in rows.tolist()],
            looks=[(depths[row], types[row]) for row in distinct],
        )

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.key.parent,) if self.looks else ()

    def declare(self, tables: Database, schema: dict[str, TableSchema]) -> dict[str, TableSchema]:
        about = without_columns(schema[self.table], self.key.columns)
        return schema | {self.table: about.model_copy(update={"subject": self.table})}

    def apply(self, tables: Database) -> Database:
        return tables | {self.table: self.removed.cut(tables[self.table])}

    def undo(self, tables: Database) -> Database:
        table, values = tables[self.table], pa.nulls(len(tables[self.table]))
        if self.looks and len(parents := tables[self.key.parent]):
            depths, types = _looks(parents, self.key, self.above, self.by)
            taken, chosen = np.zeros(len(parents)), []
            for depth, type in self.looks:
                chosen.append(np.argmin(taken * 2 * len(parents) + 2 * np.abs(depths - depth) + (types != type)))
                taken[chosen[-1]] += 1
            rows = np.array([*chosen, -1])[np.resize(self.targets, len(table))]
            values = plain(parents[self.key.parent_columns[0]]).take(pa.array(rows, mask=rows < 0))
        return tables | {self.table: self.removed.put_back(table, {self.key.columns[0]: values})}


def _looks(table: pa.Table, key: ForeignKey, above: str | None, by: str | None) -> tuple[np.ndarray, np.ndarray]:
    depths = Forest(rows_of(table[above], table[key.parent_columns[0]])).depths if above else np.zeros(len(table), int)
    types = pc.fill_null(cast(plain(table[by]), pa.string()), "").to_numpy() if by else np.full(len(table), "")
    return depths, types

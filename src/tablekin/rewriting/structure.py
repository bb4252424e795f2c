"""What the steps share that rewrite a database's structure: polymorphic keys, stored trees and the links of copies."""

from collections.abc import Collection, Mapping
from typing import Self

import pyarrow as pa

from tablekin.ingest.selection.user_sql import mentions
from tablekin.record import Record
from tablekin.rewriting.stored import as_type, field_of, stored
from tablekin.schema import TableSchema


class Removed(Record):
    """Columns that are computed and not learned: the field at each position."""

    fields: dict[int, str] = {}

    @classmethod
    def of(cls, table: pa.Table, names: Collection[str]) -> Self:
        return cls(fields={at: stored(field) for at, field in enumerate(table.schema) if field.name in names})

    @property
    def names(self) -> list[str]:
        return [field_of(each).name for each in self.fields.values()]

    def cut(self, table: pa.Table) -> pa.Table:
        return table.drop_columns([name for name in self.names if name in table.column_names])

    def put_back(self, table: pa.Table, columns: Mapping[str, pa.Array]) -> pa.Table:
        for at, field in zip(self.fields, map(field_of, self.fields.values()), strict=True):
            table = table.add_column(at, field, as_type(_whole(columns[field.name]), field.type))
        return table


class StructureStep(Record):
    """A step that comes before those of single columns. It may read other tables, which `needs` names."""

    table: str
    removed: Removed = Removed()

    @property
    def needs(self) -> tuple[str, ...]:
        """The other tables that `undo` reads."""
        return ()

    @property
    def fields(self) -> list[pa.Field]:
        """Those that `undo` computes."""
        return list(map(field_of, self.removed.fields.values()))


def with_columns(table: pa.Table, columns: Mapping[str, pa.Array]) -> pa.Table:
    """With other values in these columns, in their types."""
    for name, values in columns.items():
        field = table.field(name)
        table = table.set_column(table.column_names.index(name), field, as_type(_whole(values), field.type))
    return table


def without_columns(table: TableSchema, names: Collection[str]) -> TableSchema:
    """Without the keys and rules that read them. The output is still checked against those."""
    folded = set(map(str.casefold, names))
    changes = table.without_columns(names, lambda sql: any(column in folded for _, column in mentions(sql)))
    changes["subject_keys"] = tuple(filter(set(names).isdisjoint, table.subject_keys))
    return table.model_copy(update={name: value for name, value in changes.items() if value != getattr(table, name)})


def _whole(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values

"""A polymorphic key as one nullable foreign key for each of its parents. Either way costs a pass for each parent."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.ingest.stored_trees import rows_of
from tablekin.record import Record
from tablekin.rewriting.rewrite import only
from tablekin.rewriting.stored import as_type, field_of, plain_like, stored
from tablekin.rewriting.structure import Removed, StructureStep, with_columns, without_columns
from tablekin.schema import ForeignKey, PolymorphicKey, Schema, TableSchema
from tablekin.storage.rendering import bare
from tablekin.storage.value_formats.texts import is_text
from tablekin.tables.keys import Database, cast, plain, repeats


class Branch(Record):
    """The rows of some types, and their link to one parent."""

    link: str  # the field of the new column
    types: tuple[str, ...]
    parent: str
    parent_key: str
    is_complete: bool  # whether every real row of these types has its parent

    @property
    def key(self) -> ForeignKey:
        return ForeignKey(columns=(field_of(self.link).name,), parent=self.parent, parent_columns=(self.parent_key,))


class Branches(StructureStep):
    """The id stays as a made-up one, for the rows that have no parent. Further columns of types follow from `by`."""

    form: Literal["branches"] = "branches"
    id: str  # the field
    by: str
    branches: tuple[Branch, ...]
    followers: dict[str, dict[str, str]] = {}  # for each removed column, its value for each type

    @classmethod
    def fit(cls, name: str, key: PolymorphicKey, tables: Database, schema: Schema) -> Self:
        table, branches = tables[name], []
        for parent in dict.fromkeys(key.parents.values()):
            (column,), types = (
                schema.tables[parent].primary_key,
                [each for each in key.parents if key.parents[each] == parent],
            )
            field = tables[parent].field(column).with_name(f"{key.column} ({parent})").with_nullable(True)
            found = rows_of(table[key.column], tables[parent][column])[_is_of(table[key.by], types)] >= 0
            said = {"types": types, "parent": parent, "parent_key": column, "is_complete": found.all()}
            branches += [Branch(link=stored(field), **said)] * bool(found.any())
        followers = dict(_followers(table, schema.tables[name], key))
        said = {"removed": Removed.of(table, followers), "followers": followers, "id": stored(table.field(key.column))}
        return cls(table=name, by=key.by, branches=branches, **said)

    @property
    def fields(self) -> list[pa.Field]:
        return [field_of(self.id), *super().fields]

    def declare(self, tables: Database, schema: dict[str, TableSchema]) -> dict[str, TableSchema]:
        """`tables` are rewritten already."""
        about, column, table = schema[self.table], field_of(self.id).name, tables[self.table]
        links, parts = [each.key for each in self.branches], {column, self.by, *self.followers}
        unique = []
        for key in (key for key in about.unique_keys if column in key):
            rest = tuple(name for name in key if name not in parts)
            unique.append((*rest, self.by, column))
            for link in links:
                is_unique = not repeats([table[name] for name in (*rest, *link.columns)]).any()
                unique.append((*rest, *link.columns) if is_unique else (*rest, self.by, *link.columns))
        partial = [
            key.model_copy(update={"columns": (*(name for name in key.columns if name not in parts), *link.columns)})
            for key in about.partial_keys
            for link in links
            if column in key.columns and not key.nulls_equal
        ]
        about = without_columns(about, self.followers)
        changes = {
            "foreign_keys": (*about.foreign_keys, *links),
            "side_keys": (*about.side_keys, *(link.columns for link in links)),
            "branches": (*about.branches, *(link.columns[0] for link in links)),
            "polymorphic_keys": tuple(key for key in about.polymorphic_keys if key.column != column),
            "primary_key": () if column in about.primary_key else about.primary_key,
            "unique": (*(key for key in about.unique if column not in key), *unique),
            "partial_keys": (*(key for key in about.partial_keys if column not in key.columns), *partial),
            "public": (*about.public, self.by),
            "columns": about.columns
            | {link.columns[0]: schema[link.parent].columns[link.parent_columns[0]] for link in links},
        }
        if column in about.entity:
            changes |= {"entity": (), "sort_by": (), "subject_keys": about.subject_keys or (about.entity,)}
        return schema | {self.table: about.model_copy(update=changes)}

    def apply(self, tables: Database) -> Database:
        table, column = tables[self.table], field_of(self.id).name
        if not {column, self.by} <= set(table.column_names):
            return tables
        for branch in self.branches:
            field, is_its = field_of(branch.link), _is_of(table[self.by], branch.types)
            values = plain_like(pa.chunked_array([only(bare(table[column]), is_its)]), field)
            if branch.parent in tables and branch.parent_key in tables[branch.parent].column_names:
                keys = tables[branch.parent][branch.parent_key]
                rows = rows_of(table[column], keys)
                found = plain_like(keys, field).take(pa.array(rows, mask=(rows < 0) | ~is_its))
                # Where no real id dangles, an unknown one names a row that is not at hand.
                values = pc.coalesce(found, values) if branch.is_complete else found
            table = table.append_column(field, as_type(values, field.type))
        return tables | {self.table: self.removed.cut(table)}

    def undo(self, tables: Database) -> Database:
        table, field = tables[self.table], field_of(self.id)
        own = plain(table[field.name]).combine_chunks()
        ids, is_typed = pa.nulls(len(table), own.type), np.zeros(len(table), bool)
        for branch in self.branches:
            link, is_its = table[field_of(branch.link).name], _is_of(table[self.by], branch.types)
            values = bare(link) if is_text(own.type) else plain(link).combine_chunks()
            ids, is_typed = pc.coalesce(ids, only(values, is_its).cast(own.type)), is_typed | is_its
        with suppress(pa.ArrowException):  # a lost parent's number lies past those of the others
            beyond = pc.add_checked(own.cast(pa.int64()), (pc.max(ids.cast(pa.int64())).as_py() or 0) + 1)
            own = pc.if_else(is_typed, beyond.cast(own.type), own)
        table = table.drop_columns([field_of(branch.link).name for branch in self.branches])
        table = with_columns(table, {field.name: pc.coalesce(ids, own)})
        types = cast(plain(table[self.by]), pa.string())
        followers = {
            name: pa.array(values.values(), pa.string()).take(pc.index_in(types, pa.array(values, pa.string())))
            for name, values in self.followers.items()
        }
        return tables | {self.table: self.removed.put_back(table, followers)}


def _is_of(types: pa.ChunkedArray, chosen: list[str] | tuple[str, ...]) -> np.ndarray:
    return np.asarray(pc.is_in(cast(plain(types), pa.string()), pa.array(chosen, pa.string())), bool)


def _followers(table: pa.Table, about: TableSchema, key: PolymorphicKey) -> Iterator[tuple[str, dict[str, str]]]:
    """Other links to the table of types, such as one to the type's base class."""
    parents = {link.parent for link in about.foreign_keys if link.columns == (key.by,)}
    deciding = {each.by for each in about.polymorphic_keys}
    for link in (link for link in about.foreign_keys if link.parent in parents and link.columns[0] not in deciding):
        pairs = (
            table.select([key.by, link.columns[0]]).group_by([key.by, link.columns[0]], use_threads=False).aggregate([])
        )
        types, values = (cast(plain(each), pa.string()) for each in pairs.columns)
        if not types.null_count and not values.null_count and not repeats([types]).any():
            yield link.columns[0], dict(zip(types.to_pylist(), values.to_pylist(), strict=True))

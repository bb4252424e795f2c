"""Keys compare by their collation: texts that are one key to the database, as `ab1` and `AB1`, get one spelling."""

from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.storage.sql.backend import Backend
from tablekin.storage.sql.definition import Definition, SqlForeignKey, referenced_column
from tablekin.tables import chunks


def with_keys_spelt_alike(
    table: pa.Table, definition: Definition, definitions: Mapping[str, Definition], database: Backend
) -> pa.Table:
    """A foreign key is spelt as its parent, and a part of a longer key as the first of its equals."""
    for name, root, column in _inexact_keys(definition, definitions, database):
        field = table.schema.field(name)
        if field.type == pa.string() and (pairs := _respellings(definition, name, root, column, database)):
            old, new = (pa.array(each, pa.string()) for each in zip(*pairs, strict=True))
            table = table.set_column(table.column_names.index(name), field, _replaced(table[name], old, new))
    return table


def _replaced(values: pa.ChunkedArray, old: pa.Array, new: pa.Array) -> pa.ChunkedArray:
    return chunks.transform(lambda piece: pc.coalesce(pc.take(new, pc.index_in(piece, old)), piece), values)


def _inexact_keys(
    definition: Definition, definitions: Mapping[str, Definition], database: Backend
) -> Iterator[tuple[str, Definition, str]]:
    """Each column that may need it, with the table and column whose spelling it takes."""

    def links(table: str) -> list[SqlForeignKey]:
        return [link for link in definitions[table].links if link.parent in definitions]

    in_keys = [*(key for key in definition.unique_keys if len(key) > 1), *(link.columns for link in definition.links)]
    for name in dict.fromkeys(name for key in in_keys for name in key):
        table, column = referenced_column(definition.name, name, links)
        root = definitions[table]
        # An index can have a stricter collation than its column.
        keys = [key for key in root.unique_keys if column in key]
        if root.column(column).collation and not any(database.has_repeats(root.name, key) for key in keys):
            yield name, root, column


def _respellings(
    table: Definition, name: str, root: Definition, column: str, database: Backend
) -> list[tuple[str, str]]:
    collation, theirs = str(root.column(column).collation), database.quote(column)
    key = database.collated(theirs, collation)
    firsts = f"SELECT {key} k, min({database.exact(theirs)}) spelt FROM {database.own_rows(root.name)} GROUP BY 1"
    ours = f"SELECT {database.quote(name)} v FROM {database.own_rows(table.name)}"
    joined = f"({ours}) c JOIN ({firsts}) r ON r.k = {database.collated('c.v', collation)}"
    rows = database.run(
        f"SELECT DISTINCT {database.exact('c.v')}, spelt FROM {joined} WHERE {database.exact('c.v')} <> spelt"
    )
    return [(_text(old), _text(new)) for old, new in rows]


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)

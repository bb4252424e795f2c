"""Finding the columns whose values name tables: the type of a polymorphic key, and the type of a row with subtypes.

A value names a table as a class does, or through the row of a table of types that it refers to. A key costs one join
for each of its types.
"""

import logging
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.errors import TablekinError, located
from tablekin.ingest.detection.columns import SourceColumn
from tablekin.ingest.detection.names import Name, vocabulary
from tablekin.ingest.detection.state import DetectionState
from tablekin.ingest.stored_trees import rows_of
from tablekin.kinds import Kind
from tablekin.schema import PolymorphicKey, Subtypes
from tablekin.tables.keys import cast, plain

logger = logging.getLogger(__name__)

TYPE_WORDS = vocabulary("type kind class model table classname")
ANY_ROW = vocabulary("object entity record row item model target resource")
MOST_TYPES = 200
MOST = 0.5  # of the ids must be found: a log outlives many of the rows that it is about
MANY_IDS = 10  # for a type that only its ids tell the table of


def find_polymorphic_keys(state: DetectionState, table: str) -> None:
    if state.in_file(table, "foreign_keys"):
        keys = [_resolved(state, table, key) for key in state.tables[table].polymorphic_keys]
    else:
        keys = [key for column in state.columns[table].values() if (key := _best_key(state, column))]
    for key in keys:
        schema, (column, by) = state.tables[table], state.pick(table, (key.column, key.by))
        kept = tuple(each for each in schema.foreign_keys if each.columns != (key.column,))
        state.update(table, foreign_keys=kept)
        state.set_kind(column, Kind.ID, "a polymorphic key")
        _mark_type(state, by)
    if keys:
        state.update(table, polymorphic_keys=tuple(keys))


def find_subtypes(state: DetectionState, table: str) -> None:
    """The tables that each hold the further columns of some types of this one's rows."""
    key, rows = state.tables[table].primary_key, state.data[table]
    has_row = {
        child: rows_of(rows[key[0]], state.data[child][link.columns[0]]) >= 0
        for child, link in state.schema.references_to(table)
        if len(key) == 1 and link.parent_columns == key and link.columns == state.tables[child].primary_key
    }
    for by in _type_columns(state, table) if has_row else ():
        texts, named = cast(by.values, pa.string()), _named_tables(state, by)
        types = {
            child: tuple(sorted(pc.unique(texts.filter(has)).drop_null().to_pylist())) for child, has in has_row.items()
        }
        tables = {
            child: values
            for child, values in types.items()
            if any(child in named.get(value, ()) for value in values)
            and np.array_equal(pc.is_in(texts, pa.array(values)).to_numpy(), has_row[child])
        }
        if tables:
            state.update(table, subtypes=Subtypes(by=by.header, tables=tables))
            _mark_type(state, by)
            return


def _mark_type(state: DetectionState, by: SourceColumn) -> None:
    """The names of classes are the application's, and no secret."""
    if by.header not in state.linked(by.table) and state.kind(by) != Kind.CATEGORICAL:
        state.set_kind(by, Kind.CATEGORICAL, "the names of tables")


def _type_columns(state: DetectionState, table: str) -> Iterator[SourceColumn]:
    for column in state.columns[table].values():
        is_named = column.name.has(TYPE_WORDS) or any(_types_table(state, column))
        if is_named and column.form in ("text", "integer") and 0 < len(column.distinct) <= MOST_TYPES:
            yield column


def _types_table(state: DetectionState, column: SourceColumn) -> Iterator[tuple[str, str]]:
    for key in state.tables[column.table].foreign_keys:
        if key.columns == (column.header,) and state.names[key.parent].has(TYPE_WORDS):
            yield key.parent, key.parent_columns[0]


def _labels(state: DetectionState, by: SourceColumn) -> dict[str, str]:
    """For each value as text, the words that may name a table."""
    for parent, key in _types_table(state, by):
        texts = [each.values for each in state.columns[parent].values() if each.form == "text"][:2]
        if texts:
            labels = pc.binary_join_element_wise(*(cast(each, pa.string()).fill_null("") for each in texts), ".")
            rows = rows_of(by.distinct, state.data[parent][key]).tolist()
            return {
                value: labels[row].as_py() for value, row in zip(by.texts.to_pylist(), rows, strict=True) if row >= 0
            }
    return {value: value for value in by.texts.to_pylist()}


def _named_tables(state: DetectionState, by: SourceColumn) -> dict[str, list[str]]:
    """For each value, the tables that it may name, the likeliest first: `Shop::LineItem` has `shop_line_items`."""
    found = {}
    for value, label in _labels(state, by).items():
        parts = [part for part in re.split(r"\W+", label) if part]
        names = [Name.of_table("_".join(parts[start:])) for start in range(len(parts))]
        tables = [table for name in names for table in sorted(state.tables_named(name))]
        if names and len(end := names[-1].joined) > 3:
            tables += sorted((each for each in state.tables if state.names[each].joined.endswith(end)), key=len)
        tables += [each for each in state.tables if _has_class(state, each, label)]
        found[value] = [table for table in dict.fromkeys(tables) if len(state.tables[table].primary_key) == 1]
    return found


def _has_class(state: DetectionState, table: str, label: str) -> bool:
    """Whether the table holds rows of several classes, of which this is one."""
    column = state.columns[table].get("type")
    return bool(column and column.form == "text" and len(column.distinct) <= MOST_TYPES and label in column.sample)


def _best_key(state: DetectionState, column: SourceColumn) -> PolymorphicKey | None:
    """Of several columns of types, the most exact one decides, and the others follow from it."""
    table, declared = column.table, state.declared[column.table].foreign_key_columns
    is_id = column.name.marker and column.name.stem and column.form in ("integer", "text", "uuid") and column.present
    if not is_id or column.header in declared or state.is_primary_key(column) or any(_types_table(state, column)):
        return None
    if (said := state.declared_kind(column)) and not said.identifies:
        return None
    rivals = [by for by in _type_columns(state, table) if by is not column and _belongs_to(by, column, state)]
    found = [(by, parents) for by in rivals if (parents := _parents(state, column, by))]
    if not found:
        return None
    by, parents = max(found, key=lambda each: len(each[0].distinct))
    if (lost := len(by.distinct) - len(parents)) > 0:
        logger.warning(
            "Table %r: %d of the types in %r name no table that has their ids, so %r is made up in those rows. Declare "
            "the foreign key with all its `parents` to link them.",
            *(table, lost, by.header, column.header),
        )
    return PolymorphicKey(column=column.header, by=by.header, parents=parents)


def _belongs_to(by: SourceColumn, column: SourceColumn, state: DetectionState) -> bool:
    """`owner_type` does to `owner_id`, `content_type_id` to `object_id`, and `to_content_type_id` to `to_object_id`."""
    ours, theirs = column.name.stem, tuple(word for word in by.name.stem if word not in TYPE_WORDS | {"name"})
    if theirs in (ours, (*ours, "content")):
        return True
    if ours[-1] not in ANY_ROW:
        return False
    others = [each.name.stem[:-1] for each in state.columns[column.table].values() if each.name.ends_in(ANY_ROW)]
    return max((each for each in others if theirs[: len(each)] == each), key=len, default=None) == ours[:-1]


def _parents(state: DetectionState, column: SourceColumn, by: SourceColumn) -> dict[str, str]:
    texts, parents, linked, unnamed = cast(by.values, pa.string()), dict[str, str](), 0, {}
    for value, tables in _named_tables(state, by).items():
        ids = column.values.filter(pc.equal(texts, value).fill_null(False)).drop_null()
        shares = {table: _found(state, ids, table) for table in tables[:3]}
        if (best := max(shares, key=lambda table: shares[table] >= MOST, default=None)) and shares[best] >= MOST:
            parents[value], linked = best, linked + len(ids)
        elif not tables:
            unnamed[value] = pc.unique(ids)
    for value, ids in unnamed.items() if parents else ():
        if len(ids) >= MANY_IDS and (table := _only_holder(state, ids, by.table)):
            parents[value] = table
    return parents if linked >= column.present / 10 else {}


def _found(state: DetectionState, ids: pa.Array | pa.ChunkedArray, table: str) -> float:
    keys = plain(state.data[table][state.tables[table].primary_key[0]])
    return float((rows_of(ids, keys) >= 0).mean()) if len(ids) and len(keys) else 0


def _only_holder(state: DetectionState, ids: pa.Array, child: str) -> str | None:
    """The one table that has all these ids, and not many more."""
    keyed = [table for table, schema in state.tables.items() if len(schema.primary_key) == 1 and table != child]
    holders = [table for table in keyed if state.rows(table) <= 2 * len(ids) and _found(state, ids, table) == 1]
    holders = [table for table in holders if state.rows(table) <= 1.2 * len(ids)] or holders
    return holders[0] if len(holders) == 1 else None


def _resolved(state: DetectionState, table: str, key: PolymorphicKey) -> PolymorphicKey:
    """A declared type may also be given by its name in the table of types."""
    labels, parents = _labels(state, state.columns[table][key.by]), dict[str, str]()
    with located(f"Table {table!r}, foreign key {key.column!r} by {key.by!r}"):
        for said, parent in key.parents.items():
            if len(state.tables[parent].primary_key) != 1:
                raise TablekinError(f"Table {parent!r} needs a primary key of one column. Declare one.")
            named = (value for value, label in labels.items() if said in (value, label, label.rpartition(".")[2]))
            parents |= dict.fromkeys([said] if said in labels else named, parent)
        if labels and not parents:
            raise TablekinError(f"No row has any of the types {list(key.parents)}. Spell them as the column does.")
    return key.model_copy(update={"parents": parents})

"""Puts the user's rows among the drawn ones. Each takes a drawn row's place, its other cells and its children.

That row is the one that agrees best with the given cells, and is otherwise the most ordinary: so an account is not
deleted or locked, unless most are. The choice costs O(added rows * candidates).
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.errors import TablekinError, listed_rows, located, unknown_name
from tablekin.ingest.stored_trees import rows_of
from tablekin.planning.plan import Part
from tablekin.planning.structure.origins import is_made_up
from tablekin.sampling.output.conventions import columns_of, replaced
from tablekin.sampling.output.inverse import EXTRA, VERBATIM
from tablekin.sampling.output.recipes import RecipeReader
from tablekin.sampling.output.values import GIVEN, ValueReader
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.value_formats import parse_like
from tablekin.tables import chunks
from tablekin.tables.frames import find
from tablekin.tables.keys import Database, plain, plain_type, positions, repeats

MOST_ROWS, CANDIDATES = 2_000, 10_000


def read_added(tables: Database, read: ValueReader, reading: ReadSettings) -> Database:
    """In the plain types of the model's columns."""
    added = {}
    for name, table in tables.items():
        with located(_place(name)):
            schema, part = read.plan.source_schema.tables[name], read.plan.parts[name]
            if part.copied or not part.rows:
                raise TablekinError(
                    "Nothing is learned of that table, as it is copied, computed or empty. Leave them out."
                )
            if not 0 < len(table) <= MOST_ROWS:
                raise TablekinError(f"There must be 1 to {MOST_ROWS:,} of them. For more, use --given.")
            for column in (column for column in table.column_names if column not in schema.columns):
                raise unknown_name("column", column, schema.columns)
            fields = {
                field.name: field for field in (*read.codecs[name].arrow_schema, *read.plan.rewrites.fields_of(name))
            }
            typed = parse_like(name, table, pa.schema(map(fields.__getitem__, table.column_names)), reading)
            added[name] = pa.table({column: _stored(typed[column], fields[column]) for column in table.column_names})
            for key in (key for key in schema.unique_keys if set(key) <= set(table.column_names)):
                if (repeated := np.flatnonzero(repeats([added[name][column] for column in key]))).size:
                    raise TablekinError(f"The key {list(key)} repeats (counting from 1: {listed_rows(repeated)}).")
    return added


def check_room(added: Database, rows: Mapping[str, int], given: Mapping[str, int]) -> None:
    for name, table in added.items():
        if name in given:
            raise TablekinError(f"{_place(name)}: that table's rows are given, or named by given rows. Add them there.")
        if len(table) > rows[name]:
            raise TablekinError(f"{_place(name)}: it gets only {rows[name]:,} rows. Raise that with --rows {name}=N.")


def with_added(tables: Database, added: Database, read: ValueReader) -> Database:
    """Parents first, so that an added row may refer to another."""
    check_room(added, {name: len(table) for name, table in tables.items()}, {})
    tables = dict(tables)
    for part in (part for name, part in read.plan.parts.items() if name in added):
        rewritten, cells = {field.name for field in read.plan.rewrites.fields_of(part.name)}, added[part.name]
        linked = {
            name
            for link in part.links
            if (link.role != "anchor" and link.count) or link.role == "lookup"
            for name in link.columns
        }
        with located(_place(part.name)):
            keys = {
                name: _parent_numbers(tables, part, name, cells[name], read)
                for name in cells.column_names
                if name in linked
            }
        learned = [name for name in cells.column_names if name not in rewritten and part.columns[name].kind.is_learned]
        numbers = {name: part.columns[name].numbering.numbers(cells[name]) for name in learned} | keys
        rows = _places(tables[part.name], part, numbers, len(cells))
        for name in cells.column_names:
            table = tables[part.name]
            if name in keys:
                values = table[name].to_numpy().copy()
                values[rows] = np.where(np.isnan(keys[name]), values[rows], keys[name])
                tables[part.name] = replaced(table, name, values)
                _pass_on(tables, part, name, _spread(cells[name], rows, len(table)), read, own_only=True)
            elif name in rewritten:
                tables[part.name] = table.append_column(EXTRA + VERBATIM + name, _spread(cells[name], rows, len(table)))
            else:
                _pass_on(tables, part, name, _without_repeats(table, part, name, cells[name], rows, read), read)
    return tables


def _stored(values: pa.ChunkedArray, field: pa.Field) -> pa.Array:
    try:
        type = plain_type(field.type)
        return (
            pa.nulls(len(values), type)
            if values.null_count == len(values)
            else plain(values).cast(type).combine_chunks()
        )
    except pa.ArrowException:
        raise TablekinError(f"Column {field.name!r} has values that its type, {field.type}, cannot hold.") from None


def _values(table: pa.Table, part: Part, name: str, read: ValueReader) -> pa.ChunkedArray:
    """As they will be in the output, but for a recipe's, which give way to added values by themselves."""
    values = plain(chunks.transform(lambda piece: read(piece.to_numpy(), part, name), table[name]))
    return chunks.transform(pc.coalesce, table[GIVEN + name], values) if GIVEN + name in table.column_names else values


def _parent_numbers(tables: Database, part: Part, name: str, values: pa.ChunkedArray, read: ValueReader) -> np.ndarray:
    link = next(link for link in part.links if name in link.columns and link.role != "anchor")
    parent, column = read.plan.parts[link.parent], link.pairs[name]
    table, column = (tables[part.name], name) if parent.entity else (tables[parent.name], column)
    holder, recipes = part if parent.entity else parent, RecipeReader(read, tables, {})
    if recipes.has_recipe(holder.name, column):
        known = chunks.spool_column(recipes.column(holder.name, column, positions(s)) for s in chunks.spans(len(table)))
    else:
        known = _values(table, holder, column, read)
    rows = rows_of(values, known)
    if (lost := np.flatnonzero((rows < 0) & values.is_valid().to_numpy())).size:
        raise TablekinError(
            f"Column {name!r} names no row of {parent.table!r} in the output (counting from 1: {listed_rows(lost)}). "
            "Add that row too, or leave the cell empty."
        )
    return np.append(table[column].to_numpy(), np.nan)[rows]


def _places(table: pa.Table, part: Part, numbers: dict[str, np.ndarray], count: int) -> np.ndarray:
    drawn = {name: table[name][:CANDIDATES].to_numpy() for name in part.columns}
    usual = np.zeros(min(len(table), CANDIDATES))
    for name, values in drawn.items():
        is_label = part.columns[name].kind.is_nominal or np.isin(values, (0, 1)).all()
        _, codes, counts = np.unique(values if is_label else np.isnan(values), return_inverse=True, return_counts=True)
        # Of two cases, the rarer one is often a state that shuts the row out. Of many, none is.
        usual += np.log(counts[codes] / counts.max()) * (name not in numbers) * (1 if len(counts) <= 3 else 0.1)
    usual, rows = usual / (1 - usual.min()), []
    for row in range(count):
        rows.append(int(np.argmax(usual + sum(drawn[name] == values[row] for name, values in numbers.items()))))
        usual[rows[-1]] = -np.inf
    return np.array(rows)


def _spread(values: pa.Array | pa.ChunkedArray, rows: np.ndarray, size: int) -> pa.ChunkedArray:
    """A column with these values in these rows, and missing elsewhere."""
    places = np.full(size, -1)
    places[rows] = np.arange(len(rows))
    return (
        pa.chunked_array([values]).take(pa.array(places, mask=places < 0))
        if isinstance(values, pa.Array)
        else values.take(pa.array(places, mask=places < 0))
    )


def _without_repeats(
    table: pa.Table, part: Part, name: str, values: pa.ChunkedArray, rows: np.ndarray, read: ValueReader
) -> pa.ChunkedArray:
    """In a unique column, a drawn row that has one of the added values gets one of those that they displace."""
    rows, values = rows[values.is_valid().to_numpy()], values.drop_null()
    if (name,) in part.unique_keys and len(rows):
        drawn = _values(table, part, name, read)
        holders = rows_of(_folded(values), _folded(drawn))
        others = np.setdiff1d(holders[holders >= 0], rows)
        free = drawn.take(np.setdiff1d(rows, holders)[: len(others)])
        rows, values = np.r_[rows, others], pa.chunked_array([*values.chunks, *free.chunks], values.type)
    return _spread(values, rows, len(table))


def _folded(values: pa.ChunkedArray) -> pa.ChunkedArray:
    is_text = pa.types.is_string(values.type) or pa.types.is_large_string(values.type)
    return chunks.transform(pc.utf8_lower, values) if is_text else values


def _pass_on(
    tables: Database, part: Part, name: str, ready: pa.ChunkedArray, read: ValueReader, own_only: bool = False
) -> None:
    """To the row itself, and to the rows that hold its key or repeat its made-up value."""
    origin, numbers = part.columns[name].origin, tables[part.name][name].to_numpy()
    _put(tables, part.name, name, ready)
    is_own = is_made_up(read.plan, origin) or (name,) in part.unique_keys
    if own_only or not is_own:
        return
    distinct, firsts, counts = np.unique(numbers, return_index=True, return_counts=True)
    holders = np.append(np.where(counts == 1, firsts, -1), -1)
    for table, column in columns_of(origin, read.plan, tables):
        if (table, column) != (part.name, name):
            rows = holders[find(distinct, tables[table][column].to_numpy())]
            type = plain_type(read.codecs[table].arrow_schema.field(column).type)
            _put(tables, table, column, ready.take(pa.array(rows, mask=rows < 0)).cast(type))


def _put(tables: Database, table: str, column: str, ready: pa.ChunkedArray) -> None:
    rows = tables[table]
    if GIVEN + column in rows.column_names:
        ready, rows = pc.coalesce(ready, rows[GIVEN + column]), rows.drop_columns(GIVEN + column)
    tables[table] = rows.append_column(GIVEN + column, ready)


def _place(table: str) -> str:
    return f"The rows to add to table {table!r}"

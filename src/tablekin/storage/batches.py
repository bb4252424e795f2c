"""Rows in batches that are small enough to hold as Python values, and mapped columns from such batches."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from tablekin.storage import cells
from tablekin.storage.rendering import coarsest
from tablekin.storage.value_formats import field_metadata
from tablekin.tables import chunks

CELLS = 1 / 2  # in a batch, for each of the rows that are worked on at once: Python objects are large

Batch = tuple[int, Mapping[str, Sequence[Any]]]  # the number of rows, and the values by column


def batch_rows(columns: int) -> int:
    return max(int(CELLS * chunks.ROWS) // max(columns, 1), 1)


def table_batches(table: pa.Table) -> Iterator[pa.Table]:
    size = batch_rows(table.num_columns)
    return (table[start : start + size] for start in range(0, len(table), size))


def writing_batches(table: pa.Table) -> Iterator[pa.Table]:
    """With each column of times in one unit, which is the coarsest that suits all its rows."""
    return table_batches(pa.table(list(map(coarsest, table.columns)), table.column_names))


def collect(batches: Iterable[Batch], kinds: Mapping[str, pa.DataType | None]) -> list[cells.ArrowColumn]:
    """The columns in `kinds`, then the others.

    One with no type, or values beyond it, gets the type that they need, which is not known before the last batch is.
    """
    sizes, shelf = [], chunks.Spool()
    for size, batch in batches:
        sizes.append(size)
        shelf.add(_packed([_column(name, values, kinds.get(name)) for name, values in batch.items()]))
    pieces = [pa.ipc.open_stream(cell.as_buffer()).read_all() for cell in shelf.table()[0]] if sizes else []
    found: dict[str, dict[int, cells.ArrowColumn]] = {name: {} for name in kinds}
    for place, piece in enumerate(pieces):
        for field, values in zip(piece.schema, piece.columns, strict=True):
            parts = found.setdefault(field.name, {})
            if values.null_count < len(values):
                parts[place] = field, values.chunk(0)
    return [_joined(pa.field(name, kinds.get(name) or pa.string()), parts, sizes) for name, parts in found.items()]


def collect_strictly(batches: Iterable[Batch], kinds: Mapping[str, pa.DataType | None]) -> list[cells.ArrowColumn]:
    """Each value alone, so that none changes a column's type: one beyond it is missing, and no type means text.

    The field of such text notes the types that its values had, for tables that are public.
    """
    seen: dict[str, set[type]] = {name: set() for name in kinds}

    def column(name: str, values: Sequence[Any]) -> pa.Array:
        if (kind := kinds[name]) is not None:
            return _fitted(values, kind)
        seen[name].update(map(type, values))
        return cells.as_texts(list(map(_whole, values)))

    schema = pa.schema((name, kind or pa.string()) for name, kind in kinds.items())
    table = chunks.spool(
        (pa.table([column(name, each[name]) for name in kinds], schema=schema) for _, each in batches), schema
    )
    fields = [cells.mixed_field(f.name, seen[f.name]) if seen[f.name] - {str, type(None)} else f for f in schema]
    return list(zip(fields, table.columns, strict=True))


def _fitted(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    with suppress(*cells.UNFIT):
        return pa.array(values, kind)
    half = len(values) // 2
    return pa.concat_arrays([_fitted(values[:half], kind), _fitted(values[half:], kind)]) if half else pa.nulls(1, kind)


def _whole(value: Any) -> Any:
    """To a database, 7.0 and 7 are one key."""
    return int(value) if type(value) is float and value.is_integer() and abs(value) < 2**63 else value


def _column(name: str, values: Sequence[Any], kind: pa.DataType | None) -> cells.ArrowColumn:
    if kind is not None:
        with suppress(*cells.UNFIT):
            return pa.field(name, kind), pa.array(values, kind)
    return cells.from_values(name, values)


def _packed(columns: list[cells.ArrowColumn]) -> pa.Table:
    """As one cell, so that batches of different types can share a spool."""
    table, sink = cells.as_table(columns).combine_chunks(), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return pa.table([pa.array([sink.getvalue().to_pybytes()], pa.large_binary())], ["batch"])


def _joined(empty: pa.Field, parts: dict[int, cells.ArrowColumn], sizes: list[int]) -> cells.ArrowColumn:
    examples = {
        (field.type, field_metadata.get(field, cells.MIXED)): (field, values) for field, values in parts.values()
    }
    if len(examples) <= 1:
        field = next(iter(examples.values()))[0] if examples else empty
        return field, pa.chunked_array(_converted(field, parts, sizes), field.type)
    seen = [value for example in examples.values() for value in cells.to_values(*example)]
    field = cells.from_values(empty.name, seen)[0]
    with suppress(pa.ArrowInvalid):  # a batch may still hold an integer that no float can
        return field, chunks.spool_column(_converted(field, parts, sizes))
    field = cells.mixed_field(empty.name, set(map(type, seen)))
    return field, chunks.spool_column(_converted(field, parts, sizes))


def _converted(field: pa.Field, parts: dict[int, cells.ArrowColumn], sizes: list[int]) -> Iterator[pa.Array]:
    nothing = pa.nulls(max(sizes, default=0) if len(parts) < len(sizes) else 0, field.type)
    for place, size in enumerate(sizes):
        own, values = parts.get(place) or (field, nothing[:size])
        if own.equals(field, check_metadata=True):
            yield values
        elif field_metadata.get(field, cells.MIXED):
            written = cells.as_documents if field_metadata.get(field, field_metadata.JSON) else cells.as_texts
            yield written(cells.to_values(own, values))
        else:
            yield values.cast(field.type) if pa.types.is_date(values.type) else pa.array(values.to_pylist(), field.type)

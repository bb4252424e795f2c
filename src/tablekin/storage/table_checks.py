"""The limits on names, sizes and nesting that every table must keep, wherever it was read from."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.errors import TablekinError
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.texts import is_text
from tablekin.tables import chunks
from tablekin.tables.keys import plain

# A small file may unpack as far as this, whatever its ratio.
ALWAYS_UNPACKED_BYTES = 64 * 2**20
MOST_LEVELS = 100  # of objects and arrays in one JSON value, as in MongoDB and MySQL
MOST_TYPED_LEVELS = 30  # of structs, lists and maps in an Arrow type; Arrow itself cannot store many more
RESERVED = "tablekin:"  # starts the names of the columns that the stages add


def check_names(table: str, names: Sequence[str], settings: ReadSettings) -> None:
    if not names:
        raise TablekinError(f"Table {table!r} is empty: it has no columns. Remove it, or leave it out with --exclude.")
    if len(names) > settings.max_columns:
        raise TablekinError(
            f"Table {table!r} has {len(names):,} columns, and the limit is {settings.max_columns:,}. "
            "If that is right, raise read.max_columns."
        )
    if reserved := [name for name in names if name.startswith(RESERVED)]:
        raise TablekinError(f"Table {table!r}, column {reserved[0]!r}: the prefix is reserved. Rename it.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        positions = " and ".join([str(i + 1) for i, name in enumerate(names) if name == repeated[0]][:2])
        raise TablekinError(
            f"Table {table!r} repeats the column name {repeated[0]!r} (columns {positions}). Rename one, "
            "name the row of names with read.header_row, or leave the table out with --exclude."
        )


def check_schema(table: str, schema: pa.Schema, settings: ReadSettings) -> None:
    check_names(table, schema.names, settings)
    for field in schema:
        kinds = [field.type]
        for _ in range(MOST_TYPED_LEVELS + 1):
            kinds = [kind.field(at).type for kind in kinds for at in range(kind.num_fields)]
        if kinds:
            raise too_deep(f"Table {table!r}, column {field.name!r}", MOST_TYPED_LEVELS)


def too_deep(place: str, most: int = MOST_LEVELS) -> TablekinError:
    return TablekinError(f"{place} nests too deeply: the limit is {most} levels. Flatten it, or take it out.")


def check_table(name: str, table: pa.Table, settings: ReadSettings) -> pa.Table:
    check_schema(name, table.schema, settings)
    for field, column in zip(table.schema, table.columns, strict=True):
        sized = is_text(field.type) or pa.types.is_binary(field.type) or pa.types.is_large_binary(field.type)
        if sized and column.nbytes > settings.max_cell_bytes:
            too_large = chunks.transform(
                lambda piece: pc.greater(pc.binary_length(piece.cast(pa.large_binary())), settings.max_cell_bytes),
                column,
            )
            if pc.any(too_large).as_py():
                raise TablekinError(
                    f"Table {name!r}, column {field.name!r}, row {pc.index(too_large, True).as_py() + 1} holds more "
                    f"than {settings.max_cell_bytes:,} bytes. If that is right, raise read.max_cell_bytes."
                )
        if field_metadata.is_json(field) and any(_is_too_deep(column[span]) for span in chunks.spans(len(column))):
            raise too_deep(f"Table {name!r}, column {field.name!r}")
    return table


def _is_too_deep(documents: pa.ChunkedArray) -> bool:
    texts = plain(documents)
    if not is_text(texts.type):
        return False
    texts = texts.cast(pa.large_string())
    texts = texts.filter(pc.greater(pc.binary_length(texts), 2 * MOST_LEVELS))
    brackets = pc.replace_substring_regex(texts, r'"(?:[^"\\]|\\.)*"|[^"\[\]{}]+', "")
    brackets = brackets.filter(pc.greater(pc.binary_length(brackets), 2 * MOST_LEVELS))
    codes = np.frombuffer("".join(brackets.to_pylist()).encode(), np.uint8)
    steps = np.isin(codes, list(b"[{")).astype(np.int8) - np.isin(codes, list(b"]}"))
    return bool(steps.cumsum(dtype=np.int32).max(initial=0) > MOST_LEVELS)


def check_expansion(path: Path, unpacked_bytes: int, settings: ReadSettings) -> None:
    if unpacked_bytes > max(ALWAYS_UNPACKED_BYTES, path.stat().st_size * settings.max_expansion):
        raise TablekinError(
            f"{path.name} unpacks to more than {settings.max_expansion} times its size. "
            "If that is right, raise read.max_expansion."
        )

"""JSON texts, taken apart one level at a time by DuckDB and put together by Arrow's kernels. Each is linear."""

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.strings import TEXT, join
from tablekin.storage.value_formats.texts import matches
from tablekin.tables import chunks

if TYPE_CHECKING:
    import duckdb

PATTERNS = {
    "object": r"(?s)\{.*",
    "array": r"(?s)\[.*",
    "string": r'(?s)".*"',
    "number": r"-?\d+(\.\d+)?([eE][-+]?\d+)?",
    "boolean": "true|false",
    "null": "null",
}
TYPES = tuple(PATTERNS)
ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
CONTROLS = r"[\x00-\x1f]"


class Members(NamedTuple):
    """What some objects or arrays hold, end to end. An invalid text holds nothing."""

    rows: np.ndarray
    values: pa.Array  # as JSON
    keys: pa.Array | None = None


def trimmed(texts: pa.Array) -> pa.Array:
    return pc.ascii_trim_whitespace(texts.cast(TEXT))


def types_of(texts: pa.Array) -> np.ndarray:
    """The position in `TYPES` of each trimmed text's, or -1."""
    return np.select([matches(texts, pattern) for pattern in PATTERNS.values()], range(len(TYPES)), -1)


def members(objects: pa.Array) -> Members:
    keys, values = _query(objects, "json_keys(text)", "json_extract(text, '$.*')")
    return Members(pc.list_parent_indices(keys).to_numpy(), values.flatten().cast(TEXT), keys.flatten().cast(TEXT))


def items(arrays: pa.Array) -> Members:
    (values,) = _query(arrays, "json_extract(text, '$[*]')")
    return Members(pc.list_parent_indices(values).to_numpy(), values.flatten().cast(TEXT))


def read_strings(texts: pa.Array) -> pa.Array:
    if pc.any(pc.match_substring(texts, "\\")).as_py():
        return _query(texts, "json_extract_string(text, '$')")[0].cast(TEXT)
    return pc.utf8_slice_codeunits(texts, 1, -1)


def write_strings(values: pa.Array) -> pa.Array:
    values = values.cast(TEXT)
    for character, escape in ESCAPES.items():
        values = pc.replace_substring(values, character, escape)
    for code in range(32) if pc.any(pc.match_substring_regex(values, CONTROLS)).as_py() else ():
        values = pc.replace_substring(values, chr(code), f"\\u{code:04x}")
    return join('"', values, '"')


def write_numbers(values: pa.Array, has_point: bool) -> pa.Array:
    texts = pc.if_else(pc.is_finite(values), values.cast(TEXT), None)
    return pc.if_else(matches(texts, r"-?\d+") & has_point, join(texts, ".0"), texts)


@cache
def _database() -> "duckdb.DuckDBPyConnection":
    """It holds nothing. One is kept because opening it takes longer than most queries."""
    import duckdb

    config = {"threads": "1", "temp_directory": "", "autoinstall_known_extensions": "false"}
    return duckdb.connect(config={**config, "arrow_large_buffer_size": "true"})


def _query(texts: pa.Array, *expressions: str) -> list[pa.Array]:
    chosen = ", ".join(f"CASE WHEN json_valid(text) THEN {each} END AS c{at}" for at, each in enumerate(expressions))
    with _database().cursor() as connection, chunks.interruptible():
        connection.register("texts", pa.table({"text": texts}))
        return [each.combine_chunks() for each in connection.sql(f"SELECT {chosen} FROM texts").to_arrow_table()]

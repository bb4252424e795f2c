"""Keys as row positions, which is how every stage follows a link.

Each function is a hash join or a grouping, in O(n): by Arrow in memory, and by `joins` for longer columns.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.schema import ForeignKey
from tablekin.tables import chunks, joins

Database = dict[str, pa.Table]
Masks = dict[str, np.ndarray]  # by table, which of its rows are meant


def first_rows(columns: Sequence[pa.ChunkedArray]) -> np.ndarray:
    """For each row, the position of the first with the same key. A key with a missing part gets -1."""
    columns = [plain(column) for column in columns]
    if len(columns[0]) > chunks.ROWS:
        return joins.first_occurrences(columns)
    numbers = key_numbers(columns)
    firsts = np.full(numbers.max(initial=-1) + 2, -1)
    firsts[numbers[::-1]] = np.arange(len(numbers))[::-1]
    return np.where(numbers < 0, -1, firsts[numbers])


def key_numbers(columns: Sequence[pa.ChunkedArray]) -> np.ndarray:
    """Equal keys get equal numbers, counted from 0 as they first appear. A key with a missing part gets -1."""
    if len(columns[0]) > chunks.ROWS:
        return _renumbered(first_rows(columns))
    numbers = _codes(plain(columns[0]))
    for part in (_codes(plain(column)) for column in columns[1:]):
        numbers = _codes(pa.array(numbers * (len(part) + 1) + part, mask=(numbers < 0) | (part < 0)))
    return numbers


def repeats(columns: Sequence[pa.ChunkedArray]) -> np.ndarray:
    """The rows whose key is complete and came before."""
    firsts = first_rows(columns)
    return chunks.gather(lambda span: (firsts[span] >= 0) & (firsts[span] < positions(span)), len(firsts))


def parent_rows(child: pa.Table, parent: pa.Table, key: ForeignKey) -> np.ndarray:
    """Each child row's position in the parent, or -1 where the key is missing or matches no row."""
    pairs = [_alike(parent[theirs], child[ours]) for theirs, ours in zip(key.parent_columns, key.columns, strict=True)]
    if len(child) + len(parent) > chunks.ROWS:
        return joins.first_matches([ours for _, ours in pairs], [theirs for theirs, _ in pairs])
    stacked = [pa.chunked_array([*theirs.chunks, *ours.chunks], ours.type) for theirs, ours in pairs]
    firsts = first_rows(stacked)[len(parent) :]
    return np.where(firsts < len(parent), firsts, -1)


def orphans(child: pa.Table, parent: pa.Table, key: ForeignKey) -> np.ndarray:
    """The rows whose key matches no parent. As in SQL, a key with a missing part refers to nothing."""
    rows = parent_rows(child, parent, key)
    return chunks.gather(lambda span: (rows[span] < 0) & ~incomplete(child[span], key.columns), len(child))


def incomplete(table: pa.Table, columns: Sequence[str]) -> np.ndarray:
    """The rows where a part of the key is missing."""
    return chunks.gather(
        lambda span: np.any([plain(table[column][span]).is_null().to_numpy() for column in columns], axis=0), len(table)
    )


def agree(table: pa.Table, first: str, second: str) -> np.ndarray:
    """The rows where both columns hold one value. They compare across types, as keys do."""
    ours, theirs = _alike(table[first], table[second])
    if pa.types.is_null(ours.type):
        return np.zeros(len(table), bool)
    return chunks.gather(lambda span: pc.equal(ours[span], theirs[span]).fill_null(False).to_numpy(), len(table))


def follow(rows: np.ndarray, onward: np.ndarray) -> np.ndarray:
    """Two links in a row: `onward[rows]`, where -1 stays -1."""
    if max(len(rows), len(onward)) <= chunks.ROWS or not len(onward):
        return np.append(onward, -1)[rows]
    return chunks.gather(lambda span: np.where(rows[span] < 0, -1, onward[rows[span]]), len(rows))


def marked(rows: np.ndarray, chosen: np.ndarray, size: int) -> np.ndarray:
    """A mask of the positions in `rows[chosen]`, with one more place at its end for -1."""
    found = np.zeros(size + 1, bool)
    for span in chunks.spans(len(rows)):
        found[rows[span][chosen[span]]] = True
    return found


def positions(span: slice) -> np.ndarray:
    return np.arange(span.start, span.stop)


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column without dictionary, view or extension encoding, which few Arrow kernels accept."""
    if isinstance(column.type, pa.BaseExtensionType):
        column = pa.chunked_array([chunk.storage for chunk in column.chunks], column.type.storage_type)
    if pa.types.is_dictionary(column.type):
        column = cast(column, column.type.value_type)
    if pa.types.is_decimal(column.type) and column.type.bit_width < 128:
        return cast(column, pa.decimal128(column.type.precision, column.type.scale))
    if pa.types.is_float16(column.type):
        return cast(column, pa.float32())
    if pa.types.is_string_view(column.type):
        return cast(column, pa.large_string())
    return cast(column, pa.large_binary()) if pa.types.is_binary_view(column.type) else column


def plain_type(type: pa.DataType) -> pa.DataType:
    return plain(pa.chunked_array([], type)).type


def cast(column: pa.ChunkedArray, type: pa.DataType) -> pa.ChunkedArray:
    """Arrow's cast, in bounded memory."""
    return column if column.type == type else chunks.transform(lambda piece: piece.cast(type), column)


def missing_like(column: pa.ChunkedArray, type: pa.DataType) -> pa.ChunkedArray:
    """As many missing values. The pieces share their memory."""
    piece = pa.nulls(min(len(column), chunks.ROWS), type)
    starts = range(0, max(len(column), 1), chunks.ROWS)
    return pa.chunked_array([piece[: len(column) - start] for start in starts])


def _codes(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    if column.null_count == len(column):
        return np.full(len(column), -1)
    return pc.index_in(column, pc.unique(column).drop_null()).fill_null(-1).to_numpy().astype(np.int64)


def _renumbered(firsts: np.ndarray) -> np.ndarray:
    """In place. A row's first is never after it, and so has its number by then."""
    count = 0
    for span in chunks.spans(len(firsts)):
        piece = firsts[span]
        is_first = piece == positions(span)
        later = (piece >= 0) & ~is_first
        piece[is_first] = np.arange(count, count := count + is_first.sum())
        piece[later] = firsts[piece[later]]
    return firsts


def _alike(first: pa.ChunkedArray, second: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """Both columns in one type: a foreign key may be wider than its parent's, or be floats or text."""
    first, second = plain(first), plain(second)
    for common in (first.type, second.type, pa.large_string()):
        try:
            return cast(first, common), cast(second, common)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            continue
    return missing_like(first, pa.null()), missing_like(second, pa.null())

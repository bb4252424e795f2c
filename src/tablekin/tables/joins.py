"""Hash joins and external sorts of columns too long for memory. DuckDB does them, and gives back row numbers.

A join takes O(n) and a sort O(n log n), in bounded memory.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.tables import chunks

SELDOM = 0.1
MORE_MEMORY = (1, 4, 16)  # very long values do not fit in DuckDB's usual memory

Columns = Sequence[pa.ChunkedArray]


def first_matches(wanted: Columns, among: Columns) -> np.ndarray:
    """For each row of `wanted`, the first row of `among` that equals it, or -1. Columns pair up by type."""
    keys = ", ".join(_names(wanted))
    firsts = f"SELECT {keys}, min(row) AS found FROM among GROUP BY ALL"
    query = f"SELECT row, found FROM wanted JOIN ({firsts}) USING ({keys})"
    return _by_row(query, len(wanted[0]), wanted=wanted, among=among)


def first_occurrences(columns: Columns) -> np.ndarray:
    """For each row, the first row that equals it. One with a missing value gets -1.

    A key that seldom repeats would make the largest join, so its hashes first tell which rows can repeat at all.
    """
    known = " AND ".join(f"{name} IS NOT NULL" for name in _names(columns))
    query = f"SELECT row, (hash({', '.join(_names(columns))}) >> 1)::BIGINT FROM rows WHERE {known}"
    firsts = _by_row(query, len(columns[0]), rows=columns)
    if (repeated := _repeated(firsts)) is None:
        return first_matches(columns, columns)
    suspected = chunks.gather(
        lambda span: repeated[np.searchsorted(repeated, firsts[span])] == firsts[span], len(firsts)
    )
    for span in chunks.spans(len(firsts)):
        firsts[span] = np.where(firsts[span] < 0, -1, np.arange(span.start, span.stop))
    if len(rows := np.flatnonzero(suspected)):
        suspects = chunks.keep(pa.table(columns, _names(columns)), suspected).columns
        firsts[rows] = rows[first_matches(suspects, suspects)]
    chunks.release()
    return firsts


def predecessors(groups: np.ndarray, order: Columns) -> np.ndarray:
    """For each row, the one before it in its group, or -1. Ties keep their order, and group -1 is no group."""
    columns = [*order, pa.chunked_array([groups])]
    *by, group = _names(columns)
    window = f"PARTITION BY {group} ORDER BY {', '.join([*by, 'row'])}"
    return _by_row(
        f"SELECT row, lag(row, 1, -1) OVER ({window}) FROM rows WHERE {group} >= 0", len(groups), rows=columns
    )


def sorted_rows(columns: Columns) -> np.ndarray:
    """The rows in rising order, with missing values last. Ties keep their order."""
    order = ", ".join([*_names(columns), "row"])
    query = f"SELECT row_number() OVER () - 1, row FROM (SELECT row FROM rows ORDER BY {order})"
    return _by_row(query, len(columns[0]), rows=columns)


def _repeated(hashes: np.ndarray) -> np.ndarray | None:
    """The hashes that recur, in order and then one above all. None if many rows repeat."""
    ordered = np.empty(len(hashes), np.int64)
    for span in chunks.spans(len(hashes)):
        ordered[span] = hashes[span]
    ordered.sort()
    ordered = ordered[np.searchsorted(ordered, 0) :]
    again = ordered[1:] == ordered[:-1]
    return None if again.sum() > SELDOM * len(hashes) else np.append(ordered[1:][again], np.iinfo(np.int64).max)


def _names(columns: Columns) -> list[str]:
    return [f"c{position}" for position in range(len(columns))]


def _by_row(query: str, length: int, **tables: Columns) -> np.ndarray:
    """The query gives pairs of a row and its answer. A row that it leaves out gets -1."""
    answers = chunks.gather(lambda span: np.full(span.stop - span.start, -1), length)
    streams = {name: _Stream(columns) for name, columns in tables.items()}
    for megabytes in (chunks.DUCKDB_MEGABYTES * factor for factor in MORE_MEMORY):
        try:
            with chunks.duckdb_connection(megabytes) as connection:
                connection.execute("SET preserve_insertion_order = false")
                for name, stream in streams.items():
                    connection.register(name, stream)
                for batch in connection.sql(query).to_arrow_reader(chunks.piece_rows(1)):
                    answers[batch[0].to_numpy()] = batch[1].to_numpy()
        except Exception as error:  # it may come by way of Arrow
            if "Out of Memory" not in str(error):
                raise
        else:
            chunks.release()
            return answers
    raise TablekinError(f"A join of {length:,} rows ran out of memory or of disk space. Set TMPDIR to a large disk.")


class _Stream:
    """A stream of numbered rows. Given a plain Arrow table, DuckDB would read far ahead of its own pace."""

    def __init__(self, columns: Columns) -> None:
        rows = chunks.gather(lambda span: np.arange(span.start, span.stop), len(columns[0]))
        self._table = pa.table([*map(_exact, columns), rows], [*_names(columns), "row"])

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.to_reader(chunks.piece_rows(1)).__arrow_c_stream__(requested_schema)


def _exact(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """In a type that DuckDB holds without loss."""
    if pa.types.is_temporal(values.type):
        return values.cast(pa.int32() if values.type.bit_width == 32 else pa.int64())
    if pa.types.is_null(values.type) or pa.types.is_decimal256(values.type):
        return chunks.transform(lambda piece: piece.cast(pa.string()), values)
    return values

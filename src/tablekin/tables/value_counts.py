"""The distinct values of a column of any length, as they first appear. They are counted by hashing, in O(n)."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.tables import chunks
from tablekin.tables.keys import first_rows, positions

FEW = 1 / 4  # of the rows that are worked on at once


def few_values(column: pa.ChunkedArray) -> pa.Array | None:
    """None if the column is long and they are too many to keep in memory."""
    if len(column) <= chunks.ROWS:
        return pc.unique(column).drop_null()
    distinct = pa.array([], column.type)
    for span in chunks.spans(len(column)):
        distinct = pc.unique(pa.chunked_array([distinct, *column[span].chunks]))
        if len(distinct) > FEW * chunks.ROWS:
            return None
    return distinct.drop_null()


def value_counts(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, np.ndarray]:
    """The values, and how many rows hold each."""
    if len(column) <= chunks.ROWS or few_values(column) is not None:
        found = pc.value_counts(column)
        found = found.filter(found.field("values").is_valid())
        return pa.chunked_array([found.field("values")]), found.field("counts").to_numpy()
    firsts, counts = first_rows([column]), chunks.zeros(len(column), np.int64)
    for span in chunks.spans(len(column)):
        np.add.at(counts, firsts[span][firsts[span] >= 0], 1)
    is_first = chunks.gather(lambda span: firsts[span] == positions(span), len(column))
    found = chunks.keep(pa.table([column, counts], ["values", "counts"]), is_first)
    return found[0], chunks.gather(lambda span: found[1][span].to_numpy(), len(found))

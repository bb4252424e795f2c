"""Rows and subjects as 64-bit hashes that are equal where their values are, in any database. One pass."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas.util import hash_array

from tablekin.evaluation.casting import as_text, is_quantity, numbers
from tablekin.evaluation.database_view import DatabaseView
from tablekin.kinds import Kind
from tablekin.tables import chunks
from tablekin.tables.keys import plain

NOTHING = np.uint64(0)

Hashes = dict[DatabaseView, np.ndarray]


def hash_subjects(view: DatabaseView, subject: str, rows: dict[str, np.ndarray]) -> np.ndarray:
    """For each row of the subject table, one hash of all that its subject holds, in any order."""
    sums = np.zeros(view.size(subject), np.uint64)
    for name, hashes in rows.items():
        for span in chunks.spans(len(hashes)):
            subjects = view.subjects(name)[span]
            np.add.at(sums, subjects[subjects < len(sums)], hashes[span][subjects < len(sums)])
    return chunks.gather(lambda span: sums[view.subjects(subject)[span]], len(sums))


def hash_rows(view: DatabaseView, name: str, columns: Sequence[str]) -> np.ndarray:
    """`NOTHING` for a row that is missing in all of these columns."""
    table, kinds = view.tables[name].select(list(columns)), view.schema.tables[name].columns
    return chunks.gather(lambda span: hash_table(table[span], kinds), len(table))


def hash_table(table: pa.Table, kinds: dict[str, Kind]) -> np.ndarray:
    hashes, filled = np.zeros(len(table), np.uint64), np.zeros(len(table), bool)
    for column in table.column_names:
        cells = _hash_cells(plain(table[column]), kinds[column])
        hashes, filled = hash_array(hashes + np.uint64(1)) ^ cells, filled | (cells != NOTHING)
    return np.where(filled, hashes, NOTHING)


def _hash_cells(cells: pa.ChunkedArray, kind: Kind) -> np.ndarray:
    if is_quantity(kind, cells.type):
        values = numbers(cells)
        return np.where(np.isnan(values), NOTHING, hash_array(values + 0.0) | np.uint64(1))
    text = pc.utf8_trim_whitespace(pc.utf8_lower(as_text(cells)))
    distinct = pc.unique(text).drop_null()
    hashes = hash_array(distinct.to_numpy(zero_copy_only=False), categorize=False) | np.uint64(1)
    return np.append(hashes, NOTHING)[np.asarray(pc.index_in(text, distinct).fill_null(-1), np.int64)]

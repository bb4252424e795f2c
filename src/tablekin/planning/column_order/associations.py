"""Measures the associations between all learned columns of a table, in O(columns² x rows) on a sample of its rows."""

import importlib
import logging
import math
from dataclasses import dataclass
from types import ModuleType
from typing import Self

import numpy as np
import pyarrow as pa

from tablekin.planning.column_order import measures
from tablekin.planning.column_order.settings import OrderingSettings
from tablekin.schema import TableSchema
from tablekin.seeds import generator
from tablekin.tables import chunks
from tablekin.tables.keys import key_numbers, plain

logger = logging.getLogger(__name__)

FEWEST_ROWS_FOR_A_CODE = 3
MOST_CODES = 400
MOST_CODES_IN_TABLE = 16_000
MOST_CATEGORY_PAIR_ROWS = 3e9  # beyond this, tables with very many categorical columns get a smaller sample
FEWEST_COLUMNS_FOR_GPU = 200  # below this, starting CUDA takes longer than the work


@dataclass(frozen=True)
class Associations:
    """The associations of a table's columns, as square float32 matrices with values from 0 to 1."""

    columns: tuple[str, ...]
    matrix: np.ndarray
    """Symmetric: |Pearson's r|, the correlation ratio or Cramér's V, as the two kinds require."""
    explained: np.ndarray
    """Directed: `[i, j]` is the share of column j's variation that column i explains."""

    def to_arrow(self) -> pa.Table:
        """One row per column, for saving as Parquet."""
        offsets = pa.array(np.arange(len(self.columns) + 1) * len(self.columns), pa.int32())
        matrix, explained = (pa.ListArray.from_arrays(offsets, part.ravel()) for part in (self.matrix, self.explained))
        return pa.table({"column": pa.array(self.columns, pa.string()), "matrix": matrix, "explained": explained})

    @classmethod
    def from_arrow(cls, table: pa.Table) -> Self:
        matrix, explained = (
            table[name].combine_chunks().flatten().to_numpy().reshape(len(table), len(table))
            for name in ("matrix", "explained")
        )
        return cls(tuple(table["column"].to_pylist()), matrix, explained)


def measure_associations(
    table: pa.Table, table_schema: TableSchema, settings: OrderingSettings, seed: int
) -> Associations:
    columns = tuple(name for name, kind in table_schema.columns.items() if kind.is_learned)
    is_number = np.array([table_schema.columns[name].is_ordered for name in columns], bool)
    numeric, categorical = np.flatnonzero(is_number), np.flatnonzero(~is_number)
    xp = _array_module(settings.device, len(columns))
    matrix, explained = np.zeros((2, len(columns), len(columns)), np.float32)

    def fill(rows: np.ndarray, others: np.ndarray, strength: measures.Array, share: measures.Array) -> None:
        block = np.ix_(rows, others)
        matrix[block], explained[block] = (part if xp is np else part.get() for part in (strength, share))

    affordable = int(2 * MOST_CATEGORY_PAIR_ROWS / max(len(categorical), 1) ** 2)
    sample = _sample(table.select(columns), min(settings.sample_rows, max(affordable, 500)), seed)
    if len(sample) > 2 and len(numeric):
        numbers = xp.asarray(np.stack([_standardised(sample.column(int(index))) for index in numeric]))
        r = measures.pearson(xp, numbers)
        fill(numeric, numeric, abs(r), r * r)
    if len(sample) > 2 and len(categorical):
        most = min(MOST_CODES, math.ceil(MOST_CODES_IN_TABLE / len(categorical)) + 1)
        codes = xp.asarray(np.stack([_pooled_codes(sample.column(int(index)), most) for index in categorical]))
        fill(categorical, categorical, *measures.cramers_v(xp, codes))
        if len(numeric):
            eta, by_number = measures.correlation_ratio(xp, codes, numbers)
            fill(categorical, numeric, eta, eta * eta)
            fill(numeric, categorical, eta.T, by_number.T)
    np.fill_diagonal(matrix, 1)
    np.fill_diagonal(explained, 1)
    return Associations(columns, matrix, explained)


def _array_module(device: str, columns: int) -> ModuleType:
    if device == "cpu" or (device == "auto" and columns < FEWEST_COLUMNS_FOR_GPU):
        return np
    try:
        cupy = importlib.import_module("cupy")
        (cupy.ones((2, 2)) @ cupy.ones((2, 2))).sum().get()  # needs a device, a kernel compiler and cuBLAS
    except Exception as error:  # CuPy's errors have no other base
        if device == "cuda":  # no reason to stop: training needs only torch for the GPU
            is_absent = isinstance(error, ModuleNotFoundError) and error.name == "cupy"
            cause = "The GPU needs CuPy, which comes with tablekin[gpu]" if is_absent else f"CuPy fails: {error}"
            logger.warning("Columns are ordered on the CPU. %s.", cause)
        return np
    return cupy


def _sample(table: pa.Table, rows: int, seed: int) -> pa.Table:
    if len(table) <= rows:
        return table
    chosen = np.sort(generator(seed, "associations").choice(len(table), rows, replace=False))
    return chunks.take(pa.table(list(map(plain, table.columns)), table.column_names), chosen)


def _standardised(column: pa.ChunkedArray) -> np.ndarray:
    column = plain(column)
    if pa.types.is_temporal(column.type):
        column = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())
    values = column.cast(pa.float64(), safe=False).to_numpy()
    finite = np.isfinite(values)
    standard = np.full(len(values), np.nan, np.float32)
    if finite.any():
        known = values[finite] / (np.abs(values[finite]).max() or 1)  # so that squares neither overflow nor vanish
        standard[finite] = (known - known.mean()) / (known.std() or 1)
    return standard


def _pooled_codes(column: pa.ChunkedArray, most: int) -> np.ndarray:
    """Missing has a code. Rare labels, and all beyond the `most` commonest, are pooled into one."""
    codes = key_numbers([column]) + 1
    sizes = np.bincount(codes)
    kept = np.argsort(-sizes, kind="stable")[: most - 1]
    kept = kept[sizes[kept] >= FEWEST_ROWS_FOR_A_CODE]
    pooled = np.full(len(sizes), len(kept))
    pooled[kept] = np.arange(len(kept))
    return pooled[codes]

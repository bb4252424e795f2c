"""DataFrames in and out, with their labels, index and dtypes."""

import hashlib
import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.record import Record
from tablekin.storage import cells
from tablekin.storage.dataframe_labels import pack, restore, unpack
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.source import Source
from tablekin.storage.table_checks import too_deep
from tablekin.storage.value_formats import field_metadata, spell, spell_typed
from tablekin.tables.keys import Database, plain

FRAME = b"tablekin.frame"


class _Axis(Record):
    """The names of the levels of a DataFrame's column labels."""

    names: list[Any]


class _Series(Record):
    """The label and the dtype of one column or index level of a DataFrame."""

    label: Any
    dtype: str
    in_index: bool = False
    # Only of ordered categories: their order is part of the type, while other categories are merely data.
    ranking: list[Any] | None = None
    sparse_fill: Any = None
    label_dtype: str = ""  # of the categories, or of periods or intervals that are stored as categories


class DataFrameSource(Source):
    """A set of DataFrames or Arrow tables in memory, by name."""

    format = "frames"

    def __init__(self, frames: Mapping[Any, Any], settings: ReadSettings) -> None:
        super().__init__({str(name): frame for name, frame in frames.items()}, settings)
        if not frames or len(self._tables) < len(frames):
            raise TablekinError("Give at least one table, and each a name of its own.")
        for name, frame in self._tables.items():
            if not isinstance(frame, pd.DataFrame | pa.Table):
                raise TablekinError(f"Table {name!r} is a {type(frame).__name__}. Give a DataFrame or an Arrow table.")

    def _read(self, name: str) -> pa.Table:
        frame = self._tables[name]
        return frame if isinstance(frame, pa.Table) else from_frame(name, frame, self._settings.strict)

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for name in self._tables:
            table = self.read(name)
            digest.update(name.encode() + table.schema.serialize().to_pybytes())
            for batch in table.to_batches():
                for column in batch.columns:
                    values = plain(pa.chunked_array([column])).combine_chunks()
                    digest.update(pa.record_batch([values], ["values"]).serialize())
        return digest.hexdigest()


def from_frame(name: str, frame: pd.DataFrame, strict: bool = False) -> pa.Table:
    convert = _from_series_strictly if strict else _from_series
    index = frame.index
    # An unnamed index of integers only counts the rows.
    is_empty = not strict and not len(index)
    counts_rows = index.nlevels == 1 and index.name is None and (index.dtype.kind in "iu" or is_empty)
    columns = []
    for position, label in enumerate(() if counts_rows else index.names):
        title = f"index_{position}" if label is None or str(label) in map(str, frame.columns) else str(label)
        # A missing value would turn a level's integers into floats, so in a strict read it is put in afterwards.
        codes = index.codes[position] if strict and isinstance(index, pd.MultiIndex) else None
        level = index.get_level_values(position) if codes is None else index.levels[position]
        field, values = convert(name, title, label, pd.Series(level, dtype=level.dtype), in_index=True)
        columns.append((field, values if codes is None else values.take(pa.array(codes, mask=codes < 0))))
    columns += [convert(name, str(label), label, series, in_index=False) for label, series in frame.items()]
    return field_metadata.put(cells.as_table(columns), FRAME, _Axis(names=list(map(pack, frame.columns.names))))


def to_frames(tables: Database) -> dict[str, pd.DataFrame]:
    """Typed tables as DataFrames, with the source's dtypes if it had any."""
    return {name: _to_frame(table) for name, table in tables.items()}


def is_ranked(field: pa.Field) -> bool:
    note = field_metadata.load(field, FRAME, _Series)
    return bool(note and note.ranking)


def without_ranks(column: pa.Table, secret: np.ndarray) -> pa.Field:
    """An ordered category's field without the labels of the `secret` rows. Unused ones go too, or gaps would tell."""
    field = column.field(0)
    if not secret.any() or not (note := field_metadata.load(field, FRAME, _Series)) or not note.ranking:
        return field
    stored = spell(column)
    ranks = np.unique(_to_series(stored.field(0), stored[0], note).cat.codes[~secret])
    ranking = [note.ranking[rank] for rank in ranks if 0 <= rank < len(note.ranking)]
    return field_metadata.put(field, FRAME, note.model_copy(update={"ranking": ranking}))


def _from_series(table: str, name: str, label: Hashable, series: pd.Series, in_index: bool) -> cells.ArrowColumn:
    dtype, ranking, label_dtype = series.dtype, None, ""
    try:
        if not isinstance(dtype, pd.PeriodDtype) and _is_periods_or_intervals(inferred := series.infer_objects()):
            series = inferred.astype("category")  # as labels, or an interval's two ends would be drawn apart
        if isinstance(series.dtype, pd.CategoricalDtype):
            label_dtype = str(series.cat.categories.dtype)
            ranking = list(map(pack, series.cat.categories)) if series.cat.ordered else None
        field, array = _arrow_column(name, series)
    except RecursionError:
        raise too_deep(f"Table {table!r}, column {name!r}") from None
    except cells.UNFIT:
        raise TablekinError(f"Table {table!r}, column {name!r}: {dtype} values cannot be read. Convert them.") from None
    dtype_name = "arrow" if isinstance(dtype, pd.ArrowDtype) else str(dtype)
    if isinstance(dtype, pd.StringDtype) and dtype_name == "string":
        dtype_name = f"string[{dtype.storage}]"
    note = _Series(label=pack(label), dtype=dtype_name, in_index=in_index, ranking=ranking, label_dtype=label_dtype)
    if isinstance(dtype, pd.SparseDtype):
        note = note.model_copy(update={"sparse_fill": pack(dtype.fill_value)})
    return field_metadata.put(field, FRAME, note), array


def _from_series_strictly(
    table: str, name: str, label: Hashable, series: pd.Series, in_index: bool
) -> cells.ArrowColumn:
    """Objects are read as text, one by one, and a dtype lists no categories."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.cat.as_unordered()
    if not pd.api.types.is_object_dtype(getattr(series.dtype, "categories", getattr(series.dtype, "subtype", series))):
        return _from_series(table, name, label, series, in_index)
    series = series.astype(object)
    texts = pa.array(series.map(str, na_action="ignore").astype(object), pa.string(), from_pandas=True)
    field = pa.field(name, pa.string(), metadata={field_metadata.UNTYPED: field_metadata.ANY})
    return field_metadata.put(field, FRAME, _Series(label=pack(label), dtype="object", in_index=in_index)), texts


def _is_periods_or_intervals(series: pd.Series) -> bool:
    return isinstance(series.dtype, pd.PeriodDtype | pd.IntervalDtype)


def _arrow_column(name: str, series: pd.Series) -> cells.ArrowColumn:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        labels = dtype.categories.astype(str) if isinstance(dtype.categories, pd.IntervalIndex) else dtype.categories
        field, values = _arrow_column(name, pd.Series(labels))
        codes = series.cat.codes.to_numpy()
        indices = pa.array(codes.astype(np.int32), mask=codes < 0)
        is_extension = isinstance(values.type, pa.BaseExtensionType)  # such as UUIDs, which Arrow cannot group
        array = values.take(indices) if is_extension else pa.DictionaryArray.from_arrays(indices, values)
        return field.with_type(array.type), array
    if isinstance(dtype, pd.SparseDtype):
        has_gaps = dtype.subtype.kind in "iu" and pd.isna(dtype.fill_value)  # which dense integers cannot hold
        return _arrow_column(name, (series.astype(pd.SparseDtype(float)) if has_gaps else series).sparse.to_dense())
    if isinstance(dtype, pd.PeriodDtype):
        return _arrow_column(name, series.dt.to_timestamp())
    if pd.api.types.is_object_dtype(dtype):
        values = series.to_numpy(copy=True)
        values[pd.isna(values)] = None
        return cells.from_values(name, [v.tolist() if isinstance(v, np.generic | np.ndarray) else v for v in values])
    array = pa.array(series)
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return pa.field(name, array.type), array


def _to_frame(table: pa.Table) -> pd.DataFrame:
    axis = field_metadata.load(table.schema, FRAME, _Axis)
    table = spell(table) if axis else spell_typed(table)
    notes = [
        field_metadata.load(field, FRAME, _Series) or _Series(label=field.name, dtype="") for field in table.schema
    ]
    series = [_to_series(field, table[i], notes[i]) for i, field in enumerate(table.schema)]
    frame = pd.DataFrame({i: series[i] for i, note in enumerate(notes) if not note.in_index})
    labels, names = [unpack(note.label) for note in notes if not note.in_index], axis.names if axis else [None]
    frame.columns = pd.Index(labels, tupleize_cols=len(names) > 1).set_names(list(map(unpack, names)))
    levels = [pd.Index(series[i], name=unpack(note.label)) for i, note in enumerate(notes) if note.in_index]
    if levels:
        frame = frame.reindex(range(len(table))) if not labels else frame
        frame.index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    return frame


def _to_series(field: pa.Field, column: pa.ChunkedArray, note: _Series) -> pd.Series:
    if note.dtype == "arrow":
        return pd.Series(pd.arrays.ArrowExtensionArray(column))
    if note.dtype == "category":
        labels = plain(column) if pa.types.is_dictionary(column.type) else column
        return _categories(restore(cells.to_values(field, labels), note.label_dtype), note)
    if note.label_dtype:
        series = pd.Series(restore(plain(column).to_pylist(), note.label_dtype), dtype=object)
        return series if note.dtype == "object" else series.infer_objects()
    if note.dtype == "object" or pa.types.is_nested(column.type) or column.type == pa.uuid():
        return pd.Series(cells.to_values(field, column), dtype=object)
    if pa.types.is_integer(column.type) and column.null_count:
        nullable = str(column.type).capitalize().replace("Uint", "UInt")
        series = column.to_pandas(types_mapper={column.type: pd.api.types.pandas_dtype(nullable)}.get)
    elif pa.types.is_boolean(column.type) and column.null_count:
        series = column.to_pandas().astype("boolean")
    else:
        series = column.to_pandas()
    series = series.rename(None)
    if note.dtype.startswith("Sparse"):
        return series.astype(pd.SparseDtype(series.dtype, unpack(note.sparse_fill)))
    if note.dtype.startswith("period"):
        return series.dt.to_period(pd.api.types.pandas_dtype(note.dtype).freq)
    cannot_hold_gaps = column.null_count and note.dtype.startswith(("int", "uint", "bool"))
    if not note.dtype or note.dtype.startswith("datetime") or cannot_hold_gaps:
        return series
    # Before pandas 3, the name "str" means Python's `str` of each cell, the missing ones too.
    return series.astype(pd.StringDtype(na_value=np.nan) if note.dtype == "str" else note.dtype)


def _categories(values: list[Any], note: _Series) -> pd.Series:
    if note.ranking is None:
        categories = pd.Categorical(values)
    else:
        ranked = list(map(unpack, note.ranking))
        intervals = {str(category): category for category in ranked if isinstance(category, pd.Interval)}
        values = [intervals.get(value, value) for value in values]
        labels = dict.fromkeys([*ranked, *(value for value in values if value is not None)])
        categories = pd.Categorical(values, list(labels), ordered=True)
    if re.match("datetime|timedelta|float|u?int\\d", note.label_dtype):  # Python's values do not tell the width
        with suppress(TypeError, ValueError):
            categories = categories.rename_categories(categories.categories.astype(note.label_dtype))
    return pd.Series(categories)

"""Parquet that gives back the very table that it was given, a piece at a time."""

import base64
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tablekin.tables import chunks

READ_BYTES = 2**18
INT96_UNIT = "us"  # of Spark's and Hive's timestamps, which as nanoseconds overflow outside the years 1677 to 2262


def read_parquet(path: Path) -> pa.Table:
    """Parquet widens some types, such as times in seconds; the schema that Arrow stores beside them undoes that."""
    with open_parquet(path) as file:
        stored = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(file.metadata.metadata[b"ARROW:schema"])))
        return chunks.spool((_as_stored(batch, stored) for batch in parquet_batches(file)), stored)


def open_parquet(path: Path) -> pq.ParquetFile:
    """Reads a little at a time, however large the file's row groups are."""
    return pq.ParquetFile(path, pre_buffer=False, buffer_size=READ_BYTES, coerce_int96_timestamp_unit=INT96_UNIT)


def parquet_batches(file: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
    return file.iter_batches(chunks.piece_rows(len(file.schema_arrow)), use_threads=False)


def write_parquet(table: pa.Table, path: Path) -> None:
    with pq.ParquetWriter(path, table.schema) as writer:
        for piece in chunks.pieces(table):
            writer.write_table(piece)


def _as_stored(batch: pa.RecordBatch, stored: pa.Schema) -> pa.Table:
    columns = [
        column.dictionary_encode()
        if pa.types.is_dictionary(field.type) and not pa.types.is_dictionary(column.type)
        else column
        for column, field in zip(batch.columns, stored, strict=True)
    ]
    return pa.Table.from_arrays(columns, schema=stored)

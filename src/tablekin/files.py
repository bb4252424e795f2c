"""Writing files and folders whole or not at all, and Parquet that gives back the table that it was given."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tablekin.drafts import draft_folder


@contextmanager
def staged(final: Path) -> Iterator[Path]:
    """Yields a path to write a file or a folder to, which takes the place of `final` if all goes well."""
    final.parent.mkdir(parents=True, exist_ok=True)
    with draft_folder(final.parent) as scratch:
        draft, previous = Path(scratch, final.name), Path(scratch, f"{final.name}.previous")
        yield draft
        try:
            if final.is_dir():
                final.rename(previous)
            draft.replace(final)
        finally:
            if previous.exists() and not final.exists():
                previous.rename(final)


def read_parquet(path: Path) -> pa.Table:
    """Parquet widens some types, such as times in seconds; the schema that Arrow stores beside them undoes that."""
    with pq.ParquetFile(path) as file:
        stored = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(file.metadata.metadata[b"ARROW:schema"])))
        table = file.read()
    columns = [
        column.dictionary_encode()
        if pa.types.is_dictionary(field.type) and not pa.types.is_dictionary(column.type)
        else column
        for column, field in zip(table.columns, stored, strict=True)
    ]
    return pa.Table.from_arrays(columns, schema=stored)

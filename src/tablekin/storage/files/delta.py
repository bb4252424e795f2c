"""Delta Lake tables in a local folder: the rows of the log's latest version, in, and a new table, out."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.storage.files.parquet import PARTITIONS, Partitions
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.table_checks import check_schema
from tablekin.storage.value_formats import field_metadata, spell_typed
from tablekin.tables import chunks

if TYPE_CHECKING:
    from deltalake import DeltaTable

FROM_DELTA = b"tablekin.from_delta"
ELSEWHERE = re.compile(r"(?!file:)[a-zA-Z][\w+.-]+:/")
ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")  # deltalake decodes it in a path, and so reaches another folder
UNSUPPORTED = re.compile(r"Feature '(\w+)' is not supported|features required: \[([\w, ]+)\]")


def read(name: str, path: Path, settings: ReadSettings) -> pa.Table:
    from deltalake import DeltaTable, QueryBuilder
    from deltalake.exceptions import DeltaError

    if found := ESCAPE.search(str(path.resolve())):
        raise TablekinError(f"A Delta Lake table cannot be read with {found[0]} in its path. Rename {path.resolve()}.")
    try:
        log = DeltaTable(path.resolve())
        _check_readable(path, log)
        schema = pa.schema(field.remove_metadata() for field in pa.schema(log.schema().to_arrow()))
        check_schema(name, schema, settings)
        engine = QueryBuilder()
        # Files that are read side by side give their rows in another order each time.
        engine.execute("SET datafusion.execution.target_partitions = 1").read_all()
        batches = pa.RecordBatchReader.from_stream(engine.register("source", log).execute("SELECT * FROM source"))
        table = chunks.spool((batch.select(schema.names).cast(schema) for batch in batches), schema)
    except (DeltaError, pa.ArrowException, OSError) as error:  # their messages may quote values
        if feature := UNSUPPORTED.search(str(error)):
            raise _unreadable(path, f"it uses the feature {feature[1] or feature[2]}") from None
        raise _unreadable(path, "its log or a file is missing or damaged") from None
    table = field_metadata.put(table, PARTITIONS, Partitions(columns=tuple(log.metadata().partition_columns)))
    return field_metadata.put(table, FROM_DELTA)


def write_folder(table: pa.Table, folder: Path, partitions: Partitions) -> None:
    from deltalake import write_deltalake
    from deltalake.exceptions import DeltaError

    table = field_metadata.strip(spell_typed(table))
    columns = [name for name in partitions.columns if name in table.column_names][: table.num_columns - 1]
    rows = table.to_reader(chunks.piece_rows(table.num_columns))
    try:
        write_deltalake(folder.resolve(), rows, partition_by=columns or None)
    except DeltaError:
        raise TablekinError(f"{folder.name} cannot be written as a Delta Lake table. Add --format parquet.") from None


def problems(name: str, table: pa.Table, folder: Path) -> Iterator[str]:
    """What would stop `write_folder`."""
    if found := ESCAPE.search(str(folder.resolve())):
        yield f"Table {name!r}: Delta Lake cannot be written with {found[0]} in its path. Add --format parquet."
    for field in spell_typed(table[:0]).schema:  # a derived column may be of any type
        if pa.types.is_duration(field.type) or pa.types.is_time(field.type):
            yield f"Table {name!r}, column {field.name!r}: Delta Lake has no type {field.type}. Add --format parquet."


def _check_readable(path: Path, log: "DeltaTable") -> None:
    if any(map(ELSEWHERE.match, _addresses(log))):
        raise _unreadable(path, "its log names files on a server, as that of a shallow clone does")
    if '"type":"variant"' in log.schema().to_json():
        raise _unreadable(path, "it has a column of the type variant")


def _addresses(log: "DeltaTable") -> Iterator[str]:
    """Of the data files, and of the lists of their deleted rows."""
    files = pa.table(log.get_add_actions(flatten=True))
    for column in {"path", "deletion_vector.pathOrInlineDv"} & set(files.column_names):
        yield from files[column].drop_null().to_pylist()


def _unreadable(path: Path, fault: str) -> TablekinError:
    return TablekinError(
        f"The Delta Lake table {path.resolve().name} cannot be read: {fault}. "
        "Export it as Parquet, or leave it out with --exclude."
    )

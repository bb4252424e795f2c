"""Parquet files, and folders of them that make one table, with or without `column=value` partitions."""

import json
import logging
from collections.abc import Collection
from functools import partial
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from tablekin.errors import TablekinError
from tablekin.record import Record
from tablekin.storage.files import part_files
from tablekin.storage.files.exact_parquet import INT96_UNIT, open_parquet, parquet_batches, write_parquet
from tablekin.storage.formats import SUFFIXES
from tablekin.storage.names import listed
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.table_checks import MOST_TYPED_LEVELS, check_schema, too_deep
from tablekin.storage.value_formats import field_metadata, spell_typed
from tablekin.tables import chunks
from tablekin.tables.keys import cast

logger = logging.getLogger(__name__)

PARTITIONS = b"tablekin.partitions"
MOST_PARTITIONS = 100_000


class Partitions(Record):
    """The columns by which a table is split into `column=value` folders."""

    columns: tuple[str, ...]


def read(name: str, path: Path, settings: ReadSettings) -> pa.Table:
    try:
        table = _read_folder(name, path, settings) if path.is_dir() else _read_file(name, path, settings)
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, PermissionError):
            raise
        if "too deeply nested" in str(error):
            raise too_deep(path.name, MOST_TYPED_LEVELS) from None
        raise TablekinError(
            f"{path.name} cannot be read as Parquet: it is empty, cut short or damaged"
            f"{', or its files disagree about the columns' * path.is_dir()}. Export it again."
        ) from None
    # Other programs' notes may quote the data; those of pandas only name dtypes.
    notes = {key: value for key, value in (table.schema.metadata or {}).items() if key in (b"pandas", PARTITIONS)}
    if (described := table.schema.pandas_metadata) and described.get("attributes"):  # a DataFrame's `attrs`
        notes[b"pandas"] = json.dumps(described | {"attributes": {}}).encode()
    entry = {field_metadata.JSON: b"true"}
    fields = [f.with_metadata(entry) if isinstance(f.type, pa.JsonType) else f.remove_metadata() for f in table.schema]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields, notes))


def _read_file(name: str, path: Path, settings: ReadSettings) -> pa.Table:
    with open_parquet(path) as file:
        check_schema(name, file.schema_arrow, settings)
        return chunks.spool(parquet_batches(file), file.schema_arrow)


def _read_folder(name: str, folder: Path, settings: ReadSettings) -> pa.Table:
    import pyarrow.dataset as ds

    paths = data_files(folder)
    if others := sorted(str(path.relative_to(folder)) for path in set(part_files.data_files(folder)) - set(paths)):
        logger.warning("Table %r is read from its Parquet files. These are skipped: %s.", name, listed(others))
    format = ds.ParquetFileFormat(ds.ParquetReadOptions(coerce_int96_timestamp_unit=INT96_UNIT))
    dataset = partial(ds.dataset, list(map(str, paths)), format=format, partition_base_dir=str(folder))
    schemas = [part.physical_schema for part in dataset().get_fragments()]
    folders = (path.relative_to(folder).parent.parts for path in paths)
    levels = dict.fromkeys(tuple(unquote(part.partition("=")[0]) for part in each if "=" in part) for each in folders)
    if settings.strict:
        _check_alike(name, schemas, levels)
    stored = pa.unify_schemas(schemas, promote_options="permissive")
    keys = [key for key in dict.fromkeys(chain(*levels)) if key not in stored.names]
    # As text, so that `month=01` and `zip=00501` keep their zeros.
    fields = [pa.field(key, pa.string()) for key in keys]
    schema = pa.schema([*stored, *fields])
    check_schema(name, schema, settings)
    partitioning = ds.partitioning(pa.schema(fields), flavor="hive")
    reading = {
        "batch_size": chunks.piece_rows(len(schema)),
        "batch_readahead": 0,
        "use_threads": False,
        "fragment_scan_options": ds.ParquetFragmentScanOptions(use_buffered_stream=True, pre_buffer=False),
    }
    fragments = dataset(schema, partitioning=partitioning).get_fragments()
    table = chunks.spool((batch for part in fragments for batch in part.to_batches(schema, **reading)), schema)
    for key in () if settings.strict else keys:
        if all(text is None or _is_plain_integer(text) for text in table[key].unique().to_pylist()):
            table = table.set_column(table.column_names.index(key), key, cast(table[key], pa.int64()))
    return field_metadata.put(table, PARTITIONS, Partitions(columns=tuple(keys)))


def _check_alike(name: str, schemas: list[pa.Schema], levels: Collection[tuple[str, ...]]) -> None:
    """Otherwise one part could add a column to all the others, or change its type or the notes within a nested one."""
    first, *others = (pa.schema(field.remove_metadata() for field in schema) for schema in schemas)
    if len(levels) > 1 or not all(first.equals(other, check_metadata=True) for other in others):
        raise TablekinError(
            f"Table {name!r}: its Parquet files differ in their columns, types or partition columns, which --epsilon "
            "and read.strict do not allow. Export it again with one schema."
        )


def _is_plain_integer(text: str) -> bool:
    return text.removeprefix("-").isdecimal() and len(text) < 19 and str(int(text)) == text


def data_files(folder: Path) -> list[Path]:
    return [path for path in part_files.data_files(folder) if path.suffix.lower() in SUFFIXES["parquet"]]


def share_columns(files: list[Path]) -> bool:
    """Whether the first and the last are parts of one table. A damaged file is reported when it is read."""
    try:
        return bool(pq.read_schema(files[0]).names == pq.read_schema(files[-1]).names)
    except (pa.ArrowException, OSError):
        return True


def write(table: pa.Table, path: Path) -> None:
    write_parquet(field_metadata.strip(spell_typed(table)), path)


def write_folder(table: pa.Table, folder: Path, partitions: Partitions) -> None:
    import pyarrow.dataset as ds

    folder.mkdir()
    columns = [name for name in partitions.columns if name in table.column_names]
    if not len(table) or not columns:
        write(table, folder / "part-0.parquet")
        return
    ds.write_dataset(
        field_metadata.strip(spell_typed(table)),
        folder,
        format="parquet",
        partitioning=columns,
        partitioning_flavor="hive",
        max_partitions=MOST_PARTITIONS,
        max_open_files=200,
        preserve_order=True,
    )

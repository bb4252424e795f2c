"""A short way to call `prepare` in tests."""

import pyarrow as pa

from tablekin.ingest import IngestSettings, prepare, read_schema
from tablekin.storage.read_settings import ReadSettings


def prepared(tables, declared=None, from_source=None, **settings):
    """Tables may be mappings of columns; the two schemas are what stands under `tables:`."""
    raw = {name: pa.table(columns) for name, columns in tables.items()}
    schemas = (read_schema({"tables": each}) for each in (declared, from_source))
    return prepare(raw, *schemas, IngestSettings(**settings), ReadSettings())


def detected(tables, declared=None, from_source=None, **settings):
    return prepared(tables, declared, from_source, **settings)[1].tables


def links(table):
    return [(*key.columns, key.parent) for key in table.foreign_keys]

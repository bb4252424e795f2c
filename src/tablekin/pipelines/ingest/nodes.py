from typing import Any

import pyarrow as pa

from tablekin import ingest, storage
from tablekin.ingest.settings import IngestSettings
from tablekin.origin import Declarations
from tablekin.pipelines.grouping import by_table
from tablekin.storage.read_settings import ReadSettings


def read(name: str, table: Any, settings: ReadSettings) -> pa.Table:
    """The values as they are stored. An entry of the user's own catalog may give a DataFrame."""
    return table if isinstance(table, pa.Table) else storage.open_source({name: table}, settings).read(name)


def detect(declared: Declarations, settings: IngestSettings, reading: ReadSettings, *raw: pa.Table) -> list[Any]:
    """Completes the schema, verifies the keys and gives each column its type."""
    names = declared.origin.tables
    [tables] = by_table(names, *raw)
    typed, schema, profile = ingest.prepare(tables, declared.by_user, declared.by_source, settings, reading)
    return [declared.origin, schema, profile, *(typed[name] for name in names)]

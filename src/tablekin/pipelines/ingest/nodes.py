"""The nodes of the ingest stage."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa

from tablekin import ingest, storage
from tablekin.ingest.settings import IngestSettings
from tablekin.origin import Declarations, Origin
from tablekin.schema import Schema
from tablekin.storage.read_settings import ReadSettings
from tablekin.tables.keys import Database


def read(name: str, source: Callable[[str], pa.Table]) -> pa.Table:
    """One table of the source, with the values as they are stored."""
    return source(name)


def read_entry(name: str, rows: Any, settings: ReadSettings) -> pa.Table:
    """An entry of the user's own catalog, which gives an Arrow table or a DataFrame."""
    return rows if isinstance(rows, pa.Table) else storage.open_source({name: rows}, settings).read(name)


def detect(
    raw: Database, declared: Declarations, settings: IngestSettings, reading: ReadSettings
) -> tuple[Origin, Schema, ingest.Profile, Database]:
    """Completes the schema, verifies the keys and gives each column its type."""
    typed, schema, profile = ingest.prepare(raw, declared.by_user, declared.by_source, settings, reading)
    return declared.origin, schema, profile, typed

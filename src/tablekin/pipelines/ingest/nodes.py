"""The nodes of the ingest stage."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa

from tablekin import ingest, storage
from tablekin.ingest.settings import IngestSettings
from tablekin.origin import Declarations, Origin
from tablekin.schema import Schema, TableSchema
from tablekin.storage.read_settings import ReadSettings
from tablekin.tables.keys import Database


def read(name: str, source: Callable[[str], pa.Table]) -> pa.Table:
    """One table of the source, with the values as they are stored."""
    return source(name)


def read_entry(name: str, rows: Any, settings: ReadSettings) -> pa.Table:
    """An entry of the user's own catalog, which gives an Arrow table or a DataFrame."""
    return rows if isinstance(rows, pa.Table) else storage.open_source({name: rows}, settings).read(name)


def read_entry_strictly(name: str, rows: Any, settings: ReadSettings) -> pa.Table:
    return storage.open_source({name: rows}, settings.model_copy(update={"strict": True})).read(name)


def measure(
    raw: Database,
    declared: Declarations,
    epsilon: float,
    delta: float,
    owners: dict[str, str],
    settings: IngestSettings,
    reading: ReadSettings,
) -> tuple[Database, Schema]:
    """Spends the privacy budget, and gives proxy rows that later nodes take in place of the real ones."""
    from tablekin.differential.release import release  # OpenDP is slow to import

    return release(raw, declared, epsilon, delta, owners, settings, reading)


def detect_in_proxies(
    proxies: Database, said: Schema, declared: Declarations, reading: ReadSettings
) -> tuple[Origin, Schema, ingest.Profile, Database]:
    """As `detect`, with no key left to it."""
    by_user = Schema(tables={name: TableSchema(**dict(table)) for name, table in said.tables.items()})
    checks = Schema(tables={name: TableSchema(rules=table.checks) for name, table in said.tables.items()})
    typed, schema, profile = ingest.prepare(
        {name: proxies[name] for name in said.tables}, by_user, checks, IngestSettings(), reading
    )
    return declared.origin, schema.model_copy(update={"ledger": said.ledger}), profile, typed


def detect(
    raw: Database, declared: Declarations, settings: IngestSettings, reading: ReadSettings
) -> tuple[Origin, Schema, ingest.Profile, Database]:
    """Completes the schema, verifies the keys and gives each column its type."""
    typed, schema, profile = ingest.prepare(raw, declared.by_user, declared.by_source, settings, reading)
    return declared.origin, schema, profile, typed

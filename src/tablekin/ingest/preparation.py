"""From tables as they were read to typed tables with a complete, verified schema."""

from typing import Any

import pyarrow as pa

from tablekin.ingest.declarations import combine
from tablekin.ingest.profile import Profile, TableProfile
from tablekin.ingest.settings import IngestSettings
from tablekin.ingest.verification import verify_keys
from tablekin.keys import Database
from tablekin.schema import Kind, Schema


def prepare(
    raw: Database, declared: Schema, from_source: Schema, settings: IngestSettings, read: Any
) -> tuple[Database, Schema, Profile]:
    from tablekin import spelling

    raw = {name: table for name, table in raw.items() if settings.wants(name)}
    said = combine(raw, declared, from_source, settings)
    typed = {name: spelling.parse(name, table, said[name].columns, read) for name, table in raw.items()}
    tables = {}
    for name, table in said.items():
        keys = [
            key.model_copy(update={"parent_columns": key.parent_columns or said[key.parent].primary_key})
            for key in table.foreign_keys
        ]
        kinds = {field.name: table.columns.get(field.name) or _kind(field.type) for field in typed[name].schema}
        update = {"foreign_keys": tuple(keys), "columns": kinds, "subject": table.subject or name}
        tables[name] = table.model_copy(update=update)
    schema = Schema(tables=tables)
    typed = verify_keys(typed, schema, settings.drop_invalid_rows)
    return typed, schema, Profile(tables={name: TableProfile(rows=len(table)) for name, table in typed.items()})


def _kind(of: pa.DataType) -> Kind:
    if pa.types.is_boolean(of):
        return "boolean"
    if pa.types.is_date(of) or pa.types.is_timestamp(of):
        return "datetime"
    if pa.types.is_integer(of) or pa.types.is_floating(of) or pa.types.is_decimal(of) or pa.types.is_temporal(of):
        return "numerical"
    return "categorical"

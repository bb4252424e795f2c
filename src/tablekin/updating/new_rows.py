"""The new rows, selected and typed as the old ones were."""

import logging
from typing import Any

import pyarrow as pa

from tablekin import ingest
from tablekin.errors import TablekinError
from tablekin.ingest.integrity.orphans import own_columns
from tablekin.ingest.schema_file.declarations import with_settings
from tablekin.ingest.settings import UNNAMED
from tablekin.kinds import Kind
from tablekin.schema import Schema, TableSchema
from tablekin.storage.read_settings import ReadSettings
from tablekin.tables.keys import Database, cast, plain

logger = logging.getLogger(__name__)

FIXED = ("primary_key", "entity", "sort_by", "synthesize", "protect", "subject", "subject_keys", "drop", "derive")


def updated_schema(old: Schema, declared: Schema, settings: ingest.IngestSettings, tables: Database) -> Schema:
    """The model's schema, with the filters and rules that are declared now, and without the keys that no longer are."""
    said = with_settings(declared, settings, tables).tables
    return Schema(
        tables={name: _updated(name, each, said.get(name, TableSchema())) for name, each in old.tables.items()}
    )


def read_new_rows(
    raw: Database, old: Database, schema: Schema, settings: ingest.IngestSettings, read: ReadSettings
) -> Database:
    """Every table, and an empty one where the source has none."""
    tables = {name: _known_columns(name, raw[name], schema) if name in raw else old[name][:0] for name in old}
    # A table that the source lacks has nothing to filter or to derive from.
    nothing: dict[str, object] = {"where": (), "derive": {}, "drop": ()}
    idle = {name: schema.tables[name].model_copy(update=nothing) for name in old if name not in raw}
    fractions = [settings.fraction.get(UNNAMED), *(each.fraction for each in schema.tables.values())]
    settings = settings.model_copy(update={"holdout_fraction": next(filter(None, fractions), None)})
    try:
        tables = ingest.select_holdout(tables, old, Schema(tables=schema.tables | idle), settings, read)
    except TablekinError as error:  # new rows are selected as a holdout is, and its errors say so
        raise TablekinError(str(error).replace("he holdout", "he new source")) from None
    if not any(map(len, tables.values())):
        raise TablekinError("The new source has no rows, so there is nothing to update the model with.")
    return tables


def in_common_types(name: str, old: pa.Table, new: pa.Table, about: TableSchema) -> tuple[pa.Table, pa.Table]:
    """A column keeps its type and spelling, unless the new values need a wider one."""
    for field in (field for field in new.schema if field.name not in old.column_names):
        old = old.append_column(field, pa.nulls(len(old), field.type))  # drawn rows lack a dropped subject key
    fields = []
    for field in old.schema:
        other = new.schema.field(field.name)
        if other.type != field.type and new[field.name].null_count < len(new):
            field = other.with_type(_wider(name, old[field.name], new[field.name], field.name, about))
        fields.append(
            field.with_nullable(field.nullable or new[field.name].null_count + old[field.name].null_count > 0)
        )
    schema = pa.schema(fields, old.schema.metadata)
    return _cast_to(old, schema), _cast_to(new, schema)


def _known_columns(name: str, table: pa.Table, schema: Schema) -> pa.Table:
    about = schema.tables[name]
    if further := [column for column in table.column_names if column not in (*about.columns, *about.drop)]:
        logger.warning("Table %r: the model lacks the columns %s, which are left out.", name, further)
    return table.drop_columns(further)


def _updated(name: str, old: TableSchema, said: TableSchema) -> TableSchema:
    given = said.model_fields_set
    differing = [key for key in FIXED if key in given and getattr(said, key) != getattr(old, key)]
    differing += ["columns"] * any(old.columns.get(column, kind) != kind for column, kind in said.columns.items())
    links = {(key.parent, key.columns) for key in old.foreign_keys}
    differing += ["foreign_keys"] * any((key.parent, key.columns) not in links for key in said.foreign_keys)
    changed: dict[str, Any] = {"where": tuple(dict.fromkeys(old.where + said.where)), "fraction": said.fraction}
    for key in given & {"unique", "distinct"}:
        changed[key] = tuple(columns for columns in getattr(old, key) if columns in getattr(said, key))
        differing += [key] * (len(changed[key]) < len(getattr(said, key)))
    if "keep_invalid_rows" in given:
        changed["keep_invalid_rows"] = said.keep_invalid_rows
    lax = {(key.parent, key.columns) for key in said.foreign_keys if not key.enforced}
    changed["foreign_keys"] = tuple(
        key.model_copy(update={"enforced": False})
        if (key.parent, key.columns) in lax and own_columns(old, key)
        else key
        for key in old.foreign_keys
    )
    if "rules" in given:
        changed["rules"] = tuple(dict.fromkeys(said.rules + old.checks))
    changed["ignore_rules"] = tuple(dict.fromkeys(old.ignore_rules + said.ignore_rules))
    if differing:
        logger.warning("Table %r keeps the model's %s. To change that, fit again.", name, ", ".join(differing))
    return old.model_copy(update=changed)


def _wider(table: str, old: pa.ChunkedArray, new: pa.ChunkedArray, name: str, about: TableSchema) -> pa.DataType:
    both = [pa.schema({name: plain(column[:0]).type}) for column in (old, new)]
    try:
        return pa.unify_schemas(both, promote_options="permissive").field(0).type
    except pa.ArrowException:
        if about.columns[name] == Kind.CATEGORICAL or not about.columns[name].is_learned:
            return pa.string()
        raise TablekinError(
            f"Table {table!r}, column {name!r} holds {new.type} in the new rows and {old.type} in the model. "
            "Convert it, or fit again."
        ) from None


def _cast_to(table: pa.Table, schema: pa.Schema) -> pa.Table:
    columns = []
    for field in schema:
        column = table[field.name]
        if column.type != field.type:
            is_empty = column.null_count == len(column)
            column = pa.nulls(len(column), field.type) if is_empty else cast(plain(column), field.type)
        columns.append(column)
    return pa.Table.from_arrays(columns, schema=schema)

"""What becomes of rows that break a key. Only a key that the user declared stops the run; other rows are learned."""

import logging

from tablekin.ingest.integrity.orphans import own_columns
from tablekin.ingest.integrity.reassignment import reassign_orphans
from tablekin.ingest.integrity.verification import describe_faults, verify_keys, without_invalid_rows
from tablekin.schema import ForeignKey, Schema, TableSchema
from tablekin.tables.keys import Database, Masks, orphans

logger = logging.getLogger(__name__)

FEW_ORPHANS = 0.05  # more rows than this share are not invalid, even to one who asks to drop those
REASSIGNMENT_PASSES = 3  # a new parent under one key may not suit another that shares its columns


def strict_keys(schema: Schema, from_source: Schema) -> Schema:
    """The keys that were neither guessed nor declared by the source database."""
    tables = {}
    for name, table in schema.tables.items():
        lenient = {*table.guessed, *from_source.tables.get(name, TableSchema()).named_keys()}
        tables[name] = TableSchema() if table.keep_invalid_rows else table.without_keys(lenient)
    return Schema(tables=tables)


def settle_invalid_rows(
    tables: Database, schema: Schema, from_source: Schema, selected: Masks, drop: bool
) -> tuple[Database, Schema]:
    """Tables that meet the schema, which now says what it allows them. Printed, it gives the same tables again."""
    dropping = {name for name, table in schema.tables.items() if drop or table.drop_invalid_rows}
    strict = strict_keys(schema, from_source).tables
    verify_keys(tables, Schema(tables={name: strict[name] for name in strict if name not in dropping}), selected)
    settled, guessed, declared = {}, [], []
    for name, table in schema.tables.items():
        settled[name] = table
        if faults := describe_faults(name, tables, table, selected):
            settled[name] = _allowing(name, table, tables, selected, name in dropping)
            if name not in dropping and not table.keep_invalid_rows:
                of_source = describe_faults(name, tables, table.without_keys(set(table.guessed)), selected)
                declared += of_source
                guessed += [fault for fault in faults if fault not in of_source]
    repaired = _with_orphans_reassigned(tables, Schema(tables=settled))
    for name in (name for name in tables if repaired[name] is not tables[name]):  # its rows followed a reassigned one
        settled[name] = _allowing(name, settled[name], repaired, selected, name in dropping)
    schema = Schema(tables=settled)
    _warn(guessed, "Some rows break keys that were guessed. They are learned, and orphans come back as orphans")
    _warn(declared, "Some rows break the source's own keys. They are learned, and the output keeps those keys")
    kept, faults = without_invalid_rows(repaired, schema, selected)
    for fault in faults:
        logger.warning("Dropped from %s.", fault)
    return kept, schema


def _allowing(name: str, table: TableSchema, tables: Database, selected: Masks, drop: bool) -> TableSchema:
    def has_orphans_to_learn(key: ForeignKey) -> bool:
        if ("foreign_keys", key.columns) not in table.guessed or not own_columns(table, key):
            return False
        return orphans(tables[name], tables[key.parent], key).mean() > FEW_ORPHANS * drop

    keys = [
        key.model_copy(update={"enforced": False}) if has_orphans_to_learn(key) else key for key in table.foreign_keys
    ]
    table = table.model_copy(update={"foreign_keys": tuple(keys)})
    if table.keep_invalid_rows or not describe_faults(name, tables, table, selected):
        return table
    return table.model_copy(update={"drop_invalid_rows" if drop else "keep_invalid_rows": True})


def _with_orphans_reassigned(tables: Database, schema: Schema) -> Database:
    for _ in range(REASSIGNMENT_PASSES):
        for name, table in schema.tables.items():
            for key in (key for key in table.foreign_keys if key.enforced and table.keep_invalid_rows):
                tables = reassign_orphans(tables, schema, name, key)
    return tables


def _warn(faults: list[str], lead: str) -> None:
    if faults:
        logger.warning("%s: %s.", lead, "; ".join(faults))

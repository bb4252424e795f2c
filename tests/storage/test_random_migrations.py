"""Whole runs on random databases with a history. The server's own catalog and queries judge the output.

`MIGRATED_SCHEMAS=250 pytest tests/storage/test_random_migrations.py` tries that many on each server.
"""

import os
import re

import pytest
from storage.random_migrations import History
from storage_steps import sql

TABLES = "NOT c.relispartition AND c.oid >= 16384"
POSTGRESQL_CATALOG = [
    f"""SELECT c.oid::regclass::text, attname, format_type(atttypid, atttypmod), attnotnull, attidentity, attgenerated,
        attcollation::regcollation::text, pg_get_expr(adbin, adrelid)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (c.oid, attnum)
        WHERE relkind IN ('r', 'p') AND attnum > 0 AND NOT attisdropped AND {TABLES}""",
    f"""SELECT DISTINCT c.oid::regclass::text, pg_get_constraintdef(k.oid) FROM pg_constraint k
        JOIN pg_class c ON c.oid = coalesce(pg_partition_root(conrelid), conrelid) WHERE {TABLES} AND contype <> 'n'""",
    f"""SELECT replace(pg_get_indexdef(indexrelid), ' ONLY ', ' ') FROM pg_index JOIN pg_class c ON c.oid = indrelid
        WHERE relkind IN ('r', 'p') AND {TABLES}""",
    f"""SELECT inhrelid::regclass::text, inhparent::regclass::text FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid
        WHERE {TABLES}""",
]


def catalog(location, history):
    if history.is_postgresql:
        return [sorted(sql(location, query), key=repr) for query in POSTGRESQL_CATALOG]
    statements = [sql(location, f"SHOW CREATE TABLE {table}")[0][1] for table in history.tables]
    return [re.sub(r"(?s) AUTO_INCREMENT=\d+|\s+PARTITION BY.*", "", statement) for statement in statements]


@pytest.mark.parametrize("seed", range(int(os.environ.get("MIGRATED_SCHEMAS", 3))))
@pytest.mark.parametrize("dialect", ["postgresql", "mysql"])
def test_the_output_has_the_sources_schema_and_valid_keys(made, new_database, tablekin_command, dialect, seed):
    history = History(dialect, seed)
    source, output = made(dialect, *history.statements), new_database(dialect)
    tablekin_command("run", source, "--output", output, "--seed", seed, "--params", "training.steps=3")
    assert catalog(output, history) == catalog(source, history)
    for table in history.tables:
        only = "ONLY " * (history.is_postgresql and not table.size)
        assert sql(output, f"SELECT count(*) FROM {only}{table}")[0][0] == pytest.approx(table.size, rel=0.2)
        for link in table.links:
            parent = f'SELECT 1 FROM {link.parent} p WHERE p."{link.parent.key_column}" = c.{link.column}'
            orphans = f"SELECT count(*) FROM {table} c WHERE {link.column} IS NOT NULL AND NOT EXISTS ({parent})"
            assert sql(output, orphans) == [(0,)]

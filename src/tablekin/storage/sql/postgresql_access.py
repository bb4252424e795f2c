"""What a PostgreSQL user cannot read or write, told from the catalog before anything is tried."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tablekin.storage.sql.backend import firing
from tablekin.storage.sql.definition import Definition

if TYPE_CHECKING:
    from tablekin.storage.sql.postgresql import PostgreSQL

RIGHTS = """
SELECT has_schema_privilege(relnamespace, 'USAGE'), row_security_active(c.oid),
       ARRAY(SELECT each FROM unnest(ARRAY['SELECT', 'INSERT', 'TRUNCATE']) each
             WHERE NOT has_table_privilege(c.oid, each))
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE (nspname, relname) = (%s, %s)"""
# The bits of `tgtype`.
ON_INSERT, ON_TRUNCATE = 4, 32
TRIGGERS = """
SELECT DISTINCT ON (tgname) tgname, quote_ident(tgname), tgrelid::regclass::text FROM pg_trigger
WHERE tgrelid = ANY(ARRAY(SELECT relid FROM pg_partition_tree(%(table)s::regclass)) || %(table)s::regclass)
AND NOT tgisinternal AND tgtype & %(events)s::int <> 0
AND tgenabled IN ('A', CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END)
ORDER BY tgname, tgrelid"""
MAY_CREATE = """
SELECT coalesce((SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = %s),
                has_database_privilege(current_database(), 'CREATE'))"""


def why_unreadable(database: "PostgreSQL", name: str) -> str | None:
    ((has_schema, is_filtered, lacking),) = database.run(RIGHTS, database.names.place(name))
    if not has_schema:
        return f"this user may not use its schema. Grant it USAGE on {database.names.place(name)[0]!r}"
    if "SELECT" in lacking:
        return "this user may not read it (permission denied). Grant it SELECT"
    if is_filtered:
        return "row security hides rows from this user. Connect as the table's owner, or as a role with BYPASSRLS"
    return None


def why_not_creatable(database: "PostgreSQL", name: str) -> str | None:
    schema, _ = database.names.place(name)
    if database.run(MAY_CREATE, [schema])[0][0]:
        return None
    return f"This user may not create tables in the schema {schema!r}. Grant it CREATE there."


def obstacles(database: "PostgreSQL", old: Definition, emptying: bool) -> Iterator[str]:
    name = old.name
    ((_, _, lacking),) = database.run(RIGHTS, database.names.place(name))
    for right in lacking:
        if right == "INSERT" or (right == "TRUNCATE" and emptying):
            yield f"Table {name!r}: this user lacks the {right} privilege. Grant it."
    events = {"table": database.table(name), "events": ON_INSERT | ON_TRUNCATE * emptying}
    for trigger, quoted, table in database.run(TRIGGERS, events):
        yield firing(name, trigger, f"Switch it off for the run: ALTER TABLE {table} DISABLE TRIGGER {quoted}.")
    for column in old.columns:
        if column.sequence and not database.run("SELECT has_sequence_privilege(%s, 'UPDATE')", [column.sequence])[0][0]:
            yield (
                f"Table {name!r}, column {column.name!r}: this user may not move the sequence {column.sequence} past "
                "the new keys. Grant it UPDATE on the sequence."
            )

"""What a PostgreSQL database has beside its tables, as the server itself prints it."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from tablekin.storage.sql.ddl_guard import NAME
from tablekin.storage.sql.namespaces import Namespaces
from tablekin.storage.sql.objects import NAMED, SqlObject
from tablekin.storage.sql.postgresql_catalog import SEQUENCE_OPTIONS
from tablekin.storage.sql.postgresql_queries import OF_EXTENSION

# Each row has the kind, the schema, the table if any, the name and the SQL.
OBJECTS = f"""
WITH relations AS (
    SELECT c.oid, c.relkind, c.reloptions, nspname::text, relname::text
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = ANY(%(schemas)s) AND NOT relispartition AND NOT {OF_EXTENSION.format("c")}
), routines AS (
    SELECT p.oid, prokind, nspname::text, proname::text FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE nspname = ANY(%(schemas)s) AND NOT {OF_EXTENSION.format("p")}
    AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (p.tableoid, p.oid, 'i'))
), found(place, id, kind, schema, owner, name, sql) AS (
    SELECT 1, e.oid, 'extension', '', NULL, extname::text, concat('CREATE EXTENSION ', quote_ident(extname),
        CASE WHEN nspname <> ALL(current_schemas(true)) THEN ' SCHEMA ' || quote_ident(nspname) END)
    FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace WHERE extname <> 'plpgsql'
    UNION ALL
    SELECT 2, oid, 'sequence', nspname, NULL, relname, concat('AS ', seqtypid::regtype, ' ', {SEQUENCE_OPTIONS})
    FROM relations JOIN pg_sequence ON seqrelid = oid WHERE NOT EXISTS (
        SELECT FROM pg_depend WHERE (classid, objid) = ('pg_class'::regclass, oid) AND deptype IN ('a', 'i')
        OR (classid, refobjid) = ('pg_attrdef'::regclass, oid))
    UNION ALL
    SELECT 3, oid, CASE prokind WHEN 'p' THEN 'procedure' WHEN 'a' THEN 'aggregate' ELSE 'function' END, nspname, NULL,
        proname, CASE WHEN prokind = 'a' THEN '' ELSE pg_get_functiondef(oid) END FROM routines
    UNION ALL
    SELECT 4, oid, CASE relkind WHEN 'v' THEN 'view' ELSE 'materialized view' END, nspname, NULL, relname,
        concat('WITH (' || array_to_string(reloptions, ', ') || ') ', 'AS', rtrim(pg_get_viewdef(oid), ';'))
    FROM relations WHERE relkind IN ('v', 'm')
    UNION ALL
    SELECT 5, indexrelid, 'index', nspname, relname, indexrelid::regclass::text, pg_get_indexdef(indexrelid, 0, true)
    FROM relations JOIN pg_index ON indrelid = oid WHERE relkind = 'm'
    UNION ALL
    SELECT 6, d.oid, 'default', nspname, relname, attname::text, concat('ALTER TABLE ', adrelid::regclass,
        ' ALTER ', quote_ident(attname), ' SET DEFAULT ', pg_get_expr(adbin, adrelid))
    FROM relations r JOIN pg_attrdef d ON adrelid = r.oid JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
    WHERE attgenerated = '' AND EXISTS (
        SELECT FROM pg_depend JOIN routines p ON p.oid = refobjid WHERE (classid, objid) = (d.tableoid, d.oid))
    UNION ALL
    SELECT 7, t.oid, 'trigger', nspname, relname, tgname::text, pg_get_triggerdef(t.oid, true)
    FROM relations r JOIN pg_trigger t ON tgrelid = r.oid WHERE NOT tgisinternal AND tgenabled IN ('O', 'A')
    UNION ALL
    SELECT 8, oid, 'comment', nspname, relname, coalesce(attname::text, ''), description
    FROM relations JOIN pg_description ON (classoid, objoid) = ('pg_class'::regclass, oid)
    LEFT JOIN pg_attribute ON (attrelid, attnum) = (oid, objsubid) WHERE relkind IN ('r', 'p', 'v', 'm')
    UNION ALL
    SELECT 9, objoid, 'remark', '', NULL, target, concat('COMMENT ON ', target, ' IS ', quote_literal(description))
    FROM pg_description JOIN (
        SELECT 'pg_proc'::regclass, oid, 'ROUTINE ' || oid::regprocedure FROM routines
        UNION ALL SELECT 'pg_class'::regclass, oid, 'INDEX ' || oid::regclass FROM relations WHERE relkind = 'i'
        UNION ALL SELECT t.tableoid, t.oid, concat('TRIGGER ', quote_ident(tgname), ' ON ', tgrelid::regclass)
            FROM pg_trigger t JOIN relations r ON r.oid = tgrelid
        UNION ALL SELECT c.tableoid, c.oid, concat('CONSTRAINT ', quote_ident(conname), ' ON ', conrelid::regclass)
            FROM pg_constraint c JOIN relations r ON r.oid = conrelid
    ) targets(catalog, id, target) ON (catalog, id) = (classoid, objoid))
SELECT kind, schema, owner, name, sql FROM found ORDER BY place, id, name"""
OTHER_NAMES = """
SELECT lower(relname) FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND pg_table_is_visible(oid)
UNION SELECT lower(nspname) || '.' FROM pg_namespace"""
ROUTINE_HEAD = re.compile(rf"CREATE OR REPLACE \w+ {NAME}\.{NAME}")


def objects(run: Callable[..., list[Any]], schemas: list[str], names: Namespaces) -> Iterator[SqlObject]:
    for kind, schema, table, name, sql in run(OBJECTS, {"schemas": schemas}):
        is_qualified = kind in NAMED and names.name(schema, name) != name
        yield SqlObject(
            kind=kind,
            name=name,
            namespace=schema if is_qualified else None,
            table=table and names.name(schema, table),
            sql=sql[head.end() :].rstrip() if kind in NAMED and (head := ROUTINE_HEAD.match(sql)) else sql,
        )

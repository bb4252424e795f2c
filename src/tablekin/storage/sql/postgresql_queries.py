"""What is asked of a PostgreSQL server about its schemas, its tables and the rights of the user."""

OF_EXTENSION = "EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ({0}.tableoid, {0}.oid, 'e'))"
SCHEMAS = f"""
SELECT nspname, has_schema_privilege(oid, 'USAGE') FROM pg_namespace n
WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' AND NOT {OF_EXTENSION.format("n")}"""
TABLES = f"""
SELECT nspname, relname, CASE WHEN EXISTS (
    SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) THEN relkind ELSE '0' END
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'f') AND NOT relispartition AND NOT {OF_EXTENSION.format("c")} ORDER BY c.oid"""
HEIRS = """
WITH RECURSIVE heirs(oid) AS (
    SELECT inhrelid FROM pg_inherits JOIN pg_class ON oid = inhparent WHERE inhparent = %s::regclass AND relkind = 'r'
    UNION SELECT inhrelid FROM pg_inherits JOIN heirs ON inhparent = oid)
SELECT heirs.oid, ARRAY[nspname, relname]::text[] FROM heirs JOIN pg_class USING (oid)
JOIN pg_namespace n ON n.oid = relnamespace"""
LINKS_TO = """
SELECT conrelid::regclass::text, quote_ident(conname), pg_get_constraintdef(c.oid), pg_has_role(relowner, 'USAGE'),
       conrelid = ANY(%(kept)s::regclass[]) AND confrelid = ANY(%(kept)s::regclass[]),
       conrelid = ANY(%(gone)s::regclass[])
FROM pg_constraint c JOIN pg_class t ON t.oid = conrelid
WHERE contype = 'f' AND conparentid = 0 AND confrelid = ANY(%(kept)s::regclass[] || %(gone)s::regclass[])"""
SERVER = """
SELECT has_function_privilege('pg_control_system()', 'EXECUTE'), oid, datname
FROM pg_database WHERE datname = current_database()"""
ADVANCE = """
SELECT setval(seqrelid, least(greatest(last, seqmin), seqmax)::bigint) FROM pg_sequence,
LATERAL (SELECT CASE WHEN seqincrement > 0 THEN %(most)s ELSE %(least)s END::numeric) ends(last)
WHERE seqrelid = %(sequence)s::regclass AND sign(seqincrement) * (last - coalesce(
    CASE WHEN has_sequence_privilege(seqrelid, 'SELECT, USAGE') THEN pg_sequence_last_value(seqrelid) END,
    seqstart::numeric - seqincrement)) > 0"""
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
OWN_SEQUENCE = "SELECT pg_get_serial_sequence(%s, %s)"
MAY_ADVANCE = "SELECT has_sequence_privilege(%s, 'UPDATE')"
MAY_CREATE = """
SELECT coalesce((SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = %s),
                has_database_privilege(current_database(), 'CREATE'))"""

"""What a MySQL or MariaDB database has beside its tables, as the server itself prints it, less who defined it."""

import re
from collections.abc import Iterator

from tablekin.storage.sql.backend import Backend
from tablekin.storage.sql.lexer import BACKTICKED, DOUBLE_QUOTED
from tablekin.storage.sql.objects import SqlObject

ROUTINES = """SELECT lower(routine_type), routine_name FROM information_schema.routines
WHERE routine_schema = DATABASE() AND routine_type IN ('FUNCTION', 'PROCEDURE') ORDER BY 1, 2"""
TRIGGERS = """SELECT trigger_name, event_object_table, action_timing, event_manipulation, action_statement, sql_mode
FROM information_schema.triggers WHERE trigger_schema = DATABASE() ORDER BY event_object_table, action_order, 1"""
OTHER_NAMES = """SELECT lower(table_name) FROM information_schema.tables WHERE table_schema = DATABASE()
UNION SELECT lower(routine_name) FROM information_schema.routines WHERE routine_schema = DATABASE()
UNION SELECT concat(lower(schema_name), '.') FROM information_schema.schemata"""
NAME = rf"(?:{BACKTICKED}|{DOUBLE_QUOTED}|\w+)"
HEAD = re.compile(rf"CREATE\b(?:{BACKTICKED}|[^`])*? (?:VIEW|FUNCTION|PROCEDURE) (?:{NAME}\.)?{NAME}")


def objects(database: Backend, name: str) -> Iterator[SqlObject]:
    """`name` is the database's. It is cut out of the SQL, or a copy on the same server would change the source."""
    relations, routines = database.run("SHOW FULL TABLES"), database.run(ROUTINES)
    own = "|".join(re.escape(each) for each in (*(row[0] for row in relations), *(row[1] for row in routines)))
    prefix = re.compile(rf"""(?<![\w.`"])([`"]?){re.escape(name)}\1\s*\.\s*(?=[`"]?(?:{own})\b)""")
    for kind, title in (*routines, *(("view", title) for title, kind in relations if kind == "VIEW")):
        try:
            (row,) = database.run(f"SHOW CREATE {kind} {database.quote(title)}")
        except database.errors:  # this user may not see it
            row = (None,) * 3
        mode, sql = (None, row[1]) if kind == "view" else row[1:3]
        body = sql[head.end() :].strip() if (head := HEAD.match(sql or "")) else ""
        yield SqlObject(kind=kind, name=title, sql=prefix.sub("", body), mode=mode)
    for title, table, timing, event, body, mode in database.run(TRIGGERS):
        start = f"CREATE TRIGGER {database.quote(title)} {timing} {event} ON {database.quote(table)} FOR EACH ROW"
        sql = f"{start} {prefix.sub('', body)}" if body else ""
        yield SqlObject(kind="trigger", name=title, table=table, sql=sql, mode=mode)

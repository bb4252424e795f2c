"""A script for the `sqlite3` program."""

import math
import re

from tablekin.storage.sql.backend import Backend
from tablekin.storage.sql.objects import SqlObject
from tablekin.storage.sql.scripts import Script
from tablekin.storage.sql.sqlite import SQLite

# The program would end a text at a zero byte, and drop a carriage return at the end of a line.
UNWRITABLE = re.compile(r"[\x00\r]")


class SQLiteScript(Script, SQLite):
    """SQLite's statements. A CHECK is not tested on these rows, as a script cannot leave one out that they break."""

    opening = ("PRAGMA foreign_keys = OFF", "PRAGMA ignore_check_constraints = ON", "BEGIN")
    closing = ("COMMIT", "PRAGMA ignore_check_constraints = OFF")

    def functions_with_effects(self) -> tuple[str, ...]:
        """Those that the program adds."""
        return "writefile", "readfile", "edit", "load_extension"

    def make(self, each: SqlObject, statement: str) -> bool:
        return Backend.make(self, each, statement)

    def insert(self, target: str, rows: list[tuple]) -> None:
        self.write_rows(f"INSERT INTO {target}", (", ".join(map(self._value, row)) for row in rows))

    def _value(self, value: object) -> str:
        match value:
            case str() if UNWRITABLE.search(value):
                return f"CAST({self._value(value.encode())} AS TEXT)"
            case str():
                return self.literal(value)
            case bytes():
                return f"X'{value.hex()}'"
            case int():
                return str(int(value))
            case float() if not math.isnan(value):
                return repr(value).replace("inf", "9e999")
        return "NULL"

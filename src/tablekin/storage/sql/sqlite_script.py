"""A script for the `sqlite3` program."""

import math
import re

from tablekin.storage.sql.backend import Backend
from tablekin.storage.sql.objects import SqlObject
from tablekin.storage.sql.scripts import Script
from tablekin.storage.sql.sqlite import SQLite

# The program would end a text at a zero byte, and drop a carriage return at the end of a line.
UNWRITABLE = re.compile(r"[\x00\r]")
INFINITIES: dict[object, str] = {math.inf: "9e999", -math.inf: "-9e999"}


class SQLiteScript(Script, SQLite):
    """SQLite's statements. A CHECK is not tested on these rows, as a script cannot leave one out that they break."""

    opening = ("PRAGMA foreign_keys = OFF", "PRAGMA ignore_check_constraints = ON", "BEGIN")
    closing = ("COMMIT", "PRAGMA ignore_check_constraints = OFF")

    def functions_with_effects(self) -> tuple[str, ...]:
        """Those that the program adds."""
        return "writefile", "readfile", "edit", "load_extension"

    def make(self, each: SqlObject, statement: str) -> bool:
        return Backend.make(self, each, statement)

    def written(self, value: object) -> str:
        if isinstance(value, str) and UNWRITABLE.search(value):
            return f"CAST({self.written(value.encode())} AS TEXT)"
        return INFINITIES.get(value) or super().written(value)

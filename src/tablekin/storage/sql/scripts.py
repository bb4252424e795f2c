"""Backends that write their statements to a script, where the others would send them to an empty database."""

import math
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, TextIO

import pyarrow as pa

from tablekin.storage.sql.backend import Backend
from tablekin.storage.sql.definition import Definition, SqlColumn
from tablekin.storage.sql.objects import SqlObject

STATEMENT_CHARACTERS = 500_000  # well within the packet that a MySQL server takes by default


class Script(Backend):
    """What all dialects share. It comes before the dialect's own backend among a class's bases."""

    can_try = False
    opening: ClassVar[tuple[str, ...]]
    closing: ClassVar[tuple[str, ...]]

    def __init__(self, file: TextIO) -> None:
        Backend.__init__(self, None)
        self.file = file
        self._created: dict[str, Definition] = {}

    def run(self, sql: str, parameters: Sequence[Any] | None = None) -> list[Any]:
        self.file.write(f"{sql};\n")
        return []

    def write_rows(self, start: str, rows: Iterable[str]) -> None:
        """In INSERT statements of many rows each."""
        batch: list[str] = []
        size = 0
        for row in rows:
            batch.append(f"({row})")
            if (size := size + len(row)) > STATEMENT_CHARACTERS:
                self.run(f"{start} VALUES\n" + ",\n".join(batch))
                batch, size = [], 0
        if batch:
            self.run(f"{start} VALUES\n" + ",\n".join(batch))

    def insert(self, target: str, rows: list[tuple]) -> None:
        self.write_rows(f"INSERT INTO {target}", (", ".join(map(self.written, row)) for row in rows))

    def written(self, value: object) -> str:
        """A value that the driver would be given, as SQL."""
        match value:
            case str():
                return self.literal(value)
            case bytes():
                return f"X'{value.hex()}'"
            case int():
                return str(int(value))
            case float() if math.isfinite(value):
                return repr(value)
        return "NULL"

    def existing(self, names: Iterable[str]) -> dict[str, str]:
        return {}

    def objects(self) -> list[SqlObject]:
        return []

    def other_names(self) -> set[str]:
        return {"information_schema.", "mysql.", "performance_schema.", "sys."}

    def has_rows(self, name: str, condition: str = "TRUE") -> bool:
        return False

    def why_not_creatable(self, name: str) -> str | None:
        return None

    def why_not_clearable(self, emptied: Sequence[Definition], dropped: Sequence[Definition]) -> Any:
        return iter(())

    def clear(self, emptied: Sequence[Definition], dropped: Sequence[Definition]) -> None:
        """Nothing is there."""

    def recovering(self) -> AbstractContextManager[object]:
        return nullcontext()

    def adding_objects(self) -> Any:
        return nullcontext()

    def accepts(self, definition: Definition) -> bool:
        return bool(self.probe_sql(definition))

    def reads(self, column: SqlColumn, values: pa.ChunkedArray) -> bool:
        return True

    def create(self, definition: Definition) -> None:
        self._create(definition)
        self._created[definition.name] = definition

    def _create(self, definition: Definition) -> None:
        Backend.create(self, definition)

    def describe(self, name: str) -> Definition:
        return self._created[name]

    def finish(self, created: Sequence[Definition], filled: Sequence[Definition]) -> None:
        """Counters follow the rows by themselves."""

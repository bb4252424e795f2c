"""A destination that is a file of SQL, which makes and fills the tables in an empty database."""

import io
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TextIO

from tablekin.schema import Schema
from tablekin.storage.destination import OneFileDestination, refuse, staged_output
from tablekin.storage.sql.backend import BACKENDS, backend_for
from tablekin.storage.sql.destination import Code, carried
from tablekin.storage.sql.scripts import Script
from tablekin.storage.sql.target_tables import candidate_targets
from tablekin.storage.sql.writer import DatabaseWriter
from tablekin.tables import chunks
from tablekin.tables.keys import Database


class DumpDestination(OneFileDestination):
    """The statements that a write to an empty database of this dialect would run."""

    def __init__(self, format: str, path: Path, overwrite: bool, code: Code) -> None:
        super().__init__(path, overwrite)
        backend_for(format)  # which says if the driver is missing
        self.format, self._code = format, code
        self._script = getattr(import_module(f"{__package__}.{format}_script"), f"{BACKENDS[format]}Script")

    def problems(self, preview: Database, rows: Mapping[str, int], schema: Schema) -> list[str]:
        return self._writer(self._script(io.StringIO()), preview, schema).create(clearing=False)

    def write(self, tables: Database, schema: Schema) -> None:
        self.check(tables)
        with staged_output(self._path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            writer = self._write(file, tables, schema)
        writer.report()

    def _write(self, file: TextIO, tables: Database, schema: Schema) -> DatabaseWriter:
        script: Script = self._script(file)
        file.write(f"-- Synthetic data by tablekin, for an empty {BACKENDS[self.format]} database.\n")
        for statement in script.opening:
            script.run(statement)
        writer = self._writer(script, tables, schema)
        refuse(writer.create(clearing=False))
        with chunks.releasing():
            writer.fill()
        for statement in script.closing:
            script.run(statement)
        return writer

    def _writer(self, script: Script, tables: Database, schema: Schema) -> DatabaseWriter:
        targets = next(candidate_targets(tables, schema, script))
        return DatabaseWriter(script, targets, False, carried(tables, self._code))

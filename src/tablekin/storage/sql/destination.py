"""A database as a destination. Tables that exist keep their definition; all rows go in, or none."""

from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from tablekin.atomic_write import temporary_folder
from tablekin.errors import TablekinError
from tablekin.schema import Schema
from tablekin.storage.destination import Destination, check_writable, refuse, refuse_existing, staged_output
from tablekin.storage.formats import sniff_database
from tablekin.storage.sql.backend import Backend, backend_for
from tablekin.storage.sql.object_writer import Carried
from tablekin.storage.sql.objects import Objects, saved_objects
from tablekin.storage.sql.target_tables import candidate_targets
from tablekin.storage.sql.writer import DatabaseWriter, RefusedRows
from tablekin.tables import chunks
from tablekin.tables.keys import Database

Code = Callable[[], Objects | None]  # reads the source's objects, if the source is at hand


def carried(tables: Database, code: Code) -> Carried:
    """The source's objects as they are now, or else those that were saved."""
    return Carried(now, is_from_source=True) if (now := code()) else Carried(saved_objects(tables))


class DatabaseDestination(Destination):
    """A SQL database: on a server, in a file that exists, or in a new file."""

    def __init__(self, format: str, location: str | Path, overwrite: bool, code: Code = lambda: None) -> None:
        self.format, self._code = format, code
        self._backend, self._location, self._overwrite = backend_for(format), location, overwrite

    def check(self, table_names: Collection[str]) -> None:
        if isinstance(self._location, Path):
            check_writable(self._location.parent)
            if self._location.is_dir():
                raise TablekinError(f"{self._location} is a folder. Choose another --output.")
        if path := self._new_file():
            refuse_existing(path, self._overwrite or (path.exists() and not path.stat().st_size))
        else:
            with self._backend.connect(self._location, writing=False):
                pass  # All else is for `problems`, so that it comes in one message.

    def holds(self, table_names: Collection[str]) -> bool:
        if path := self._new_file():
            return path.exists()
        with self._backend.connect(self._location, writing=False) as database:
            return any(map(database.has_rows, database.namesakes(table_names)))

    def problems(self, preview: Database, rows: Mapping[str, int], schema: Schema) -> list[str]:
        """Goes through the write without any rows, and takes it back."""
        path = self._new_file()
        with temporary_folder() as folder, self._connect(path and folder / path.name, preview) as database:
            writer, problems = self._set_up(database, preview, schema, clearing=False)
            if not problems:
                writer.constrain()
            database.undo()
        return problems

    def write(self, tables: Database, schema: Schema) -> None:
        self.check(tables)
        stage = staged_output(path) if (path := self._new_file()) else nullcontext()
        with stage as draft, self._connect(draft, tables) as database, chunks.releasing():
            writer, problems = self._set_up(database, tables, schema, clearing=True)
            refuse(problems)
            try:
                writer.fill()
            except RefusedRows:
                lenient = None
                with suppress(database.errors, RefusedRows):  # then the fault is another, and the first error tells it
                    lenient = writer.without_broken_constraints()
                if not lenient:
                    raise
                writer = DatabaseWriter(database, lenient, self._overwrite, carried(tables, self._code))
                refuse(writer.create(clearing=True))
                writer.fill()
        writer.report()

    def _set_up(
        self, database: Backend, tables: Database, schema: Schema, clearing: bool
    ) -> tuple[DatabaseWriter, list[str]]:
        """Makes the new tables by the first targets that the database takes."""
        for targets in candidate_targets(tables, schema, database):
            writer = DatabaseWriter(database, targets, self._overwrite, carried(tables, self._code))
            obstacles = writer.obstacles()
            if not (refused := writer.create(clearing and not obstacles)):
                break
            database.undo()
        return writer, obstacles + refused

    def _new_file(self) -> Path | None:
        path = self._location
        return path if isinstance(path, Path) and not (path.exists() and sniff_database(path) == self.format) else None

    def _connect(self, new_file: Path | None, tables: Database) -> AbstractContextManager[Backend]:
        if new_file:
            self._backend.start_file(new_file, tables)
        return self._backend.connect(new_file or self._location, writing=True)

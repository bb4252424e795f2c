"""A database as a destination. Tables that exist keep their definition; all rows go in, or none."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from tablekin.atomic_write import temporary_folder
from tablekin.errors import TablekinError
from tablekin.schema import Schema
from tablekin.storage.formats import sniff_database
from tablekin.storage.sql.backend import Backend, backend_for
from tablekin.storage.sql.blueprints import Blueprints, candidate_blueprints, report_renaming
from tablekin.storage.sql.writer import RefusedRows, Writer
from tablekin.storage.staging import check_writable, refuse, refuse_existing, staged
from tablekin.tables import chunks
from tablekin.tables.keys import Database


class DatabaseDestination:
    def __init__(self, format: str, location: str | Path, overwrite: bool) -> None:
        self.format = format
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
            found = database.existing(database.place(dict.fromkeys(table_names)).values())
            return any(map(database.has_rows, found.values()))

    def problems(self, preview: Database, rows: Mapping[str, int], schema: Schema) -> list[str]:
        """Goes through the write without any rows, and takes it back."""
        with temporary_folder() as folder, self._connect(folder, preview) as database:
            writer, problems = self._set_up(database, preview, schema, clearing=False)
            if not problems:
                writer.constrain()
            database.undo()
        return problems

    def write(self, tables: Database, schema: Schema) -> None:
        self.check(tables)
        with self._stage() as folder, self._connect(folder, tables) as database, chunks.releasing():
            writer, problems = self._set_up(database, tables, schema, clearing=True)
            refuse(problems)
            try:
                _fill(writer)
            except RefusedRows:
                if not (lenient := _without_broken_constraints(writer, database)):
                    raise
                writer = Writer(database, lenient, self._overwrite)
                refuse(writer.create(clearing=True))
                _fill(writer)
        report_renaming(writer.blueprints, database)
        writer.report()

    def _set_up(self, database: Backend, tables: Database, schema: Schema, clearing: bool) -> tuple[Writer, list[str]]:
        """Makes the new tables by the first blueprints that the database takes."""
        for blueprints in candidate_blueprints(tables, schema, database):
            writer = Writer(database, blueprints, self._overwrite)
            obstacles = writer.obstacles()
            if not (refused := writer.create(clearing and not obstacles)):
                break
            database.undo()
        return writer, obstacles + refused

    def _new_file(self) -> Path | None:
        path = self._location
        return path if isinstance(path, Path) and not (path.exists() and sniff_database(path) == self.format) else None

    @contextmanager
    def _stage(self) -> Iterator[Path]:
        if path := self._new_file():
            with staged(path.parent) as folder:
                yield folder
        else:
            yield Path()

    @contextmanager
    def _connect(self, folder: Path, tables: Database) -> Iterator[Backend]:
        """A new file is made in the `folder`."""
        if path := self._new_file():
            self._backend.start_file(path := folder / path.name, tables)
        with self._backend.connect(path or self._location, writing=True) as database:
            yield database


def _fill(writer: Writer) -> None:
    made = writer.load()
    writer.constrain()
    writer.finish(made)


def _without_broken_constraints(writer: Writer, database: Backend) -> Blueprints | None:
    """None if the fault is another."""
    with suppress(database.errors, RefusedRows):
        lenient = writer.without_broken_constraints()
        if any(lenient[name].lost != blueprint.lost for name, blueprint in writer.blueprints.items()):
            return lenient
    return None

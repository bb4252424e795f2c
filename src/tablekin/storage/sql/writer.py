"""One write to a database: which tables are made, which are filled as they stand, and what stands in the way."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.errors import TablekinError
from tablekin.frameworks import is_migration_table
from tablekin.storage.cells import as_table
from tablekin.storage.names import listed, report_changes
from tablekin.storage.sql import ddl_guard, types
from tablekin.storage.sql.backend import BACKENDS, Backend
from tablekin.storage.sql.ddl_editing import revised
from tablekin.storage.sql.definition import Definition, parents_first
from tablekin.storage.sql.fallbacks import feasible
from tablekin.storage.sql.lexer import damaged_definition
from tablekin.storage.sql.messages import index_title
from tablekin.storage.sql.object_writer import Carried, ObjectWriter, sql_of
from tablekin.storage.sql.target_tables import TargetTable, TargetTables

logger = logging.getLogger(__name__)

REAL_TYPES = re.compile(r"(?i)date|time|bool|interval")


class RefusedRows(TablekinError):
    """The database would not take a table's rows."""


class DatabaseWriter:
    """One attempt to put the target tables in a database, with each sorted into kept, dropped or new."""

    def __init__(self, database: Backend, targets: TargetTables, overwrite: bool, carried: Carried) -> None:
        self._objects = ObjectWriter(database, carried, targets)
        self._database, self._overwrite = database, overwrite
        found = database.existing(targets)
        self._unreadable = {own: reason for own in found.values() if (reason := database.why_unreadable(own))}
        self._full = [own for own in found.values() if own not in self._unreadable and database.has_rows(own)]
        self._migrations = [own for own in self._full if is_migration_table(own)]
        self._targets = targets
        written = [name for name in targets if found.get(name) not in (*self._migrations, *self._unreadable)]
        self._old = {name: database.describe(found[name]) for name in written if name in found}
        may_remake = overwrite and database.undoes_drops
        self._kept = {name: old for name, old in self._old.items() if not (may_remake and self._lacking(name))}
        self._dropped = [old for name, old in self._old.items() if name not in self._kept]
        self._new = [name for name in written if name not in self._kept]
        self._made: list[Definition] = []

    def obstacles(self) -> list[str]:
        """What the catalog tells against this write."""
        database = self._database
        problems = [f"Table {name!r}: {reason}." for name, reason in self._unreadable.items()]
        if not self._overwrite and (full := [name for name in self._full if name not in self._migrations]):
            problems.append(
                f"The output database has rows in {listed(list(map(repr, full)))} already. "
                "Add --overwrite to replace them, leave them out with --exclude, or choose another --output."
            )
        for name, old in self._kept.items():
            problems += [*database.obstacles(old, self._overwrite and old.name in self._full), *self._misfits(name)]
        if self._overwrite or not self._full:
            problems += database.why_not_clearable(list(self._kept.values()), self._dropped)
        return problems + self._denials()

    def _denials(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self._database.why_not_creatable, self._new))))

    def _lacking(self, name: str) -> list[str]:
        ours = self._targets[name].stored.column_names
        found = self._database.matching(ours, self._old[name].column_names)
        return [each for each in ours if each not in found]

    def _misfits(self, name: str) -> Iterator[str]:
        """Where a table that exists cannot take the columns."""
        database, old, rows = self._database, self._kept[name], self._targets[name].stored
        remedy = "Add --overwrite to replace the table" if database.undoes_drops else "Drop the table"
        for lacking in self._lacking(name):
            yield f"Table {old.name!r} in the output database has no column {lacking!r}. {remedy}, or add the column."
        ours = {own: each for each, own in database.matching(rows.column_names, old.column_names).items()}
        for column in (column for column in old.columns if not column.computed):
            place = f"Table {old.name!r}, column {column.name!r}"
            if column.name not in ours and not (column.nullable or column.default or column.counts_up):
                yield f"{place} needs a value, and the source has none for it. Give it a default, or drop it."
            elif column.name in ours and database.dialect in ("postgresql", "mysql"):
                values, limit = rows[ours[column.name]], re.fullmatch(r"(?i)\w*char[a-z ]*\((\d+)\)", column.type)
                longest = values.type == pa.string() and limit and types.largest(pc.utf8_length, values)
                if limit and longest and longest > int(limit[1]):
                    yield f"{place} is {column.type}, and values have up to {longest} characters. Widen it."

    def create(self, clearing: bool) -> list[str]:
        """Makes the new tables, and says which could not be made. Without `clearing`, rows stay if they can."""
        database = self._database
        if self._denials():
            return []
        for name in self._new:
            ddl_guard.check_definition(self._targets[name].definition)
        if clearing or database.undoes_drops:
            kept, dropped = ([each.name for each in group] for group in (self._kept.values(), self._dropped))
            if problems := list(self._objects.lift(kept, dropped)):
                return problems
        if clearing or self._dropped:
            database.clear(list(self._kept.values()), self._dropped)
        rows = {name: self._targets[name].stored for name in self._new}
        problems = []
        for definition in parents_first(database.adapt([self._targets[n].definition for n in self._new], rows))[0]:
            try:
                self._objects.provide(definition.prerequisites)
                database.provide(definition, rows[definition.name])
                self._objects.provide(sql_of(definition))
                if reasons := list(database.why_not_definable(definition)):
                    problems += reasons
                    continue
                definition = feasible(definition, rows[definition.name], database)
                with database.recovering():
                    database.create(definition)
                self._made.append(definition)
            except database.errors as error:
                problems.append(
                    f"Table {definition.name!r} cannot be made: {database.complaint(error)}. "
                    "Create it yourself, or leave it out with --exclude."
                )
                if not database.survives_errors:
                    break
        return problems

    def fill(self) -> None:
        """Loads the rows, adds the constraints that waited for them, checks the foreign keys, and adds the views."""
        self._objects.before_rows(self._new)
        made = self._load_all()
        self.constrain()
        self._database.finish(made, list(self._kept.values()))
        self._objects.after_rows(self._new)

    def _load_all(self) -> list[Definition]:
        """Fills the tables. Gives the new ones as the database has them, which is what counts from then on."""
        made = {each.name: self._database.describe(each.name) for each in self._made}
        names = {definition.name: name for name, definition in (made | self._kept).items()}
        for definition in parents_first([*made.values(), *self._kept.values()])[0]:
            self._load(definition, self._targets[names[definition.name]], is_new=definition.name in made)
        return list(made.values())

    def _load(self, definition: Definition, target: TargetTable, is_new: bool) -> None:
        database, columns, is_sqlite = self._database, [], self._database.dialect == "sqlite"
        matches = database.matching(target.stored.column_names, definition.column_names)
        if is_new and len(matches) < len(definition.columns):  # its default would be computed
            raise damaged_definition(definition.name)
        for name, own in matches.items():
            # The user's DATE column takes dates where the source had text or numbers for them.
            theirs, ours = definition.column(own).type, target.definition.column(name).type
            is_typed = REAL_TYPES.match(theirs) and not (REAL_TYPES.match(ours) or is_new or is_sqlite)
            table = target.typed if is_typed else target.stored
            if not definition.column(own).computed:
                columns.append((table.field(name).with_name(own), table[name]))
        try:
            database.load(definition, as_table(columns))
        except database.errors as error:
            raise RefusedRows(
                f"Table {definition.name!r} refuses the new rows: {database.complaint(error)}. Nothing was changed. "
                "Declare what it demands in the schema file, loosen the table, or leave it out with --exclude."
            ) from None

    def constrain(self) -> None:
        self._database.constrain(self._made)

    def report(self) -> None:
        dialect = BACKENDS[self._database.dialect]
        report_changes(dict.fromkeys(pair for target in self._targets.values() for pair in target.renamed), dialect)
        for name in self._migrations:
            logger.warning("The output database keeps its own %r, which notes its migrations.", name)
        for name, target in self._targets.items():
            if lost := [*(target.lost if name in self._new else ()), *self._database.lost[name]]:
                logger.warning("Table %r is written to %s without %s.", name, dialect, "; ".join(lost))
        self._objects.report()

    def without_broken_constraints(self) -> TargetTables | None:
        """The new tables without the CHECKs and indirect unique indexes that their rows break. None if they break none.

        Sampling keeps those that it can read. To find the others, the rows go into tables that have none.
        """
        database, targets = self._database, dict(self._targets)
        for name in self._new:
            whole = targets[name].definition
            indirect = [index for index in whole.indexes if index.unique and whole.is_indirect(index)]
            if not whole.checks and not indirect:
                continue
            database.undo()
            bare = revised(whole, checks=(), links=(), indexes=(), inherits=())
            trial = DatabaseWriter(
                database, {name: replace(targets[name], definition=bare)}, self._overwrite, Carried()
            )
            if name in self._old or trial.create(clearing=False):
                continue
            trial._load_all()
            checks = [each for each in whole.checks if not each.options and database.breaks(name, each.condition)]
            indexes = [each for each in indirect if not database.takes_index(bare, each)]
            lost = [*(f"CHECK ({each.condition})" for each in checks), *map(index_title, indexes)]
            kept = revised(
                whole,
                checks=tuple(each for each in whole.checks if each not in checks),
                indexes=tuple(each for each in whole.indexes if each not in indexes),
            )
            targets[name] = replace(targets[name], definition=kept, lost=(*targets[name].lost, *lost))
        database.undo()
        return targets if any(targets[name].lost != each.lost for name, each in self._targets.items()) else None

"""Adds the source's views, comments, functions and triggers to one write. An object that the output has stays as it is.

Triggers come after the rows, so that they do not fire. If the output has the source's triggers already, they are
lifted while the rows go in.
"""

import logging
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from tablekin.storage.sql import ddl_guard
from tablekin.storage.sql.backend import BACKENDS, Backend
from tablekin.storage.sql.definition import Definition
from tablekin.storage.sql.objects import (
    ANNOUNCED,
    NAMED,
    RELATIONS,
    ROUTINES,
    Objects,
    SqlObject,
    needed_first,
    words_of,
)

logger = logging.getLogger(__name__)


class Carried(NamedTuple):
    """The objects for an output, and whether they were read from the source just now."""

    objects: Objects | None = None
    is_from_source: bool = False


class ObjectWriter:
    """The objects of one attempt to write these `tables`."""

    def __init__(self, database: Backend, carried: Carried, tables: Collection[str]) -> None:
        self._database, self._tables, self._is_trusted = database, set(tables), carried.is_from_source
        self._objects = objects = carried.objects or Objects(dialect=database.dialect)
        is_same = objects.dialect == database.dialect
        self._wanted = [each for each in objects.items if is_same]
        self._there = {each.identity: each for each in database.objects()} if self._wanted else {}
        self._made: list[SqlObject] = []
        self._lifted: list[SqlObject] = []
        database.source_triggers = {(each.table, each.name) for each in self._wanted if each.kind == "trigger"}
        database.expect(self._wanted)

    def lift(self, filled: Collection[str], dropped: Collection[str]) -> Iterator[str]:
        """Takes away the source's triggers on tables that get rows, and its views on tables that go."""
        database = self._database
        for each in reversed([self._there[each.identity] for each in self._wanted if each.identity in self._there]):
            if each.kind == "trigger" and each.table in filled and not self._feeds_an_index(each):
                if database.drop(each):
                    self._lifted.append(each)
                else:
                    yield f"Table {each.table!r}: {each.title} must be lifted for the write. Connect as its owner."
            elif each.table in dropped or (dropped and each.kind.endswith("view") and database.drop(each)):
                del self._there[each.identity]

    def provide(self, sql: Iterable[str]) -> None:
        """Makes the functions that a table's definition calls."""
        called = words_of(" ".join(sql)) if self._database.survives_errors else ()
        routines = [each for each in self._wanted if each.kind in ROUTINES and each.name.lower() in called]
        extensions = [each for each in self._wanted if each.kind == "extension" and routines]
        for each in (*extensions, *needed_first(routines, self._wanted)):
            if each.kind not in RELATIONS:
                self._make(each, self._tables)

    def before_rows(self, created: Collection[str]) -> None:
        """A full-text index is filled as the application would fill it."""
        for each in needed_first(filter(self._feeds_an_index, self._wanted), self._wanted):
            self._make(each, created)

    def after_rows(self, created: Collection[str]) -> None:
        database = self._database
        with database.adding_objects():
            for each in self._lifted:
                if not database.make(each, self._statement(each)):
                    database.lost[str(each.table)].append(each.title)
            waiting = self._wanted
            while len(waiting) > len(waiting := [each for each in waiting if not self._make(each, created)]):
                pass  # one may need another in a way that its text does not show
            for each in self._wanted:
                if each.kind in RELATIONS and each not in waiting:
                    database.refresh(each, is_new=each in self._made)

    def report(self) -> None:
        at_hand = {each.identity for each in self._made} | self._there.keys()
        lost = [
            each
            for each in self._objects.items
            if each.kind in ANNOUNCED and each.identity not in at_hand and self._has_its_table(each)
        ]
        if self._objects.dialect != self._database.dialect:
            reasons = {f"They are written for {BACKENDS.get(self._objects.dialect)}.": lost}
        else:
            no_code = [each for each in lost if not self._is_trusted and self._needs_code(each)]
            reasons = {
                "A model holds no code. Name a database that has them with --functions-from.": no_code,
                "They need what the output lacks, or reach beyond it.": [each for each in lost if each not in no_code],
            }
        for reason, objects in reasons.items():
            if objects:
                titles = "; ".join(dict.fromkeys(each.title for each in objects))
                logger.warning("The output is written without %s. %s", titles, reason)

    def _has_its_table(self, each: SqlObject) -> bool:
        return each.table is None or each.table in self._tables or each.table in self._relations()

    def _needs_code(self, each: SqlObject) -> bool:
        return any(not other.sql for other in needed_first([each], self._wanted))

    def _relations(self) -> dict[str, SqlObject]:
        return {each.full_name: each for each in self._wanted if each.kind in RELATIONS}

    def _feeds_an_index(self, each: SqlObject) -> bool:
        indexes = {other.name for other in self._wanted if other.kind == "virtual table"}
        sql = words_of(each.sql) if each.kind == "trigger" and indexes else set()
        others = {name.lower() for name in self._tables - {each.table}}
        return bool(sql & set(map(str.lower, indexes))) and not sql & others and "raise" not in sql

    def _make(self, each: SqlObject, created: Collection[str]) -> bool:
        """Whether the output has it now."""
        database = self._database
        if each.identity in self._there or each in self._made:
            return True
        new = {*created, *(other.full_name for other in self._made if other.kind in NAMED)}
        present = new | self._tables | {other.full_name for other in self._there.values()}
        if not each.sql or (each.table and each.table not in (present if each.kind == "trigger" else new)):
            return False
        if not database.can_try and each.kind not in ROUTINES and not present.issuperset(each.needs):
            return False
        if not self._is_allowed(each) or not database.make(each, self._statement(each)):
            return False
        self._made.append(each)
        if each.kind == "default":
            lost = database.lost[str(each.table)]
            lost[:] = [note for note in lost if note != f"the default of {each.name!r}"]
        return True

    def _is_allowed(self, each: SqlObject) -> bool:
        """Code that names the source's schema would change the source, if the output lies beside it."""
        database, home = self._database, self._objects.home
        if each.kind == "comment":
            return True
        if self._is_trusted:
            return home in ("", database.home) or not re.search(rf'(?i)\b{re.escape(home)}"?\.', each.sql)
        names = [name.lower() for name in (*self._tables, *self._relations(), database.home)]
        barred = database.other_names() - {
            part + end for name in names for part in name.split(".") for end in ("", ".")
        }
        return ddl_guard.only_reads(each, database.dialect, barred) and database.is_harmless(each.sql)

    def _statement(self, each: SqlObject) -> str:
        database = self._database
        if each.kind in NAMED:
            return f"CREATE {each.kind.upper()} {database.object_name(each)} {each.sql}"
        if each.kind != "comment":
            return each.sql
        view = self._relations().get(str(each.table))
        kind, name = (view.kind, database.object_name(view)) if view else ("table", database.table(str(each.table)))
        what = f"COLUMN {name}.{database.quote(each.name)}" if each.name else f"{kind.upper()} {name}"
        return f"COMMENT ON {what} IS {database.literal(each.sql)}"


def sql_of(definition: Definition) -> Iterator[str]:
    """The pieces of a table's definition that may call a function."""
    yield from filter(None, (each for column in definition.columns for each in (column.default, column.formula)))
    yield from (check.condition for check in (*definition.checks, *definition.exclusions))
    yield from (index.statement or "" for index in definition.indexes)

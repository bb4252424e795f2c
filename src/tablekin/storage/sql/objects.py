"""What a database has beside its tables: views, comments, functions and triggers.

A model keeps those that only read, and the names of the others. Code comes from the source database alone.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Self

from pydantic import ValidationError

from tablekin.record import Record
from tablekin.storage.sql.lexer import damaged_definition
from tablekin.storage.value_formats import field_metadata
from tablekin.tables.keys import Database

OBJECTS = b"tablekin.objects"

RELATIONS = ("view", "materialized view", "virtual table")
ROUTINES = ("function", "procedure", "macro", "aggregate")
NAMED = (*RELATIONS, *ROUTINES, "sequence")  # their `sql` is what follows the name in CREATE
SAVED = (*RELATIONS, "comment")
ANNOUNCED = (*RELATIONS, *ROUTINES, "trigger", "index")  # a warning names them if they are left out


class SqlObject(Record):
    """One of them. A comment's `name` is its column's, if any, and its `sql` is its text."""

    kind: str
    name: str
    namespace: str | None = None  # as a table's
    table: str | None = None  # the table or view that it belongs to
    sql: str = ""  # empty if it is not at hand
    mode: str | None = None  # MySQL's sql_mode, under which it was written
    needs: tuple[str, ...] = ()  # the source's tables and objects that it names

    @property
    def full_name(self) -> str:
        return f"{self.namespace}.{self.name}" if self.namespace else self.name

    @property
    def identity(self) -> tuple[str, str | None, str]:
        return self.kind, self.table, self.full_name

    @property
    def title(self) -> str:
        return f"the {self.kind} {self.full_name!r}"


class Objects(Record):
    """Those of one database, each after those that it needs."""

    dialect: str
    home: str = ""  # the schema that its plain names are in
    items: tuple[SqlObject, ...] = ()

    @classmethod
    def of(cls, dialect: str, home: str, found: Sequence[SqlObject], tables: Collection[str]) -> Self:
        names: dict[str, set[str]] = {}
        for name in (*tables, *(each.full_name for each in found if each.kind in NAMED)):
            names.setdefault(_last_word(name), set()).add(name)

        def with_needs(each: SqlObject) -> SqlObject:
            said = set() if each.kind == "comment" else words_of(each.sql) & names.keys()
            needs = {name for word in said for name in names[word] if _is_named_in(name, each.sql, names[word])}
            return each.model_copy(update={"needs": tuple(sorted(needs - {each.full_name}))})

        items = list(map(with_needs, found))
        return cls(dialect=dialect, home=home, items=tuple(needed_first(items, items)))

    def saved(self) -> Self:
        """What a model may hold."""
        kept = [each for each in self.items if each.kind in (*SAVED, *ANNOUNCED)]
        items = [each if each.kind in SAVED else each.model_copy(update={"sql": "", "mode": None}) for each in kept]
        return self.model_copy(update={"items": tuple(items)})


def saved_objects(tables: Database) -> Objects | None:
    """Those that travel with the first table. Whatever an edited model says, no code is among them."""
    try:
        found = (field_metadata.load(table.schema, OBJECTS, Objects) for table in tables.values())
        return next((each.saved() for each in found if each), None)
    except ValidationError:
        raise damaged_definition() from None


def needed_first(wanted: Iterable[SqlObject], among: Iterable[SqlObject]) -> Iterator[SqlObject]:
    """The wanted objects and all that they need, by depth-first search. A cycle is cut where it closes."""
    by_name: dict[str, list[SqlObject]] = {}
    for each in among:
        by_name.setdefault(each.full_name, []).extend([each] * (each.kind in NAMED))
    seen: set[SqlObject] = set()
    stack = [(each, False) for each in reversed(list(wanted))]
    while stack:
        each, is_ready = stack.pop()
        if is_ready:
            yield each
        elif each not in seen:
            seen.add(each)
            stack += [(each, True), *((other, False) for name in each.needs for other in by_name.get(name, ()))]


def words_of(sql: str) -> set[str]:
    """In lower case, also those within strings, as a function's body is one."""
    return set(re.findall(r"\w+", sql.lower()))


def _last_word(name: str) -> str:
    return [name, *re.findall(r"\w+", name.lower())][-1]


def _is_named_in(name: str, sql: str, rivals: Collection[str]) -> bool:
    """A name's schema may be left out, unless it is needed to tell it from a namesake."""
    words = re.findall(r"\w+", name if len(rivals) > 1 else name.rpartition(".")[2])
    return bool(re.search(r"(?i)\b" + r"\W+".join(words) + r"\b", sql))

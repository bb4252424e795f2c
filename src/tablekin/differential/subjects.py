"""Whom each table's rows belong to, from declarations and names alone. Where that is in doubt, the run is refused."""

from collections.abc import Mapping, Sequence

from tablekin.errors import TablekinError
from tablekin.ingest.detection import words
from tablekin.ingest.detection.names import Name
from tablekin.schema import ForeignKey, Schema

PEOPLE = words.CLIENTS | words.GROUPS
Keys = tuple[tuple[str, ...], ...]


class Ownership:
    """For each protected table, the link to its owner, or None if it is a table of subjects."""

    def __init__(self, schema: Schema, headers: Mapping[str, Sequence[str]], chosen: Mapping[str, str]) -> None:
        """`headers` has the columns of each protected table, and `chosen` is `privacy.owners`."""
        self._schema, self._chosen = schema, chosen
        self._names = {name: dict(zip(each, Name.of_columns(each), strict=True)) for name, each in headers.items()}
        self.owners: dict[str, ForeignKey | None] = {}  # owners first
        for name in headers:
            self._decide(name, ())

    def chain(self, name: str) -> list[str]:
        """The table and its owners, up to the table of its subjects."""
        return [name, *self.chain(owner.parent)] if (owner := self.owners[name]) else [name]

    def rivals(self, name: str) -> list[ForeignKey]:
        """The further links that may lead to a second subject of the same table."""
        owner, subject = self.owners[name], self.chain(name)[-1]
        if not owner or name in self._chosen:
            return []
        rivals = [key for key in self.links(name) if key != owner and self.chain(key.parent)[-1] == subject]
        for key in (key for key in rivals if key.parent == owner.parent):
            raise TablekinError(
                f"Table {name!r} links two subjects, by {list(owner.columns)} and {list(key.columns)}, and no budget "
                f"bounds what one of them does to the others. Leave it out with --exclude, or count each row for one "
                f"of them alone with --params privacy.owners.{name}={owner.columns[-1]}. If {key.parent!r} is public, "
                "give it `protect: false`."
            )
        return rivals

    def links(self, name: str) -> list[ForeignKey]:
        """Those to other protected tables."""
        return [key for key in self._schema.tables[name].foreign_keys if key.parent in self._names.keys() - {name}]

    def subject_keys(self, name: str) -> Keys:
        """In a table of subjects, the rows that agree in any of these are one subject.

        Names give one key at most: with two, one person could tie any number of others together.
        """
        return self._declared_keys(name) or tuple((column,) for column in self._named_for_people(name)[:1])

    def identity(self, name: str) -> tuple[str, ...]:
        """The key by which each row is declared to be another subject."""
        table = self._schema.tables[name]
        named = [key for key in table.unique_keys if len(key) == 1 and self._names_somebody(name, key[0])]
        return next(iter(named), table.primary_key)

    def check(self, name: str, absent: Sequence[ForeignKey]) -> None:
        """Refuses a table whose rows may belong to somebody whom no declared key leads to."""
        table, chain = self._schema.tables[name], self.chain(name)
        if table.polymorphic_keys:
            raise TablekinError(f"Table {name!r}: --epsilon cannot follow a polymorphic key. Use --exclude.")
        if owner := self.owners[name]:
            for key in (key for key in self._declared_keys(name) if not set(owner.columns) <= set(key)):
                raise TablekinError(
                    f"Table {name!r} belongs to {owner.parent!r}, so --epsilon cannot also take its rows that agree in "
                    f"{list(key)} for one subject. Give it `subject: {name}`, or remove its `subject_keys` or `entity`."
                )
        if table.subject or name in self._chosen:
            return
        doubts = [f"its parent {key.parent!r} is left out" for key in absent if not _is_people(chain[-1])]
        if len(self._names) > 1 and not any(each.foreign_keys for each in self._schema.tables.values()):
            doubts.append("no foreign keys are declared")
        for other in (other for other in self._names if self.chain(other)[-1] != chain[-1]):
            doubts += [f"{column!r} looks like a link to {other!r}" for column in self._named_for(name, other)]
        if len(people := {self.chain(key.parent)[-1] for key in self.links(name) if self._leads_to_people(key)}) > 1:
            doubts.append(f"it leads to {' and '.join(map(repr, sorted(people)))}")
        if doubts:
            raise TablekinError(
                f"With --epsilon, keys are not taken from the rows, and it is unclear whom the rows of table {name!r} "
                f"belong to: {doubts[0]}. Declare its `foreign_keys` or its `subject` in a schema file. "
                "`tablekin inspect` prints one; what you keep of it counts as public."
            )

    def _decide(self, name: str, below: tuple[str, ...]) -> None:
        if name not in self.owners:
            links = [key for key in self.links(name) if key.parent not in below]
            for key in links:
                self._decide(key.parent, (*below, name))
            self.owners[name] = self._owner(name, links)

    def _owner(self, name: str, links: list[ForeignKey]) -> ForeignKey | None:
        table = self._schema.tables[name]
        if column := self._chosen.get(name):
            return _first([key for key in links if column in key.columns], f"Table {name!r} has no link {column!r}")
        if table.subject and table.subject != name:
            ways = [key for key in links if table.subject in self.chain(key.parent)]
            return _first(ways, f"No owners lead from table {name!r} to its subject {table.subject!r}")
        if table.subject:
            return None
        links = sorted(links, key=lambda key: self._is_role(name, key))
        if to_people := [key for key in links if self._leads_to_people(key)]:
            is_person = _is_people(name) or self._named_for_people(name)
            return None if is_person and self._is_role(name, to_people[0]) else to_people[0]
        if Name.of_table(name).ends_in(PEOPLE | words.STAFF) or self.subject_keys(name):
            return None
        to_staff = [key for key in links if Name.of_table(key.parent).ends_in(words.STAFF)]
        return next(iter(to_staff + links), None)

    def _is_role(self, name: str, key: ForeignKey) -> bool:
        return any(self._names[name][column].has(words.ROLES) for column in key.columns)

    def _leads_to_people(self, key: ForeignKey) -> bool:
        return any(map(_is_people, self.chain(key.parent)))

    def _declared_keys(self, name: str) -> Keys:
        table = self._schema.tables[name]
        is_somebody = any(column not in table.columns or table.columns[column].identifies for column in table.entity)
        return tuple(dict.fromkeys((*table.subject_keys, *[table.entity] * is_somebody)))

    def _named_for_people(self, name: str) -> list[str]:
        """Columns such as `patient_id` and `email`, unless the schema file has `subject_keys: []`.

        Ids come before addresses, a row's own before those of a role, and a household's before its members'.
        """
        table, names = self._schema.tables[name], self._names[name]
        keys = table.foreign_key_columns.union(*(key for key in table.unique_keys if len(key) == 1))

        def rank(header: str) -> tuple[bool, ...]:
            each = names[header]
            return each.words[-1:] == ("email",), each.has(words.ROLES), not each.ends_in(words.GROUPS)

        named = sorted((header for header in names if self._names_somebody(name, header)), key=rank)
        return [header for header in named if header not in keys and "subject_keys" not in table.model_fields_set]

    def _names_somebody(self, name: str, header: str) -> bool:
        each, kind = self._names[name][header], self._schema.tables[name].columns.get(header)
        is_id = each.marker or (kind and kind.identifies)
        return bool(is_id and each.ends_in(PEOPLE)) or (each.words[-1:] == ("email",) and not _is_people(name))

    def _named_for(self, name: str, other: str) -> list[str]:
        theirs = self._schema.tables[other].primary_key
        linked = self._schema.tables[name].foreign_key_columns
        return [
            header
            for header, each in self._names[name].items()
            if each.marker and each.stem and header not in linked
            if each.contains(Name.of_table(other)) or (header,) == theirs
            if not each.same_as(Name.of_table(name))
        ]


def _is_people(table: str) -> bool:
    return Name.of_table(table).ends_in(PEOPLE)


def _first(links: list[ForeignKey], fault: str) -> ForeignKey:
    if not links:
        raise TablekinError(f"{fault} that --epsilon can follow. Declare the foreign key, or name another subject.")
    return links[0]

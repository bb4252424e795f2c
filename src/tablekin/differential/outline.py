"""The outline of a database: all that is taken as public. It is made from declarations, and is handed no row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa

from tablekin.differential.columns import Column, describe_columns, is_left_empty, public_schema
from tablekin.differential.subjects import Keys, Ownership
from tablekin.errors import TablekinError, unknown_name
from tablekin.ingest.schema_file.declarations import combine, with_settings
from tablekin.ingest.settings import IngestSettings
from tablekin.kinds import Kind
from tablekin.origin import Declarations
from tablekin.schema import ForeignKey, Schema, TableSchema
from tablekin.storage.source import is_strict

COUNT = "tablekin:rows of "  # starts the name of the column that counts a row's children in a table
SUBJECTS = "tablekin:subjects of "  # starts the name of the table that stands for a table's groups of rows


@dataclass(frozen=True)
class Table:
    """A protected table. Each of its rows belongs to the row of `parent` that owns it, or else is a subject."""

    name: str
    fields: pa.Schema
    schema: TableSchema
    columns: dict[str, Column]  # those that are measured, in the order in which they are drawn
    parent: str | None = None
    owner: ForeignKey | None = None  # the link to that parent
    subject_keys: Keys = ()  # or else the keys whose groups the parent stands for
    rivals: tuple[ForeignKey, ...] = ()
    identity: tuple[str, ...] = ()  # without a parent, only the first of the rows that agree in it is learned

    @property
    def sort_by(self) -> list[str]:
        """The schema's order holds only within the families of its first link."""
        is_family = self.parent and (not self.owner or self.owner == self.schema.foreign_keys[0])
        return [name for name in self.schema.sort_by if is_family and name in self.columns]


@dataclass(frozen=True)
class Outline:
    """The declared schema, and its protected tables with owners first. The other tables are public."""

    schema: Schema
    tables: dict[str, Table]

    def root(self, name: str) -> str:
        return self.root(parent) if (parent := self.tables[name].parent) else name

    def terms(self) -> Iterator[str]:
        """Who is protected and what is not, in plain sentences."""
        real = {name: table for name, table in self.tables.items() if not name.startswith(SUBJECTS)}
        for name, table in real.items():
            if not table.owner:
                keys = " or ".join(", ".join(key) for key in table.subject_keys)
                below = [other for other in real if other != name and self.root(other) == self.root(name)]
                whom = f"the rows of {name} that agree in {keys}" if keys else f"one row of {name}"
                yield f"A subject: {whom}" + f", with all that it owns in {', '.join(below)}" * bool(below) + "."
                if len(table.subject_keys) > 1:
                    yield f"Rows of {name} that a chain of such agreements joins are protected only as a whole."
        for name, table in real.items():
            for key in (key for key in table.schema.foreign_keys if key.parent in real and key != table.owner):
                place = f"{name} ({', '.join(key.columns)})"
                if key in table.rivals:
                    yield f"Not learned: the rows whose link {place} leads to no row of their own subject."
                else:
                    yield f"Not learned: the link {place}. Its rows are not protected as part of their {key.parent}."
        fields = {f"{name}.{field.name}": field for name, table in real.items() for field in table.fields}
        if empty := [name for name, field in fields.items() if is_left_empty(field.type)]:
            yield f"Left empty, as their types cannot be measured: {', '.join(empty)}."
        yield "Public: names, declared types, keys, kinds and rules, and a database's definitions, views and comments."
        if public := [name for name in self.schema.tables if name not in real]:
            yield f"Public, with all their rows: {', '.join(public)}."
        if public := [f"{name}.{column}" for name, table in real.items() for column in table.schema.public]:
            yield f"Public, as to which values occur: {', '.join(public)}."


def make_outline(
    stored: Mapping[str, pa.Schema], declared: Declarations, settings: IngestSettings, owners: Mapping[str, str]
) -> Outline:
    if not all(map(is_strict, stored.values())):
        raise TablekinError("The source was read without --epsilon, by guessing from its rows. Read it again.")
    fields = {name: public_schema(each) for name, each in stored.items()}
    empty = {name: each.empty_table() for name, each in fields.items()}
    said = combine(empty, with_settings(declared.by_user, settings, empty), declared.by_source, settings)
    schema = Schema(tables={name: _with_parent_columns(name, said) for name in said})
    protected = [name for name, table in said.items() if table.synthesize and table.protect]
    _check(schema, protected, settings, owners)
    ownership = Ownership(schema, {name: fields[name].names for name in protected}, owners)
    tables: dict[str, Table] = {}
    for name, owner in ownership.owners.items():
        entries = [each.tables.get(name, TableSchema()) for each in (declared.by_user, declared.by_source)]
        ownership.check(name, [key for each in entries for key in each.foreign_keys if key.parent not in said])
        if (subject := entries[0].subject) and (subject not in ownership.chain(name) or (owner and subject == name)):
            raise TablekinError(
                f"Table {name!r}: its subject {subject!r} is left out, or privacy.owners leads elsewhere. "
                "With --epsilon, name a `subject` that its owners lead to."
            )
        keys = () if owner else ownership.subject_keys(name)
        if keys:
            tables[SUBJECTS + name] = Table(SUBJECTS + name, pa.schema([]), TableSchema(), {})
        parent = owner.parent if owner else SUBJECTS + name if keys else None
        columns = _measured(name, fields[name], schema, protected)
        rivals, identity = tuple(ownership.rivals(name)), ownership.identity(name)
        tables[name] = Table(name, fields[name], schema.tables[name], columns, parent, owner, keys, rivals, identity)
        if parent:
            tables[parent].columns[COUNT + name] = Column(pa.field(COUNT + name, pa.int64(), False), Kind.NUMERICAL)
    return Outline(schema, tables)


def _measured(name: str, fields: pa.Schema, schema: Schema, protected: list[str]) -> dict[str, Column]:
    """Links to public tables are labels. Other links are not measured. The sort columns are drawn first."""
    table = schema.tables[name]
    described = describe_columns(name, fields, table)
    keys = schema.identifying_columns(name).union(*table.unique_keys)
    unread = table.foreign_key_columns | (set() if table.derive else set(table.drop) - keys)
    columns = {header: described[header] for header in described if header not in unread}
    for key in (key for key in table.foreign_keys if key.parent not in protected):
        is_nullable = all(fields.field(column).nullable for column in key.columns)
        label = pa.field(f"{', '.join(key.columns)} to {key.parent}", pa.string(), is_nullable)
        columns = {label.name: Column(label, Kind.CATEGORICAL, link=key)} | columns
    return {header: columns[header] for header in (*table.sort_by, *columns) if header in columns}


def _with_parent_columns(name: str, said: Mapping[str, TableSchema]) -> TableSchema:
    keys = []
    for key in said[name].foreign_keys:
        keys.append(key.model_copy(update={"parent_columns": key.parent_columns or said[key.parent].primary_key}))
        if len(keys[-1].parent_columns) != len(key.columns):
            raise TablekinError(
                f"Table {name!r}, foreign key {list(key.columns)}: with --epsilon no key is taken from the rows. "
                f"Give its `parent_columns`, or declare the primary key of {key.parent!r}."
            )
    return said[name].model_copy(update={"foreign_keys": tuple(keys)}) if keys else said[name]


def _check(schema: Schema, protected: list[str], settings: IngestSettings, owners: Mapping[str, str]) -> None:
    if not protected:
        raise TablekinError("Every table is copied or has `protect: false`, so --epsilon would protect nobody.")
    if settings.fraction or any(table.where or table.fraction for table in schema.tables.values()):
        raise TablekinError("`where` and `fraction` are not covered by --epsilon. Select the rows in the source.")
    for name in owners.keys() - set(protected):
        raise unknown_name("protected table in privacy.owners:", name, protected)
    for name in schema.tables.keys() - set(protected):
        for key in (key for key in schema.tables[name].foreign_keys if key.parent in protected):
            raise TablekinError(
                f"Table {name!r} is public, but refers to the protected table {key.parent!r}. With --epsilon, give "
                "both `protect: false` or neither."
            )

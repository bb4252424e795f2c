"""What each table is to be in the destination: its source's definition, translated, or one made from the schema."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ValidationError

from tablekin.schema import Schema, TableSchema
from tablekin.storage.sql import types
from tablekin.storage.sql.backend import BACKENDS, Backend
from tablekin.storage.sql.ddl_editing import narrowed, revised
from tablekin.storage.sql.ddl_parser import as_stated
from tablekin.storage.sql.definition import (
    DEFINITION,
    Definition,
    Index,
    SqlCheck,
    SqlColumn,
    SqlForeignKey,
    UniqueKey,
    referenced_column,
)
from tablekin.storage.sql.lexer import damaged_definition, flattened, tokenize
from tablekin.storage.sql.messages import index_title
from tablekin.storage.sql.transpile import one_of, translate
from tablekin.storage.value_formats import field_metadata, spell, spell_typed
from tablekin.tables.keys import Database, repeats

# What each dialect can say of a foreign key. PostgreSQL alone can set only some of its columns to null.
ACTION = r"ON (?:UPDATE|DELETE) (?:CASCADE|RESTRICT|SET (?:NULL|DEFAULT)(?! \())"
ACTIONS = {"mysql": ACTION.replace("|DEFAULT", ""), "duckdb": "(?!)"}
DEFERRING = r"DEFERRABLE(?: INITIALLY \w+)?"


@dataclass(frozen=True)
class TargetTable:
    """A table as it is to be written, under the destination's names. `stored` is `typed` in the definition's types."""

    definition: Definition
    typed: pa.Table
    stored: pa.Table
    lost: tuple[str, ...] = ()
    renamed: tuple[tuple[str, str], ...] = ()  # the names of the table and its columns that had to change


TargetTables = dict[str, TargetTable]


def candidate_targets(tables: Database, schema: Schema, database: Backend) -> Iterator[TargetTables]:
    """The source's own definitions if they are in this dialect, and then a translation.

    A server may refuse what another of its dialect printed, such as a collation that it lacks.
    """
    sources = {name: _source(name, table) for name, table in tables.items()}
    names = database.place(sources)
    if all(source and source.dialect == database.dialect and names[name] == name for name, source in sources.items()):
        yield {name: _same(source, tables, database) for name, source in sources.items() if source}
    drafts = {
        name: source or _from_schema(name, schema.tables.get(name, TableSchema())) for name, source in sources.items()
    }
    yield _Translation(tables, drafts, names, database).targets()


def _source(name: str, table: pa.Table) -> Definition | None:
    try:
        source = field_metadata.load(table.schema, DEFINITION, Definition)
    except ValidationError:
        raise damaged_definition(name) from None
    if source and (source.dialect not in BACKENDS or source.name != name):
        raise damaged_definition(name)
    return source and narrowed(as_stated(source), table.column_names)


def _same(source: Definition, tables: Database, database: Backend) -> TargetTable:
    table, stored = tables[source.name], spell(tables[source.name])
    links = tuple(
        link
        for link in source.links
        if link.parent in tables and set(link.parent_columns) <= set(tables[link.parent].column_names)
    )
    lost = (*source.not_carried, *(f"the foreign key to {link.parent!r}" for link in source.links if link not in links))
    added = [
        SqlColumn(name=name, type=_sql_type(stored, name, database, indexed=False))
        for name in table.column_names
        if name not in source.column_names
    ]
    definition = revised(
        source,
        [database.column_sql(column) for column in added],
        columns=(*source.columns, *added),
        links=links,
        inherits=tuple(parent for parent in source.inherits if parent in tables),
    )
    return TargetTable(definition, table, stored, lost)


def _from_schema(name: str, schema: TableSchema) -> Definition:
    return Definition(
        dialect="",
        name=name,
        columns=(),
        primary_key=UniqueKey(columns=schema.primary_key) if schema.primary_key else None,
        unique=tuple(UniqueKey(columns=key) for key in schema.unique if key != schema.primary_key),
        links=tuple(
            SqlForeignKey(columns=k.columns, parent=k.parent, parent_columns=k.parent_columns)
            for k in schema.foreign_keys
        ),
    )


class _Translation:
    """The tables of one write, each defined anew in the destination's dialect from its `draft`."""

    def __init__(
        self, tables: Database, drafts: Mapping[str, Definition], names: dict[str, str], database: Backend
    ) -> None:
        self._typed, self._drafts, self._database = tables, dict(drafts), database
        self._stored = {name: spell_typed(table) for name, table in tables.items()}
        self._tables = names
        self._columns = {name: database.fit_names(table.column_names) for name, table in tables.items()}
        self._lost: dict[str, list[str]] = {name: list(draft.not_carried) for name, draft in drafts.items()}
        self._keys = {name: list(draft.constraint_keys) for name, draft in drafts.items()}
        self._links = {
            name: [kept for link in drafts[name].links if (kept := self._link(name, link))] for name in tables
        }
        taken = set(self._tables.values())
        indexes = [(name, index.name) for name, draft in drafts.items() for index in draft.indexes]
        titles = [title for _, title in indexes]
        wanted = {(n, t): f"{n}_{t}" if titles.count(t) > 1 or t in taken else t for n, t in indexes}
        fitted = database.fit_names(wanted.values())
        self._indexes = {key: fitted[title] for key, title in wanted.items()}

    def targets(self) -> dict[str, TargetTable]:
        return {self._tables[name]: self._target(name) for name in self._typed}

    def _link(self, name: str, link: SqlForeignKey) -> SqlForeignKey | None:
        """In the order of the parent's key, which becomes a unique constraint if it was not declared as one."""
        if link.parent in self._typed:
            keys, parent = self._keys[link.parent], self._stored[link.parent]
            theirs = link.parent_columns or next(iter(keys), ())
            if len(theirs) == len(link.columns) and set(theirs) <= set(parent.column_names):
                if set(theirs) not in map(set, keys) and not repeats([parent[c] for c in theirs]).any():
                    keys.append(theirs)
                if key := next((key for key in keys if set(key) == set(theirs)), None):
                    ours = tuple(link.columns[theirs.index(column)] for column in key)
                    return link.replace(columns=ours, parent_columns=key)
        self._lost[name].append(f"the foreign key to {link.parent!r}")
        return None

    def _target(self, name: str) -> TargetTable:
        draft, written = self._drafts[name], self._columns[name]
        keys = [UniqueKey(columns=self._renamed(name, key)) for key in self._keys[name]]
        links = [
            SqlForeignKey(
                columns=self._renamed(name, link.columns),
                parent=self._tables[link.parent],
                parent_columns=self._renamed(link.parent, link.parent_columns),
                actions=self._actions(name, link),
            )
            for link in self._links[name]
        ]
        self._lost[name] += [index_title(index) for index in draft.indexes if not index.columns]
        self._lost[name] += [f"the constraint {each.name!r}" for each in draft.exclusions]
        if draft.dialect == self._database.dialect:
            self._lost[name].append("its own types and collations, as this server refuses the source's definitions")
        definition = Definition(
            dialect=self._database.dialect,
            name=self._tables[name],
            columns=tuple(self._column(name, column) for column in written),
            primary_key=keys[0] if draft.primary_key else None,
            unique=tuple(dict.fromkeys(keys[1:] if draft.primary_key else keys)),
            links=tuple(dict.fromkeys(links)),
            checks=tuple(self._checks(name)),
            indexes=tuple(
                Index(name=self._indexes[name, i.name], unique=i.unique, columns=self._renamed(name, i.columns))
                for i in draft.indexes
                if i.columns
            ),
        )
        typed, stored = (tables[name].rename_columns(list(written.values())) for tables in (self._typed, self._stored))
        renamed = tuple((old, new) for old, new in ((name, self._tables[name]), *written.items()) if old != new)
        return TargetTable(definition, typed, stored, tuple(self._lost[name]), renamed)

    def _actions(self, table: str, link: SqlForeignKey) -> str:
        actions = re.findall(ACTIONS.get(self._database.dialect, f"{ACTION}|{DEFERRING}"), link.actions)
        if len(re.findall(r"\bON\b", link.actions)) > sum(action.startswith("ON") for action in actions):
            self._lost[table].append(f"the ON DELETE or ON UPDATE action of the foreign key to {link.parent!r}")
        return " ".join(actions)

    def _renamed(self, table: str, columns: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(self._columns[table][column] for column in columns)

    def _checks(self, name: str) -> list[SqlCheck]:
        draft, written, dialect = self._drafts[name], self._columns[name], self._database.dialect
        checks = [SqlCheck(condition=one_of(written[c.name], c.choices, dialect)) for c in draft.columns if c.choices]
        for check in draft.checks:
            if "json_valid(" in check.condition:  # MariaDB's way to say JSON, which the type says here
                continue
            condition = translate(check.condition, draft.dialect, dialect, written)
            if condition and "NOT ENFORCED" not in check.options:
                checks.append(SqlCheck(condition=condition))
            else:
                self._lost[name].append(f"CHECK ({check.condition})")
        return checks

    def _column(self, table: str, name: str) -> SqlColumn:
        draft = self._drafts[table]
        source = next((column for column in draft.columns if column.name == name), SqlColumn(name=name, type=""))
        field = self._stored[table].schema.field(name)
        key = draft.primary_key.columns if draft.primary_key else ()
        refers = any(name in link.columns for link in self._links[table])
        if formula := self._formula(table, source):
            is_text = types.generic_type(field) == "text"  # the formula may give longer text than the column had
            return SqlColumn(
                name=self._columns[table][name],
                type=self._database.types["text"] if is_text else self._type(table, name),
                clause=self._database.formula_clause.format(formula),
                computed=True,
                formula=formula,
            )
        default = self._default(table, source, field)
        column = SqlColumn(
            name=self._columns[table][name],
            type=self._type(*referenced_column(table, name, self._links.__getitem__)),  # databases want both alike
            nullable=field.nullable and name not in key,
            default=default,
        )
        if source.counts_up and not refers and key == (name,) and "int" in types.generic_type(field):
            return self._database.counting_up(column, self._tables[table])
        if source.counts_up and not refers:
            self._lost[table].append(f"the sequence of {name!r}")
        return column

    def _formula(self, table: str, source: SqlColumn) -> str | None:
        """Not for a key, whose values sampling kept valid, nor for a division, which the dialects round differently."""
        draft = self._drafts[table]
        keys = [*self._keys[table], *draft.unique_keys, *(link.columns for link in draft.links)]
        formula = None
        if source.formula and not any(source.name in key for key in keys):
            divides = any(token.keyword == "/" for token in flattened(tokenize(source.formula, draft.dialect)))
            if not divides:
                formula = translate(source.formula, draft.dialect, self._database.dialect, self._columns[table])
        if source.computed and not formula:
            self._lost[table].append(f"the formula of {source.name!r}")
        return formula

    def _default(self, table: str, source: SqlColumn, field: pa.Field) -> str | None:
        if not source.default or source.default.upper() == "NULL" or source.counts_up:
            return None
        default = translate(source.default, self._drafts[table].dialect, self._database.dialect, {})
        if pa.types.is_nested(field.type) and self._drafts[table].dialect != self._database.dialect:
            default = None  # each dialect writes lists in its own way
        if not default:
            self._lost[table].append(f"the default of {source.name!r}")
        elif types.generic_type(field) == "boolean":
            return {"0": "FALSE", "1": "TRUE"}.get(default, default)
        return default

    def _type(self, table: str, name: str) -> str:
        counts_up = any(column.name == name and column.counts_up for column in self._drafts[table].columns)
        values = self._stored[table][name]
        if counts_up and values.type == pa.uint64() and types.largest(pc.abs, values) < 2**63:
            return self._database.types["int64"]  # a wider type cannot count up
        keys = [*self._keys[table], *(index.columns for index in self._drafts[table].indexes)]
        return _sql_type(self._stored[table], name, self._database, indexed=any(name in key for key in keys))


def _sql_type(stored: pa.Table, name: str, database: Backend, indexed: bool) -> str:
    if not database.holds_exactly(stored[name]):
        return database.types["text"]
    field = stored.schema.field(name)
    return database.native_type(stored[name]) or types.sql_type(field, stored[name], database.types, indexed)

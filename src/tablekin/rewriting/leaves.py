"""The kinds and keys of the parts, by the detection that a source's own columns get."""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from tablekin.errors import TablekinError, located
from tablekin.ingest.detection.columns import SourceColumn
from tablekin.ingest.detection.foreign_keys import find_foreign_keys
from tablekin.ingest.detection.kinds import FORMS_OF_KIND, guess_kind
from tablekin.ingest.detection.personal import SECRET, personal_data
from tablekin.ingest.detection.prose import is_prose
from tablekin.ingest.detection.secrets import holds_secrets
from tablekin.ingest.detection.state import DetectionState
from tablekin.ingest.detection.subject_keys import compatible_keys, personal_keys
from tablekin.ingest.subjects import subject_entity
from tablekin.kinds import Kind
from tablekin.rewriting.nesting import PARENT_KEY
from tablekin.schema import ForeignKey, Schema, TableSchema
from tablekin.storage.value_formats import field_metadata
from tablekin.tables.keys import Database, orphans, repeats

MAP_KEY = ".key"


class Place(NamedTuple):
    """Where a part lies in a column of the source: the key that it has, and what has that key."""

    table: str
    column: str
    keys: tuple[str, ...] = ()
    level: int = 0
    role: str = ""  # "item" of a list; or of a map, its "entry" or that entry's "key"

    @property
    def root(self) -> "Place":
        return Place(self.table, self.column)

    @property
    def path(self) -> tuple[str, ...]:
        return self.table, self.column, *self.keys

    def within(self, suffix: str) -> "Place":
        if self.role == "entry":
            return self._replace(role="key" * (suffix == MAP_KEY))
        if not suffix.startswith("."):
            return self
        keys = self.keys if suffix[1:].isdigit() else (*self.keys, suffix[1:])
        return self._replace(keys=keys, level=self.level + 1, role="")

    def listed(self, is_map: bool) -> "Place":
        return self._replace(level=self.level + 1, role="entry" if is_map else "item")


Places = Mapping[tuple[str, str], Place]


def first_kind(table: pa.Table, column: str) -> Kind | None:
    """Of a part that holds further parts, or nothing."""
    field = table.field(column)
    if table[column].null_count == len(table) and not pa.types.is_nested(field.type):
        return Kind.CATEGORICAL
    return Kind.JSON if field_metadata.is_json(field) or pa.types.is_nested(field.type) else None


def leaf_kind(tables: Database, places: Places, table: str, column: str, host: TableSchema) -> Kind:
    """As the schema says, or as of a column with its key's name, in a table of its object's name and members.

    What is not a label is also personal if its object's name says so, as `address.line1` and `phone.home` are.
    """
    *outer, key = places[table, column].path
    beside = {
        place.path[-1]: name for (of, name), place in places.items() if of == table and [*place.path[:-1]] == outer
    }
    members = {label: name for label, name in beside.items() if name in tables[table].column_names} | {key: column}
    state = _state({outer[-1]: tables[table].select(list(members.values())).rename_columns(list(members))})
    kind, _ = guess_kind(state, leaf := state.columns[outer[-1]][key])
    if said := host.leaves.get(column):
        with located(f"Schema of table {places[table, column].table!r}, column {column!r}"):
            return _checked(said, leaf, host.learn_text)
    kind = Kind.LANGUAGE if host.learn_text and kind == Kind.TEXT and is_prose(leaf) else kind
    state = _state({table: tables[table].select([column]).rename_columns([f"{outer[-1]} {key}"])})
    what = personal_data(state, *state.columns[table].values()).what if len(outer) > 1 else ""
    return Kind.PII if what == SECRET or (what and not kind.is_nominal) else kind


def _checked(kind: Kind, leaf: SourceColumn, learn_text: bool) -> Kind:
    forms = ("text",) if kind in (Kind.MIXED, Kind.LANGUAGE) else FORMS_OF_KIND.get(kind, (leaf.form,))
    if kind == Kind.JSON or leaf.form not in (*forms, "empty"):
        raise TablekinError(f"Its values are of the form {leaf.form}, which cannot be {kind}. Give another kind.")
    if kind == Kind.LANGUAGE and not learn_text:
        raise TablekinError("Text within a document is learned only with --learn-text. Add that, or declare it text.")
    if kind in (Kind.CATEGORICAL, Kind.MIXED, Kind.LANGUAGE) and holds_secrets(leaf):
        raise TablekinError("It holds secrets, which are never learned. Declare it pii.")
    return kind


def inner_subject_keys(tables: Database, schema: Schema, places: Places, table: str) -> tuple[tuple[str, ...], ...]:
    """The leaves that tell whom a row is about, as `payload.user.id` does, where nothing else does."""
    about = schema.tables[table]
    is_decided = about.subject_keys or "subject_keys" in about.model_fields_set or subject_entity(about)
    if is_decided or not about.protect or (about.subject or table) != table:
        return ()
    headers = {
        " ".join(place.path[-2:]): name
        for (of, name), place in places.items()
        if of == table and place.keys and name in about.columns and about.columns[name] != Kind.JSON
    }
    if not headers:
        return ()
    state = _state({table: tables[table].select(list(headers.values())).rename_columns(list(headers))})
    state.update(table, primary_key=about.primary_key)
    return tuple((headers[key.headers[0]],) for key in compatible_keys(state, table, [], personal_keys(state, table)))


def with_inner_keys(tables: Database, schema: Schema, places: Places) -> Schema:
    """With the foreign keys among the parts, and the unique keys of maps and of lists that never repeat an item."""
    described = dict(schema.tables)
    for table in dict.fromkeys(table for table, _ in places):
        about = described[table]
        leaves = {name: place for (of, name), place in places.items() if of == table and name in about.columns}
        links = _foreign_keys(tables, Schema(tables=described), table, leaves)
        kinds = about.columns | {key.columns[0]: described[key.parent].columns[key.parent_columns[0]] for key in links}
        linked = {key.columns[0] for key in links}
        sets = [
            (PARENT_KEY, name)
            for name, place in leaves.items()
            if about.host
            and (place.role == "key" or name in linked or (place.role == "item" and kinds[name].is_nominal))
            if not repeats([tables[table][PARENT_KEY], tables[table][name]]).any()
        ]
        described[table] = about.model_copy(
            update={
                "foreign_keys": about.foreign_keys + links,
                "side_keys": about.side_keys + tuple(key.columns for key in links),
                "unique": about.unique + tuple(sets),
                "columns": kinds,
            }
        )
    return Schema(tables=described)


def _foreign_keys(tables: Database, schema: Schema, table: str, leaves: dict[str, Place]) -> tuple[ForeignKey, ...]:
    """Each part stands under its key, and with its object's name too if that is only `id`."""
    about, headers = schema.tables[table], dict[str, str]()
    for name, place in leaves.items():
        kind, (*_, outer, key) = about.columns[name], place.path
        may_refer = kind.identifies or name not in schema.tables[place.table].leaves
        if may_refer and kind not in (Kind.JSON, Kind.BOOLEAN, Kind.DATETIME) and name not in about.foreign_key_columns:
            header = f"{outer} {key}" if key.casefold() in ("id", "pk", "uuid") and place.keys else key
            headers[header + " " * sum(each.rstrip() == header for each in headers)] = name
    if not headers:
        return ()
    sources = {name: each for name, each in schema.tables.items() if not each.host}
    probe = f"{table} parts"
    own = TableSchema(columns={header: about.columns[name] for header, name in headers.items()})
    parts = tables[table].select(list(headers.values())).rename_columns(list(headers))
    state = _state({name: tables[name] for name in sources} | {probe: parts})
    closed = {name: TableSchema(foreign_keys=()) for name in sources}
    state.tables, state.from_file = sources | {probe: own}, Schema(tables=closed)
    find_foreign_keys(state)
    found = [
        key.model_copy(update={"columns": (headers[key.columns[0]],)})
        for key in state.tables[probe].foreign_keys
        if len(key.columns) == 1 and key.parent != probe and (key.parent, *key.parent_columns) != (table, *key.columns)
        if key.parent_columns in schema.tables[key.parent].unique_keys and key.parent_columns[0] not in leaves
    ]
    return tuple(
        key.model_copy(update={"enforced": not orphans(tables[table], tables[key.parent], key).any()}) for key in found
    )


def _state(tables: Database) -> DetectionState:
    nothing = {name: pa.table({}) for name in tables}
    return DetectionState(tables, nothing, dict.fromkeys(tables, TableSchema()), Schema(), Schema())

"""Reading a declared schema, with its shorthand spelt out and its misspellings refused."""

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from tablekin.errors import TablekinError, located, unknown_name
from tablekin.ingest.schema_file.plain_yaml import load_yaml
from tablekin.kinds import Kind
from tablekin.schema import ForeignKey, Generator, PolymorphicKey, Schema, TableSchema, read_fraction


def read_schema(given: str | os.PathLike[str] | Mapping[str, Any] | Schema | None) -> Schema:
    """The schema in a YAML file or a mapping. Each table's `model_fields_set` tells what was said."""
    if isinstance(given, Schema):
        return given
    document = load_yaml(Path(given)) if isinstance(given, str | os.PathLike) else given
    with located("Schema"):
        entries = _mapping(_entry(document, ["tables"]).get("tables"))
    tables = {}
    for name, entry in entries.items():
        said = {}
        with located(f"Schema of table {name!r}"):
            entry = _entry(entry, READERS)
        for key, value in entry.items():
            with located(f"Schema of table {name!r}, {key}"):
                said[key] = READERS[key](value)
        if polymorphic := tuple(key for key in said.get("foreign_keys", ()) if isinstance(key, PolymorphicKey)):
            plain = tuple(key for key in said["foreign_keys"] if isinstance(key, ForeignKey))
            said |= {"foreign_keys": plain, "polymorphic_keys": polymorphic}
        if said.get("drop_invalid_rows") and said.get("keep_invalid_rows"):
            raise TablekinError(f"Schema of table {name!r}: Set `drop_invalid_rows` or `keep_invalid_rows`, not both.")
        if said.get("subject") in ("null", "~") and said["subject"] not in entries:
            del said["subject"]
        tables[name] = TableSchema(**said)
    return Schema(tables=tables)


def _mapping(value: Any) -> dict[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise TablekinError("Expected a mapping, as in `name: value`.")
    return {_name(key): item for key, item in (value or {}).items()}


def _entry(value: Any, keys: Collection[str]) -> dict[str, Any]:
    """A mapping of known keys, less those left empty."""
    entry = _mapping(value)
    for key in entry:
        if key not in keys:
            raise unknown_name("key", key, keys)
    return {key: item for key, item in entry.items() if item is not None}


def _name(value: Any) -> str:
    if not isinstance(value, str | int | float):
        raise TablekinError("Expected a name or a line of text. Put it in quotes if it holds a colon or brackets.")
    return str(value)


def _list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _rules(value: Any) -> tuple[str, ...]:
    """A YAML library writes an empty key back as `null`."""
    return () if value in ("null", "~") else _texts(value)


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(map(_name, _list(value)))


def _columns(value: Any) -> tuple[str, ...]:
    names = _texts(value)
    if repeated := [name for name in names if names.count(name) > 1]:
        raise TablekinError(f"Column {repeated[0]!r} is listed twice.")
    return names


def _key(value: Any) -> tuple[str, ...]:
    if not (columns := _columns(value)):
        raise TablekinError("A key needs at least one column.")
    return columns


def _foreign_key(value: Any) -> ForeignKey | PolymorphicKey:
    entry = _entry(value, [*ForeignKey.model_fields, "by", "parents"])
    if entry.keys() & {"by", "parents"}:
        return _polymorphic_key(entry)
    if not {"columns", "parent"} <= entry.keys():
        raise TablekinError("Each foreign key needs `columns` and `parent`, as in {columns: [user_id], parent: users}.")
    return ForeignKey(
        columns=_key(entry["columns"]),
        parent=_name(entry["parent"]),
        parent_columns=_columns(entry.get("parent_columns", ())),
        enforced=_flag(entry.get("enforced", True)),
    )


def _polymorphic_key(entry: dict[str, Any]) -> PolymorphicKey:
    if entry.keys() != {"columns", "by", "parents"} or len(_key(entry["columns"])) > 1 or not entry["parents"]:
        raise TablekinError(
            "A polymorphic key has one column, `by` and `parents`, as in "
            "{columns: item_id, by: item_type, parents: {Order: orders, Product: products}}."
        )
    parents = {type: _name(parent) for type, parent in _mapping(entry["parents"]).items()}
    return PolymorphicKey(column=_key(entry["columns"])[0], by=_name(entry["by"]), parents=parents)


def _generator(column: str, value: Any) -> Generator:
    with located(f"Column {column!r}"):
        if len(entry := _entry(value, Generator.model_fields)) != 1:
            raise TablekinError("Give one of `regex`, `faker` and `value`, as in {faker: iban}.")
        return Generator(
            **{key: str(item).lower() if isinstance(item, bool) else _name(item) for key, item in entry.items()}
        )


def _pairs(value: Any) -> tuple[tuple[str, ...], ...]:
    items = _list(value)
    if items and not any(isinstance(item, list | tuple) for item in items):
        items = [items]
    pairs = tuple(map(_columns, items))
    if any(len(pair) != 2 for pair in pairs):
        raise TablekinError("Expected pairs of columns, as in [[winner, loser]].")
    return pairs


def _flag(value: Any) -> bool:
    try:
        return TypeAdapter(bool).validate_python(value)
    except ValidationError:
        raise TablekinError("Expected true or false.") from None


def _kinds(value: Any) -> dict[str, Kind]:
    kinds = {column: _name(kind) for column, kind in _mapping(value).items() if kind is not None}
    for column, kind in kinds.items():
        if kind not in list(Kind):
            raise TablekinError(f"Column {column!r}: {unknown_name('kind', kind, list(Kind))}")
    return {column: Kind(kind) for column, kind in kinds.items()}


# The settings of a table, in the order in which they are printed.
READERS: dict[str, Callable[[Any], Any]] = {
    "primary_key": _columns,
    "foreign_keys": lambda value: tuple(map(_foreign_key, _list(value))),
    "entity": _columns,
    "sort_by": _columns,
    "unique": lambda value: tuple(map(_key, _list(value))),
    "distinct": _pairs,
    "rules": _rules,
    "ignore_rules": _rules,
    "synthesize": _flag,
    "keep_common": _columns,
    "subject": _name,
    "subject_keys": lambda value: tuple(map(_key, _list(value))),
    "protect": _flag,
    "public": _columns,
    "drop_invalid_rows": _flag,
    "keep_invalid_rows": _flag,
    "where": _texts,
    "fraction": read_fraction,
    "drop": _columns,
    "derive": lambda value: {column: _name(sql) for column, sql in _mapping(value).items()},
    "generate": lambda value: {column: _generator(column, entry) for column, entry in _mapping(value).items()},
    "columns": _kinds,
}

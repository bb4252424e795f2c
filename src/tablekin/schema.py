"""What a database's tables are and how they refer to each other: the content of `schema.yml`."""

from typing import Literal

from tablekin.record import Record

Kind = Literal["id", "categorical", "numerical", "datetime", "boolean", "text", "pii"]
LEARNED_KINDS: tuple[Kind, ...] = ("categorical", "numerical", "datetime", "boolean")


class ForeignKey(Record):
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...] = ()


class TableSchema(Record):
    """One table. In a declared schema, keys outside `model_fields_set` are left to detection."""

    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    entity: tuple[str, ...] = ()
    sort_by: tuple[str, ...] = ()
    unique: tuple[tuple[str, ...], ...] = ()
    distinct: tuple[tuple[str, str], ...] = ()
    rules: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()  # those of the rules that are a source database's own; no part of `schema.yml`
    ignore_rules: tuple[str, ...] = ()
    synthesize: bool = True
    subject: str | None = None
    protect: bool = True
    columns: dict[str, Kind] = {}

    @property
    def unique_keys(self) -> tuple[tuple[str, ...], ...]:
        return tuple(dict.fromkeys(key for key in (self.primary_key, *self.unique) if key))


class Schema(Record):
    tables: dict[str, TableSchema] = {}

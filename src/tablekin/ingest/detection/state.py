"""The schema while detection fills it in."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from tablekin.ingest.detection.columns import SourceColumn, columns_of
from tablekin.ingest.detection.names import Name, without_prefixes
from tablekin.ingest.subjects import without_hashed_keys
from tablekin.kinds import Kind
from tablekin.schema import Schema, TableSchema
from tablekin.tables.keys import Database


class DetectionState:
    """The data, what was declared of it, what has been guessed so far, and why."""

    def __init__(
        self,
        data: Database,
        dropped: Database,
        declared: dict[str, TableSchema],
        from_file: Schema,
        from_source: Schema,
    ) -> None:
        self.data = data
        self.declared = declared
        self.from_file = from_file
        self.source_has_keys = any(table.foreign_keys for table in from_source.tables.values())
        self.tables = dict(declared)
        self.names = {name: Name.of_table(name) for name in data}
        self.short_names = without_prefixes(data)
        self._by_variant: dict[str, set[str]] = defaultdict(set)
        for table in data:
            for variant in self.names[table].variants | self.short_names[table].variants:
                self._by_variant[variant].add(table)
        self.columns = {name: columns_of(name, table) for name, table in data.items()}
        self.dropped = {name: columns_of(name, table) for name, table in dropped.items()}  # as they were read
        # By table, then by a key of the schema and the item that was guessed.
        self.reasons: dict[str, dict[tuple[str, Any], str]] = defaultdict(dict)

    @property
    def schema(self) -> Schema:
        return Schema.model_construct(tables=self.tables)

    def replace_data(self, data: Database) -> None:
        for name in (name for name in data if data[name] is not self.data[name]):
            self.columns[name] = columns_of(name, without_hashed_keys(data[name]))
        self.data = data

    def is_guess(self, table: str, key: str, item: Any) -> bool:
        return (key, item) in self.reasons[table]

    def source_keys(self) -> Schema:
        """The keys of the source database, but for those that the schema file replaces or repeats."""
        tables = {
            name: table.without_keys([key for key in table.named_keys() if self.in_file(name, key[0])])
            for name, table in self.declared.items()
        }
        return Schema(tables=tables)

    def is_open(self, table: str, key: str) -> bool:
        """Whether a key of the schema is left to detection."""
        return key not in self.declared[table].model_fields_set

    def in_file(self, table: str, key: str) -> bool:
        return table in self.from_file.tables and key in self.from_file.tables[table].model_fields_set

    def is_described(self, table: str) -> bool:
        """Whether the schema file gives every column's kind. Its author has then looked, and wants no surprises."""
        if not self.in_file(table, "columns"):
            return False
        return self.columns[table].keys() <= self.from_file.tables[table].columns.keys()

    def tables_named(self, name: Name) -> set[str]:
        """The tables of this name, with or without their prefix."""
        return {table for variant in name.variants for table in self._by_variant.get(variant, ())}

    def closes_cycle(self, table: str, parent: str) -> bool:
        """Whether a foreign key to another table would lead back to this one."""
        return parent != table and table in self.schema.ancestors(parent)

    def rows(self, table: str) -> int:
        return len(self.data[table])

    def pick(self, table: str, headers: Iterable[str]) -> list[SourceColumn]:
        return [self.columns[table].get(header) or self.dropped[table][header] for header in headers]

    def kind(self, column: SourceColumn) -> Kind | None:
        return self.tables[column.table].columns.get(column.header)

    def declared_kind(self, column: SourceColumn) -> Kind | None:
        return self.declared[column.table].columns.get(column.header)

    def is_primary_key(self, column: SourceColumn) -> bool:
        return self.tables[column.table].primary_key == (column.header,)

    def linked(self, table: str) -> set[str]:
        return self.tables[table].foreign_key_columns

    def update(self, table: str, **values: Any) -> None:
        self.tables[table] = self.tables[table].model_copy(update=values)

    def decide(self, table: str, key: str, value: Any, reason: str) -> None:
        self.update(table, **{key: value})
        self.reasons[table][key, value] = reason

    def add(self, table: str, key: str, item: Any, reason: str) -> None:
        """One more item in a list of keys."""
        self.update(table, **{key: (*getattr(self.tables[table], key), item)})
        self.reasons[table][key, item] = reason

    def set_kind(self, column: SourceColumn, kind: Kind, reason: str) -> None:
        self.update(column.table, columns=self.tables[column.table].columns | {column.header: kind})
        self.reasons[column.table]["columns", column.header] = reason

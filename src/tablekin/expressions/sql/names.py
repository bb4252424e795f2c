"""Name resolution: finds the columns of the table, of its ancestors and of its children that names stand for.

Ancestors are found by a breadth-first search of the foreign keys.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pyarrow as pa

from tablekin.errors import TablekinError, unknown_name
from tablekin.expressions.expression import ColumnRef
from tablekin.schema import ForeignKey, Schema, split_table_name
from tablekin.tables.keys import Database, plain

Path = tuple[ForeignKey, ...]


@dataclass(frozen=True)
class Names:
    """The scope of an expression on one table."""

    table: str
    schema: Schema
    tables: Database
    through: ForeignKey | None = None  # inside a sum or count, the key to the row that it is for

    def ref(self, name: str, qualifiers: Sequence[str]) -> ColumnRef:
        """A qualifier is an ancestor's name, or the column of a foreign key."""
        path: Path = ()
        for qualifier in qualifiers:
            path = self._onward(path, qualifier)
        table = self._end(path)
        columns = self.tables[table].column_names
        if (column := _match(name, columns)) is None:
            raise unknown_name("column", name, columns)
        return ColumnRef(column=column, path=path)

    def column(self, ref: ColumnRef) -> pa.ChunkedArray:
        return plain(self.tables[self._end(ref.path)][ref.column])

    def children(self, mentions: Sequence[tuple[str, str]]) -> "Names":
        """The names inside a sum or count, from the tables and columns that it mentions."""
        keys = {
            name: keys
            for name, table in self.schema.tables.items()
            if (keys := [key for key in table.foreign_keys if key.parent == self.table])
        }
        named = [child for table, _ in mentions if (child := self._table(table, keys)) is not None]
        if not mentions or not keys:
            raise TablekinError("A sum or count must name a child table, as in SUM(lines.amount) or COUNT(lines).")
        if not named:
            raise unknown_name("child table", mentions[0][0], keys)
        child = min(named, key=lambda name: name == self.table)
        columns = {column.casefold() for _, column in mentions}
        chosen = [key for key in keys[child] if len(keys[child]) == 1 or columns & set(map(str.casefold, key.columns))]
        if len(chosen) != 1:
            raise TablekinError(
                f"Table {child!r} has several keys to {self.table!r}. Mention one, as in COUNT({child}."
                f"{keys[child][0].columns[-1]}) or SUM(...) FILTER (WHERE {keys[child][0].columns[-1]} IS NOT NULL)."
            )
        return self._checked(Names(child, self.schema, self.tables, chosen[0]))

    def _table(self, name: str, known: Collection[str]) -> str | None:
        """A table may go without its schema if it is in this table's own, or is the only one of its name."""
        own = f"{split_table_name(self.table)[0]}.{name}"
        alike = [each for each in known if split_table_name(each)[1].casefold() == name.casefold()]
        return _match(name, known) or _match(own, known) or (alike[0] if len(alike) == 1 else None)

    def _end(self, path: Path) -> str:
        return path[-1].parent if path else self.table

    def _onward(self, start: Path, qualifier: str) -> Path:
        paths = self._nearest_ancestors(start)
        keys = {key.columns[-1]: key for key in self.schema.tables[self._end(start)].foreign_keys}
        if (table := self._table(qualifier, paths)) is None:
            if (column := _match(qualifier, keys)) is None:
                raise unknown_name("parent table", qualifier, [*paths, *keys])
            found = [(*start, keys[column])]
        else:
            found = [path for path in paths[table] if path == (self.through,)] or paths[table]
        if len(found) > 1:
            steps = ".".join(key.columns[-1] for key in found[0])
            raise TablekinError(f"Several foreign keys lead to {table!r}. Name the key's column, as in {steps}.name.")
        self._checked(Names(self._end(found[0]), self.schema, self.tables))
        return found[0]

    def _nearest_ancestors(self, start: Path) -> dict[str, list[Path]]:
        """The shortest paths to each table, two of them at most."""
        found = frontier = {self._end(start): [start]}
        while frontier:
            above: dict[str, list[Path]] = {}
            for table, paths in frontier.items():
                for key in (key for key in self.schema.tables[table].foreign_keys if key.parent not in found):
                    above[key.parent] = [*above.get(key.parent, []), *((*path, key) for path in paths)][:2]
            found, frontier = found | above, above
        return found

    def _checked(self, names: "Names") -> "Names":
        if names.table not in self.tables:
            raise TablekinError(f"Table {names.table!r} is missing.")
        return names


def _match(name: str, known: Collection[str]) -> str | None:
    """The name as written or, failing that, the only one that differs from it in case."""
    alike = [each for each in known if each.casefold() == name.casefold()]
    return name if name in known else alike[0] if len(alike) == 1 else None

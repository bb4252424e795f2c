"""Makes tables of the drawn rows, with keys that hold. It sees no real rows but those of public tables.

A row copies its owner's key. A link that was not measured leads to a random parent that fits the row's other keys.
Rows that still break a key are left out, with those below them.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from tablekin.differential import cells
from tablekin.differential.marginals import Rows
from tablekin.differential.outline import SUBJECTS, Outline, Table
from tablekin.differential.values import column_of, from_texts, label_numbers, made_up
from tablekin.schema import ForeignKey, Schema, TableSchema
from tablekin.tables.keys import Database, agree, incomplete, key_numbers, orphans, repeats


class Assembly:
    """The columns of the proxy tables, while their links are filled in."""

    def __init__(
        self, outline: Outline, public: Database, drawn: Mapping[str, Rows], random: np.random.Generator
    ) -> None:
        self._public, self._drawn, self._random = public, drawn, random
        self._tables = {name: table for name, table in outline.tables.items() if not name.startswith(SUBJECTS)}
        self._columns = {name: self._own_columns(table, outline.schema) for name, table in self._tables.items()}
        self._columns |= {name: {header: each[header] for header in each.column_names} for name, each in public.items()}

    def tables(self) -> Database:
        waiting = [
            (table, key)
            for table in self._tables.values()
            for key in sorted(table.schema.foreign_keys, key=lambda key: key != table.owner)
        ]
        while ready := next((each for each in waiting if self._can_link(*each, waiting)), None):
            self._link(*ready)
            waiting.remove(ready)
        tables = {}
        for name, table in self._tables.items():
            missing = len(self._drawn[name].places)
            columns = [self._columns[name].get(field.name, pa.nulls(missing, field.type)) for field in table.fields]
            tables[name] = pa.Table.from_arrays(columns, schema=table.fields)
        tables |= self._public
        while broken := {name: rows for name in self._tables if (rows := self._broken(name, tables)).any()}:
            tables |= {name: tables[name].filter(~rows) for name, rows in broken.items()}
        return tables

    def _own_columns(self, table: Table, schema: Schema) -> dict[str, pa.Array]:
        rows, columns = self._drawn[table.name], {}
        in_keys = schema.identifying_columns(table.name).union(*table.schema.unique_keys)
        for field in (field for field in table.fields if field.name in table.columns):
            domain, own = rows.domains[field.name], rows.cells[field.name]
            if any(field.name in key for key in table.subject_keys) and domain.kind.identifies:
                values = made_up(field, domain.kind, int(rows.owners.max(initial=-1)) + 1, True, self._random)
                columns[field.name] = values.take(pa.array(rows.owners, mask=own == 0))
            else:
                columns[field.name] = column_of(field, domain, own, field.name in in_keys, self._random)
        return columns

    def _can_link(self, table: Table, key: ForeignKey, waiting: list[tuple[Table, ForeignKey]]) -> bool:
        follows_owner = key != table.owner and any(each is table and other == table.owner for each, other in waiting)
        return not follows_owner and self._columns[key.parent].keys() >= set(key.parent_columns)

    def _link(self, table: Table, key: ForeignKey) -> None:
        columns = self._columns[table.name]
        rows = self._drawn[table.name].owners if key == table.owner else self._parents(table, key)
        for ours, theirs in zip(key.columns, key.parent_columns, strict=True):
            if ours not in columns:
                values = self._columns[key.parent][theirs].take(pa.array(rows, mask=rows < 0))
                kind = table.fields.field(ours).type
                columns[ours] = values if values.type == kind else from_texts(_texts(values), kind)

    def _parents(self, table: Table, key: ForeignKey) -> np.ndarray:
        columns, theirs, rows = self._columns[table.name], self._columns[key.parent], self._drawn[table.name]
        count, size = len(rows.places), len(theirs[key.parent_columns[0]])
        pairs = [(columns[a], theirs[b]) for a, b in zip(key.columns, key.parent_columns, strict=True) if a in columns]
        if key in table.rivals:
            pairs.append((pa.array(rows.subjects), pa.array(self._drawn[key.parent].subjects)))
        if not pairs and (label := next((name for name, each in table.columns.items() if each.link == key), None)):
            known = [int(each) for each in rows.domains[label].labels]
            others = np.setdiff1d(np.arange(size), known)
            numbers = label_numbers(rows.domains[label], rows.cells[label], len(others), self._random)
            return np.concatenate([known, others, [-1]]).astype(int)[numbers]
        texts = [pa.chunked_array(list(map(_texts, pair))) for pair in pairs]
        groups = key_numbers(texts) if texts else np.zeros(count + size, int)
        if key.parent == table.name:  # an earlier row, so that there is no cycle
            return self._earlier(groups[:count])
        return self._among(
            groups[:count], groups[count:], any(set(key.columns) >= set(each) for each in table.schema.unique_keys)
        )

    def _among(self, ours: np.ndarray, theirs: np.ndarray, is_unique: bool) -> np.ndarray:
        """For each row, a parent of its group, or -1. Parents take turns if no two rows may share one."""
        parents = np.lexsort([self._random.random(len(theirs)), theirs])
        starts, stops = (np.searchsorted(theirs[parents], ours, side) for side in ("left", "right"))
        turns = np.argsort(np.argsort(ours)) if is_unique else self._random.integers(2**62, size=len(ours))
        chosen = np.append(parents, -1)[starts + turns % np.maximum(stops - starts, 1)]
        return np.where((stops > starts) & (ours >= 0), chosen, -1)

    def _earlier(self, groups: np.ndarray) -> np.ndarray:
        order = np.argsort(groups, kind="stable")
        starts = np.searchsorted(groups[order], groups[order])
        before = np.arange(len(order)) - starts
        rows = np.empty(len(order), int)
        rows[order] = np.where(before > 0, order[starts + (self._random.random(len(order)) * before).astype(int)], -1)
        return rows

    def _broken(self, name: str, tables: Database) -> np.ndarray:
        table, schema = tables[name], self._tables[name].schema
        required = [field.name for field in table.schema if not field.nullable and field.name not in schema.drop]
        faults = [incomplete(table, [column]) for column in (*required, *schema.primary_key)]
        faults += [repeats([table[column] for column in key]) for key in schema.unique_keys]
        faults += [agree(table, *pair) for pair in schema.distinct]
        faults += [orphans(table, tables[key.parent], key) for key in schema.foreign_keys]
        return np.any([np.zeros(len(table), bool), *faults], axis=0)


def _texts(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    return cells.texts(pa.table([values], ["values"])[0])


def proxy_schema(outline: Outline, name: str, rows: Rows) -> TableSchema:
    """The entry of a proxy table. Its rows are nobody's, so the later stages have nothing to protect."""
    table = outline.tables[name]
    kinds = {header: rows.domains[header].kind for header in table.fields.names if header in table.columns}
    changes = {"columns": table.schema.columns | kinds, "synthesize": True, "protect": False, "is_proxy": True}
    changes |= {"subject": outline.root(name).removeprefix(SUBJECTS), "subject_keys": ()}
    for key in table.subject_keys[:1] if not table.schema.entity else ():
        changes |= {"entity": key} if all(each in kinds and kinds[each].identifies for each in key) else {}
    return table.schema.model_copy(update=changes)

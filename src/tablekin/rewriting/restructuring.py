"""Turns what the schema says of a database's structure into steps, and into rules that sampling keeps."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from tablekin.rewriting.pointing import PointedAnew
from tablekin.rewriting.polymorphic import Branches
from tablekin.rewriting.rewrite import ENDLESS, quoted, with_rules
from tablekin.rewriting.trees import ClosureRows, StoredTree
from tablekin.schema import Schema, Subtypes, TableSchema
from tablekin.tables.keys import Database, parent_rows, plain

AnyStructure = Branches | StoredTree | ClosureRows | PointedAnew
MANY = 5  # rows of a class, to show what all such rows have


def restructured(tables: Database, schema: Schema) -> tuple[Database, Schema, list[AnyStructure]]:
    described, steps = dict(schema.tables), []

    def take(step: AnyStructure) -> None:
        nonlocal tables, described
        steps.append(step)
        tables = step.apply(tables)
        described = step.declare(tables, described)

    drawn = {name: about for name, about in schema.tables.items() if about.synthesize and len(tables[name])}
    for name, about in drawn.items():
        if about.tree:
            take(tree := StoredTree.fit(name, about.tree, tables))
            if about.tree.closure and about.tree.closure.table in drawn:
                take(ClosureRows(table=about.tree.closure.table, closure=about.tree.closure, nodes=tree.key))
    for name, about in schema.tables.items():
        for key in about.polymorphic_keys if name in drawn else ():
            take(Branches.fit(name, key, tables, Schema.model_construct(tables=described)))
        for link in (link for link in about.foreign_keys if not about.synthesize and described[link.parent].synthesize):
            take(PointedAnew.fit(name, link, tables, described[link.parent]))
    for name in drawn:
        if subtypes := described[name].subtypes:
            about = with_rules(described[name], _subtype_rules(name, subtypes, described, tables))
            described[name] = about.model_copy(update={"public": (*about.public, subtypes.by)})
    return tables, Schema.model_construct(tables=described), steps


def with_class_rules(tables: Database, schema: dict[str, TableSchema]) -> dict[str, TableSchema]:
    """Where several classes share a table, each has the columns and the children that its real rows all have."""
    shared = {name: about.subtypes.by for name, about in schema.items() if about.subtypes and not about.subtypes.tables}
    return schema | {
        name: with_rules(schema[name], _class_rules(name, by, schema, tables)) for name, by in shared.items()
    }


def _subtype_rules(name: str, subtypes: Subtypes, schema: dict[str, TableSchema], tables: Database) -> Iterator[str]:
    """A row has a row in the table of its type, and in no other."""
    for child, types in subtypes.tables.items():
        rows, is_its = (
            _count(child, schema[child].primary_key[0], name, schema),
            _is_of(tables[name], subtypes.by, types),
        )
        yield from (f"{rows} {test} IF({is_its}, 1, 0)" for test in ("<=", ">="))


def _class_rules(name: str, by: str, schema: dict[str, TableSchema], tables: Database) -> Iterator[str]:
    table, about = tables[name], schema[name]
    classes, codes = np.unique(plain(table[by]).to_numpy(), return_inverse=True)
    sizes = np.bincount(codes)

    def where(chosen: np.ndarray) -> list[str]:
        return [_is_of(table, by, classes[chosen])] if chosen.any() and not chosen.all() else []

    for column in (column for column in about.columns if column not in about.branches and table[column].null_count):
        filled = np.bincount(codes, table[column].is_valid().to_numpy())
        yield from (f"NOT {its} OR {quoted(column)} IS NULL" for its in where(filled == 0))
        yield from (f"NOT {its} OR {quoted(column)} IS NOT NULL" for its in where((filled == sizes) & (sizes >= MANY)))
    for child, key in Schema.model_construct(tables=schema).references_to(name):
        if child != name and schema[child].synthesize and key.columns[0] not in schema[child].branches:
            has_child = np.isin(np.arange(len(table)), parent_rows(tables[child], table, key))
            rows, parents = _count(child, key.columns[0], name, schema), np.bincount(codes, has_child)
            yield from (f"{rows} <= IF({its}, 0, {ENDLESS})" for its in where(parents == 0))
            yield from (f"{rows} >= IF({its}, 1, 0)" for its in where((parents == sizes) & (sizes >= MANY)))


def _count(child: str, column: str, parent: str, schema: dict[str, TableSchema]) -> str:
    has_several = sum(key.parent == parent for key in schema[child].foreign_keys) > 1
    return f"COUNT({quoted(child)}{f'.{quoted(column)}' * has_several})"


def _is_of(table: pa.Table, by: str, types: Iterable[str]) -> str:
    is_number = pa.types.is_integer(plain(table[by][:0]).type)
    listed = ", ".join(each if is_number else "'" + each.replace("'", "''") + "'" for each in types)
    return f"{quoted(by)} IN ({listed})"

"""Turns what the schema says of a database's structure into steps, and into rules that sampling keeps."""

from collections.abc import Iterator

import pyarrow as pa

from tablekin.rewriting.pointing import PointedAnew
from tablekin.rewriting.polymorphic import Branches
from tablekin.rewriting.rewrite import quoted, with_rules
from tablekin.rewriting.trees import ClosureRows, StoredTree
from tablekin.schema import Schema, Subtypes, TableSchema
from tablekin.tables.keys import Database, plain

AnyStructure = Branches | StoredTree | ClosureRows | PointedAnew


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


def _subtype_rules(name: str, subtypes: Subtypes, schema: dict[str, TableSchema], tables: Database) -> Iterator[str]:
    """A row has a row in the table of its type, and in no other."""
    is_number = pa.types.is_integer(plain(tables[name][subtypes.by][:0]).type)
    for child, types in subtypes.tables.items():
        listed = ", ".join(each if is_number else "'" + each.replace("'", "''") + "'" for each in types)
        has_several = sum(key.parent == name for key in schema[child].foreign_keys) > 1
        rows = quoted(child) + f".{quoted(schema[child].primary_key[0])}" * has_several
        yield from (f"COUNT({rows}) {test} IF({quoted(subtypes.by)} IN ({listed}), 1, 0)" for test in ("<=", ">="))

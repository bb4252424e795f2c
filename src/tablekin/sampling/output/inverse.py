"""The inverse transform: a sampled table, piece by piece, in the source's columns, types and order."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import capacity
from tablekin.errors import TablekinError
from tablekin.expressions import recompute
from tablekin.planning.plan import Part, Plan
from tablekin.planning.structure.arrangement import sort_order
from tablekin.rewriting.stored import as_type
from tablekin.sampling.output.recipes import RecipeReader
from tablekin.sampling.output.values import GIVEN, ValueReader
from tablekin.tables import chunks
from tablekin.tables.frames import ROW
from tablekin.tables.keys import Database, plain, positions, repeats
from tablekin.tokenization.fitting import PartCodecs, TableCodecs
from tablekin.tokenization.types import in_order

# Besides each column's numbers, a sampled table may hold:
FAMILY = "tablekin:family"  # equal in the neighbouring rows that are to be sorted together
EXTRA = "tablekin:extra:"  # before the name of a user's further column
VERBATIM = "tablekin:verbatim:"  # among the extra columns, before the name of a given one that is rewritten

Sampled: TypeAlias = pa.Table | Database  # a table of the source; with lists, it and their items' tables by name


def by_source_table(tables: Database, plan: Plan) -> dict[str, Sampled]:
    return {
        name: {each: tables[each] for each in (name, *inner)} if (inner := plan.unfolded_from(name)) else table
        for name, table in tables.items()
        if not plan.parts[name].host
    }


def flattened(sampled: Mapping[str, Sampled]) -> Database:
    groups = (each if isinstance(each, dict) else {source: each} for source, each in sampled.items())
    return {inner: table for group in groups for inner, table in group.items()}


def restore(
    name: str,
    sampled: Mapping[str, Sampled],
    plan: Plan,
    codecs: dict[str, TableCodecs],
    copied: Database,
    seed: int,
    texts: Database | None = None,
) -> pa.Table:
    """Of one table of the sampled database. Its made-up values may depend on its parents'."""
    tables = flattened(sampled)
    tables |= {each: _with_texts(tables[each], written) for each, written in (texts or {}).items()}
    recipes = RecipeReader(ValueReader(plan, codecs, seed), tables, copied)
    sources = (name, *(each for each in plan.rewrites.needs(name) if each in tables or each in copied))
    rewritten = {
        each: copied[each] if each in copied else restored(each, recipes)
        for source in sources
        for each in (source, *plan.unfolded_from(source))
    }
    return _with_verbatim(plan.rewrites.undo(rewritten)[name])


def _with_verbatim(table: pa.Table) -> pa.Table:
    """A given value comes back as it was, with all that its parts do not hold. Only a gap takes the drawn one."""
    for field in [field for field in table.schema if field.name.startswith(VERBATIM)]:
        place = table.column_names.index(field.name.removeprefix(VERBATIM))
        given, drawn = table[field.name].combine_chunks(), plain(table[place]).combine_chunks()
        values = pc.if_else(given.is_valid(), given, drawn) if field.nullable else given
        table = table.set_column(place, table.field(place), as_type(values, table.field(place).type))
        table = table.drop_columns(field.name)
    return table


def _with_texts(sampled: pa.Table, texts: pa.Table) -> pa.Table:
    """A text that the user gave stays."""
    for name, values in zip((GIVEN + name for name in texts.column_names), texts.columns, strict=True):
        if name in sampled.column_names:
            values, sampled = pc.coalesce(sampled[name].cast(values.type), values), sampled.drop_columns(name)
        sampled = sampled.append_column(name, values)
    return sampled


def restored(name: str, recipes: RecipeReader, is_sorted: bool = True) -> pa.Table:
    """One rewritten table."""
    plan, sampled = recipes.plan, recipes.sampled[name]
    restorer = _Restorer(plan.parts[name], recipes.read.codecs[name], recipes)
    if restorer.by_recipe:
        sampled = sampled.append_column(ROW, pa.array(chunks.gather(positions, len(sampled))))
    sort_by = plan.database_schema.tables[name].sort_by if FAMILY in sampled.column_names else ()
    if not (sort_by and is_sorted):
        return chunks.spool(map(restorer.restore, chunks.pieces(sampled)))
    return chunks.spool(piece for families in _whole_families(sampled) for piece in restorer.sorted(families, sort_by))


def check_capacity(plan: Plan, codecs: Mapping[str, PartCodecs], rows: Mapping[str, int]) -> None:
    for name, size in rows.items():
        for column, standin in codecs[name].standins.items():
            if plan.parts[name].columns[column].unique and size > (most := capacity(standin) or size):
                raise TablekinError(
                    f"Table {plan.parts[name].table!r} cannot have {size:,} rows: the type of column {column!r} holds "
                    f"{most:,} different values. Ask for fewer rows, or widen the type in the source."
                )


def _whole_families(sampled: pa.Table) -> Iterator[pa.Table]:
    start = 0
    for span in chunks.spans(*sampled.shape):
        borders = np.flatnonzero(np.diff(sampled[FAMILY][span].to_numpy()))
        if span.stop == len(sampled):
            yield sampled[start:]
        elif len(borders):
            yield sampled[start : (start := span.start + borders[-1] + 1)]


class _Restorer:
    """The inverse transform of one table."""

    def __init__(self, part: Part, codecs: TableCodecs, recipes: RecipeReader) -> None:
        self.part, self.schema, self.rankings, self.recipes = part, codecs.arrow_schema, codecs.rankings, recipes
        self.by_recipe = {name for name in self.schema.names if recipes.has_recipe(part.name, name)}

    def sorted(self, families: pa.Table, sort_by: tuple[str, ...]) -> Iterator[pa.Table]:
        is_large = chunks.is_large(families)
        table = chunks.spool(map(self.restore, chunks.pieces(families))) if is_large else self.restore(families)
        order = sort_order(table, sort_by)
        if np.ptp(family := families[FAMILY].to_numpy()) if len(families) else False:
            order = order[np.argsort(family[order].astype(np.uint64), kind="stable")]
        for span in chunks.spans(*table.shape) if is_large else [slice(None)]:
            yield chunks.take(table, order[span])

    def restore(self, sampled: pa.Table) -> pa.Table:
        names = [name for name in self.schema.names if GIVEN + name in sampled.schema.names]
        given = {name: sampled[GIVEN + name].combine_chunks() for name in names}
        columns = {field.name: self._column(sampled, field, given.get(field.name)) for field in self.schema}
        columns |= {name: in_order(columns[name], ranking) for name, ranking in self.rankings.items()}
        table = recompute(self.part.table, pa.Table.from_arrays(list(columns.values()), schema=self.schema))
        for place, field in enumerate(self.schema):
            if field.name in given and given[field.name].null_count < len(table):  # even if it is derived
                table = table.set_column(place, field, columns[field.name])
        for field in (field for field in sampled.schema if field.name.startswith(EXTRA)):
            table = table.append_column(field.with_name(field.name.removeprefix(EXTRA)), sampled[field.name])
        self._check_keys(table)
        return table

    def _column(self, sampled: pa.Table, field: pa.Field, given: pa.Array | None) -> pa.Array:
        if field.name in self.by_recipe:
            return as_type(self.recipes.column(self.part.name, field.name, sampled[ROW].to_numpy()), field.type)
        numbers = sampled[field.name].to_numpy()
        return self.recipes.read.column(numbers, self.part.columns[field.name], field.type, given)

    def _check_keys(self, table: pa.Table) -> None:
        """Keys that were different as numbers can meet again, and then crowd at the end of a narrow type."""
        for key in self.part.unique_keys:
            if not any(self.part.columns[name].unique for name in key) and repeats([table[name] for name in key]).any():
                raise TablekinError(
                    f"Table {self.part.table!r} cannot have so many rows: its key {list(key)} ran out of values. "
                    "Ask for fewer rows, or widen the key's type in the source."
                )

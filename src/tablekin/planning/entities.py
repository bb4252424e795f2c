"""A table with an `entity` is learned as two parts: one row for each entity, and the rows that it owns."""

import numpy as np
import pyarrow as pa

from tablekin.keys import key_numbers
from tablekin.planning.plan import Link, Part

MIN_REPEATS = 20  # rows after an entity's first that show a column to be constant within entities


def split_entities(part: Part, entity: tuple[str, ...], table: pa.Table) -> list[Part]:
    """The parts of a table. Columns and links that never change within an entity move to the entities."""
    if not entity or part.copied:
        return [part]
    if owner := next((link for link in part.links if set(link.columns) == set(entity)), None):
        return [part.model_copy(update={"links": (owner, *(link for link in part.links if link != owner))})]
    firsts = first_rows(table, entity)
    constant = set(entity) | _constant_columns(part, entity, table, firsts)
    moved = [link for link in part.links if constant >= set(link.columns) and link.parent != part.name]
    staying = [link for link in part.links if link not in moved]
    held = {column for link in moved for column in link.columns} | set(entity)
    held |= constant - {column for link in staying for column in link.columns}
    free = set(entity) - {column for link in moved for column in link.columns}
    if len(firsts) in (0, len(table)) or any(free & set(link.columns) for link in staying):
        return [part]
    entities = part.model_copy(
        update={
            "name": f"tablekin:entities:{part.name}",
            "entity": entity,
            "rows": len(firsts),
            "columns": {name: column for name, column in part.columns.items() if name in held},
            "links": tuple(moved),
            "sort_by": (),
            "unique_keys": (entity,),
            "distinct": tuple(pair for pair in part.distinct if held >= set(pair)),
        }
    )
    inherited = tuple(name for name in entities.columns if name not in entity)
    owner = Link(
        name="tablekin:entity",
        role="owner",
        parent=entities.name,
        columns=entity,
        parent_columns=entity,
        inherited=inherited,
    )
    sort_by = tuple(name for name in part.sort_by or _key_order(part) if name not in held)
    return [entities, part.model_copy(update={"links": (owner, *staying), "sort_by": sort_by})]


def first_rows(table: pa.Table, entity: tuple[str, ...]) -> np.ndarray:
    numbers, firsts = np.unique(key_numbers([table[name] for name in entity]), return_index=True)
    return firsts[numbers >= 0]


def part_table(part: Part, table: pa.Table) -> pa.Table:
    return table.select(list(part.columns)).take(first_rows(table, part.entity)) if part.entity else table


def _constant_columns(part: Part, entity: tuple[str, ...], table: pa.Table, firsts: np.ndarray) -> set[str]:
    entities = key_numbers([table[name] for name in entity])
    rows = np.flatnonzero(entities >= 0)
    if len(rows) - len(firsts) < MIN_REPEATS:
        return set()
    leaders = firsts[np.searchsorted(entities[firsts], entities[rows])]
    keyed = {name for key in (*part.unique_keys, part.sort_by) for name in key}
    numbers = {
        name: column.numbering.numbers(table[name]) for name, column in part.columns.items() if name not in keyed
    }
    return {name for name, values in numbers.items() if np.array_equal(values[rows], values[leaders], equal_nan=True)}


def _key_order(part: Part) -> tuple[str, ...]:
    key = next(iter(part.unique_keys), ())
    return tuple(name for name in key if part.columns[name].kind in ("numerical", "datetime"))

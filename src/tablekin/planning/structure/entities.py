"""A table with an `entity` is learned as two parts: one row for each entity, and the rows that it owns."""

import numpy as np
import pyarrow as pa

from tablekin.planning.plan import Link, Part
from tablekin.tables import chunks, keys
from tablekin.tables.frames import same_value

ENTITY_LINK = "tablekin:entity"
MIN_REPEATS = 20  # rows after an entity's first that show a column to be constant within entities


def split_entities(part: Part, entity: tuple[str, ...], table: pa.Table, copied: set[str]) -> list[Part]:
    """The parts of a table. Columns and links that never change within an entity move to the entities."""
    if not entity or part.copied:
        return [part]
    # A copied table draws no counts of children, so its rows cannot own any.
    drawn = (link for link in part.links if link.parent not in copied)
    if owner := next((link for link in drawn if set(link.columns) == set(entity)), None):
        return [part.model_copy(update={"links": (owner, *(link for link in part.links if link != owner))})]
    numbers, firsts = keys.key_numbers([table[name] for name in entity]), first_rows(table, entity)
    constant = set(entity) | _constant_columns(part, table, numbers, firsts)
    moved = [link for link in part.links if constant >= set(link.columns) and _can_move(link, table, numbers, part)]
    staying = [link for link in part.links if link not in moved]
    if len(firsts) in (0, len(table)) or (set(entity) - _columns_of(moved)) & _columns_of(staying):
        return [part]
    held = set(entity) | _columns_of(moved) | (constant - _columns_of(staying))
    entities = _entities(part, entity, len(firsts), held, moved)
    owner = Link(
        name=ENTITY_LINK,
        role="owner",
        parent=entities.name,
        columns=entity,
        parent_columns=entity,
        inherited=[name for name in entities.columns if name not in entity],
    )
    sort_by = tuple(name for name in part.sort_by or _key_order(part) if name not in held)
    return [entities, part.model_copy(update={"links": (owner, *staying), "sort_by": sort_by})]


def first_rows(table: pa.Table, entity: tuple[str, ...]) -> np.ndarray:
    firsts = keys.first_rows([table[name] for name in entity])
    return np.flatnonzero(chunks.gather(lambda span: firsts[span] == keys.positions(span), len(table)))


def part_table(part: Part, table: pa.Table) -> pa.Table:
    return chunks.take(table.select(list(part.columns)), first_rows(table, part.entity)) if part.entity else table


def _entities(part: Part, entity: tuple[str, ...], rows: int, held: set[str], links: list[Link]) -> Part:
    return part.model_copy(
        update={
            "name": f"tablekin:entities:{part.name}",
            "entity": entity,
            "rows": rows,
            "columns": {name: column for name, column in part.columns.items() if name in held},
            "links": tuple(links),
            "sort_by": tuple(name for name in part.sort_by if name in held - set(entity)) if links else (),
            "unique_keys": (entity,),
            "distinct": tuple(pair for pair in part.distinct if held >= set(pair)),
        }
    )


def _columns_of(links: list[Link]) -> set[str]:
    return {column for link in links for column in link.columns}


def _can_move(link: Link, table: pa.Table, entities: np.ndarray, part: Part) -> bool:
    """A link stays with the rows if it points at them, has orphans, or has a value in a row with no entity."""
    if link.parent == part.name or link.orphans:
        return False
    return not any(table[name].is_valid().to_numpy()[entities < 0].any() for name in link.columns)


def _constant_columns(part: Part, table: pa.Table, entities: np.ndarray, firsts: np.ndarray) -> set[str]:
    if np.count_nonzero(entities >= 0) - len(firsts) < MIN_REPEATS:
        return set()

    def is_constant(name: str) -> bool:
        values = part.columns[name].numbering.numbers(table[name])
        leading = values[firsts]
        return all(
            (same_value(values[span], leading[entities[span]]) | (entities[span] < 0)).all()
            for span in chunks.spans(len(table))
        )

    constant = set(filter(is_constant, part.columns))
    # A key needs a learned column among the rows, where it is kept.
    is_kept = {key: any(part.columns[name].kind.is_learned for name in set(key) - constant) for key in part.unique_keys}
    return constant - {name for key in part.unique_keys for name in key if not is_kept[key]}


def _key_order(part: Part) -> tuple[str, ...]:
    key = next(iter(part.unique_keys), ())
    return tuple(name for name in key if part.columns[name].kind.is_ordered)

"""A fraction of the subjects, each with its whole family. It is sampled by a hash of their keys, in O(n)."""

import logging

import numpy as np
from pandas.util import hash_array

from tablekin.ingest.selection.propagation import Edge, propagate_down, propagate_up
from tablekin.ingest.subjects import subject_entity, subject_rows
from tablekin.schema import Schema
from tablekin.tables import chunks
from tablekin.tables.float_encoding import FloatEncoding
from tablekin.tables.frames import fingerprints
from tablekin.tables.keys import Database, Masks, positions

logger = logging.getLogger(__name__)


def with_fraction(schema: Schema, tables: Database, fraction: tuple[float, float] | None) -> Schema:
    """The schema with this fraction on the subjects that have one, or else on those that divide the database best."""
    if not fraction:
        return schema
    chosen = [name for name, table in schema.tables.items() if table.fraction] or _dividing_subjects(schema, tables)
    changed = {name: schema.tables[name].model_copy(update={"fraction": fraction}) for name in chosen}
    return Schema(tables=schema.tables | changed)


def fraction_masks(schema: Schema, tables: Database, edges: list[Edge]) -> Masks:
    kept = {name: np.ones(len(table), bool) for name, table in tables.items()}
    divided = set()
    for name, table in schema.tables.items():
        if table.fraction:
            subject = table.subject or name
            places = _hash_positions(schema, tables, subject)
            for other in _about(schema, subject):
                kept[other] &= _within(table.fraction, places, subject_rows(schema, tables, other))
                divided.add(other)
    if not divided:
        return kept
    kept = propagate_down(_with_cycles_closed(kept, divided, edges), edges)
    # Other tables follow the subjects where the source has no row that they do not lead to.
    nothing = {name: np.zeros_like(mask) for name, mask in kept.items()}
    reached = propagate_up(nothing | {name: ~nothing[name] for name in divided}, edges)
    needed = propagate_up(nothing | {name: kept[name] for name in divided}, edges)
    following = [name for name, table in schema.tables.items() if table.synthesize and reached[name].all()]
    return kept | {name: kept[name] & needed[name] for name in following}


def _with_cycles_closed(kept: Masks, divided: set[str], edges: list[Edge]) -> Masks:
    """Where every row must refer to another, as to its manager, dropping rows would go on until few are left."""
    closed = propagate_up(kept, [edge for edge in edges if edge.in_cycle and not edge.clearable])
    for name in sorted(divided):
        if more := int((closed[name] & ~kept[name]).sum()):
            logger.warning(
                "Table %r keeps %d rows from outside the fraction, as a cycle of foreign keys needs them. "
                "Other fractions may hold them too.",
                *(name, more),
            )
    return closed


def _about(schema: Schema, subject: str) -> list[str]:
    return [name for name, table in schema.tables.items() if subject in (name, table.subject)]


def _dividing_subjects(schema: Schema, tables: Database) -> list[str]:
    """Subjects with no table below them in common. First come those that split no other subject's family."""
    above = {name: schema.ancestors(name) for name in schema.tables}
    subjects = dict.fromkeys(table.subject or name for name, table in schema.tables.items() if table.synthesize)
    below = {subject: {name for name in above if subject in above[name]} for subject in subjects}

    def rank(subject: str) -> tuple[bool, int]:
        about = _about(schema, subject)
        return below[subject] <= set(about), sum(len(tables[name]) for name in about)

    chosen: list[str] = []
    for subject in sorted(subjects, key=rank, reverse=True):
        if all(below[subject].isdisjoint(below[other]) for other in chosen):
            chosen.append(subject)
    return chosen


def _hash_positions(schema: Schema, tables: Database, subject: str) -> np.ndarray:
    """Each row's place from 0 to 1. It follows from its key alone, so it stays as rows come, go or move."""
    table, about = tables[subject], schema.tables[subject]

    def places(span: slice) -> np.ndarray:
        key = [FloatEncoding(hashed=True).numbers(table[c][span]) for c in subject_entity(about) or about.primary_key]
        by_position = _spread([positions(span)])
        return np.where(np.isnan(key).any(axis=0), by_position, _spread(key)) if key else by_position

    return chunks.gather(places, len(table))


def _within(fraction: tuple[float, float], places: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """A row that leads to no subject is one of its own."""

    def within(span: slice) -> np.ndarray:
        found, linked = _spread([subjects[span]]), subjects[span] < len(places)
        found[linked] = places[subjects[span][linked]]
        return (fraction[0] <= found) & (found < fraction[1])

    return chunks.gather(within, len(subjects))


def _spread(columns: list[np.ndarray]) -> np.ndarray:
    """Evenly over [0, 1), however regular the numbers."""
    hashes = hash_array(fingerprints([column.astype(float) for column in columns], len(columns[0])))
    return (hashes >> np.uint64(11)) / 2**53

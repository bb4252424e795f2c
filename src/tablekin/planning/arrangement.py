"""The real database as frames: rows in family order, with their links, child counts and subjects."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.frames import (
    DEPTH,
    HELD_OUT,
    HOLDOUT,
    SUBJECT,
    TRAINING,
    VALIDATION,
    Frame,
    as_link,
    as_rows,
    family_columns,
)
from tablekin.ingest import subject_rows
from tablekin.keys import Database, follow, plain
from tablekin.planning.entities import first_rows, part_table
from tablekin.planning.levels import add_levels
from tablekin.planning.outline import link_rows
from tablekin.planning.plan import Part
from tablekin.schema import Schema
from tablekin.seeds import generator

HELD_OUT_SHARE = 0.1
MAX_HELD_OUT = 5000
MIN_FAMILIES = 30  # with fewer, a tenth of them is too few to validate on


class Arrangement(NamedTuple):
    frames: dict[str, Frame]
    source_rows: dict[str, np.ndarray]  # each frame row's position in its table


def arrange_frames(parts: dict[str, Part], schema: Schema, tables: Database, seed: int) -> Arrangement:
    data = {name: part_table(part, tables[part.table]) for name, part in parts.items()}
    links = {name: {link.name: link_rows(part, link, data) for link in part.links} for name, part in parts.items()}
    orders: dict[str, np.ndarray] = {}
    places: dict[str, np.ndarray] = {}
    for name, part in parts.items():
        laid_out = [follow(links[name][link.name], places[link.parent]) for link in part.links_as("owner", "anchor")]
        orders[name] = _family_order(part, data[name], laid_out)
        places[name] = np.argsort(orders[name])
    arranged = Arrangement({}, {})
    for name, part in parts.items():
        order, table = orders[name], tables[part.table]
        rows = {link.name: follow(links[name][link.name][order], places[link.parent]) for link in part.links}
        numbers = {column: about.numbering.numbers(data[name][column])[order] for column, about in part.columns.items()}
        numbers |= {link: as_link(parents) for link, parents in rows.items()}
        numbers |= family_columns(rows[part.owner.name] if part.owner else np.full(len(order), -1), part.ordered)
        arranged.source_rows[name] = first_rows(table, part.entity)[order] if part.entity else order
        numbers[SUBJECT] = subject_rows(schema, tables, part.table)[arranged.source_rows[name]].astype(float)
        numbers[HELD_OUT] = _held_out(part, numbers, arranged.frames, seed)
        if (depth := _depth([rows[link.name] for link in part.links if link.parent == name])) is not None:
            numbers[DEPTH] = depth
        arranged.frames[name] = Frame(part.parents, numbers)
    for part in parts.values():
        _count_children(part, arranged.frames)
    for part in parts.values():
        add_levels(part, arranged.frames)
    return arranged


def sort_order(table: pa.Table, columns: tuple[str, ...]) -> np.ndarray:
    if not columns:
        return np.arange(len(table))
    keys = pa.table({str(i): plain(table[name]) for i, name in enumerate(columns)})
    return pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy().astype(np.int64)


def _family_order(part: Part, table: pa.Table, laid_out: list[np.ndarray]) -> np.ndarray:
    """By owner, then by anchor, then as sorted. Rows with no owner or no anchor come last."""
    order = sort_order(table, () if part.copied else part.sort_by)
    for parents in reversed(laid_out):
        order = order[np.argsort(parents[order].astype(np.uint64), kind="stable")]
    return order


def _count_children(part: Part, frames: dict[str, Frame]) -> None:
    numbers = frames[part.name].numbers
    for link in (link for link in part.links if link.count):
        rows = as_rows(numbers[link.name])
        if part.anchor and link.role == "owner":  # anchored rows are counted by their anchors
            rows = rows[np.isnan(numbers[part.anchor.name])]
        parent = frames[link.parent]
        parent.numbers[str(link.count)] = np.bincount(rows[rows >= 0], minlength=len(parent)).astype(float)


def _held_out(part: Part, numbers: dict[str, np.ndarray], frames: dict[str, Frame], seed: int) -> np.ndarray:
    """Rows follow their owner, so whole families are held out; at the top, whole subjects are."""
    subjects, members = np.unique(numbers[SUBJECT], return_inverse=True)
    if len(subjects) < MIN_FAMILIES:
        subjects = members = np.arange(len(members))
    count = min(round(HELD_OUT_SHARE * len(subjects)), MAX_HELD_OUT) if len(subjects) >= MIN_FAMILIES else 0
    lots = generator(seed, part.name, "held out").permutation(len(subjects))
    own = np.where(lots < count * (not part.copied), np.where(lots % 2, HOLDOUT, VALIDATION), TRAINING)[members]
    if part.entity and not part.owner and all(part.columns[name].kind == "categorical" for name in part.entity):
        return np.zeros(len(own))  # nothing can be said of a label that was never seen
    if not part.owner:
        return own.astype(float)
    owners = as_rows(numbers[part.owner.name])
    if len(np.unique(owners)) < MIN_FAMILIES or not frames[part.owner.parent].numbers[HELD_OUT].any():
        return own.astype(float)
    return np.where(owners < 0, own, frames[part.owner.parent].numbers[HELD_OUT][owners])


def _depth(own_links: list[np.ndarray]) -> np.ndarray | None:
    """The longest way up from each row, or None if there is no hierarchy: no such link, or a loop of several rows."""
    if not own_links:
        return None
    rows = np.arange(len(own_links[0]))
    parents = np.stack([np.where(link == rows, -1, link) for link in own_links])
    depth = np.append(np.full(len(rows), np.nan), -1)
    while len(rows):
        depth[rows] = depth[parents[:, rows]].max(0) + 1
        if (waiting := np.isnan(depth[rows])).all():
            return None
        rows = rows[waiting]
    return depth[:-1]

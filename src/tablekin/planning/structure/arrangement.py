"""Turns the real database into frames: rows in family order, with their links, child counts and subjects.

It takes one sort for each table and one join for each link.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.ingest import subject_rows
from tablekin.planning.features.careers import add_careers
from tablekin.planning.features.family_features import add_family_features
from tablekin.planning.features.given_fields import add_given_fields
from tablekin.planning.plan import Part, learned_part
from tablekin.planning.structure.entities import first_rows, part_table
from tablekin.planning.structure.orphans import kind_column, orphan_kinds
from tablekin.planning.structure.table_graph import link_rows
from tablekin.planning.validation.coverage import Coverage
from tablekin.planning.validation.holdout import hold_out
from tablekin.schema import Schema, TableSchema
from tablekin.tables import chunks, joins
from tablekin.tables.frames import (
    DEPTH,
    FAMILY_SIZE,
    HELD_OUT,
    PLACE,
    POSITION,
    ROW,
    SUBJECT,
    Frame,
    as_link,
    family_columns,
)
from tablekin.tables.keys import Database, follow, plain, positions
from tablekin.tables.subsample import blank_columns, pieces, sum_by_parent


class Arrangement(NamedTuple):
    """The frames of a real database, and where their rows came from."""

    frames: dict[str, Frame]
    source_rows: dict[str, np.ndarray]  # each frame row's position in its table


def arrange_frames(
    parts: dict[str, Part], schema: Schema, tables: Database, seed: int, coverage: Mapping[str, Coverage] | None = None
) -> Arrangement:
    coverage = {learned_part(parts, table).name: each for table, each in (coverage or {}).items()}
    data = {name: part_table(part, tables[part.table]) for name, part in parts.items()}
    links = {name: {link.name: link_rows(part, link, data) for link in part.links} for name, part in parts.items()}
    orders: dict[str, np.ndarray] = {}
    places: dict[str, np.ndarray] = {}
    for name, part in parts.items():
        laid_out = [follow(links[name][link.name], places[link.parent]) for link in part.links_as("owner", "anchor")]
        orders[name] = _family_order(part, data[name], laid_out)
        places[name] = inverse(orders[name])
    arranged = Arrangement({}, {})
    for name, part in parts.items():
        order = orders[name]
        rows = {link.name: follow(follow(order, links[name][link.name]), places[link.parent]) for link in part.links}
        arranged.source_rows[name] = first_rows(tables[part.table], part.entity)[order] if part.entity else order
        subjects = follow(arranged.source_rows[name], subject_rows(schema, tables, part.table))
        arranged.frames[name] = _frame(part, data[name], order, rows, subjects)
        _mark_orphans(part, data[name], order, arranged.frames[name])
        _fill_in_ids(part, schema.tables[part.table], arranged.frames[name])
        hold_out(part, arranged.frames, seed, coverage.get(name))
    for part in parts.values():
        _count_children(part, arranged.frames)
    for part in parts.values():
        add_family_features(part, arranged.frames)
        add_careers(part, arranged.frames)
        add_given_fields(part, arranged.frames)
    return arranged


def inverse(order: np.ndarray) -> np.ndarray:
    """Where each row went."""
    places = chunks.zeros(len(order), np.int64)
    for span in chunks.spans(len(order)):
        places[order[span]] = positions(span)
    return places


def _family_order(part: Part, table: pa.Table, laid_out: list[np.ndarray]) -> np.ndarray:
    """By owner, then by anchor, then as sorted. Rows with no owner or no anchor come last."""
    parents = [pa.chunked_array([rows.view(np.uint64)]) for rows in laid_out]
    return sort_order(table, () if part.copied else part.sort_by, parents)


def sort_order(table: pa.Table, columns: Sequence[str], leading: Sequence[pa.ChunkedArray] = ()) -> np.ndarray:
    if not (keys := [*leading, *(plain(table[name]) for name in columns)]):
        return chunks.gather(positions, len(table))
    if len(table) > chunks.ROWS:
        return joins.sorted_rows(keys)
    named = pa.table(keys, [str(at) for at in range(len(keys))])
    return pc.sort_indices(named, [(name, "ascending") for name in named.column_names]).to_numpy().astype(np.int64)


def _frame(part: Part, table: pa.Table, order: np.ndarray, links: dict[str, np.ndarray], subjects: np.ndarray) -> Frame:
    bookkeeping = (ROW, POSITION, FAMILY_SIZE, PLACE, SUBJECT, HELD_OUT)
    numbers = blank_columns([*part.columns, *links, *bookkeeping], len(order))
    for name, column in part.columns.items():
        values = column.numbering.numbers(table[name])
        for span in chunks.spans(len(order)):
            numbers[name][span] = values[order[span]]
    owners = links[part.owner.name] if part.owner else np.broadcast_to(-1, len(order))
    for span in _whole_families(owners):
        piece = {name: as_link(parents[span]) for name, parents in links.items()} | {SUBJECT: subjects[span]}
        for name, values in (piece | family_columns(owners[span], part.segment) | {ROW: positions(span)}).items():
            numbers[name][span] = values
        chunks.release()
    if (depth := _depth([links[name] for name in part.upward])) is not None:
        numbers[DEPTH] = chunks.spill_to_disk(depth)
    return Frame(part.parents, numbers)


def _mark_orphans(part: Part, table: pa.Table, order: np.ndarray, frame: Frame) -> None:
    """Their key is missing, as it will be in the rows that are drawn without a parent."""
    for link in part.links:
        if link.orphans:
            kinds, marks = orphan_kinds(table, link.orphans), chunks.zeros(len(order), np.float64)
            for span in chunks.spans(len(order)):
                is_orphan = np.isnan(frame.numbers[link.name][span])
                marks[span] = np.where(is_orphan, kinds[order[span]], np.nan)
                frame.numbers[link.orphans.column][span][is_orphan] = np.nan
            frame.numbers[kind_column(link)] = marks


def _fill_in_ids(part: Part, schema: TableSchema, frame: Frame) -> None:
    """A row that lacks its primary key is learned as one that has it, so that every new row does."""
    linked = {name for link in part.links for name in link.columns}
    for name in part.columns.keys() & set(schema.primary_key) - linked if schema.keep_invalid_rows else ():
        if not part.columns[name].kind.is_learned and not part.copied:
            gaps = np.flatnonzero(np.isnan(frame.numbers[name]))
            frame.numbers[name][gaps] = -0.5 - gaps


def _whole_families(owners: np.ndarray) -> list[slice]:
    """Pieces that cut no family. The owners rise, and end in -1."""
    rising, cuts = owners.view(np.uint64), range(0, len(owners), chunks.piece_rows(1))
    starts = {cut if owners[cut] < 0 else int(np.searchsorted(rising, rising[cut])) for cut in cuts}
    return [slice(start, stop) for start, stop in itertools.pairwise([*sorted(starts), len(owners)])]


def _count_children(part: Part, frames: dict[str, Frame]) -> None:
    for link in (link for link in part.links if link.count):
        anchor = part.anchor if link.role == "owner" else None  # anchored rows are counted by their anchors
        children = (
            (view[link.name], np.isnan(view[anchor.name]) if anchor else 1) for view in pieces(frames, part.name)
        )
        frames[link.parent].numbers[str(link.count)] = chunks.spill_to_disk(
            sum_by_parent(len(frames[link.parent]), children)
        )


def with_links_back(part: Part, tables: Database) -> Part:
    """Where self-references loop only together, the fullest make the hierarchy, and the others are plain pointers."""
    if len(part.upward) < 2 or part.copied or part.entity:
        return part
    parents, upward = {name: link_rows(part, part.link(name), tables) for name in part.upward}, list[str]()
    for name in sorted(parents, key=lambda name: np.count_nonzero(parents[name] < 0)):
        if _depth([parents[each] for each in (*upward, name)]) is not None:
            upward.append(name)
    back = parents.keys() - upward if upward else set()
    links = (link.model_copy(update={"leads_back": link.name in back}) for link in part.links)
    return part.model_copy(update={"links": tuple(links)})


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

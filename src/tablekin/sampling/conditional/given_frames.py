"""Lays given rows out as frames, in family order, with a mask of the cells that are observed. O(rows log rows)."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.codecs import Codec, Limits
from tablekin.errors import TablekinError
from tablekin.planning.features.family_features import family_features
from tablekin.planning.plan import Link, Part, Plan
from tablekin.planning.structure.arrangement import sort_order
from tablekin.planning.structure.origins import is_made_up, origin_of
from tablekin.sampling.cardinality.counts import UNBOUNDED, reshaped, with_total
from tablekin.sampling.conditional.given import Given, parent_rows
from tablekin.sampling.conditional.guides import code_values
from tablekin.sampling.output.values import Origin, ValueReader
from tablekin.seeds import generator
from tablekin.tables.frames import Frame, as_link, family_columns, find
from tablekin.tables.keys import Database, follow, incomplete
from tablekin.tables.subsample import sum_by_parent

GIVEN_ROW = "tablekin:given row"  # where the row stood among the given ones
OFFERED, KEPT = 1.0, 2.0  # in a column's observed mask, where a gap is 0


def observed_mask(column: str) -> str:
    """The name of the column that says which of this one's cells are `KEPT`, `OFFERED` or gaps."""
    return f"tablekin:firmness:{column}"


def lay_out_given(given: Given, plan: Plan, values: ValueReader, copied: Database) -> dict[str, Frame]:
    """The frames of the given parts. The ids and labels that the model does not know are added to `values`."""
    numbers = _numbered(given, plan, values)
    parts = [part for part in plan.parts.values() if part.name in given.rows]
    links = {part.name: _links(given, part, values, copied) for part in parts}
    places = {name: np.arange(len(table)) for name, table in copied.items()}
    orders = {}
    for part in parts:
        order = np.arange(given.rows[part.name])
        if part.sort_by and given.columns[part.name].keys() >= set(part.sort_by):
            order = sort_order(given.table(part.name), part.sort_by)
        for link in reversed(part.links_as("owner", "anchor")):
            parents = follow(links[part.name][link.name], places.get(link.parent, order[:0]))
            order = order[np.argsort(parents[order].astype(np.uint64), kind="stable")]
        orders[part.name], places[part.name] = order, np.argsort(order)
    frames = {}
    for part in parts:
        order = orders[part.name]
        rows = {
            name: follow(at[order], places.get(part.parents[name], order[:0])) for name, at in links[part.name].items()
        }
        layout = family_columns(rows[part.owner.name] if part.owner else np.full(len(order), -1), part.segment)
        frame = frames[part.name] = Frame(part.parents, layout | {GIVEN_ROW: order.astype(float)})
        for name, parents in rows.items():
            _keep(frame, name, as_link(parents), np.ones(len(order), bool))
        for name, column in numbers[part.name].items():
            codec = values.fitted[part.name].codecs.get(name)
            # Of a value that is never missing, the network can make nothing but a guess. Not so of a key, which
            # children would copy.
            is_guessed = codec and not codec.digits[0].possible[-1] and not any(name in key for key in part.unique_keys)
            is_open = name in given.gaps[part.name] or bool(is_guessed)
            _keep(frame, name, column[order], ~(np.isnan(column[order]) & is_open))
    for part in parts:  # given rows also settle what their parents would have drawn about them
        _observe_counts(part, frames)
        _observe_features(part, frames, values)
    return frames


def _keep(frame: Frame, column: str, values: np.ndarray, known: np.ndarray) -> None:
    frame.numbers |= {column: values.astype(float), observed_mask(column): KEPT * known}


def _numbered(given: Given, plan: Plan, values: ValueReader) -> dict[str, dict[str, np.ndarray]]:
    """Columns with one origin are numbered together."""
    alike: dict[Origin, list[tuple[str, str]]] = {}
    for name, columns in given.columns.items():
        for column in columns:
            alike.setdefault(plan.parts[name].columns[column].origin, []).append((name, column))
    numbers: dict[str, dict[str, np.ndarray]] = {name: {} for name in given.rows}
    for origin, members in alike.items():
        about = origin_of(plan, plan.parts[origin[0]], origin[1])
        pieces = [given.columns[name][column].cast(values.stored(about)) for name, column in members]
        stacked = pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks], values.stored(about))
        found = _ordinals(stacked) if is_made_up(plan, origin) else about.numbering.numbers(stacked)
        if is_made_up(plan, origin) or about.numbering.hashed:
            distinct, firsts = np.unique(found, return_index=True)
            if (new := ~np.isnan(distinct) & (find(values.numbers, distinct) < 0)).any():
                values.given[origin] = distinct[new], stacked.take(firsts[new]).combine_chunks()
        for (name, column), piece in zip(members, np.split(found, np.cumsum(list(map(len, pieces)))), strict=False):
            numbers[name][column] = piece
    return numbers


def _ordinals(values: pa.ChunkedArray) -> np.ndarray:
    is_comparable = not (pa.types.is_nested(values.type) or pa.types.is_null(values.type))
    ranks = pc.rank(values, tiebreaker="dense").to_numpy() if is_comparable else np.arange(len(values))
    return np.where(values.is_null().to_numpy(), np.nan, ranks - (len(values) + 1.0))


def _links(given: Given, part: Part, values: ValueReader, copied: Database) -> dict[str, np.ndarray]:
    """The links that are known, as positions among the given parents."""
    links, nowhere = {}, np.full(given.rows[part.name], -1)
    for link in part.links:
        is_there = link.parent in copied or given.columns.get(link.parent, {}).keys() >= set(link.parent_columns)
        if given.has_key(part.name, link):
            links[link.name] = parent_rows(given, part, link, copied) if is_there else nowhere
        elif link.role == "owner":
            links[link.name] = _allocated_owners(given, part, link, values)
        elif link.role == "anchor":
            links[link.name] = nowhere
    return links


def _allocated_owners(given: Given, part: Part, link: Link, values: ValueReader) -> np.ndarray:
    """Rows that name no owner form families as they follow each other."""
    rng, rows, owners = generator(values.seed, part.name, "families"), given.rows[part.name], given.rows[link.parent]
    bins = values.fitted[link.parent].codecs[str(link.count)].digits[0]
    counts = reshaped(np.zeros(owners), np.zeros(owners), bins, np.zeros_like, rng)
    usable = np.ones(owners, bool)
    if given.columns[link.parent].keys() - given.gaps[link.parent] >= set(link.parent_columns):
        usable = ~incomplete(given.table(link.parent), link.parent_columns)
    bounds = Limits(usable * min(link.low, rows // owners), usable * (link.high or UNBOUNDED))
    if (counts := with_total(counts, rows, bounds, rng)).sum() < rows:
        raise TablekinError(
            f"The rows given for table {part.table!r} cannot be used: those given for {link.parent!r} have room for "
            f"{counts.sum():,} of them. Give fewer, or add the key {list(link.columns)}."
        )
    return np.arange(owners).repeat(counts)


def _observe_counts(part: Part, frames: dict[str, Frame]) -> None:
    numbers = frames[part.name].numbers
    for link in (link for link in part.links if link.count and link.name in numbers and link.parent in frames):
        anchor = part.anchor if link.role == "owner" else None  # anchored rows are counted by their anchors
        parents, counted = frames[link.parent], np.isnan(numbers[anchor.name]) if anchor else 1.0
        counts = sum_by_parent(len(parents), [(numbers[link.name], counted)])
        _keep(parents, str(link.count), counts, np.ones(len(parents), bool))


def _observe_features(part: Part, frames: dict[str, Frame], values: ValueReader) -> None:
    for feature in family_features(part):
        if feature.link.parent not in frames or {feature.column, feature.link.name} - frames[part.name].numbers.keys():
            continue
        codec = values.fitted[part.name].codecs.get(feature.column)
        if feature.aggregate == "trait":
            found = feature.compute(frames)
        elif codec and not np.isnan(code_values(codec)[0][:-1]).all():
            found = feature.compute(frames, partial(_real_ranks, codec))
        else:
            continue
        _keep(frames[feature.link.parent], feature.name, found, ~np.isnan(found))


def _real_ranks(codec: Codec, values: np.ndarray) -> np.ndarray:
    """From the codec, as a few given rows are no scale."""
    shares = np.array(codec.digits[0].shares[:-1])
    return np.append((shares.cumsum() - shares / 2) / shares.sum(), np.nan)[codec.encode(values)[:, 0]]

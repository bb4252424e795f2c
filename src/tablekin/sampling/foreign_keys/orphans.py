"""Gives the rows that were drawn without a parent the keys that the source's orphans have."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import capacity, render
from tablekin.planning.plan import Link, Orphans, Part
from tablekin.planning.structure.orphans import DANGLING, FIRST_PLACEHOLDER, NULL, kind_column
from tablekin.sampling.conditional.given import Given
from tablekin.sampling.output.inverse import GIVEN
from tablekin.sampling.output.values import ValueReader
from tablekin.schema import ForeignKey
from tablekin.seeds import generator
from tablekin.tables import chunks
from tablekin.tables.float_encoding import from_text
from tablekin.tables.keys import Database, agree, parent_rows, plain, plain_type, repeats

_SAME = ForeignKey(columns=("key",), parent="", parent_columns=("key",))


def with_orphans(sampled: Database, read: ValueReader, given: Given) -> Database:
    """Adds the keys as finished values, not as numbers. A column that the user gave stays as it is."""
    sampled = dict(sampled)
    for part in (part for part in read.plan.parts.values() if part.name in sampled):
        for link in part.links:
            if link.orphans and link.orphans.column not in given.columns.get(part.name, ()):
                sampled[part.name] = _filled(part, link, link.orphans, sampled, read)
    return sampled


def _filled(part: Part, link: Link, orphans: Orphans, sampled: Database, read: ValueReader) -> pa.Table:
    table, name = sampled[part.name], orphans.column
    rows = np.flatnonzero(chunks.gather(lambda span: np.isnan(table[name][span].to_numpy()), len(table)))
    kinds = _kinds(table, rows, link, orphans, generator(read.seed, part.name, link.name, "orphans"))
    rows, kinds = rows[kinds != NULL], kinds[kinds != NULL]
    if not len(rows):
        return table
    type = plain_type(read.codecs[part.table].arrow_schema.field(name).type)
    placeholders, orphan_rows = from_text(list(orphans.placeholders), type), chunks.take(table, rows)
    distinct = read.plan.database_schema.tables[part.table].distinct  # the plan's further pairs may share a placeholder
    rivals = [other for pair in distinct if name in pair for other in pair if GIVEN + other in table.column_names]
    # Each row's place among the placeholders and, after those, the made-up ids.
    families = (np.cumsum(kinds == DANGLING) - 1) // orphans.family
    places = np.where(kinds == DANGLING, len(placeholders) + families, kinds - FIRST_PLACEHOLDER).astype(np.int64)
    clashes = _clashes(part, name, orphan_rows, places, placeholders, rivals)
    places[clashes] = max(places.max() + 1, len(placeholders)) + np.arange(clashes.sum())
    if (needed := places.max() + 1 - len(placeholders)) > 0:
        taken = [_parent_keys(link, name, sampled, read), placeholders, *(table[GIVEN + other] for other in rivals)]
        placeholders = pa.concat_arrays([placeholders, _unused_ids(orphans, int(needed), taken, type, read.seed)])
    chosen = np.full(len(table), -1)
    chosen[rows] = places
    ready = chunks.spool_column(
        placeholders.take(pa.array(chosen[span], mask=chosen[span] < 0)) for span in chunks.spans(len(table))
    )
    if GIVEN + name in table.column_names:
        ready, table = chunks.transform(pc.coalesce, table[GIVEN + name], ready), table.drop_columns(GIVEN + name)
    return table.append_column(GIVEN + name, ready)


def _kinds(table: pa.Table, rows: np.ndarray, link: Link, orphans: Orphans, rng: np.random.Generator) -> np.ndarray:
    """As the network drew them, or else by their shares."""
    kinds = rng.choice(len(orphans.shares), len(rows), p=orphans.shares)
    if kind_column(link) not in table.column_names:
        return kinds
    drawn = chunks.take_values(table[kind_column(link)], rows).to_numpy()
    return np.where(np.isin(drawn, np.flatnonzero(orphans.shares)), drawn, kinds).astype(np.int64)


def _clashes(
    part: Part, name: str, orphan_rows: pa.Table, places: np.ndarray, placeholders: pa.Array, rivals: list[str]
) -> np.ndarray:
    """The rows that need an id of their own, as a shared one would break a unique key or a distinct pair."""
    clashes = np.zeros(len(orphan_rows), bool)
    for key in (key for key in part.unique_keys if name in key):
        clashes |= repeats([pa.chunked_array([places]), *(orphan_rows[other] for other in key if other != name)])
    shared = placeholders.take(pa.array(places, mask=places >= len(placeholders)))
    for other in rivals:
        clashes |= agree(orphan_rows.append_column(GIVEN + name + other, shared), GIVEN + name + other, GIVEN + other)
    return clashes


def _parent_keys(link: Link, name: str, sampled: Database, read: ValueReader) -> pa.ChunkedArray:
    parent, column = read.plan.parts[link.parent], link.pairs[name]
    table = sampled[parent.name]
    keys = plain(chunks.transform(lambda piece: read(piece.to_numpy(), parent, column), table[column]))
    return chunks.transform(pc.coalesce, table[GIVEN + column], keys) if GIVEN + column in table.column_names else keys


def _unused_ids(orphans: Orphans, count: int, taken: list[pa.Array], type: pa.DataType, seed: int) -> pa.Array:
    """So many made-up values that are not taken. If the type has too few, they repeat or are any."""
    most = min(count + sum(len(each) - each.null_count for each in taken), capacity(orphans.standin) or np.inf)
    found: list[pa.Array] = []
    for span in chunks.spans(int(most)):
        made = pa.table({"key": render(orphans.standin, np.arange(span.start, span.stop), type, seed)})
        is_free = np.all([parent_rows(made, pa.table({"key": each}), _SAME) < 0 for each in taken], axis=0)
        found.append(made["key"].filter(is_free).combine_chunks())
        if sum(map(len, found)) >= count:
            break
    free = pa.concat_arrays(found) or made["key"].combine_chunks()
    return free.take(np.arange(count) % len(free))

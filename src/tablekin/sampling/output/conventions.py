"""Gives the drawn tables what the plan's conventions say, while they are still numbers. Each costs a sort."""

from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.planning.plan import Counter, OwnChild, Plan, RisingId
from tablekin.sampling.output.inverse import FAMILY
from tablekin.sampling.output.values import Origin, ValueReader
from tablekin.seeds import generator
from tablekin.tables import chunks
from tablekin.tables.frames import find
from tablekin.tables.keys import Database, plain


def with_conventions(tables: Database, read: ValueReader, given: Collection[str]) -> Database:
    """Rows that the user has `given` stay as they are."""
    tables, plan = dict(tables), read.plan
    for rising in (each for each in plan.conventions.rising if each.table not in given):
        _number_by_time(tables, rising, read)
    for own in plan.conventions.own_children:
        if {own.table, plan.parts[own.table].parents[own.link]}.isdisjoint(given):
            _point_at_own_children(tables, own, plan)
    return tables


def with_counters(tables: Database, plan: Plan, given: Collection[str]) -> Database:
    tables = dict(tables)
    for counter in (each for each in plan.conventions.counters if {each.table, each.child}.isdisjoint(given)):
        _count(tables, counter, plan)
    return tables


def columns_of(origin: Origin, plan: Plan, tables: Database) -> Iterator[tuple[str, str]]:
    """Every table and column that holds this one's values."""
    for name in tables:
        yield from ((name, column) for column, about in plan.parts[name].columns.items() if about.origin == origin)


def replaced(table: pa.Table, column: str, values: np.ndarray | pa.ChunkedArray) -> pa.Table:
    stored = pa.array(chunks.spill_to_disk(values.astype(float))) if isinstance(values, np.ndarray) else values
    return table.set_column(table.column_names.index(column), column, stored)


def _number_by_time(tables: Database, rising: RisingId, read: ValueReader) -> None:
    """The rows swap their ids. Noise on the ranks of their times brings the correlation down to the source's."""
    table, part = tables[rising.table], read.plan.parts[rising.table]
    old, size = table[rising.key].to_numpy(), len(table)
    if size < 2 or np.isnan(old).any():
        return
    order = np.argsort(table[rising.clock].to_numpy(), kind="stable")
    if rising.correlation < 1:
        from scipy.special import ndtri  # slow to import

        pearson = 2 * np.sin(np.pi * rising.correlation / 6)
        noise = generator(read.seed, part.name, "ids").normal(0, np.sqrt(1 - pearson**2), size)
        order = order[np.argsort(pearson * ndtri((np.arange(size) + 0.5) / size) + noise)]
    values = plain(chunks.transform(lambda piece: read(piece.to_numpy(), part, rising.key), table[rising.key]))
    new = np.empty(size)
    new[order] = old[pc.sort_indices(values).to_numpy()]
    known = np.argsort(old, kind="stable")
    before, after = old[known], np.append(new[known], np.nan)

    def renumbered(piece: pa.ChunkedArray) -> pa.Array:
        places = find(before, numbers := piece.to_numpy())
        return pa.array(np.where(places < 0, numbers, after[places]))

    for name, column in columns_of((rising.table, rising.key), read.plan, tables):
        tables[name] = replaced(tables[name], column, chunks.transform(renumbered, tables[name][column]))
    if rising.orders_rows:
        tables[rising.table] = chunks.take(tables[rising.table].drop_columns(FAMILY), order)


def _point_at_own_children(tables: Database, own: OwnChild, plan: Plan) -> None:
    """A row that points at another's child gets its own last one, or none if it may."""
    link = plan.parts[own.table].link(own.link)
    table, children = tables[own.table], tables[link.parent]
    owners = np.fmax.reduce([children[column].to_numpy() for column in own.columns])
    keys, drawn, ids = (
        table[own.key].to_numpy(),
        table[link.columns[0]].to_numpy(),
        children[link.parent_columns[0]].to_numpy(),
    )
    distinct, firsts = np.unique(owners[::-1], return_index=True)
    last = np.append(ids[::-1][firsts], np.nan)[find(distinct, keys)]
    order = np.argsort(ids, kind="stable")
    is_own = np.append(owners[order], np.nan)[find(ids[order], drawn)] == keys
    is_right = is_own | (np.isnan(drawn) & (link.low == 0))  # or else every child must be pointed at
    is_stuck = ~is_right & np.isnan(last) & (link.share == 1)
    if not (is_stuck.any() and link.high == 1):  # or two rows might share a child
        tables[own.table] = replaced(table, link.columns[0], np.where(is_right | is_stuck, drawn, last))


def _count(tables: Database, counter: Counter, plan: Plan) -> None:
    link, table = plan.parts[counter.child].link(counter.link), tables[counter.table]
    distinct, counts = np.unique(tables[counter.child][link.columns[0]].to_numpy(), return_counts=True)
    found = np.append(counts, 0)[find(distinct, table[link.parent_columns[0]].to_numpy())]
    is_empty = np.isnan(table[counter.column].to_numpy()) & (found == 0)
    tables[counter.table] = replaced(table, counter.column, np.where(is_empty, np.nan, found))

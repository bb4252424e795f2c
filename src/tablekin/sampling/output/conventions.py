"""Gives the drawn tables what the plan's conventions say, while they are still numbers. Each costs a sort."""

import re
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import capacity
from tablekin.columns.fakers.personas import Person
from tablekin.kinds import Kind
from tablekin.planning.conventions.agreements import named_rows
from tablekin.planning.conventions.records import Agreement, Counter, Key, RisingId, SharedId
from tablekin.planning.plan import Part, Plan
from tablekin.sampling.output.inverse import FAMILY
from tablekin.sampling.output.mutual_links import with_reverses
from tablekin.sampling.output.values import Origin, ValueReader
from tablekin.seeds import generator
from tablekin.tables import chunks
from tablekin.tables.frames import find, fingerprints, occurrence
from tablekin.tables.keys import Database, plain

MOST_MOVES = 24


def with_conventions(tables: Database, read: ValueReader, given: Collection[str], where: Collection[str]) -> Database:
    """Rows that the user has `given` stay as they are, and so does a shared id or a link that a condition may read."""
    tables, plan = dict(tables), read.plan
    for shared in plan.conventions.shared_ids:
        if shared.table not in given and not _reading(shared.column, where):
            _deal_ids(tables, shared, read)
    for links in (each for each in plan.conventions.mutual if each.table not in given):
        if not any(_reading(name, _reading(links.table, where)) for name in (links.columns[1], *links.shared)):
            tables[links.table] = with_reverses(tables[links.table], links, generator(read.seed, links.table, "mutual"))
    for part in (part for part in plan.parts.values() if part.entity and part.table in tables.keys() - set(given)):
        _join_persons(tables, part, read)
    for rising in (each for each in plan.conventions.rising if each.table not in given):
        _number_by_time(tables, rising, read)
    agreements = [each for each in plan.conventions.agreements if _is_open(each, plan, given)]
    for agreement in agreements * (1 + any(each.adopts for each in agreements)):  # which may undo an earlier one
        _agree(tables, agreement, plan)
    return tables


def _reading(name: str, conditions: Collection[str]) -> list[str]:
    """Those that may read this table or column."""
    return [each for each in conditions if re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", each)]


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


def _join_persons(tables: Database, entities: Part, read: ValueReader) -> None:
    """Where an entity has a person's email, say, and its rows the name, that is the same person's."""
    table = entities.table
    held, own = (
        {name: each.maker for name, each in read.fitted[part].standins.items() if isinstance(each.maker, Person)}
        for part in (entities.name, table)
    )
    for name, person in own.items():
        details = {each.detail: leader for leader, each in held.items() if each.role == person.role}
        is_free = read.plan.parts[table].columns[name].kind == Kind.PII and not person.unique
        if is_free and details and person.detail not in details:
            old, new = (tables[table][each].to_numpy() for each in (name, min(details.values())))
            new, before = np.where(np.isnan(new) | np.isnan(old), old, new), tables[table]
            _renumber(tables, (table, name), old, new, read.plan)
            tables[table] = replaced(before, name, new)


def _renumber(tables: Database, origin: Origin, old: np.ndarray, new: np.ndarray, plan: Plan) -> None:
    known = np.argsort(old, kind="stable")
    before, after = old[known], np.append(new[known], np.nan)

    def renumbered(piece: pa.ChunkedArray) -> pa.Array:
        places = find(before, numbers := piece.to_numpy())
        return pa.array(np.where(places < 0, numbers, after[places]))

    for name, column in columns_of(origin, plan, tables):
        tables[name] = replaced(tables[name], column, chunks.transform(renumbered, tables[name][column]))


def _number_by_time(tables: Database, rising: RisingId, read: ValueReader) -> None:
    """The rows swap their ids. Noise on the ranks of their times brings the correlation down to the source's."""
    table, part = tables[rising.table], read.plan.parts[rising.table]
    old, size = table[rising.key].to_numpy(), len(table)
    if size < 2 or np.isnan(old).any():
        return
    rng, pearson = generator(read.seed, part.name, "ids"), 2 * np.sin(np.pi * rising.correlation / 6)
    order = _rough_order(table[rising.clock].to_numpy(), pearson if rising.correlation < 1 else 1, rng)
    values = plain(chunks.transform(lambda piece: read(piece.to_numpy(), part, rising.key), table[rising.key]))
    new = np.empty(size)
    new[order] = old[pc.sort_indices(values).to_numpy()]
    _renumber(tables, (rising.table, rising.key), old, new, read.plan)
    if rising.orders_rows:
        tables[rising.table] = chunks.take(tables[rising.table].drop_columns(FAMILY), order)


def _rough_order(values: np.ndarray, correlation: float, rng: np.random.Generator) -> np.ndarray:
    """By the normal scores of the values, plus as much noise as leaves this correlation."""
    order = np.argsort(values, kind="stable")
    if correlation >= 1:
        return order
    from scipy.special import ndtri  # slow to import

    noise = rng.normal(0, np.sqrt(1 - correlation**2), len(order))
    return order[np.argsort(correlation * ndtri((np.arange(len(order)) + 0.5) / len(order)) + noise)]


def _deal_ids(tables: Database, shared: SharedId, read: ValueReader) -> None:
    """Rows that are alike are lined up, and the ids are dealt along the line, each as often as it was drawn."""
    table, rng = tables[shared.table], generator(read.seed, shared.table, shared.column, "dealt")
    ids, standin = table[shared.column].to_numpy().copy(), read.fitted[shared.table].standins[shared.column]
    if not standin.repeats:  # as the columns of one person do not, which share their numbers
        return
    rows = rng.permutation(np.flatnonzero(ids >= bool(standin.blank_share)))
    if shared.near:
        rows = rows[_rough_order(table[shared.near].to_numpy()[rows], shared.correlation, rng)]
    groups = fingerprints([table[name].to_numpy()[rows] for name in shared.fixed], len(rows))
    rows, groups = rows[np.argsort(groups, kind="stable")], np.sort(groups)
    drawn = np.sort(ids[rows])
    is_new = np.append(True, (drawn[1:] != drawn[:-1]) | (groups[1:] != groups[:-1]))[: len(rows)]
    runs = np.cumsum(is_new) - 1
    donors = rows[np.flatnonzero(is_new) + rng.integers(np.bincount(runs))]
    keys = (key for key in read.plan.parts[shared.table].unique_keys if shared.column in key)
    rests = [[table[name].to_numpy()[rows] for name in key if name != shared.column] for key in keys]
    runs, repeated = _without_repeats(runs, groups, rests, rng)
    donors = donors[runs]
    runs[repeated] = runs.max(initial=0) + 1 + np.arange(len(repeated))
    ids[rows] = rng.permutation(runs.max(initial=0) + 1)[runs] + bool(standin.blank_share)
    if ids[rows].max(initial=0) < (capacity(standin) or np.inf):
        tables[shared.table] = replaced(table, shared.column, ids)
        for name in shared.evened:
            _set(tables, shared.table, name, rows, table[name].to_numpy()[donors])


def _without_repeats(
    runs: np.ndarray, groups: np.ndarray, rests: list[list[np.ndarray]], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A row that repeats a key joins a run of its group ever further along the line. Also gives those that still do."""
    moved = runs.copy()
    for reach in 2 ** np.arange(MOST_MOVES + 1):
        again = [occurrence(fingerprints([moved.astype(float), *rest], len(runs))) > 0 for rest in rests]
        repeated = np.flatnonzero(np.any([np.zeros(len(runs), bool), *again], 0))
        if not len(repeated) or reach == 2**MOST_MOVES:
            break
        near = (repeated + rng.integers(-reach, reach + 1, len(repeated))) % len(runs)
        moved[repeated] = np.where(groups[near] == groups[repeated], runs[near], moved[repeated])
    return moved, repeated


def _is_open(agreement: Agreement, plan: Plan, given: Collection[str]) -> bool:
    parent = plan.parts[agreement.table].parents.get(agreement.theirs.link or "")
    return agreement.table not in given and not (agreement.adopts and parent in given)


def _agree(tables: Database, agreement: Agreement, plan: Plan) -> None:
    """A row that disagrees takes their key, or gets the last parent that agrees, or gives its parent the key."""
    part, ours, theirs = plan.parts[agreement.table], agreement.ours, agreement.theirs

    def wrong_rows() -> np.ndarray:
        first, second = (_named(tables, part, key, plan) for key in (ours, theirs))
        has_theirs = _parent_rows(tables, part, theirs.link) >= 0 if theirs.link else ~np.isnan(second)
        must_have = bool(theirs.link) and part.link(str(theirs.link)).low > 0  # every parent must be pointed at
        return np.flatnonzero(~np.isnan(first) & (has_theirs | must_have) & (first != second))

    if agreement.copies:
        _copy_key(tables, part, theirs, ours, wrong_rows(), plan)
    if agreement.repoints and len(rows := wrong_rows()):
        link = part.link(str(theirs.link))
        named = _named(tables, plan.parts[link.parent], theirs.model_copy(update={"link": None}), plan)
        distinct, firsts = np.unique(named[::-1], return_index=True)
        ids = tables[link.parent][link.parent_columns[0]].to_numpy()[::-1][firsts]
        last = np.append(ids, np.nan)[find(distinct, _named(tables, part, ours, plan)[rows])]
        is_stuck = np.isnan(last) & (link.share == 1)
        if not (is_stuck.any() and link.high == 1):  # or two rows might share a parent
            _set(tables, part.name, link.columns[0], rows[~is_stuck], last[~is_stuck])
    if agreement.adopts and part.link(str(theirs.link)).share == 1:
        # Also where the ids agree, as a parent's type may belie its link.
        _copy_key(tables, part, ours, theirs, np.arange(len(tables[part.name])), plan)


def _copy_key(tables: Database, part: Part, source: Key, target: Key, rows: np.ndarray, plan: Plan) -> None:
    """A polymorphic key takes the source's type if both are of one table of types, or else that of a row like it."""
    giver, taker = (plan.parts[part.parents[key.link]] if key.link else part for key in (source, target))
    columns = {link.parent: link.columns[0] for link in giver.links if link.columns[0] in source.columns}
    places, drawn = _parent_rows(tables, part, target.link)[rows] if target.link else rows, tables[taker.name]
    for link in (link for link in taker.links if link.columns[0] in target.columns and link.parent in columns):
        values = _column(tables, part, source.link, columns[link.parent])[rows]
        is_its, alike = ~np.isnan(values) & (places >= 0), np.flatnonzero(~np.isnan(drawn[link.columns[0]].to_numpy()))
        if target.by and source.by and giver.columns[source.by].origin == taker.columns[target.by].origin:
            types = _column(tables, part, source.link, source.by)[rows]
            _set(tables, taker.name, target.by, places[is_its], types[is_its])
        elif target.by and len(alike):
            others = places[is_its & np.isnan(drawn[link.columns[0]].to_numpy())[places]]
            _set(tables, taker.name, target.by, others, drawn[target.by].to_numpy()[alike[0]])
        elif target.by:
            continue
        for name in target.columns if is_its.any() else ():
            _set(tables, taker.name, name, places[is_its], values[is_its] if name == link.columns[0] else np.nan)


def _named(tables: Database, part: Part, key: Key, plan: Plan) -> np.ndarray:
    holder = plan.parts[part.parents[key.link]] if key.link else part
    return named_rows(holder, key, lambda name: _column(tables, part, key.link, name))


def _column(tables: Database, part: Part, link: str | None, name: str) -> np.ndarray:
    """Of each row, or of its parent."""
    if not link:
        return tables[part.name][name].to_numpy()
    return np.append(tables[part.parents[link]][name].to_numpy(), np.nan)[_parent_rows(tables, part, link)]


def _parent_rows(tables: Database, part: Part, name: str) -> np.ndarray:
    link = part.link(name)
    order = np.argsort(keys := tables[link.parent][link.parent_columns[0]].to_numpy())
    return np.append(order, -1)[find(keys[order], tables[part.name][link.columns[0]].to_numpy())]


def _set(tables: Database, table: str, column: str, rows: np.ndarray, values: np.ndarray | float) -> None:
    numbers = tables[table][column].to_numpy().copy()
    numbers[rows] = values
    tables[table] = replaced(tables[table], column, numbers)


def _count(tables: Database, counter: Counter, plan: Plan) -> None:
    link, table = plan.parts[counter.child].link(counter.link), tables[counter.table]
    distinct, counts = np.unique(tables[counter.child][link.columns[0]].to_numpy(), return_counts=True)
    found = np.append(counts, 0)[find(distinct, table[link.parent_columns[0]].to_numpy())]
    is_empty = np.isnan(table[counter.column].to_numpy()) & (found == 0)
    tables[counter.table] = replaced(table, counter.column, np.where(is_empty, np.nan, found))

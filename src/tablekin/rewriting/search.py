"""Finds a database's rewrites: every column is offered to each of them, and so is every part that results.

The search is breadth first, so that the upper levels of a large document get the room. A column that no rewrite takes
costs a few tests of its type.
"""

import logging
from collections import Counter, deque
from collections.abc import Collection
from functools import cache, partial
from itertools import count
from typing import NamedTuple, get_args

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.errors import located, unknown_name
from tablekin.ingest import subject_rows
from tablekin.ingest.subjects import with_subjects_of
from tablekin.kinds import Kind
from tablekin.rewriting.containers import inner_field
from tablekin.rewriting.leaves import Place, first_kind, inner_subject_keys, leaf_kind, with_inner_keys
from tablekin.rewriting.lists import MOST_ITEMS, is_list, list_lengths
from tablekin.rewriting.nesting import PARENT_KEY, ROW_KEY, Nesting
from tablekin.rewriting.restructuring import restructured, with_class_rules
from tablekin.rewriting.rewrite import ENDLESS, Offer, Rewrite, quoted, with_rules
from tablekin.rewriting.steps import AnyRewrite, Replacement, Rewrites
from tablekin.rewriting.stored import plain_like, stored
from tablekin.schema import Schema, TableSchema
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.value_types import value_type
from tablekin.tables.keys import Database

logger = logging.getLogger(__name__)

# For each column of the source. What lies beyond them is made up.
MOST_PARTS, MOST_TABLES, MOST_LEVELS = 300, 16, 10


class Rewritten(NamedTuple):
    """The database that is learned, and how it came from the source's."""

    tables: Database
    schema: Schema
    rewrites: Rewrites


def find_rewrites(tables: Database, schema: Schema, min_subjects: int) -> Rewritten:
    linked, described, first_steps = restructured(tables, schema)
    search = _Search(linked, described, min_subjects)
    search.run()
    if again := _with_inner_subjects(linked, described, search):
        search = _Search(*again, min_subjects)
        search.run()
    for name, about in schema.tables.items():
        for leaf in about.leaves.keys() - search.leaves.get(name, {}).keys():
            with located(f"Schema of table {name!r}, columns"):
                raise unknown_name("column or leaf", leaf, [*about.columns, *search.leaves.get(name, ())])
    search.described = with_class_rules(search.tables, search.described)
    if not search.steps and search.schema.tables == schema.tables and not first_steps:
        return Rewritten(tables, schema, Rewrites())
    rewrites = Rewrites(steps=[*first_steps, *search.steps], source_schema=schema.public(), leaves=search.leaves)
    return Rewritten(search.tables, with_inner_keys(search.tables, search.schema, search.places), rewrites)


def _with_inner_subjects(tables: Database, schema: Schema, search: "_Search") -> tuple[Database, Schema] | None:
    """If documents say whom their rows are about, the search has counted too many subjects, and must start again."""
    marked, described = dict(tables), dict(schema.tables)
    for name in schema.tables.keys() & {table for table, _ in search.places}:
        if keys := inner_subject_keys(search.tables, search.schema, search.places, name):
            marked[name] = with_subjects_of(tables[name], search.tables[name], keys)
            described[name] = described[name].model_copy(update={"subject_keys": keys})
    return None if described == schema.tables else (marked, Schema.model_construct(tables=described))


class _Search:
    """The database as the steps so far have left it, and the columns that are yet to be offered."""

    def __init__(self, tables: Database, schema: Schema, min_subjects: int) -> None:
        self.tables, self.described, self.min_subjects = dict(tables), dict(schema.tables), min_subjects
        self.steps: list[Replacement | Nesting] = []
        self.places: dict[tuple[str, str], Place] = {}  # of the parts
        self._parts, self._children = Counter[Place](), Counter[Place]()
        self.leaves: dict[str, dict[str, Kind]] = {}
        self._subjects = cache(lambda table: subject_rows(self.schema, self.tables, table))
        drawn = {name: table for name, table in schema.tables.items() if table.synthesize and len(tables[name])}
        self._waiting = deque(
            (name, column)
            for name, table in drawn.items()
            for column in table.columns
            if column not in (*table.generate, *table.public)
        )

    @property
    def schema(self) -> Schema:
        return Schema.model_construct(tables=self.described)

    def run(self) -> None:
        while self._waiting:
            offer = self._offer(*self._waiting.popleft())
            rewrite = next(filter(None, (each.fit(offer) for each in get_args(AnyRewrite))), None)
            if (rewrite or _can_nest(offer)) and not self._must_stay(offer):
                self._replace(offer, rewrite) if rewrite else self._nest(offer)
            elif not offer.kind:
                self._set_kinds(offer.table, {offer.column: self._leaf_kind(offer.table, offer.column)})
                self._waiting.appendleft((offer.table, offer.column))
        for table in {step.table for step in self.steps}:
            self._set_kinds(table, {})

    def _leaf_kind(self, table: str, column: str) -> Kind:
        host = self.described[table].host or table
        kind = leaf_kind(self.tables, self.places, table, column, self.described[host])
        if column != self.places[table, column].column:
            self.leaves.setdefault(host, {})[column] = kind
        return kind

    def _offer(self, table: str, column: str) -> Offer:
        place = self._place(table, column)
        parts, children = self._parts[place.root], self._children[place.root]
        has_room = parts < MOST_PARTS and children < MOST_TABLES and place.level < MOST_LEVELS
        least = self.min_subjects if self.described[table].protect else 1
        is_part = (table, column) in self.places
        return Offer(self.schema, self.tables, table, column, partial(self._subjects, table), least, is_part, has_room)

    def _place(self, table: str, column: str) -> Place:
        return self.places.get((table, column)) or Place(table, column)

    def _must_stay(self, offer: Offer) -> bool:
        """Whether a key or a rule is about a whole document. Other rewrites see to their own keys and rules."""
        if offer.is_part or offer.kind != Kind.JSON or not offer.is_bound():
            return False
        logger.warning("Column %r of table %r is not unfolded, as a key or a rule reads it.", offer.column, offer.table)
        return True

    def _replace(self, offer: Offer, rewrite: Rewrite) -> None:
        table, column, place = self.tables[offer.table], offer.column, self._place(offer.table, offer.column)
        rows, names = table.select([column, *rewrite.reads])[:1], dict[str, str]()
        for suffix in rewrite.forward(plain_like(rows[column], offer.field), rows).column_names:
            names[suffix] = _unused(column + suffix, [*table.column_names, *names.values()]) if suffix else column
        step = Replacement(**_located(offer), names=names, rewrite=rewrite)
        self._take(step, {name: rewrite.kinds.get(suffix) for suffix, name in names.items()})
        self.described[step.table] = rewrite.declare(self.described[step.table], names)
        self._parts[place.root] += len(names) - 1
        for suffix, name in names.items():
            self.places[step.table, name] = place.within(suffix)
        undecided = [(step.table, name) for suffix, name in names.items() if suffix not in rewrite.kinds]
        # A container is opened at once, as the room for it is counted on.
        self._waiting.extendleft(each for each in undecided if pa.types.is_nested(self._field(*each).type))
        self._waiting.extend(each for each in undecided if not pa.types.is_nested(self._field(*each).type))

    def _nest(self, offer: Offer) -> None:
        about, place, kind = (
            self.described[offer.table],
            self._place(offer.table, offer.column),
            value_type(offer.field),
        )
        is_map, host = pa.types.is_map(offer.field.type), about.host or offer.table
        item = inner_field(offer.field.type.field(0), kind if is_map else kind.part(0)).with_name(f"{offer.column}[]")
        step = Nesting(
            **_located(offer),
            child=_unused(f"{host}.{item.name}", self.tables),
            item=stored(item),
            is_optional=offer.values.null_count > 0,
            adds_key=ROW_KEY not in about.columns,
        )
        self._take(step, {offer.column: Kind.BOOLEAN} if step.is_optional else {})
        if step.adds_key:
            self.described[step.table] = self.described[step.table].model_copy(
                update={"unique": (*about.unique, (ROW_KEY,))}
            )
            self._set_kinds(step.table, {ROW_KEY: Kind.ID})
        self.described[step.table] = with_rules(self.described[step.table], _count_rules(step, offer))
        self.described[step.child] = TableSchema(
            primary_key=(PARENT_KEY, step.order),
            foreign_keys=(step.key,),
            sort_by=(step.order,),
            subject=about.subject or offer.table,
            protect=about.protect,
            learn_text=about.learn_text,
            host=host,
            columns={PARENT_KEY: Kind.ID, step.order: Kind.NUMERICAL},
        )
        self._set_kinds(step.child, {item.name: first_kind(self.tables[step.child], item.name)})
        self._children[place.root] += 1
        self.places[step.child, item.name] = place.listed(is_map)
        self._waiting.appendleft((step.child, item.name))

    def _take(self, step: Replacement | Nesting, kinds: dict[str, Kind | None]) -> None:
        self.steps.append(step)
        self.tables = step.apply(self.tables)
        found = {name: kind or first_kind(self.tables[step.table], name) for name, kind in kinds.items()}
        self._set_kinds(step.table, {step.column: None} | found)

    def _set_kinds(self, table: str, kinds: dict[str, Kind | None]) -> None:
        known = self.described[table].columns | kinds
        columns = {name: known[name] for name in self.tables[table].column_names if known.get(name)}
        self.described[table] = self.described[table].model_copy(update={"columns": columns})

    def _field(self, table: str, column: str) -> pa.Field:
        return self.tables[table].field(column)


def _located(offer: Offer) -> dict:
    position = offer.tables[offer.table].column_names.index(offer.column)
    return {"table": offer.table, "column": offer.column, "position": position, "field": stored(offer.field)}


def _unused(name: str, taken: Collection[str]) -> str:
    return next(each for number in count(1) if (each := name + f" {number}" * (number > 1)) not in taken)


def _can_nest(offer: Offer) -> bool:
    type = offer.field.type
    if offer.kind != Kind.JSON or not is_list(type) or pa.types.is_fixed_size_list(type):
        return False
    item = type.field(0).type.field(1) if pa.types.is_map(type) else type.field(0)
    if offer.is_part and field_metadata.is_json(item):  # `Document` has decided, and no stand-in could make its items
        return True
    kind = value_type(offer.field)
    is_matrix = kind.is_fixed or kind.part(0).is_fixed  # whose rows must all be as long
    return offer.has_room and not is_matrix and 0 < list_lengths(offer.sample).sum() <= MOST_ITEMS * len(offer.sample)


def _count_rules(step: Nesting, offer: Offer) -> list[str]:
    """A missing list has no items, and the others have some if all real ones do."""
    if not step.is_optional:
        return []
    items, missing = f"COUNT({quoted(step.child)})", f"{quoted(step.column)} IS NULL"
    has_items = all(pc.min(pc.filter(list_lengths(each), each.is_valid())).as_py() != 0 for each in offer.values.chunks)
    return [f"{items} <= IF({missing}, 0, {ENDLESS})", *[f"{items} >= IF({missing}, 0, 1)"] * has_items]

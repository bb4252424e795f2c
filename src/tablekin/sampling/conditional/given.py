"""The rows that a user gives: checked, typed like the model's, and completed by the parents that their keys name."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from tablekin.errors import TablekinError, listed_rows, unknown_name
from tablekin.expressions.ast import needs
from tablekin.kinds import Kind
from tablekin.planning.plan import Derive, Link, Part, Plan
from tablekin.planning.structure.orphans import FIRST_PLACEHOLDER, orphan_kinds
from tablekin.rewriting.nesting import ROW_KEY
from tablekin.sampling.output.inverse import VERBATIM
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.value_formats import parse_like
from tablekin.tables import keys
from tablekin.tables.keys import Database, plain, plain_type
from tablekin.tokenization import TableCodecs


@dataclass
class Given:
    """The user's rows, by part. Parents that only their keys imply are there too, with just those columns."""

    rows: dict[str, int] = field(default_factory=dict)
    columns: dict[str, dict[str, pa.ChunkedArray]] = field(default_factory=dict)
    gaps: dict[str, set[str]] = field(default_factory=dict)  # the columns whose missing cells are to be filled
    extras: dict[str, pa.Table] = field(default_factory=dict)  # for each table that the user gave

    def table(self, part: str) -> pa.Table:
        return pa.table(self.columns[part])

    def has_key(self, part: str, link: Link) -> bool:
        return self.columns[part].keys() >= set(link.columns)


def read_given(
    tables: Database,
    plan: Plan,
    codecs: Mapping[str, TableCodecs],
    copied: Database,
    reading: ReadSettings,
    gaps: Mapping[str, Collection[str]] | None = None,
) -> Given:
    given = Given()
    for name, table in tables.items():
        _check_table(name, table, plan)
        table, its_gaps = _rewritten(name, table, plan, reading, set((gaps or {}).get(name, ())))
        model = codecs[name].arrow_schema
        known = [column for column in table.column_names if column in plan.parts[name].columns]
        typed = parse_like(name, table.select(known), model, reading)
        given.rows[name], given.extras[name] = len(table), table.drop_columns(known)
        given.columns[name] = {column: _as_stored(name, typed[column], model.field(column)) for column in known}
        given.gaps[name] = its_gaps
    _imply_ancestors(given, plan, codecs)
    if gaps is None:  # rows that are only to be filled get no children
        for name in tables:
            _check_key_is_whole(given, name, plan.database_schema.tables[name].primary_key)
    for name in given.rows:
        _check_keys(given, plan.parts[name], plan, copied)
    return given


def fillable(plan: Plan, table: str) -> list[str]:
    """The columns whose gaps the network can fill. A missing key, stand-in or document stays missing."""
    part, kinds = plan.parts[table], plan.source_schema.tables[table].columns
    keyed = {name for key in (*part.unique_keys, *(link.columns for link in part.links)) for name in key}
    learned = [name for name, column in part.columns.items() if column.kind.is_learned and name not in keyed]
    return [name for name in learned if kinds.get(name, Kind.JSON) != Kind.JSON]


def _rewritten(name: str, table: pa.Table, plan: Plan, reading: ReadSettings, gaps: set[str]) -> tuple[pa.Table, set]:
    """With the parts of each rewritten column, for the rest to be drawn from, and its values to be given back.

    Those are nullable only where their gaps are to be filled.
    """
    fields = pa.schema(each for each in plan.rewrites.fields_of(name) if each.name in table.column_names)
    for column in fields.names:
        values = _as_stored(name, parse_like(name, table.select([column]), fields, reading)[0], fields.field(column))
        table = table.set_column(table.column_names.index(column), column, values)
        table = table.append_column(pa.field(VERBATIM + column, values.type, nullable=column in gaps), values)
    table = plan.rewrites.apply({name: table})[name] if fields.names else table
    return table.drop_columns({ROW_KEY} & set(table.column_names)), gaps


def parent_rows(given: Given, part: Part, link: Link, copied: Database) -> np.ndarray:
    parents = copied[link.parent] if link.parent in copied else given.table(link.parent)
    return np.array(keys.parent_rows(given.table(part.name), parents, link.key))


def _check_table(name: str, table: pa.Table, plan: Plan) -> None:
    if name not in plan.source_schema.tables:
        raise unknown_name("table", name, plan.source_schema.tables)
    part, columns = plan.parts[name], plan.source_schema.tables[name].columns | plan.parts[name].columns
    if part.copied:
        raise _fault(name, "the table is copied as it is. Set `synthesize: true` for it, and fit again")
    if not part.rows:
        raise _fault(name, "the table is empty in the source, so nothing is known of it")
    if not len(table):
        raise _fault(name, "there are none")
    if not columns.keys() & table.column_names:
        raise _fault(name, f"they have none of its columns, such as {next(iter(columns))!r}")
    lacking = {column.casefold(): column for column in columns.keys() - table.column_names}
    for column in set(table.column_names) - columns.keys():
        if ours := lacking.get(column.strip().casefold()):
            raise _fault(name, f"their column {column!r} is spelt {ours!r} in the model. Rename it")


def _as_stored(table: str, values: pa.ChunkedArray, model: pa.Field) -> pa.ChunkedArray:
    values, stored = plain(values), plain_type(model.type)
    if values.null_count == len(values):
        return pa.chunked_array([pa.nulls(len(values), stored)])
    try:
        return values.cast(stored)
    except pa.ArrowException:
        raise _fault(table, f"column {model.name!r} has values that its type, {stored}, cannot hold") from None


def _imply_ancestors(given: Given, plan: Plan, codecs: Mapping[str, TableCodecs]) -> None:
    before = None
    while before != given.rows:  # more than once only for a cycle
        before = dict(given.rows)
        for part in reversed(plan.parts.values()):
            if part.name not in given.rows:
                continue
            for link in part.links:
                if link.role != "anchor" and not plan.parts[link.parent].copied and link.parent not in given.extras:
                    _imply_parents(given, part, link, plan, codecs)


def _imply_parents(given: Given, part: Part, link: Link, plan: Plan, codecs: Mapping[str, TableCodecs]) -> None:
    parent = plan.parts[link.parent]
    if not given.has_key(part.name, link):
        if link.role == "owner" and parent.name not in given.rows:
            rows = given.rows[part.name]
            fewest, most = -(-rows // (link.high or rows)), max(rows // link.low, 1) if link.low else np.inf
            given.rows[parent.name] = int(np.clip(round(rows * parent.rows / part.rows), fewest, most))
            given.columns[parent.name], given.gaps[parent.name] = {}, set()
        return
    model, ours = codecs[parent.table].arrow_schema, given.columns[part.name]
    named = pa.table(
        {
            theirs: _as_stored(part.table, ours[name], model.field(theirs))
            for name, theirs in link.pairs.items()
            if name in ours
        }
    )
    is_named = ~keys.incomplete(named, link.parent_columns)
    if link.orphans:  # a placeholder names nobody
        is_named &= orphan_kinds(given.table(part.name), link.orphans) < FIRST_PLACEHOLDER
    named = named.filter(is_named)
    if given.columns.get(parent.name) and len(named):
        if given.columns[parent.name].keys() != set(named.column_names):
            raise _fault(part.table, f"rows of {parent.table!r} are named by different keys. Give those rows too")
        named = pa.concat_tables([given.table(parent.name), named], promote_options="default")
    if len(named := named.filter(~keys.repeats([named[name] for name in link.parent_columns]))):
        given.rows[parent.name], given.gaps[parent.name] = len(named), set(named.column_names)
        given.columns[parent.name] = dict(zip(named.column_names, named.columns, strict=True))


def _check_key_is_whole(given: Given, name: str, key: tuple[str, ...]) -> None:
    if key and given.columns[name].keys() >= set(key) and (missing := keys.incomplete(given.table(name), key)).any():
        raise _fault(name, f"the key {list(key)} is missing {_in_rows(missing)}. Fill it in, or leave its columns out")


def _check_keys(given: Given, part: Part, plan: Plan, copied: Database) -> None:
    columns = given.columns[part.name]
    for key in part.unique_keys:
        if columns.keys() >= set(key) and (repeated := keys.repeats([columns[name] for name in key])).any():
            raise _fault(part.table, f"the key {list(key)} repeats {_in_rows(repeated)}")
    for link in (link for link in part.links if link.role != "anchor"):
        parent, names = plan.parts[link.parent].table, list(link.columns)
        if not given.has_key(part.name, link):
            if partly := next(_needing_the_key(part, link, columns.keys()), None):
                raise _fault(part.table, f"with {partly!r}, they also need the whole key {names} to {parent!r}")
        elif link.parent in copied or link.parent in given.extras:
            if link.parent not in copied and not given.columns[link.parent].keys() >= set(link.parent_columns):
                raise _fault(parent, f"they lack the key {list(link.parent_columns)}, which {part.table!r} refers to")
            orphans = (parent_rows(given, part, link, copied) < 0) & ~keys.incomplete(given.table(part.name), names)
            if orphans.any() and not link.orphans:
                raise _fault(part.table, f"the key {names} matches no row of {parent!r} {_in_rows(orphans)}")


def _needing_the_key(part: Part, link: Link, columns: Collection[str]) -> Iterator[str]:
    """Given columns that the link would overwrite, or that must differ within its families."""
    copies = [step.column for step in part.steps if isinstance(step, Derive) and link.name in needs(step.value)]
    yield from (name for name in copies if name in columns)
    for key in part.unique_keys if link.role == "owner" else ():
        if set(link.columns) < set(key) <= {*link.columns, *columns}:
            yield next(name for name in key if name in columns)


def _in_rows(marked: np.ndarray) -> str:
    rows = np.flatnonzero(marked)
    return f"in {len(rows):,} of them (counting from 1: {listed_rows(rows)})"


def _fault(table: str, reason: str) -> TablekinError:
    return TablekinError(f"The rows given for table {table!r} cannot be used: {reason}.")

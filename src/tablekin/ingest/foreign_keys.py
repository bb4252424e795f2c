"""Finding foreign keys: by containment of values, helped by names."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.ingest import words
from tablekin.ingest.columns import Column
from tablekin.ingest.draft import Draft
from tablekin.ingest.kinds import is_year
from tablekin.ingest.likeness import Likeness, is_distinctive, is_pointer, name_likeness, reach, spans
from tablekin.ingest.orphans import OrphanRows, is_placeholder
from tablekin.ingest.unique_keys import is_own_id
from tablekin.keys import incomplete
from tablekin.schema import ForeignKey, split_table_name

logger = logging.getLogger(__name__)

NEARLY_ALL = 0.95  # a well-named key may have this few matches, and one that is named as a key `MOST`
ALL_BUT_A_FEW = 0.99  # the same, where only the values speak for the key
MOST = 0.5
MANY_VALUES = 20
MOST_RIVALS = 3
MOST_PAIRINGS = 16
_KEY_FORMS = ("integer", "text", "uuid", "moment")
_REASONS = {
    Likeness.NONE: "which chance cannot explain",
    Likeness.ROLE: "and the name is that of a role",
    Likeness.MENTION: "and the names are alike",
    Likeness.KEY_NAME: "and the names agree",
    Likeness.TABLE_NAME: "and the names agree",
}


@dataclass(frozen=True)
class _Link:
    table: str
    key: ForeignKey
    likeness: Likeness
    matched: float
    """The share of rows with a key that find their parent. Where the names fit, a placeholder counts as no key."""
    has_placeholders: bool = False


def find_foreign_keys(draft: Draft) -> None:
    children = [name for name in draft.tables if not draft.in_file(name, "foreign_keys") and draft.rows(name)]
    columns = [column for name in children for column in draft.columns[name].values() if _may_refer(draft, column)]
    keys = list(_single_keys(draft))
    probes = pa.array({text for column in columns for text in column.sample}, pa.large_string())
    held = {key: set(key.texts.filter(pc.is_in(key.texts, probes)).to_pylist()) for key in keys} if columns else {}
    found = [link for column in columns if (link := _best_link(draft, column, held))]
    for link in found:
        _accept(draft, link)
    for table in children:
        for link in _composite_links(draft, table):
            _accept(draft, link)
    for table in children:
        keys_left = [key for key in draft.tables[table].foreign_keys if not _is_redundant(draft, table, key)]
        draft.update(table, foreign_keys=tuple(keys_left))


def _accept(draft: Draft, link: _Link) -> None:
    if link.matched < NEARLY_ALL and not all(map(is_pointer, draft.pick(link.table, link.key.columns))):
        logger.warning(
            "Table %r: %s looks like a foreign key to %r, but only %d%% of its rows match, so it is not used as one. "
            "To use it, declare it with `enforced: false`.",
            *(link.table, list(link.key.columns), link.key.parent, 100 * link.matched),
        )
        return
    extent = "all" if link.matched == 1 else f"{np.floor(1000 * link.matched) / 10}% of"
    reason = f"{extent} values{' but placeholders' * link.has_placeholders} occur there, {_REASONS[link.likeness]}"
    draft.add(link.table, "foreign_keys", link.key, reason)


def _is_cautious(draft: Draft, table: str) -> bool:
    """Where someone has declared the keys, only an unmistakable one is added."""
    return draft.source_has_keys or draft.is_described(table)


def _may_refer(draft: Draft, column: Column) -> bool:
    if column.label in draft.linked(column.table):
        return False
    if draft.declared_kind(column) not in (None, "id", "pii"):
        return False
    if not column.present:
        return bool(column.name.marker and column.name.stem)
    is_identity = draft.is_primary_key(column) and is_own_id(draft, column)
    return column.form in _KEY_FORMS and not is_identity


def _single_keys(draft: Draft) -> Iterator[Column]:
    """Primary keys, declared unique keys, and columns such as `sku` that could be one."""
    for table, schema in draft.tables.items():
        for column in draft.columns[table].values():
            if column.form not in _KEY_FORMS or not column.present:
                continue
            named = draft.kind(column) == "id" or column.position == 0 or column.name.joined in ("name", "email")
            could_be = column.form == "text" and named and not draft.in_file(table, "unique") and not column.repeats
            if (column.label,) in schema.unique_keys or could_be:
                yield column


def _best_link(draft: Draft, column: Column, held: dict[Column, set[str]]) -> _Link | None:
    ranked = []
    for key, values in held.items():
        found = len(values.intersection(column.sample))
        if key is column or found < MOST * (len(column.sample) - 1) or (column.sample and not found):
            continue
        likeness, strays = name_likeness(draft, column, key), [text for text in column.sample if text not in values]
        if _may_hold_placeholders(column, likeness):
            strays = [text for text in strays if not is_placeholder(text, key.sample)]
        if found < len(strays) or _is_namesake(column.table, key.table) or not _may_be_child(draft, column, key):
            continue
        if (not strays or _needed_share(draft, column, likeness) < 1) and _is_plausible(draft, column, key, likeness):
            is_top = key.label not in draft.linked(key.table) and is_own_id(draft, key)
            fit = round(reach(column, key), 2) if column.present else 0
            is_near = split_table_name(key.table)[0] == split_table_name(column.table)[0]
            ranked.append(((likeness, draft.is_primary_key(key), is_top, is_near, fit, draft.rows(key.table)), key))
    ranked.sort(key=lambda each: each[0], reverse=True)
    if len(ranked) > 1 and ranked[0][0][:5] == ranked[1][0][:5] and not ranked[0][0][0] and column.form == "integer":
        return None  # two tables fit the numbers equally well
    links = []
    for (likeness, *_), key in ranked[:MOST_RIVALS]:
        link = _link(draft, [column], [key], likeness)
        if link.matched >= _needed_share(draft, column, likeness):
            links.append(link)
        if link.matched == 1:
            break
    return max(links, key=lambda link: (link.likeness, link.matched >= NEARLY_ALL), default=None)


def _is_namesake(table: str, other: str) -> bool:
    """Tables of one name in two schemas hold the same kind of row, so neither is the other's parent."""
    return table != other and split_table_name(table)[1] == split_table_name(other)[1]


def _may_hold_placeholders(column: Column, likeness: Likeness) -> bool:
    """A 0 in `user_id` stands for nobody, and one in `users` is a count."""
    return column.integers is None or (likeness > Likeness.NONE and is_pointer(column))


def _needed_share(draft: Draft, column: Column, likeness: Likeness) -> float:
    """The share of rows that must match for a link to be worth using or mentioning."""
    if _is_cautious(draft, column.table):
        return 1
    if likeness >= Likeness.KEY_NAME:
        return MOST
    return ALL_BUT_A_FEW if column.integers is None and len(column.distinct) >= MANY_VALUES else 1


def _may_be_child(draft: Draft, column: Column, key: Column) -> bool:
    """Of two unique columns with the same values, the parent is named after its table, or else comes first."""
    if (column.form == "moment") != (key.form == "moment") and column.present:
        return False
    if column.repeats or not column.present or len(column.distinct) < len(key.distinct):
        return True
    if column.table == key.table:
        return False

    def claim(each: Column) -> tuple[bool, bool, int]:
        return draft.is_primary_key(each), is_own_id(draft, each), -list(draft.tables).index(each.table)

    return claim(key) > claim(column)


def _is_plausible(draft: Draft, column: Column, key: Column, likeness: Likeness) -> bool:
    """Whether containment would mean a reference."""
    is_primary = draft.is_primary_key(key)
    if _is_cautious(draft, column.table):
        return likeness == Likeness.TABLE_NAME and is_primary and bool(column.name.marker and column.present)
    if not column.sample:
        return is_primary and likeness >= Likeness.MENTION and not column.present
    if column.form == "moment" or is_year(column):
        return likeness >= Likeness.KEY_NAME and draft.names[key.table].has(words.TIMES | {"calendar"})
    if not is_primary:
        return likeness == Likeness.TABLE_NAME or (likeness >= Likeness.MENTION and draft.kind(key) == "id")
    if column.integers is None:
        return likeness > Likeness.NONE or is_distinctive(column, key)
    if likeness >= Likeness.KEY_NAME:
        return is_pointer(column) or (not column.name.plural and reach(column, key) > MOST)
    counts_its_rows = draft.is_primary_key(column)  # a table's own 1, 2, 3 lies within that of every larger table
    if likeness > Likeness.NONE and (is_pointer(column) or column.table == key.table):
        return not counts_its_rows or is_distinctive(column, key)
    if counts_its_rows or (draft.kind(column) == "numerical" and not likeness):
        return column.integers[0] >= 1_000 and is_distinctive(column, key)
    return is_distinctive(column, key) or (spans(column, key) and column.table != key.table)


def _link(draft: Draft, columns: Sequence[Column], key: Sequence[Column], likeness: Likeness) -> _Link:
    table, parent = columns[0].table, key[0].table
    ours, theirs = (tuple(column.label for column in side) for side in (columns, key))
    foreign_key = ForeignKey(columns=ours, parent=parent, parent_columns=theirs)
    keyed = draft.rows(table) - int(incomplete(draft.data[table], ours).sum())
    lost = OrphanRows.find(draft.data[table], draft.data[parent], foreign_key)
    excused = int((~lost.dangling).sum()) if len(columns) == 1 and _may_hold_placeholders(columns[0], likeness) else 0
    matched = (keyed - len(lost.rows)) / max(keyed - excused, 1) if keyed else 1
    return _Link(table, foreign_key, likeness, matched, has_placeholders=excused > 0)


def _composite_links(draft: Draft, table: str) -> Iterator[_Link]:
    """References to composite keys, whose parts must each be named alike."""
    if _is_cautious(draft, table):
        return
    near = [name for name in draft.tables if split_table_name(name)[0] == split_table_name(table)[0]]
    for parent, schema in draft.tables.items():
        if parent not in near and any(_is_namesake(parent, name) for name in near):
            continue
        for labels in schema.unique_keys:
            key = draft.pick(parent, labels)
            if len(key) < 2 or _is_time_series(draft, key):
                continue
            choices = [_parts_like(draft, table, part) for part in key]
            for columns in islice(product(*choices), MOST_PAIRINGS):
                if len(set(columns)) == len(key) and list(columns) != key and _is_below(draft, columns, key):
                    link = _link(draft, columns, key, Likeness.MENTION)
                    if link.matched == 1:
                        yield link


def _parts_like(draft: Draft, table: str, part: Column) -> list[Column]:
    return [
        column
        for column in draft.columns[table].values()
        if column.form in _KEY_FORMS
        and 0 < len(column.distinct) <= len(part.distinct)
        and (column.name.words == part.name.words or _is_named_for(draft, column, part))
    ]


def _is_named_for(draft: Draft, column: Column, part: Column) -> bool:
    if not part.name.stem:
        return name_likeness(draft, column, part) > Likeness.NONE
    comparable = is_pointer(column) or column.form != "integer" or column.name.same_as(part.name)
    return comparable and column.name.mentions(part.name)


def _is_time_series(draft: Draft, key: Sequence[Column]) -> bool:
    """A key of a parent and a date. Two such series that share their dates are siblings, not parent and child."""
    rest = [column for column in key if column.label not in draft.linked(column.table)]
    return len(rest) == 1 and rest[0].form == "moment"


def _is_below(draft: Draft, columns: Sequence[Column], key: Sequence[Column]) -> bool:
    """Of two tables with the same primary key, the larger, or else the earlier, is the parent."""
    table, parent = columns[0].table, key[0].table
    if set(draft.tables[table].primary_key) != {column.label for column in columns}:
        return True
    order = list(draft.tables)
    return (draft.rows(table), order.index(parent)) < (draft.rows(parent), order.index(table))


def _is_redundant(draft: Draft, table: str, key: ForeignKey) -> bool:
    """Whether a guessed key follows from a longer one, or only repeats a link by another of the parent's columns."""
    if not draft.is_guess(table, "foreign_keys", key):
        return False
    for other in draft.tables[table].foreign_keys:
        if other.parent != table and set(key.columns) < set(other.columns):
            there = tuple(other.parent_columns[other.columns.index(label)] for label in key.columns)
            if key.model_copy(update={"columns": there}) in draft.tables[other.parent].foreign_keys:
                return True
        primary_key = draft.tables[key.parent].primary_key
        if other.parent == key.parent and other.parent_columns == primary_key != key.parent_columns:
            return True
    return False

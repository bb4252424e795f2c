"""Finding foreign keys: by containment of values, helped by names."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.ingest.detection import words
from tablekin.ingest.detection.columns import Column
from tablekin.ingest.detection.composite_keys import find_composite_keys
from tablekin.ingest.detection.draft import Draft
from tablekin.ingest.detection.kinds import is_year
from tablekin.ingest.detection.likeness import (
    KEY_FORMS,
    Likeness,
    holds_tokens,
    is_distinctive,
    is_namesake,
    is_pointer,
    name_likeness,
    names_in_full,
    reach,
    spans,
)
from tablekin.ingest.detection.names import SERIAL_WORDS
from tablekin.ingest.detection.unique_keys import is_own_id
from tablekin.ingest.integrity.orphans import OrphanRows, is_placeholder
from tablekin.kinds import Kind
from tablekin.schema import ForeignKey, split_table_name
from tablekin.tables.keys import incomplete

logger = logging.getLogger(__name__)

NEARLY_ALL = 0.95  # a well-named key may have this few matches, and one that is named as a key `MOST`
ALL_BUT_A_FEW = 0.99  # the same, where only the values speak for the key
MOST = 0.5
MANY_VALUES = 20
MOST_RIVALS = 3
_REASONS = {
    Likeness.NONE: "which chance cannot explain",
    Likeness.ROLE: "and the name is that of a role",
    Likeness.MENTION: "and the names are alike",
    Likeness.KEY_NAME: "and the names agree",
    Likeness.SHORT_NAME: "and the names agree",
    Likeness.TABLE_NAME: "and the names agree",
}


@dataclass(frozen=True)
class _Link:
    column: Column
    key: Column
    foreign_key: ForeignKey
    likeness: Likeness
    matched: float
    """The share of rows with a key that find their parent. Where the names fit, a placeholder counts as no key."""
    has_placeholders: bool


def find_foreign_keys(draft: Draft) -> None:
    children = [name for name in draft.tables if not draft.in_file(name, "foreign_keys") and draft.rows(name)]
    columns = [column for name in children for column in draft.columns[name].values() if _may_refer(draft, column)]
    links = _links(draft, columns)
    firm = {link: _is_firm(draft, link) for link in links}
    for link in sorted(links, key=lambda link: (firm[link], link.likeness, link.matched), reverse=True):
        if firm[link] or not draft.closes_cycle(link.column.table, link.key.table):
            _accept(draft, link)
    for table in children:
        if not _is_cautious(draft, table):
            find_composite_keys(draft, table)
    # In this order, since a key that goes itself cannot stand in for a shorter one.
    for is_redundant, table in product((_repeats_a_link, _follows_from_a_longer_key), children):
        keys = sorted(draft.tables[table].foreign_keys, key=partial(_place, draft, table))
        gone = [key for key in keys if draft.is_guess(table, "foreign_keys", key) and is_redundant(draft, table, key)]
        draft.update(table, foreign_keys=tuple(key for key in keys if key not in gone))


def _place(draft: Draft, table: str, key: ForeignKey) -> int:
    """Declared keys come first, then guesses in the order of their columns, and composite ones last."""
    if not draft.is_guess(table, "foreign_keys", key):
        return -1
    return draft.columns[table][key.columns[0]].position if len(key.columns) == 1 else len(draft.columns[table])


def _links(draft: Draft, columns: list[Column]) -> list[_Link]:
    """Each column's best link. A column that is a reference itself is no parent key, unless it is the primary key."""
    keys = list(_single_keys(draft))
    probes = pa.array({text for column in columns for text in column.sample}, pa.large_string())
    held = {key: set(key.texts.filter(pc.is_in(key.texts, probes)).to_pylist()) for key in keys} if columns else {}
    best = {column: _best_link(draft, column, held) for column in columns}
    originals = {
        key: values
        for key, values in held.items()
        if draft.is_primary_key(key) or not (best.get(key) or key.label in draft.linked(key.table))
    }
    return [
        link if link.key in originals else _best_link(draft, column, originals) or link
        for column, link in best.items()
        if link
    ]


def _is_firm(draft: Draft, link: _Link) -> bool:
    """Whether the evidence is enough for a key that closes a cycle."""
    if link.matched < NEARLY_ALL:
        return False
    if link.likeness >= Likeness.SHORT_NAME or holds_tokens(link.column):
        return True
    if link.likeness == Likeness.MENTION:
        return names_in_full(draft, link.column, link.key)
    return link.likeness == Likeness.ROLE or is_distinctive(link.column, link.key)


def _accept(draft: Draft, link: _Link) -> None:
    if link.matched < NEARLY_ALL and not is_pointer(link.column):
        logger.warning(
            "Table %r: %s looks like a foreign key to %r, but only %d%% of its rows match, so it is not used as one. "
            "To use it, declare it with `enforced: false`.",
            *(link.column.table, [link.column.label], link.key.table, 100 * link.matched),
        )
        return
    extent = "all" if link.matched == 1 else f"{np.floor(1000 * link.matched) / 10}% of"
    reason = f"{extent} values{' but placeholders' * link.has_placeholders} occur there, {_REASONS[link.likeness]}"
    draft.add(link.column.table, "foreign_keys", link.foreign_key, reason)


def _is_cautious(draft: Draft, table: str) -> bool:
    """Where someone has declared the keys, only an unmistakable one is added."""
    return draft.source_has_keys or draft.is_described(table)


def _may_refer(draft: Draft, column: Column) -> bool:
    if column.label in draft.linked(column.table):
        return False
    if (said := draft.declared_kind(column)) and not said.identifies:
        return False
    if not column.present:
        return bool(column.name.marker and column.name.stem)
    is_identity = draft.is_primary_key(column) and is_own_id(draft, column)
    return column.form in KEY_FORMS and not is_identity


def _single_keys(draft: Draft) -> Iterator[Column]:
    """Primary keys, declared unique keys, and columns such as `sku` that could be one."""
    for table, schema in draft.tables.items():
        for column in draft.columns[table].values():
            if column.form not in KEY_FORMS or not column.present:
                continue
            named = draft.kind(column) == Kind.ID or column.position == 0 or column.name.joined in ("name", "email")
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
        if found < len(strays) or is_namesake(column.table, key.table) or not _may_be_child(draft, column, key):
            continue
        if (not strays or _needed_share(draft, column, likeness) < 1) and _is_plausible(draft, column, key, likeness):
            is_top = key.label not in draft.linked(key.table) and is_own_id(draft, key)
            fit = round(reach(column, key), 2) if column.present else 0
            is_near = split_table_name(key.table)[0] == split_table_name(column.table)[0]
            rank = (likeness, draft.is_primary_key(key), names_in_full(draft, column, key), is_top, is_near, fit)
            ranked.append(((*rank, draft.rows(key.table)), key))
    ranked.sort(key=lambda each: each[0], reverse=True)
    if len(ranked) > 1 and ranked[0][0][:-1] == ranked[1][0][:-1] and not ranked[0][0][0] and column.form == "integer":
        return None  # two tables fit the numbers equally well
    links = []
    for (likeness, *_), key in ranked[:MOST_RIVALS]:
        link = _link(draft, column, key, likeness)
        if link.matched >= _needed_share(draft, column, likeness):
            links.append(link)
        if link.matched == 1:
            break
    return max(links, key=lambda link: (link.likeness, link.matched >= NEARLY_ALL), default=None)


def _means_another(draft: Draft, column: Column, key: Column, likeness: Likeness) -> bool:
    """Whether the column is named for something else than this key, so that only tokens could speak for it."""
    if likeness < Likeness.KEY_NAME and column.name.marker:
        named = draft.tables_named(column.name) - {column.table, key.table}
        if any(len(draft.tables[table].primary_key) == 1 for table in named):
            return True
    # The `stage_number` of a table of stages counts within something else, wherever it is repeated.
    return column.name.marker in SERIAL_WORDS and any(
        other is not key and other.name == column.name and other.repeats and is_own_id(draft, other)
        for other in draft.columns[key.table].values()
    )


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
        if likeness == Likeness.TABLE_NAME and is_primary and column.name.marker and column.present:
            return True
        is_key = (key.label,) in draft.tables[key.table].unique_keys
        return is_key and not draft.is_described(column.table) and bool(column.present) and holds_tokens(column)
    if _means_another(draft, column, key, likeness) and not holds_tokens(column):
        return False
    says_nothing = not column.present or (column.integers is not None and len(column.integers) == 1)
    if says_nothing and likeness == Likeness.MENTION and not names_in_full(draft, column, key):
        return False
    if not column.sample:
        return is_primary and likeness >= Likeness.MENTION and not column.present
    if column.form == "moment" or is_year(column):
        return likeness >= Likeness.KEY_NAME and draft.names[key.table].has(words.TIMES | {"calendar"})
    if not is_primary:
        return likeness == Likeness.TABLE_NAME or (likeness >= Likeness.MENTION and draft.kind(key) == Kind.ID)
    if column.integers is None:
        return likeness > Likeness.NONE or is_distinctive(column, key)
    if likeness >= Likeness.KEY_NAME:
        return is_pointer(column) or (not column.name.plural and reach(column, key) > MOST)
    counts_its_rows = draft.is_primary_key(column)  # a table's own 1, 2, 3 lies within that of every larger table
    if likeness > Likeness.NONE and (is_pointer(column) or column.table == key.table):
        return not counts_its_rows or is_distinctive(column, key)
    if counts_its_rows or (draft.kind(column) == Kind.NUMERICAL and not likeness):
        return column.integers[0] >= 1_000 and is_distinctive(column, key)
    return is_distinctive(column, key) or (spans(column, key) and column.table != key.table)


def _link(draft: Draft, column: Column, key: Column, likeness: Likeness) -> _Link:
    foreign_key = ForeignKey(columns=(column.label,), parent=key.table, parent_columns=(key.label,))
    keyed = draft.rows(column.table) - int(incomplete(draft.data[column.table], foreign_key.columns).sum())
    lost = OrphanRows.find(draft.data[column.table], draft.data[key.table], foreign_key)
    excused = int((~lost.dangling).sum()) if _may_hold_placeholders(column, likeness) else 0
    matched = (keyed - len(lost.rows)) / max(keyed - excused, 1) if keyed else 1
    return _Link(column, key, foreign_key, likeness, matched, has_placeholders=excused > 0)


def _repeats_a_link(draft: Draft, table: str, key: ForeignKey) -> bool:
    """Whether the key only repeats a link to the parent's primary key by other columns."""
    primary_key = draft.tables[key.parent].primary_key
    others = [other for other in draft.tables[table].foreign_keys if other.parent == key.parent]
    return any(other.parent_columns == primary_key != key.parent_columns for other in others)


def _follows_from_a_longer_key(draft: Draft, table: str, key: ForeignKey) -> bool:
    for other in draft.tables[table].foreign_keys:
        if other.parent != table and set(key.columns) < set(other.columns):
            there = tuple(other.parent_columns[other.columns.index(label)] for label in key.columns)
            if key.model_copy(update={"columns": there}) in draft.tables[other.parent].foreign_keys:
                return True
    return False

"""Builds the parts from the schema: the order in which they are drawn, and the role and bounds of every link.

The order is a topological sort, in which each cycle is cut greedily at its cheapest link. Each link costs a join.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pyarrow as pa

from tablekin.kinds import Kind
from tablekin.planning.plan import Column, Link, Part, links_into
from tablekin.planning.structure.entities import part_table, split_entities
from tablekin.planning.structure.orphans import describe_orphans
from tablekin.privacy import PrivacySettings
from tablekin.schema import Schema
from tablekin.tables import chunks
from tablekin.tables.float_encoding import FloatEncoding
from tablekin.tables.keys import Database, agree, parent_rows, repeats
from tablekin.tables.subsample import sum_by_parent

MIN_PARENTS_FOR_A_BOUND = 5
MIN_PARENTS_FOR_AT_MOST_TWO = 20
MIN_ANCHORED = 0.6  # the share of rows that must repeat a sibling's key
FEW_FAMILIES, FEW_ROWS = 20, 200


def build_parts(schema: Schema, tables: Database, privacy: PrivacySettings) -> dict[str, Part]:
    copied = {name for name, table in schema.tables.items() if not table.synthesize}
    parts = {
        part.name: part
        for name, table in schema.tables.items()
        for part in split_entities(_table_part(name, schema, tables, privacy), table.entity, tables[name], copied)
    }
    data = {name: part_table(part, tables[part.table]) for name, part in parts.items()}
    parts = {
        name: _with_links(part, [_measure(part, link, parts, data) for link in part.links])
        for name, part in parts.items()
    }
    parts = {part.name: _with_roles(part, parts, schema.tables[part.table].branches) for part in _drawing_order(parts)}
    return {name: _with_history(_with_anchor(part, parts, data), parts, schema) for name, part in parts.items()}


def link_rows(part: Part, link: Link, data: Database) -> np.ndarray:
    return parent_rows(data[part.name], data[link.parent], link.key)


def _numbering(table: pa.Table, column: str, kind: Kind, database: Schema) -> FloatEncoding:
    """A CHECK may compare floats to the bit."""
    return FloatEncoding.fit(table[column], kind, may_tidy=not database.rules_mention(column))


def _table_part(name: str, database: Schema, tables: Database, privacy: PrivacySettings) -> Part:
    schema, table = database.tables[name], tables[name]
    part = Part(
        name=name,
        table=name,
        host=schema.host,
        rows=len(table),
        copied=not schema.synthesize,
        min_subjects=privacy.min_subjects if schema.protect else 1,
        columns={
            column: Column(kind=kind, numbering=_numbering(table, column, kind, database), origin=(name, column))
            for column, kind in schema.columns.items()
        },
        public=schema.public,
        constants=schema.constants,
        sort_by=schema.sort_by,
        unique_keys=schema.unique_keys,
        distinct=schema.distinct,
    )
    links = [
        Link(
            name=f"tablekin:link {place}:{key.parent}",
            role="pointer",
            parent=key.parent,
            columns=key.columns,
            parent_columns=key.parent_columns,
            orphans=describe_orphans(part, key, database, tables, privacy.locale),
        )
        for place, key in enumerate(dict.fromkeys(schema.foreign_keys))
    ]
    return _with_links(part, links).model_copy(update={"distinct": (*part.distinct, *_rivals(part, links, tables))})


def _rivals(part: Part, links: list[Link], tables: Database) -> Iterator[tuple[str, str]]:
    """Keys that never name one row, but are not `distinct` as they share a placeholder: `unknown` for both parents."""
    for first, second in combinations((link for link in links if link.orphans and len(link.columns) == 1), 2):
        pair = (first.columns[0], second.columns[0])
        if (first.parent, first.parent_columns) == (second.parent, second.parent_columns):
            is_equal = agree(tables[part.name], *pair)
            if is_equal.any() and (link_rows(part, first, tables)[is_equal] < 0).all():
                yield pair


def _with_history(part: Part, parts: dict[str, Part], schema: Schema) -> Part:
    """A family would run away with its first draws if few small ones taught it, or if a kept key should lead it."""
    owner = parts[part.owner.parent] if part.owner else None
    is_scant = owner and owner.rows < FEW_FAMILIES and part.rows < FEW_ROWS
    is_named = owner and schema.tables[owner.table].keep_common
    return part.model_copy(update={"has_history": part.ordered or not (is_scant or is_named)})


def _with_links(part: Part, links: list[Link]) -> Part:
    return part.model_copy(update={"links": tuple(links)})


def _measure(part: Part, link: Link, parts: dict[str, Part], data: Database) -> Link:
    """Adds how often the link is set and, between drawn tables, the count of children and its bounds."""
    rows = link_rows(part, link, data)
    low, high, count = 0, None, None
    if not part.copied and not parts[link.parent].copied:
        low, high = _bounds(
            sum_by_parent(len(data[link.parent]), ((rows[span], 1) for span in chunks.spans(len(rows))))
        )
        count = f"tablekin:count:{part.name}:{link.name.removeprefix('tablekin:')}"
        if any(parts[each.parent].copied for each in parts[link.parent].entity_links):
            high = None  # such entities cannot become more, so a larger output has longer series
    if _holds_a_key(link, part):
        high = 1
    share = float((rows >= 0).mean()) if len(rows) else 1.0
    return link.model_copy(update={"low": low, "high": high, "share": share, "count": count})


def _bounds(counts: np.ndarray) -> tuple[int, int | None]:
    """The fewest and most children of a parent, where enough parents bear them out."""
    if not counts.any():
        return 0, None
    fewest, most = int(counts.min()), int(counts.max())
    if fewest == most and (len(counts) >= MIN_PARENTS_FOR_A_BOUND or most == 1):
        return fewest, most
    return min(fewest, 1), most if most <= 2 and np.count_nonzero(counts) >= MIN_PARENTS_FOR_AT_MOST_TWO else None


def _holds_a_key(link: Link, part: Part) -> bool:
    return any(set(key) <= set(link.columns) for key in part.unique_keys)


def _drawing_order(parts: dict[str, Part]) -> list[Part]:
    """Parents first. A table's links to itself are deferred, and so is one link of each cycle."""
    ordered = [part for part in parts.values() if part.copied]
    waiting = {name: _defer(part, name) for name, part in parts.items() if not part.copied}
    while waiting:
        if ready := next((part for part in waiting.values() if not _awaited(part, waiting)), None):
            del waiting[ready.name]
            # A later cut of the same cycle may have put a deferred link's parent first after all.
            links = zip(ready.links, parts[ready.name].links, strict=True)
            ordered.append(
                _with_links(ready, [now if now.parent in {*waiting, ready.name} else was for now, was in links])
            )
        else:
            part, link = min(_links_on_cycles(waiting), key=lambda pair: _cost_of_deferring(pair[0], pair[1], parts))
            waiting[part.name] = _defer(part, link.parent)
    return ordered


def _defer(part: Part, parent: str) -> Part:
    deferred = {"role": "deferred"}
    return _with_links(
        part, [link.model_copy(update=deferred) if link.parent == parent else link for link in part.links]
    )


def _awaited(part: Part, waiting: dict[str, Part]) -> list[Link]:
    return [link for link in part.links if link.role != "deferred" and link.parent in waiting]


def _links_on_cycles(waiting: dict[str, Part]) -> list[tuple[Part, Link]]:
    def ancestors(name: str) -> set[str]:
        found, frontier = {name}, {name}
        while frontier := {link.parent for at in frontier for link in _awaited(waiting[at], waiting)} - found:
            found |= frontier
        return found

    return [
        (part, link)
        for part in waiting.values()
        for link in _awaited(part, waiting)
        if part.name in ancestors(link.parent)
    ]


def _cost_of_deferring(part: Part, link: Link, parts: dict[str, Part]) -> tuple[int, ...]:
    """Cheapest is a link that nothing refers to, that may be null or is one to one, and that few rows have."""
    referenced = {column for _, other in links_into(parts, part.name) for column in other.parent_columns}
    in_key = any(set(link.columns) < set(key) for key in part.unique_keys)
    return link.role == "owner", referenced >= set(link.columns), link.share == 1, in_key or link.high != 1, part.rows


def _with_roles(part: Part, parts: dict[str, Part], branches: tuple[str, ...]) -> Part:
    """The first link to a drawn table is the owner. Of the others, those that settle most columns come first."""
    if part.copied:
        return _with_links(part, [link.model_copy(update={"role": "lookup"}) for link in part.links])
    may_own = [link for link in part.links if link.role != "deferred" and link.columns[0] not in branches]
    owner = next((link for link in may_own if link.count and link.share), None)
    others = sorted(
        (link for link in part.links if link != owner),
        key=lambda link: (link.role == "deferred", link.share < 1, -len(link.columns)),
    )
    links = [owner.model_copy(update={"role": "owner"})] if owner else []
    for link in others:
        shared = any(set(link.columns) & set(other.columns) for other in part.links if other != link)
        is_category = parts[link.parent].copied and not shared and (link.high is None or link in part.entity_links)
        links.append(link.model_copy(update={"role": "lookup"}) if is_category else link)
    return _with_links(part, links)


def _with_anchor(part: Part, parts: dict[str, Part], data: Database) -> Part:
    """Rows that mostly repeat a key of an earlier sibling's rows (a salary, its season) are laid out under those."""
    owner = part.owner
    if not owner or not part.rows or owner.low > 1 or any(link.high for link in part.links):
        return part
    earlier = list(parts.values())[: list(parts).index(part.name)]
    anchors = [anchor for sibling in earlier if (anchor := _anchor_in(part, owner, sibling, data))]
    if not anchors:
        return part
    anchor = max(anchors, key=lambda link: (len(link.columns), link.share))
    return _with_links(part, [owner, anchor, *part.links[1:]])


def _anchor_in(part: Part, owner: Link, sibling: Part, data: Database) -> Link | None:
    theirs = sibling.owner
    if not theirs or (theirs.parent, theirs.parent_columns) != (owner.parent, owner.parent_columns):
        return None
    if not sibling.rows or not (shared := _shared_key_columns(part, sibling)):
        return None
    anchor = Link(
        name=f"tablekin:anchor:{sibling.name}",
        role="anchor",
        parent=sibling.name,
        columns=(*owner.columns, *shared),
        parent_columns=(*theirs.columns, *shared),
        count=f"tablekin:count:{part.name}:anchor",
    )
    share = float((link_rows(part, anchor, data) >= 0).mean())
    repeated = repeats([data[sibling.name][name] for name in anchor.parent_columns])
    # A key that most of the sibling's rows repeat is a category, which context carries well enough.
    if share < MIN_ANCHORED or repeated.mean() > 0.5:
        return None
    return anchor.model_copy(update={"share": share, "high": 1 if _holds_a_key(anchor, part) else None})


def _shared_key_columns(part: Part, sibling: Part) -> list[str]:
    """The columns that both tables have, among those that sort this one, are in its keys, or link both alike."""
    matching = [link for link in part.links_as("pointer", "lookup") if matching_link(link, sibling)]
    keyed = {name for key in (part.sort_by, *part.unique_keys) for name in key}
    names = {name for name in keyed if part.columns[name].kind.is_learned}
    names |= {name for link in matching for name in link.columns}
    names -= {name for link in part.links if link not in matching for name in link.columns}
    alike = {name for name in names & set(sibling.columns) if sibling.columns[name].kind == part.columns[name].kind}
    return [name for name in part.columns if name in alike]


def matching_link(link: Link, sibling: Part) -> Link | None:
    """The sibling's link with the same columns to the same parent."""
    key = (link.columns, link.parent, link.parent_columns)
    drawn = sibling.links_as("owner", "lookup", "pointer")
    return next((other for other in drawn if (other.columns, other.parent, other.parent_columns) == key), None)

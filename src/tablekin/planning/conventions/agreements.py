"""Finds the keys of a row and of its parents that name the same row. Each pair costs a comparison of a subsample.

A pointer keeps such a diamond by itself where many rows bear it out. These are the rest: a link to one of the row's own
children, polymorphic keys, and tables of few rows.
"""

import zlib
from collections.abc import Callable, Iterator
from itertools import permutations, product

import numpy as np

from tablekin.planning.conventions.records import Agreement, Key
from tablekin.planning.plan import Link, Part, links_into
from tablekin.rewriting import Rewrites
from tablekin.rewriting.polymorphic import Branches
from tablekin.schema import Schema
from tablekin.tables.frames import View, find

NEARLY_ALL = 0.95  # for own children, of which some have moved
FEWEST_ROWS, FEW_ROWS = 2, 30
CHANCE = 0.01


def named_rows(part: Part, key: Key, numbers: Callable[[str], np.ndarray]) -> np.ndarray:
    """Complex numbers: the key's value, and a hash of the column that it refers to. NaN where it names no row."""
    values = [numbers(name) + 1j * zlib.crc32(repr(part.columns[name].origin).encode()) for name in key.columns]
    return np.select([~np.isnan(each) for each in values], values, np.nan)


class AgreementFinder:
    """The search in one table."""

    def __init__(self, part: Part, parts: dict[str, Part], schema: Schema, rewrites: Rewrites, rows: View) -> None:
        self.part, self.parts, self.schema, self.rewrites, self.rows = part, parts, schema, rewrites, rows
        self.links = {
            link.name: link for link in self._plain_links(part) if link.columns[0] not in self._branches(part)
        }
        self.fixed = set[str]()

    def find(self) -> Iterator[Agreement]:
        """Links to own children come first, as the others may lead through them."""
        above = [key for link in self.links.values() for key in self._keys(self.parts[link.parent], link.name)]
        ids = [Key(columns=key) for key in self.part.unique_keys if len(key) == 1]
        for theirs, ours in product(above, ids):
            if self._may_be_own_child(ours, theirs) and self._agree(ours, theirs, NEARLY_ALL):
                yield self._settled(Agreement(table=self.part.name, ours=ours, theirs=theirs, repoints=True))
        pairs = permutations([*self._keys(self.part), *above], 2)
        for ours, theirs in sorted(pairs, key=lambda pair: sum(not key.by for key in pair)):
            if (ours.by or theirs.by or self.part.rows < FEW_ROWS) and self._may_meet(ours, theirs):
                repoints = self._may_repoint(ours, theirs)
                ways = {"copies": not ours.link and self._may_take(ours, theirs), "repoints": repoints}
                if any(ways.values()) and self._agree(ours, theirs, 1):
                    adopts = repoints and self._may_take(theirs, ours)
                    yield self._settled(
                        Agreement(table=self.part.name, ours=ours, theirs=theirs, adopts=adopts, **ways)
                    )

    def _settled(self, agreement: Agreement) -> Agreement:
        """No later one may change its columns."""
        for key in (agreement.ours, agreement.theirs):
            self.fixed.update(self.links[key.link].columns if key.link else key.columns)
        return agreement

    def _keys(self, part: Part, link: str | None = None) -> list[Key]:
        steps = [step for step in self.rewrites.steps if isinstance(step, Branches) and step.table == part.name]
        plain = [each.columns for each in self._plain_links(part) if each.columns[0] not in self._branches(part)]
        return [
            *(Key(columns=columns, link=link) for columns in plain),
            *(Key(columns=[each.key.columns[0] for each in step.branches], by=step.by, link=link) for step in steps),
        ]

    def _plain_links(self, part: Part) -> list[Link]:
        """Those of one column, which no other link has, between drawn tables."""
        links = [link for link in part.links if link.role != "anchor"]
        columns = [name for link in links for name in link.columns]
        return [
            link
            for link in links
            if len(link.columns) == 1 == columns.count(link.columns[0])
            if link.count and link.share and not self.parts[link.parent].entity
        ]

    def _branches(self, part: Part) -> tuple[str, ...]:
        return self.schema.tables[part.table].branches

    def _may_be_own_child(self, ours: Key, theirs: Key) -> bool:
        link = self.links[str(theirs.link)]
        is_inside = link.parent == self.part.name or self.part.columns[link.columns[0]].origin[0] == self.part.name
        is_back = link.parent == self.part.name and theirs.columns == link.columns
        is_free = link.role != "owner" and ours.columns != link.columns and not is_back
        return is_free and (link.leads_back or not is_inside) and self._may_meet(ours, theirs)

    def _may_take(self, key: Key, other: Key) -> bool:
        """Whether the key may be given the other's value."""
        holder = self._holder(key)
        is_through = not key.link and other.link and self.links[other.link].columns == key.columns
        is_owner = holder.owner and holder.owner.columns == key.columns
        is_free = not is_through and not is_owner and all(self._is_free(holder, name) for name in key.columns)
        return is_free and not self._parents(key).isdisjoint(self._parents(other))

    def _may_repoint(self, ours: Key, theirs: Key) -> bool:
        link = self.links.get(theirs.link or "")
        if not link or link.name == ours.link or (link.columns == ours.columns and not ours.link):
            return False
        return link.parent != self.part.name and self._is_free(self.part, link.columns[0])

    def _is_free(self, part: Part, column: str) -> bool:
        """Whether another parent in this column could break no key, declared rule or earlier agreement."""
        link, about = next(link for link in part.links if link.columns == (column,)), self.schema.tables[part.name]
        keys = [*part.unique_keys, *part.distinct, *(key.columns for key in about.partial_keys)]
        keys += [each.parent_columns for _, each in links_into(self.parts, part.name)]
        is_ruled = any(map(self.schema.rules_mention, (column, part.name)))
        is_ruled = is_ruled or any(link.parent in rule for rule in about.rules)
        is_fixed = part is self.part and column in self.fixed
        return not is_ruled and not is_fixed and not any(column in key for key in keys)

    def _holder(self, key: Key) -> Part:
        return self.parts[self.links[key.link].parent] if key.link else self.part

    def _parents(self, key: Key) -> set[str]:
        return {link.parent for link in self._holder(key).links if link.columns[0] in key.columns}

    def _may_meet(self, *keys: Key) -> bool:
        ours, theirs = ({self._holder(key).columns[name].origin for name in key.columns} for key in keys)
        return not ours.isdisjoint(theirs)

    def _agree(self, ours: Key, theirs: Key, share: float) -> bool:
        """In so many of the rows that have the link, which other parents would hardly have done."""
        first, second = (
            named_rows(self._holder(key), key, (self.rows.follow(key.link) if key.link else self.rows).__getitem__)
            for key in (ours, theirs)
        )
        counted = ~np.isnan(first) & ~np.isnan(self.rows[theirs.link] if theirs.link else second)
        if counted.sum() < FEWEST_ROWS or (first == second)[counted].mean() < share:
            return False
        whole = View.whole(self.rows.frames, self._holder(theirs).name)
        values, counts = np.unique(named_rows(self._holder(theirs), theirs, whole.__getitem__), return_counts=True)
        chances = np.append(counts, 1)[find(values, first[counted])] / len(whole)
        return bool(np.log(chances).sum() < np.log(CHANCE))

"""Random valid databases in every supported shape.

A foreign key takes its parent's column names, so keys overlap wherever two parents share an ancestor's key.
"""

import datetime
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

FAMILIES = {
    "one each": lambda rng, parents: np.ones(parents, int),
    "two each": lambda rng, parents: np.full(parents, 2),
    "at most one": lambda rng, parents: rng.integers(0, 2, parents),
    "at least one": lambda rng, parents: rng.geometric(0.5, parents),
    "any": lambda rng, parents: rng.geometric(0.35, parents) - 1,
    "large": lambda rng, parents: rng.integers(4, 12, parents),
}
VALUES = {
    "whole id": ("id", pa.int64(), lambda number: 100 + number),
    "text id": ("id", pa.string(), lambda number: f"K{number:05}"),
    "email": ("pii", pa.string(), lambda number: f"user{number}@mail.example"),
    "label": ("categorical", pa.string(), lambda number: f"label {number}"),
    "code": ("categorical", pa.int32(), lambda number: 7 * number),
    "year": ("numerical", pa.int64(), lambda number: 1990 + number),
    "rank": ("numerical", pa.int16(), lambda number: 1 + number),
    "day": ("datetime", pa.date32(), lambda number: datetime.date(2020, 1, 1) + datetime.timedelta(number)),
    "flag": ("boolean", pa.bool_(), lambda number: bool(number % 2)),
    "note": ("text", pa.string(), lambda number: f"a note on case {number} of many"),
}
SCOPED = ["scoped"] * 3  # a key that starts with a tenant, which is what makes later keys overlap
MAX_ROWS = 150


@dataclass
class Table:
    name: str
    rows: pd.DataFrame  # whole numbers, which `VALUES` turns into each column's type
    primary_key: list = field(default_factory=list)
    foreign_keys: list = field(default_factory=list)
    unique: list = field(default_factory=list)
    distinct: list = field(default_factory=list)
    more: dict = field(default_factory=dict)

    @property
    def keys(self):
        return [key for key in (self.primary_key, *self.unique) if key]

    @property
    def keys_for_children(self):
        own_links = [key["columns"] for key in self.foreign_keys if key["parent"] == self.name]
        return [key for key in self.keys if key not in own_links]


def random_database(seed):
    """Arrow tables, and a schema that declares all their keys."""
    return Builder(np.random.default_rng(seed)).build()


class Builder:
    def __init__(self, rng):
        self.rng, self.tables, self.forms = rng, [], {}

    def build(self):
        for number in range(self.rng.integers(1, 7)):
            self.tables.append(self.table(f"t{number}"))
        drawn = [table for table in self.tables if table.more.get("synthesize", True) and len(table.rows)]
        for place, table in enumerate(drawn):
            later = [other for other in drawn[place + 1 :] if other.keys]
            if later and self.chance(0.15):
                self.close_cycle(table, self.pick(later))
        shuffled = [self.tables[at] for at in self.rng.permutation(len(self.tables))]
        return {it.name: self.arrow(it) for it in shuffled}, {"tables": {it.name: self.schema(it) for it in shuffled}}

    def chance(self, share):
        return self.rng.random() < share

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def column(self, table, numbers, *forms):
        name = f"{table.name}_{len(self.forms)}"
        self.forms[name] = self.pick(forms)
        table.rows[name] = np.asarray(numbers, float)
        return name

    def table(self, name):
        parents = [table for table in self.tables if table.keys and len(table.rows)]
        if not parents or self.chance(0.15):
            table = self.root(name)
        else:
            table = self.child(name, self.pick(parents))
            for _ in range(self.pick([0, 0, 1, 1, 1, 2])):
                self.further_link(table, self.pick(parents))
            self.child_key(table)
        for key in table.keys:
            table.rows = table.rows[~table.rows.duplicated(key) | table.rows[key].isna().any(axis=1)]
        table.rows = table.rows.iloc[: 0 if self.tables and self.chance(0.04) else None].reset_index(drop=True)
        if table.primary_key and len(table.rows) > 3 and self.chance(0.25):
            self.self_link(table)
        self.other_columns(table)
        return table

    def root(self, name):
        size = self.pick([2, 6, 25, 40, 60])
        table, numbers = Table(name, pd.DataFrame(index=range(size))), np.arange(size)
        style = self.pick(["id", "id", "id", "natural", "pair", "events", "lookup"])
        if style in ("pair", "events"):
            who = self.column(table, numbers % 7, "label", "code", "text id")
            when = self.column(table, numbers // 7 + numbers % 2, "year", "day")
            table.primary_key = [when, who] if style == "pair" or self.chance(0.5) else []
            table.more = {"entity": [who], "sort_by": [when]} if style == "events" else {}
            return table
        forms = ("label", "code", "year", "day", "email") if style == "natural" else ("whole id", "text id")
        table.primary_key = [self.column(table, numbers, *forms)]
        table.more = {"synthesize": False} if style == "lookup" else {}
        return table

    def child(self, name, parent):
        key = self.pick(parent.keys_for_children)
        owners = parent.rows.dropna(subset=key)
        families = [FAMILIES[each](self.rng, len(owners)) for each in self.rng.permutation(list(FAMILIES))]
        counts = next((each for each in families if each.sum() <= MAX_ROWS), np.ones(len(owners), int))
        table = Table(name, owners[key].iloc[np.arange(len(owners)).repeat(counts)].reset_index(drop=True))
        self.refer(table, key, parent, key)
        if self.chance(0.15):
            self.blank(table, key)
        return table

    def further_link(self, table, parent):
        key = self.pick(parent.keys_for_children)
        shared = [name for name in key if name in table.rows]
        if len(shared) == len(key) and self.chance(0.8):
            shared = shared[: self.rng.integers(len(shared))]
        ours = [name if name in shared or name not in table.rows else self.renamed(table, name) for name in key]
        alike = [name for name in parent.rows if name in table.rows and name not in key and self.chance(0.5)]
        chosen = self.partners(table.rows, parent.rows.dropna(subset=key), shared + alike)
        for name, theirs in zip(ours, key, strict=True):
            if name not in shared:
                table.rows[name] = parent.rows[theirs].reindex(chosen).to_numpy()
        table.rows = table.rows[(chosen >= 0) | table.rows[ours].isna().any(axis=1) & self.chance(0.3)]
        if ours[-1] != key[-1] and self.chance(0.6):
            table.distinct.append([key[-1], ours[-1]])
            table.rows = table.rows[table.rows[key[-1]] != table.rows[ours[-1]]]
        table.rows = table.rows.reset_index(drop=True)
        if self.chance(0.15):
            table.unique.append(ours)
        if (own := [name for name in ours if name not in shared]) and self.chance(0.25):
            self.blank(table, own)
        self.refer(table, ours, parent, key)

    def partners(self, rows, parents, alike):
        """For each row a parent that is equal in these columns, or -1: at random, or each parent in turn."""
        in_turn, chosen = self.chance(0.4), np.full(len(rows), -1)
        for values, members in rows.groupby(alike or np.zeros(len(rows))).indices.items():
            equal = (parents[alike].to_numpy() == np.atleast_1d(values)[: len(alike)]).all(axis=1)
            if len(options := self.rng.permutation(parents.index[equal])):
                chosen[members] = (
                    np.resize(options, len(members)) if in_turn else self.rng.choice(options, len(members))
                )
        return chosen

    def child_key(self, table):
        rows, owner = table.rows, table.foreign_keys[0]["columns"]
        linked = list(dict.fromkeys(name for key in table.foreign_keys for name in key["columns"]))
        position = rows.groupby(owner, dropna=False).cumcount()
        style = self.pick(["id", "id", "none", "owner", "links", "links", "numbered", "dated", "labelled", *SCOPED])
        key = {"owner": owner, "links": linked}.get(style, [])
        if style == "id":
            key = [self.column(table, range(len(rows)), "whole id", "text id")]
        elif style == "scoped":
            key = [owner[0], self.column(table, range(len(rows)), "whole id", "text id")]
        elif style == "numbered":
            key = [*owner, self.column(table, position, "rank", "whole id")]
        elif style == "dated":
            key = [*owner, self.column(table, 2 * position + self.rng.integers(0, 2, len(rows)), "year", "day")]
            table.more = {"sort_by": key[-1:]}
        elif style == "labelled":
            name = self.column(table, position, "label", "code", "text id", "flag")
            rows[name] %= 2 if self.forms[name] == "flag" else 6
            key = [*owner, name]
        if key and rows[key].isna().any(axis=None):
            table.unique.append(key)
        else:
            table.primary_key = key

    def self_link(self, table):
        *shared, last = table.primary_key
        style = self.pick(["tree", "tree", "rooted in itself", "chain", "ring"])
        name, parents = self.renamed(table, last), np.full(len(table.rows), -1)
        for members in table.rows.groupby(shared or np.zeros(len(parents))).indices.values():
            earlier = (self.rng.random(len(members)) * np.arange(len(members))).astype(int)
            parents[members] = np.roll(members, 1) if style in ("chain", "ring") else members[earlier]
            if style in ("tree", "chain"):
                parents[members[0]] = -1
        table.rows[name] = table.rows[last].reindex(parents).to_numpy()
        if style in ("chain", "ring") and self.chance(0.5):
            table.unique.append([*shared, name])
        self.refer(table, [*shared, name], table, table.primary_key)

    def close_cycle(self, table, parent):
        key = parent.keys[0]
        shared = [name for name in key[:-1] if name in table.rows]
        alike = [name for name in table.primary_key if name in parent.rows and name not in key and self.chance(0.5)]
        chosen = self.partners(table.rows, parent.rows.dropna(subset=key), shared + alike)
        ours = [name if name in shared else self.renamed(table, name) for name in key]
        for name, theirs in zip(ours, key, strict=True):
            if name not in shared:
                table.rows[name] = parent.rows[theirs].reindex(chosen).to_numpy()
        if self.chance(0.4):
            self.blank(table, ours[len(shared) :] if ours[: len(shared)] == shared else ours[-1:])
        self.refer(table, ours, parent, key)

    def other_columns(self, table):
        size, copied = len(table.rows), "synthesize" in table.more
        if self.chance(0.2):
            forms = ("text id", "label", "year", *(() if copied else ("email", "note")))
            table.unique.append([self.column(table, self.rng.permutation(size), *forms)])
            if self.chance(0.3):
                self.blank(table, table.unique[-1])
        for _ in range(self.rng.integers(3)):
            self.column(table, self.rng.integers(0, 5, size), "label", "year", "flag", "note", "text id", "day")

    def renamed(self, table, name):
        self.forms[role := f"{table.name}_{len(self.forms)}_as_{name}"] = self.forms[name]
        return role

    def blank(self, table, columns):
        """Empties these columns in some rows: all of them, or only the last."""
        table.rows.loc[self.rng.random(len(table.rows)) < 0.25, columns[-1 if self.chance(0.5) else 0 :]] = np.nan

    def refer(self, table, ours, parent, theirs):
        key = {"columns": list(ours), "parent": parent.name, "parent_columns": list(theirs)}
        table.foreign_keys += [key] * (key not in table.foreign_keys)

    def arrow(self, table):
        def values(name):
            _, type, make = VALUES[self.forms[name]]
            return pa.array([None if np.isnan(number) else make(int(number)) for number in table.rows[name]], type)

        return pa.table({name: values(name) for name in table.rows})

    def schema(self, table):
        keys = {name: getattr(table, name) for name in ("primary_key", "foreign_keys", "unique", "distinct")}
        kinds = {name: VALUES[self.forms[name]][0] for name in table.rows}
        return {"synthesize": True, **keys, **table.more, "columns": kinds}

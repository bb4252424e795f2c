"""Finds the tables that hold a pair of rows both ways round, as friendships do. Each pair of links costs a sort."""

import itertools
from collections.abc import Iterator

import numpy as np

from tablekin.expressions.ast import needs
from tablekin.ingest.selection.user_sql import mentions
from tablekin.planning.conventions.records import MutualLinks
from tablekin.planning.plan import Choice, Link, Part, Unique, links_into
from tablekin.planning.rules.constraints import conditions_of, constraints_of
from tablekin.schema import Schema
from tablekin.seeds import generator
from tablekin.tables.frames import Frame, View, find, same_value

FEWEST_PAIRS = 10
LEAST_SHARE, TIMES_CHANCE = 0.1, 2
NEARLY_ALL = 0.95
DENSE = 0.7  # where nearly every pair occurs, most have their reverse anyway


def find_mutual_links(
    part: Part, parts: dict[str, Part], schema: Schema, frames: dict[str, Frame]
) -> Iterator[MutualLinks]:
    """Only of a table that no other refers to, as some of its rows will get another parent."""
    links = [each for each in part.links if len(each.columns) == 1 and each.share == 1 and each.role != "anchor"]
    links.sort(key=lambda each: each.role != "owner")
    for ours, theirs in itertools.combinations(links, 2) if not links_into(parts, part.name) else ():
        if (ours.parent, ours.parent_columns) != (theirs.parent, theirs.parent_columns):
            continue
        view = View.whole(frames, part.name)
        first, second = view[ours.name], view[theirs.name]
        if (reverses := _reverses(first, second)) is None or len(rows := np.flatnonzero(reverses >= 0)) < FEWEST_PAIRS:
            continue
        size, any_other = len(frames[ours.parent]), generator(0, "chance").permutation(second)
        by_chance = np.isin(any_other * size + first, first * size + second).mean()
        share = len(rows) / np.count_nonzero(first != second)
        if share < max(LEAST_SHARE, min(TIMES_CHANCE * by_chance, 1)) or by_chance > DENSE:
            continue
        keyed = {name for each in part.links for name in each.columns}
        others = [name for name, column in part.columns.items() if name not in keyed and not column.unique]
        shared = [
            name for name in others if same_value(view[name][rows], view[name][reverses[rows]]).mean() > NEARLY_ALL
        ]
        if _may_move(theirs, ours, shared, part, parts) and not _is_declared_on(part, schema):
            columns = (ours.columns[0], theirs.columns[0])
            yield MutualLinks(table=part.name, columns=columns, share=round(share, 2), shared=shared)
            return


def _reverses(first: np.ndarray, second: np.ndarray) -> np.ndarray | None:
    """For each pair of row numbers, the other pair that is its reverse, or -1. None if a pair repeats."""
    size = max(first.max(), second.max()) + 1
    pairs, places = np.unique(first * size + second, return_index=True)
    if len(pairs) < len(first):
        return None
    return np.where(first == second, -1, np.append(places, -1)[find(pairs, second * size + first)])


def _may_move(theirs: Link, ours: Link, shared: list[str], part: Part, parts: dict[str, Part]) -> bool:
    """Whether the keys and rules that read a changed column read only what a row and its reverse have in common."""
    pair, changed = {ours.name, theirs.name, *ours.columns, *theirs.columns}, {theirs.name, *theirs.columns, *shared}
    rules = [needs(each.condition) for each in conditions_of(part)]
    rules += [{step.column, *needs(step.given)} for step in part.steps if isinstance(step, Choice) and step.given]
    keys = [
        *map(set, part.unique_keys),
        *(needs(*each.key) for each in constraints_of(part) if isinstance(each, Unique)),
    ]
    sums = [each for each in parts[theirs.parent].sums if each.child == part.name and needs(each.term)]
    return (
        all(read <= pair | changed for read in rules if read & changed)
        and all(key <= pair for key in keys if key & changed)
        and not any({each.link, *needs(each.term)} & changed for each in sums)
    )


def _is_declared_on(part: Part, schema: Schema) -> bool:
    """Whether a rule ties it to other tables. A row that finds no reverse under its drawn parent gets any other."""
    reads_parents = any(table for rule in schema.tables[part.name].rules for table, _ in mentions(rule))
    return reads_parents or schema.rules_mention(part.table)

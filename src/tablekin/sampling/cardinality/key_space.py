"""What a part's unique keys and distinct columns mean for the parents that its rows can combine."""

import math
from collections.abc import Iterator
from collections.abc import Set as AbstractSet
from typing import NamedTuple

from tablekin.kinds import Kind
from tablekin.planning.plan import Link, Part, Plan


class FiniteKey(NamedTuple):
    """A unique key that cannot be given new values, as it consists of links and booleans."""

    columns: tuple[str, ...]
    links: list[Link]
    flags: int


class KeyCapacity(NamedTuple):
    """The most rows that each value of a key's first column can have, as the other columns have only so many values."""

    column: str
    values: int
    rows_each: int


def finite_keys(part: Part, known: AbstractSet[str] = frozenset()) -> Iterator[FiniteKey]:
    """The keys whose columns, apart from the `known` ones, can only take so many values."""
    for key in part.unique_keys:
        left = set(key) - known
        links: list[Link] = []
        candidates = [link for link in part.links if link.share == 1 and link.role != "anchor"]
        for link in sorted(candidates, key=lambda link: -len(left & set(link.columns))):
            if left & set(link.columns):
                left, links = left - set(link.columns), [*links, link]
        if (left or links) and all(part.columns[name].kind == Kind.BOOLEAN for name in left):
            yield FiniteKey(key, links, len(left))


def key_capacities(part: Part, plan: Plan) -> Iterator[KeyCapacity]:
    """One for each key that consists of several lookups and booleans."""
    for key in finite_keys(part):
        sizes = {link.name: plan.parts[link.parent].rows for link in key.links}
        sizes |= {name: 2 for name in key.columns if not any(name in link.columns for link in key.links)}
        if len(sizes) > 1 and all(link.role == "lookup" for link in key.links):
            first = next(step.column for step in part.steps if step.column in sizes)
            yield KeyCapacity(first, sizes.pop(first), math.prod(sizes.values()))


def pair_keys(part: Part, link: Link) -> list[Link]:
    """The other links that, together with this one, may occur only once."""
    keys = [set(key) for key in part.unique_keys if not set(key) <= set(link.columns)]
    others = [other for other in part.links if other != link and other.role != "anchor"]
    return [other for other in others if any(key <= {*link.columns, *other.columns} for key in keys)]


def must_differ(part: Part, link: Link, other: Link) -> bool:
    pairs = [{ours, theirs} for ours in link.columns for theirs in other.columns if ours not in other.columns]
    return any({a, b} in pairs and part.columns[a].origin == part.columns[b].origin for a, b in part.distinct)

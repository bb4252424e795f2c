"""What a part's unique keys and distinct columns mean for the parents that its rows can combine."""

from collections.abc import Iterator
from collections.abc import Set as AbstractSet
from typing import NamedTuple

from tablekin.kinds import Kind
from tablekin.planning.plan import Link, Part


class FiniteKey(NamedTuple):
    """A unique key that cannot be given new values, as it consists of links and booleans."""

    columns: tuple[str, ...]
    links: list[Link]
    flags: int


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


def pair_keys(part: Part, link: Link) -> list[Link]:
    """The other links that, together with this one, may occur only once."""
    keys = [set(key) for key in part.unique_keys if not set(key) <= set(link.columns)]
    others = [other for other in part.links if other != link and other.role != "anchor"]
    return [other for other in others if any(key <= {*link.columns, *other.columns} for key in keys)]


def must_differ(part: Part, link: Link, other: Link) -> bool:
    pairs = [{ours, theirs} for ours in link.columns for theirs in other.columns if ours not in other.columns]
    return any({a, b} in pairs and part.columns[a].origin == part.columns[b].origin for a, b in part.distinct)

"""Paths along the plan's links: the one that stands for some foreign keys, and those that meet at an ancestor."""

from collections.abc import Iterator, Sequence

from tablekin.planning.plan import Link, Part, part_at, paths_up
from tablekin.planning.structure.entities import ENTITY_LINK
from tablekin.schema import ForeignKey

Path = tuple[str, ...]


def link_path(parts: dict[str, Part], part: Part, keys: Sequence[ForeignKey]) -> Path:
    """The links' names, from this part up. A key that a table's entities hold takes two links."""
    if not keys:
        return ()
    wanted = keys[0].columns, keys[0].parent, keys[0].parent_columns  # a link does not say whether it is enforced
    for link in part.links:
        if (link.key.columns, link.key.parent, link.key.parent_columns) == wanted and link.role != "anchor":
            return (link.name, *link_path(parts, parts[link.parent], keys[1:]))
    entities = part.link(ENTITY_LINK)
    return (entities.name, *link_path(parts, parts[entities.parent], keys))


def meeting_paths(link: Link, known: set[str], part: Part, parts: dict[str, Part]) -> Iterator[tuple[Path, Path]]:
    """Two ways to one ancestor: from the row by one of the `known` links, and from the link's parent."""
    parent = parts[link.parent]
    theirs = {path: part_at(parts, parent, path).name for path in paths_up(parent, parts)}
    for up in paths_up(part, parts, known):
        ancestor = part_at(parts, part, up).name
        yield from ((up, across) for across in theirs if theirs[across] == ancestor and (up or across))

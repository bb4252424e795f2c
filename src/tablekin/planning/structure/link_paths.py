"""Finds the links of the plan that stand for a path of foreign keys."""

from collections.abc import Sequence

from tablekin.planning.plan import Part
from tablekin.planning.structure.entities import ENTITY_LINK
from tablekin.schema import ForeignKey


def link_path(parts: dict[str, Part], part: Part, keys: Sequence[ForeignKey]) -> tuple[str, ...]:
    """The links' names, from this part up. A key that a table's entities hold takes two links."""
    if not keys:
        return ()
    wanted = keys[0].columns, keys[0].parent, keys[0].parent_columns  # a link does not say whether it is enforced
    for link in part.links:
        if (link.key.columns, link.key.parent, link.key.parent_columns) == wanted and link.role != "anchor":
            return (link.name, *link_path(parts, parts[link.parent], keys[1:]))
    entities = part.link(ENTITY_LINK)
    return (entities.name, *link_path(parts, parts[entities.parent], keys))

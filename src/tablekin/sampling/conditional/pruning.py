"""A cascading delete: takes rows out of a rejection group, and with them all that would break a key or a rule.

It runs to a fixed point, at O(rows) for each pass.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from tablekin.planning.plan import Link, Part, Plan, links_into
from tablekin.sampling.conditional.rejection_groups import RejectionGroup
from tablekin.sampling.conditional.splicing import Frames, filtered
from tablekin.sampling.decoding.totals import miscounted
from tablekin.tables.frames import View, as_rows
from tablekin.tables.subsample import sum_by_parent


def prune(
    group: RejectionGroup, plan: Plan, frames: Frames, drawn: Sequence[str], kept: Mapping[str, np.ndarray]
) -> bool:
    """Changes the frames of the `drawn` parts, and says whether it did."""
    masks, changed = {name: kept.get(name, np.ones(len(frames[name]), bool)) for name in drawn}, False
    while True:
        if not all(mask.all() for mask in masks.values()):
            frames.update(filtered(plan, frames, _with_parents(group, plan, frames, masks)))
            changed = True
        masks = {name: _has_children(group, plan, frames, plan.parts[name], drawn) for name in drawn}
        if all(mask.all() for mask in masks.values()):
            return changed


def _with_parents(
    group: RejectionGroup, plan: Plan, frames: Frames, masks: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """A row goes with any of its parents. It can do without its anchor, and one that is pointed anew."""
    left = None
    while left != (left := sum(mask.sum() for mask in masks.values())):
        for name in masks:
            for link in plan.parts[name].links_as("owner", "pointer", "deferred"):
                if link.parent in masks and (name, link.name) not in group.loose:
                    parents = as_rows(frames[name].numbers[link.name])
                    masks[name] = masks[name] & np.append(masks[link.parent], True)[parents]
    return masks


def _has_children(group: RejectionGroup, plan: Plan, frames: Frames, part: Part, drawn: Sequence[str]) -> np.ndarray:
    """The rows with the children that they need. The parent in a deferred link, such as a manager, stays as well."""

    def is_parent(child: Part, link: Link) -> np.ndarray:
        return sum_by_parent(len(kept), [(frames[child.name].numbers[link.name], 1.0)]) > 0

    kept = np.ones(len(frames[part.name]), bool)
    selected = [(child, link) for child, link in links_into(plan.parts, part.name) if child.name in group.parts]
    links = [(child, link) for child, link in selected if child.name in drawn and link.role != "anchor"]
    links = [(child, link) for child, link in links if (child.name, link.name) not in group.loose]
    is_above = np.any([~kept, *(is_parent(*each) for each in links if each[1].role == "deferred")], axis=0)
    for child, link in (each for each in links if each[1].role != "deferred"):
        if (child.name, link.name) in group.chain:
            kept &= is_parent(child, link) | is_above
        if link.low:
            kept &= is_parent(child, link) | (is_above & (not link.limits))
        for count in link.limits:
            kept &= ~miscounted(count, link, View.whole(frames, child.name))
    if part.name != group.root and not part.owner and all(child.name in drawn for child, _ in selected):
        kept &= np.any([~kept, *(is_parent(*each) for each in links)], axis=0)  # it was only drawn for their sake
    return kept

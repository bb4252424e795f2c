"""Shows the network the labels by which a lookup table groups its rows, such as a country's continent.

It knows a lookup row only by a code, and all rare rows by the same one. Their groups are common enough to learn from.
"""

import numpy as np

from tablekin.expressions.ast import Cell
from tablekin.planning.features.given_fields import add_given_fields
from tablekin.planning.plan import Draw, Link, Part, Step
from tablekin.tables.frames import Frame

LOOKUP_LABEL = "tablekin:label:"
FEWEST_ROWS = 30  # of the lookup table; the network learns fewer one by one
ROWS_PER_GROUP = 4
MAX_LABELS = 2


def with_lookup_labels(part: Part, parts: dict[str, Part], frames: dict[str, Frame], earlier: Part | None) -> Part:
    """Each comes right after its link. An `earlier` part's network gets no new ones."""
    lookups, steps = {link.name: link for link in part.links_as("lookup")}, list[Step]()
    for step in part.steps:
        added = _labels(lookups[step.column], parts, frames) if step.column in lookups else []
        steps += [
            step,
            *(new for new in added if not earlier or any(old.column == new.column for old in earlier.steps)),
        ]
    part = part.model_copy(update={"steps": tuple(steps)})
    add_given_fields(part, frames)
    return part


def _labels(link: Link, parts: dict[str, Part], frames: dict[str, Frame]) -> list[Draw]:
    """Those with the fewest groups."""
    parent, numbers = parts[link.parent], frames[link.parent].numbers
    groups = {name: len(np.unique(numbers[name])) for name, each in parent.columns.items() if each.kind.is_nominal}
    fitting = [name for name, count in groups.items() if 1 < count <= parent.rows / ROWS_PER_GROUP]
    return [
        Draw(column=f"{LOOKUP_LABEL}{link.name}:{name}", given=Cell(column=name, path=(link.name,)))
        for name in sorted(fitting, key=groups.__getitem__)[: MAX_LABELS * (parent.rows >= FEWEST_ROWS)]
    ]

"""A trait is a label that hardly changes within a family, such as a plane's airline. It is drawn with the owner.

Only a family's first row would otherwise teach it, and first rows are too few among the others to be learned well.
"""

import numpy as np

from tablekin.planning.features.labels import is_label
from tablekin.planning.plan import Draw, Part
from tablekin.tables.chunks import spill_to_disk
from tablekin.tables.frames import PLACE, POSITION, Frame, View, as_rows, same_value
from tablekin.tables.subsample import excerpt, pieces

TRAIT = "tablekin:trait:"
MAX_TRAITS = 3
MIN_PAIRS = 200
MAX_CHANGES = 0.1  # between neighbouring rows, as a share of the changes between any two rows


def trait_column(child: Part, column: str) -> str:
    return f"{TRAIT}{child.name}:{column}"


def choose_traits(part: Part, parts: dict[str, Part], frames: dict[str, Frame]) -> tuple[str, ...]:
    """None under a public label, whose facts are stored: a trait may be rare."""
    view = excerpt(frames, part.name)
    view = view.take(np.flatnonzero(view[PLACE] > 0))
    if not part.owner or is_label(parts[part.owner.parent]) or len(view) < MIN_PAIRS:
        return ()
    labels = {name for name, column in part.columns.items() if column.kind in ("categorical", "boolean")}
    labels |= {link.name for link in part.links_as("lookup")}
    drawn = [step.column for step in part.steps if isinstance(step, Draw) and (step.when or not step.given)]
    return tuple([name for name in drawn if name in labels and _persists(view, name)][:MAX_TRAITS])


def _persists(view: View, name: str) -> bool:
    values = view[name]
    changes, by_chance = ((~same_value(values, others)).sum() for others in (view.earlier()[name], values[::-1]))
    return by_chance >= MIN_PAIRS and changes <= MAX_CHANGES * by_chance


def add_traits(part: Part, frames: dict[str, Frame]) -> None:
    """Gives each owner its first row's labels."""
    for name in part.traits:
        assert part.owner
        parent = frames[part.owner.parent]
        traits = np.full(len(parent) + 1, np.nan)  # the last is for rows with no owner
        for view in pieces(frames, part.name):
            firsts = view.take(np.flatnonzero(view[POSITION] == 0))
            traits[as_rows(firsts[part.owner.name])] = firsts[name]
        parent.numbers[trait_column(part, name)] = spill_to_disk(traits[:-1])

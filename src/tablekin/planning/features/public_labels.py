"""Entities that are plain labels, such as teams, or rows of a lookup table, each held by enough subjects to be public.

What all of a label's rows share, and how many they are, is then public too. It is looked up, as a network cannot learn
it from the label's one row.
"""

from collections.abc import Mapping

import numpy as np

from tablekin.columns.codecs.category import MAX_CODES
from tablekin.expressions.ast import Cell, Table, call
from tablekin.kinds import Kind
from tablekin.planning.plan import Draw, Part
from tablekin.planning.structure.entities import ENTITY_LINK
from tablekin.tables.frames import Frame, View
from tablekin.tables.subsample import subsample


def is_label(part: Part) -> bool:
    return (
        bool(part.entity)
        and not part.owner
        and all(part.columns[name].kind == Kind.CATEGORICAL for name in part.entity)
    )


def is_public_label(part: Part, frames: Mapping[str, Frame]) -> bool:
    is_lookup = not part.owner and any(each.role == "lookup" for each in part.entity_links)
    if not (is_label(part) or is_lookup) or part.rows > MAX_CODES:
        return False
    rows = subsample(frames, part.table)
    return bool(part.statistics(rows, rows[ENTITY_LINK]).present().is_common(part.rows).all())


def is_public_series(part: Part, parts: Mapping[str, Part]) -> bool:
    """Whether its rows are the regular periods of a public label, such as a team's seasons, and so are nobody."""
    is_regular = any(isinstance(step, Draw) and step.given for step in part.steps if step.column in part.sort_by[:1])
    return bool(is_regular and part.owner and parts[part.owner.parent].facts)


def by_label(view: View, entity: tuple[str, ...], values: np.ndarray) -> Table:
    return Table(
        arguments=[Cell(column=name) for name in entity],
        keys=[view[name].tolist() for name in entity],
        values=values.tolist(),
    )


def with_facts(part: Part, frames: Mapping[str, Frame]) -> Part:
    """An invented label has no facts, and draws them."""
    if not is_public_label(part, frames):
        return part
    view, steps, facts = View.whole(frames, part.name), list(part.steps), []
    listed = call("known", by_label(view, part.entity, np.ones(len(view))))
    labelled = max(place for place, step in enumerate(steps) if step.column in part.entity)
    for place, step in enumerate(steps):
        is_made = step.column in part.columns and not part.columns[step.column].kind.is_learned
        if place > labelled and isinstance(step, Draw) and not step.given and not is_made:
            given = by_label(view, part.entity, view[step.column])
            steps[place] = step.model_copy(update={"given": given, "when": listed})
            facts.append(step.column)
    return part.model_copy(update={"steps": tuple(steps), "facts": tuple(facts)})

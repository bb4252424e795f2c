"""Ages: the time from an ancestor's date to a row's, such as a patient's age at a visit. One pass over the rows.

A network sees dates as years, months and days, and is slow to learn their difference. So it is shown as a field.
"""

import numpy as np

from tablekin.expressions.ast import Cell, call
from tablekin.kinds import Kind
from tablekin.planning.plan import Draw, Part
from tablekin.tables.chunks import spill_to_disk
from tablekin.tables.frames import Frame, View
from tablekin.tables.subsample import subsample

AGE = "tablekin:age:"
MAX_AGES = 2
MIN_ROWS = 200


def with_ages(part: Part, parts: dict[str, Part], frames: dict[str, Frame]) -> Part:
    """From the owner's dates that are never missing, to the sort column if that is a date."""
    order = [step.column for step in part.steps]
    name = next((name for name in part.sort_by[:1] if part.columns[name].kind == Kind.DATETIME), None)
    if not part.owner or name not in order or part.rows < MIN_ROWS:
        return part
    owner, view = parts[part.owner.parent], subsample(frames, part.name)
    drawn = [step.column for step in owner.steps if isinstance(step, Draw) and step.column in owner.columns]
    starts = [Cell(column=each, path=(part.owner.name,)) for each in drawn if owner.columns[each].kind == Kind.DATETIME]
    starts = [cell for cell in starts if np.isfinite(cell(view)).mean() >= part.owner.share - 0.1]
    ages = [Draw(column=AGE + cell.column, given=call("float -", name, cell)) for cell in starts[:MAX_AGES]]
    at = order.index(name) + 1
    part = part.model_copy(update={"steps": (*part.steps[:at], *ages, *part.steps[at:])})
    add_ages(part, frames)
    return part


def add_ages(part: Part, frames: dict[str, Frame]) -> None:
    for step in part.steps:
        if isinstance(step, Draw) and step.given and step.column.startswith(AGE):
            frames[part.name].numbers[step.column] = spill_to_disk(step.given(View.whole(frames, part.name)))

"""Fields that are no columns of the source: they are computed from their row, and the network is only shown them."""

from tablekin.planning.plan import Draw, Part
from tablekin.tables.chunks import spill_to_disk
from tablekin.tables.frames import Frame, View


def add_given_fields(part: Part, frames: dict[str, Frame]) -> None:
    for step in part.steps:
        if isinstance(step, Draw) and step.given and step.column not in frames[part.name].numbers:
            frames[part.name].numbers[step.column] = spill_to_disk(step.given(View.whole(frames, part.name)))

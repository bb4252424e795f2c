"""Filters and concatenates frames, and renumbers the links between them. O(rows)."""

from collections.abc import Mapping, Sequence

import numpy as np

from tablekin.planning.plan import Draw, Part, Plan
from tablekin.tables.frames import ROW, Frame, as_link, as_rows, family_columns
from tablekin.tables.keys import follow
from tablekin.tokenization.fitting import PartCodecs

Frames = dict[str, Frame]


def blank_frame(part: Part, codecs: PartCodecs) -> Frame:
    """Until a part is drawn its frame is empty, and whatever is read from it is missing."""
    names = [ROW, *part.parents, *(step.column for step in part.steps)]
    digits = {step.column: len(codecs.codecs[step.column].digits) for step in part.steps if isinstance(step, Draw)}
    codes = {name: np.empty((0, count), np.int16) for name, count in digits.items()}
    return Frame(part.parents, {name: np.empty(0) for name in names}, codes)


def shallow(frame: Frame) -> Frame:
    """A copy whose columns can be replaced."""
    return Frame(frame.parents, dict(frame.numbers), dict(frame.codes))


def filtered(plan: Plan, frames: Mapping[str, Frame], kept: Mapping[str, np.ndarray]) -> Frames:
    """The frames that have a mask, without the rows that it leaves out. A link to such a row becomes missing."""
    places = {name: np.where(mask, mask.cumsum() - 1, -1) for name, mask in kept.items()}
    result = {}
    for name, mask in kept.items():
        numbers = {column: values[mask] for column, values in frames[name].numbers.items()}
        for link in (link for link in plan.parts[name].links if link.parent in kept):
            numbers[link.name] = as_link(follow(as_rows(numbers[link.name]), places[link.parent]))
        codes = {column: values[mask] for column, values in frames[name].codes.items()}
        result[name] = _laid_out(plan.parts[name], numbers, codes)
    return result


def stacked(plan: Plan, draws: Sequence[Mapping[str, Frame]]) -> Frames:
    """Each draw has the same parts. Links to other parts stay as they are."""
    result = {}
    for name in draws[0]:
        part, frames = plan.parts[name], [draw[name] for draw in draws]
        filled = [frame for frame in frames if len(frame)] or frames[:1]
        numbers = {column: np.concatenate([frame.numbers[column] for frame in filled]) for column in filled[0].numbers}
        for link in (link for link in part.links if link.parent in draws[0] and link.name in numbers):
            starts = np.cumsum([0, *(len(draw[link.parent]) for draw in draws[:-1])])
            numbers[link.name] += starts.repeat(list(map(len, frames)))
        codes = {column: np.concatenate([frame.codes[column] for frame in filled]) for column in filled[0].codes}
        result[name] = _laid_out(part, numbers, codes)
    return result


def _laid_out(part: Part, numbers: dict[str, np.ndarray], codes: dict[str, np.ndarray]) -> Frame:
    owners = as_rows(numbers[part.owner.name]) if part.owner else np.full(len(numbers[ROW]), -1)
    return Frame(part.parents, numbers | family_columns(owners, part.segment), codes)

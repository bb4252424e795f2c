"""Spans of time that the network is shown as fields, as it is slow to learn a difference of dates. One pass each.

An *age* is the time from an ancestor's date to a row's, such as a patient's age at a visit. The *pace* is the time that
is left for each of a family's remaining rows, without which they would pile up at its end or stop short of it.
"""

from collections.abc import Iterator

import numpy as np

from tablekin.expressions.ast import Cell, Constant, Term, balanced, call, previous
from tablekin.kinds import Kind
from tablekin.planning.features.given_fields import add_given_fields
from tablekin.planning.plan import Draw, Part
from tablekin.planning.rules.constraints import owners_limits
from tablekin.tables.frames import FAMILY_SIZE, POSITION, Frame, View
from tablekin.tables.subsample import subsample

AGE, PACE = "tablekin:age:", "tablekin:pace"
MAX_AGES = 2
MIN_ROWS = 200


def with_ages(part: Part, parts: dict[str, Part], frames: dict[str, Frame], earlier: Part | None) -> Part:
    """The pace comes before the sort column, and the ages after it. An `earlier` part's network gets no new ones."""
    at = next((at for at, step in enumerate(part.steps) if step.column in part.sort_by[:1]), None)
    if at is None or not isinstance(step := part.steps[at], Draw) or not part.owner or part.rows < MIN_ROWS:
        return part
    view = subsample(frames, part.name)
    added = [*_pace(step, part, view), step, *_ages(step, part, parts, view)]
    if earlier:
        added = [each for each in added if each is step or any(old.column == each.column for old in earlier.steps)]
    part = part.model_copy(update={"steps": (*part.steps[:at], *added, *part.steps[at + 1 :])})
    add_given_fields(part, frames)
    return part


def _ages(step: Draw, part: Part, parts: dict[str, Part], view: View) -> list[Draw]:
    """From the owner's dates that are never missing."""
    if not part.owner or part.columns[step.column].kind != Kind.DATETIME:
        return []
    owner = parts[part.owner.parent]
    drawn = [each.column for each in owner.steps if isinstance(each, Draw) and each.column in owner.columns]
    starts = [Cell(column=each, path=(part.owner.name,)) for each in drawn if owner.columns[each].kind == Kind.DATETIME]
    starts = [cell for cell in starts if np.isfinite(cell(view)).mean() >= part.owner.share - 0.1]
    return [Draw(column=AGE + cell.column, given=call("float -", step.column, cell)) for cell in starts[:MAX_AGES]]


def _pace(step: Draw, part: Part, view: View) -> Iterator[Draw]:
    """Time runs between the owner's dates that bound the sort column, or else over the column's whole range."""
    column = part.columns[step.column]
    is_time = column.kind == Kind.DATETIME and not column.numbering.hashed and not np.isnan(view[step.column]).all()
    if not is_time or not part.owner or step.given or part.sorts_last or part.anchor or not view[POSITION].any():
        return
    ends: list[Term] = []
    for side, tightest, end in zip(
        ("low", "high"), ("greatest", "least"), part.range_of(step.column, view), strict=True
    ):
        owners = owners_limits(part, (*step.bounds, *step.usual_bounds), side)
        ends.append(balanced(tightest, [Constant(value=end), *owners]))
    left = call("float -", ends[1], call("coalesce", previous(step.column), ends[0]))
    yield Draw(column=PACE, given=call("float /", left, call("-", FAMILY_SIZE, POSITION)))

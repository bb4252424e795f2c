"""A value that is always near its reference stays as near as the real ones do. A softmax never quite says never."""

from collections.abc import Iterator

import numpy as np

from tablekin.frames import SUBJECT, View, as_rows
from tablekin.planning.plan import Draw, Part, Step, Unique
from tablekin.planning.references import QUANTITIES
from tablekin.privacy import safe_range
from tablekin.rules.rule import Bound
from tablekin.terms import call

NEAR = 0.3  # of the column's range
MIN_ROWS = 1000
MAX_BEYOND = 0.002  # of the rows
LEEWAYS = (0, 0.5, 1.5)  # times a safe range, which leaves out too many rows where subjects are few


def within_reach(step: Step, part: Part, view: View) -> Step:
    """Its new bounds come last, and so yield to those of rules. A key may have to go further."""
    if not isinstance(step, Draw) or step.column not in part.columns or not step.references:
        return step
    if part.columns[step.column].kind not in QUANTITIES or any(isinstance(each, Unique) for each in step.constraints):
        return step
    return step.model_copy(update={"constraints": (*step.constraints, *_bounds(step, part, view))})


def _bounds(step: Draw, part: Part, view: View) -> Iterator[Bound]:
    values, subjects = view[step.column], as_rows(view[SUBJECT])
    for reference in step.references:
        offsets = values - reference(view)
        known = np.isfinite(offsets)
        if known.sum() < MIN_ROWS:
            continue
        (low, high), ends = (safe_range(each[known], subjects[known], part.min_subjects) for each in (offsets, values))
        for slack in (high - low) * np.array(LEEWAYS):
            beyond = ((offsets < low - slack) | (offsets > high + slack)).sum()
            if high - low + 2 * slack < NEAR * np.ptp(ends) and beyond <= MAX_BEYOND * known.sum():
                yield Bound(side="low", limit=call("float +", reference, low - slack))
                yield Bound(side="high", limit=call("float +", reference, high + slack))
                break

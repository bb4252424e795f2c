"""A value that is always near its reference stays as near as the real ones do. A softmax never quite says never."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from tablekin.expressions.ast import Table, call
from tablekin.expressions.rules.rule import Bound
from tablekin.planning.features.references import QUANTITIES
from tablekin.planning.plan import Draw, Part, Step, Unique
from tablekin.privacy import safe_range
from tablekin.tables.frames import SUBJECT, View, as_rows

SIDES: tuple[Literal["low", "high"], ...] = ("low", "high")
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
        seen = reference(view)
        if (known := np.isfinite(values - seen)).sum() < MIN_ROWS:
            continue
        own, seen, holders = values[known], seen[known], subjects[known]
        widest = NEAR * np.ptp(safe_range(own, holders, part.min_subjects))
        function, ends = "float +", _reach(own - seen, holders, part.min_subjects, widest)
        # Around a label's mean, the spread often grows with the mean. Such bounds need only bite at the lowest.
        if not ends and isinstance(reference, Table) and min(own.min(), seen.min()) > 0:
            function, ends = "float *", _reach(own / seen, holders, part.min_subjects, 2 * widest / seen.min())
        for side, end in zip(SIDES, ends, strict=False):
            yield Bound(side=side, limit=call(function, reference, end))


def _reach(distances: np.ndarray, subjects: np.ndarray, min_subjects: int, widest: float) -> tuple[float, ...]:
    """The ends of a range that holds nearly all of them. Nothing if it would be too wide."""
    low, high = safe_range(distances, subjects, min_subjects)
    for slack in (high - low) * np.array(LEEWAYS):
        beyond = (distances < low - slack) | (distances > high + slack)
        if high - low + 2 * slack < widest and beyond.mean() <= MAX_BEYOND:
            return low - slack, high + slack
    return ()

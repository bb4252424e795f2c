"""Bounds on a value's residual from its reference, as wide as the real residuals. A softmax never quite says never.

Each reference costs a few sorts of a subsample.
"""

from collections.abc import Iterator
from functools import partial
from typing import Literal

import numpy as np

from tablekin.expressions.ast import Table, call
from tablekin.expressions.rules.rule import Bound
from tablekin.planning.plan import Draw, Part, Step, Unique
from tablekin.privacy import Statistics
from tablekin.tables.frames import View

SIDES: tuple[Literal["low", "high"], ...] = ("low", "high")
NEAR = 0.3  # of the column's range
MIN_ROWS = 1000
MAX_BEYOND = 0.002  # of the rows
LEEWAYS = (0, 0.5, 1.5)  # times a safe range, which leaves out too many rows where subjects are few


def with_residual_bounds(part: Part, view: View) -> Part:
    return part.model_copy(update={"steps": tuple(_bounded(step, part, view) for step in part.steps)})


def _bounded(step: Step, part: Part, view: View) -> Step:
    """Its new bounds come last, and so yield to those of rules. A key may have to go further."""
    if not isinstance(step, Draw) or step.column not in part.columns or not step.references:
        return step
    if not part.columns[step.column].kind.is_ordered or any(isinstance(each, Unique) for each in step.constraints):
        return step
    return step.model_copy(update={"constraints": (*step.constraints, *_bounds(step, part, view))})


def _bounds(step: Draw, part: Part, view: View) -> Iterator[Bound]:
    values = view[step.column]
    for reference in step.references:
        seen = reference(view)
        if (known := np.isfinite(values - seen)).sum() < MIN_ROWS:
            continue
        own, seen, rows = values[known], seen[known], view.take(np.flatnonzero(known))
        if not part.statistics(rows).has_enough_subjects():
            continue
        widest = NEAR * np.ptp(part.statistics(rows, own).range())
        function, ends = "float +", _ends(part.statistics(rows, own - seen), widest)
        # Around a label's mean, the spread often grows with the mean. Such bounds need only bite at the lowest.
        if not ends and isinstance(reference, Table) and min(own.min(), seen.min()) > 0:
            function, ends = "float *", _ends(part.statistics(rows, own / seen), 2 * widest / seen.min())
        for side, end in zip(SIDES, ends, strict=False):
            yield Bound(side=side, limit=call(function, reference, end))


def _ends(residuals: Statistics, widest: float) -> tuple[float, ...]:
    """The ends of a range that holds nearly all of them. Nothing if it would be too wide."""
    low, high = residuals.range()
    excess = residuals.map(lambda values: np.maximum(low - values, values - high))
    for slack in (high - low) * np.array(LEEWAYS):
        if high - low + 2 * slack < widest and excess.share(partial(np.less, slack)) <= MAX_BEYOND:
            return low - slack, high + slack
    return ()

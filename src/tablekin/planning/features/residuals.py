"""Bounds a value's residual from its reference as the real ones are bounded, since a softmax never quite says never.

A reference costs a few sorts of a subsample.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from tablekin.expressions.ast import Table, call, looks_back
from tablekin.expressions.rules.rule import Bound
from tablekin.planning.features.bands import MIN_ROWS, band_constraints, narrow_range
from tablekin.planning.plan import Choice, Draw, Part, Step, Unique
from tablekin.tables.frames import View

SIDES: tuple[Literal["low", "high"], ...] = ("low", "high")
NEAR = 0.3  # of the column's range


def with_residual_bounds(part: Part, parts: dict[str, Part], view: View) -> Part:
    return part.model_copy(update={"steps": tuple(_bounded(step, part, parts, view) for step in part.steps)})


def _bounded(step: Step, part: Part, parts: dict[str, Part], view: View) -> Step:
    """Its new bounds come last, and so yield to those of rules. A key may have to go further."""
    if isinstance(step, Choice) and step.column in part.parents:
        return step.model_copy(update={"constraints": (*step.constraints, *band_constraints(step, part, parts, view))})
    if not isinstance(step, Draw) or step.column not in part.columns or not step.references:
        return step
    if not part.columns[step.column].kind.is_ordered or any(isinstance(each, Unique) for each in step.constraints):
        return step
    return step.model_copy(update={"constraints": (*step.constraints, *_bounds(step, part, view))})


def _bounds(step: Draw, part: Part, view: View) -> Iterator[Bound]:
    values = view[step.column]
    for reference in step.references:
        seen = reference(view)
        is_unordered = part.sorts_last and looks_back(reference)
        if is_unordered or (known := np.isfinite(values - seen)).sum() < MIN_ROWS:
            continue
        own, seen, rows = values[known], seen[known], view.take(np.flatnonzero(known))
        widest = NEAR * np.ptp(part.statistics(rows, own).range())
        function, ends = "float +", narrow_range(part.statistics(rows, own - seen), widest)
        # Around a label's mean, the spread often grows with the mean. Such bounds need only bite at the lowest.
        if not ends and isinstance(reference, Table) and min(own.min(), seen.min()) > 0:
            function, ends = "float *", narrow_range(part.statistics(rows, own / seen), 2 * widest / seen.min())
        for side, end in zip(SIDES, ends, strict=False):
            yield Bound(side=side, limit=call(function, reference, end))

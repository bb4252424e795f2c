"""A value's residual from its reference: bounded as the real ones are, and shaped like them within a bin.

A softmax never quite says never, and a bin is too wide for small steps. A reference costs a few sorts of a subsample.
"""

from collections.abc import Iterator
from typing import Literal, TypeGuard

import numpy as np

from tablekin.columns.codecs.bins import MAX_POINTS
from tablekin.expressions.ast import Call, Cell, Constant, Table, Term, call, cells
from tablekin.expressions.rules.rule import Bound
from tablekin.kinds import Kind
from tablekin.planning.features.bands import MIN_ROWS, band_constraints, narrow_range
from tablekin.planning.plan import Choice, Draw, Part, Residuals, Step, Unique
from tablekin.planning.rules.discovery.dependencies import lookup
from tablekin.tables.frames import View, fingerprints

SIDES: tuple[Literal["low", "high"], ...] = ("low", "high")
NEAR = 0.3  # of the column's range
FEWEST_SUBJECTS = 4  # times as many as a value needs
WITHIN_BINS, WITHIN_PRIORS = 0.025, 0.07  # of the ranks; in a small table the residuals also guide the choice of a bin
QUANTILES, FEWEST_RESIDUALS = 50, 100


def with_residual_bounds(part: Part, parts: dict[str, Part], view: View) -> Part:
    return part.model_copy(update={"steps": tuple(_bounded(step, part, parts, view) for step in part.steps)})


def with_residual_shapes(part: Part, view: View) -> Part:
    steps = [
        step.model_copy(update={"residuals": tuple(_shapes(step, part, view))})
        if _is_binned(step, part, view)
        else step
        for step in part.steps
    ]
    return part.model_copy(update={"steps": tuple(steps)})


def _is_binned(step: Step, part: Part, view: View) -> TypeGuard[Draw]:
    is_number = step.column in part.columns and part.columns[step.column].kind == Kind.NUMERICAL
    return (
        isinstance(step, Draw)
        and is_number
        and part.engine == "rows"
        and len(np.unique(view[step.column])) > MAX_POINTS
    )


def _shapes(step: Draw, part: Part, view: View) -> Iterator[Residuals]:
    """For the nearest reference, and then for the nearest in the rows that lack that one."""
    values = view[step.column]
    ordered, left = np.sort(values), ~np.isnan(values)
    for exact in filter(None, (step.given, *step.shortcuts)):
        left &= exact(view) != values
    seen = {reference: reference(view) for reference in step.references}

    furthest = WITHIN_PRIORS if part.is_small else WITHIN_BINS

    def distance(reference: Term) -> float:
        rows = left & np.isfinite(seen[reference])
        ranks = np.searchsorted(ordered, values[rows]) - np.searchsorted(ordered, seen[reference][rows])
        return float(np.median(np.abs(ranks))) / len(values) if rows.sum() >= FEWEST_RESIDUALS else np.inf

    while (nearest := min(seen, key=distance, default=None)) and distance(nearest) <= furthest:
        rows = view.take(at := np.flatnonzero(left & np.isfinite(seen[nearest])))
        residuals = values[at] - seen[nearest][at]
        scale = _scale(nearest, np.abs(residuals), part, rows)
        statistics = part.statistics(rows, residuals / scale(rows))
        if not statistics.has_enough_subjects(FEWEST_SUBJECTS):
            return
        low, high = statistics.range()
        yield Residuals(reference=nearest, scale=scale, quantiles=[low, *statistics.quantile_means(QUANTILES), high])
        left[at] = False


def _scale(reference: Term, distances: np.ndarray, part: Part, rows: View) -> Term:
    """The mean distance under each label, if the reference goes by labels, as a lab value's does by its test."""
    labels = list(dict.fromkeys(_labels(reference)))
    if not labels or not distances.any():
        return Constant(value=1)
    distances = np.clip(distances, *part.statistics(rows, distances).range())
    groups = np.unique(fingerprints([label(rows) for label in labels], len(rows)), return_inverse=True)[1]
    means = np.maximum(np.bincount(groups, distances) / np.bincount(groups), 1e-6 * distances.mean())
    return lookup(labels, rows, means[groups], part).model_copy(update={"otherwise": float(distances.mean()) or 1})


def _labels(term: Term) -> Iterator[Term]:
    if isinstance(term, Cell):
        yield from (Cell(column=name) for name in term.earlier or ())
    elif isinstance(term, Table):
        yield from term.arguments
    elif isinstance(term, Call):
        yield from (label for argument in term.arguments for label in _labels(argument))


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
        is_unordered = part.sorts_last and any(cell.earlier is not None for cell in cells(reference))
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

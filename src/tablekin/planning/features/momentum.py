"""Where a smooth series goes next, by an autoregression of its steps. It costs one least-squares fit to a sample.

With only its last value to go by, a track zigzags. With only its last step, it never turns where real ones do.
"""

from functools import reduce

import numpy as np

from tablekin.expressions.ast import Cell, Term, call, previous
from tablekin.kinds import Kind
from tablekin.planning.plan import Part
from tablekin.tables.frames import View

FEWEST_STEPS = 200
MIN_MOMENTUM = 0.6  # the correlation of a step with the one before
TAILS = (0.01, 0.99)


def momentum(column: str, numbers: list[str], part: Part, sample: View) -> list[Term]:
    """The last value plus a step that follows from the last step, the last value and the row's earlier `numbers`."""
    if not part.sort_by or column not in part.columns or part.columns[column].kind != Kind.NUMERICAL:
        return []
    before = previous(column)
    last, steps = call("float -", before, previous(column, nth=2)), sample[column] - before(sample)
    rows = sample.take(known := np.flatnonzero(np.isfinite(steps + last(sample))))
    if len(rows) < FEWEST_STEPS or not part.statistics(rows, steps[known]).has_enough_subjects():
        return []
    inputs = [last, before, *(Cell(column=name) for name in numbers if np.isfinite(rows[name]).all())]
    values = np.array([steps[known], *(each(rows) for each in inputs)])
    values = values.clip(*np.quantile(values, TAILS, axis=1, keepdims=True))  # so that no one row moves the fit
    covariances = np.cov(values)
    if not covariances[0, 1] > MIN_MOMENTUM * np.sqrt(covariances[0, 0] * covariances[1, 1]):
        return []
    slopes = [float(f"{each:.2g}") for each in np.linalg.lstsq(covariances[1:, 1:], covariances[0, 1:])[0]]
    intercept = float(f"{(values[0] - slopes @ values[1:]).mean():.4g}")
    terms = (call("float *", each, slope) for each, slope in zip(inputs, slopes, strict=True))
    return [reduce(lambda total, term: call("float +", total, term), terms, call("float +", before, intercept))]

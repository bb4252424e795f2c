"""Gives each step of a small part its prior. A sort column's is fitted by a grid search on a sample."""

import numpy as np

from tablekin.expressions.ast import previous
from tablekin.planning.limits import within_exceptions
from tablekin.planning.plan import Draw, Part
from tablekin.planning.prior import Arrivals, Prior
from tablekin.tables.frames import POSITION, View
from tablekin.tables.grid import Grid
from tablekin.tables.subsample import subsample

QUANTILES = 100
PULLS = (0, 0.03, 0.1, 0.3, 0.6, 1, 1.5, 2.5)
FEW_VALUES = 40


def with_priors(part: Part, sample: View) -> Part:
    steps = list(part.steps)
    for at, step in enumerate(steps if part.is_small else ()):
        if not isinstance(step, Draw) or (step.given and not step.when):
            continue
        prior = Prior(bounds=step.bounds)
        if part.owner and part.sort_by[:1] == (step.column,) and not part.sorts_last:
            prior = prior.model_copy(update={"arrivals": _arrivals(step, prior, part, sample)})
        if prior != Prior() or any((step.exclusions, step.shortcuts, step.interval, step.usual_bounds)):
            steps[at] = step.model_copy(update={"prior": prior})
    return part.model_copy(update={"steps": tuple(steps)})


def _arrivals(step: Draw, prior: Prior, part: Part, sample: View) -> Arrivals | None:
    column, whole = part.columns[step.column], subsample(sample.frames, part.name)
    rows = step.drawn_rows(sample)
    if not column.kind.is_ordered or column.numbering.hashed or len(np.unique(rows[step.column])) < FEW_VALUES:
        return None
    statistics = part.statistics(whole, whole[step.column]).present()
    low, high = statistics.range()
    if low == high:
        return None
    quantiles = np.array([low, *statistics.quantile_means(QUANTILES), high])
    rows = rows.take(np.flatnonzero(~np.isnan(rows[step.column]) & (rows[step.column] != previous(step.column)(rows))))
    limits = within_exceptions(step.usual_bounds, step.with_exceptions(rows), prior.limits(rows, Grid()), Grid())
    values, width = rows[step.column][:, None], (high - low) * 1e-5
    arrivals = [Arrivals(quantiles=quantiles.tolist(), pulls=(pull, pull)) for pull in PULLS]
    fits = np.log(np.hstack([each.chances(rows, limits, values, values + width) for each in arrivals]) + 1e-12)
    is_first = rows[POSITION] == 0
    pulls = [PULLS[fits[some].sum(0).argmax()] for some in (is_first, ~is_first)]
    return Arrivals(quantiles=quantiles.tolist(), pulls=pulls)

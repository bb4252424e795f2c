"""Gives a prior to each step of a small part, and to a sort column. The latter's is fitted by a grid search."""

import numpy as np

from tablekin.columns.codecs import Limits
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
MAX_ROWS = 200_000  # a larger table trains long enough to learn its arrivals, whose logits would fill much memory
FITTED_ROWS, FITTING_ROUNDS = 2000, 10


def with_priors(part: Part, sample: View, earlier: Part | None) -> Part:
    """An `earlier` part's network that has learned without priors goes on so."""
    steps = list(part.steps)
    had_priors = not earlier or any(isinstance(step, Draw) and step.prior for step in earlier.steps)
    is_wanted = part.is_small or (had_priors and part.engine == "rows" and part.rows <= MAX_ROWS)
    for at, step in enumerate(steps if is_wanted else ()):
        if not isinstance(step, Draw) or (step.given and not step.when):
            continue
        prior = Prior(bounds=step.bounds)
        if part.owner and part.sort_by[:1] == (step.column,) and not part.sorts_last:
            prior = prior.model_copy(update={"arrivals": _arrivals(step, prior, part, sample)})
        is_shaped = any((step.bounds, step.exclusions, step.shortcuts, step.interval, step.usual_bounds))
        if prior.arrivals or (part.is_small and is_shaped):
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
    laws = [Arrivals(quantiles=quantiles.tolist(), pulls=(pull, pull)) for pull in PULLS]
    groups = (np.flatnonzero(some)[:FITTED_ROWS] for some in (rows[POSITION] == 0, rows[POSITION] > 0))
    pulls = [PULLS[_fits(laws, step, rows.take(at), limits.take(at)).argmax()] for at in groups]
    return Arrivals(quantiles=quantiles.tolist(), pulls=pulls)


def _fits(laws: list[Arrivals], step: Draw, rows: View, limits: Limits) -> np.ndarray:
    """The log likelihood under each law. Rows that draw an interval may also favour some, such as a week."""
    bases = step.interval.base(rows) if step.interval else np.full(len(rows), np.nan)
    free, based = np.flatnonzero(np.isnan(bases)), np.flatnonzero(~np.isnan(bases))
    values, width = rows[step.column], np.ptp(laws[0].quantiles) * 1e-5
    spans = (rows.take(free), limits.take(free), values[free, None], values[free, None] + width)
    fits = np.array([np.log(law.chances(*spans) + 1e-12).sum() for law in laws])
    if step.interval and len(based):
        codes = step.interval.bins.encode(step.interval.between(bases[based], values[based]))
        cells = step.interval.cells(bases[based], Grid.fit(values).step)
        fits += [_likelihood(law.densities(rows.take(based), limits.take(based), *cells), codes) for law in laws]
    return fits


def _likelihood(factors: np.ndarray, codes: np.ndarray) -> float:
    """Of the codes, under the rows' factors times a weight for each code, found by iterative proportional fitting."""
    weights = counts = np.bincount(codes, minlength=factors.shape[1])
    for _ in range(FITTING_ROUNDS):
        weights = counts / (factors.T @ (1 / (factors @ weights)))
    return float(np.log(factors[np.arange(len(codes)), codes] * weights[codes] / (factors @ weights)).sum())

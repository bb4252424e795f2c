"""A number on the scale of its row's label, as a lab value is on its test's, or a reading on its sensor type's.

It keeps to that label's range and precision, and its reference is a forecast from the family's earlier values with that
label. The label is the known one with the highest correlation ratio of ranks. The cost is one sort of a subsample.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from tablekin.expressions.ast import Cell, Table, Term, balanced, call, cells, previous
from tablekin.expressions.rules.rule import Bound
from tablekin.kinds import Kind
from tablekin.planning.features.references import explained
from tablekin.planning.plan import Draw, Part, Step, Unique, part_at
from tablekin.privacy import FEW, Statistics
from tablekin.tables.frames import View
from tablekin.tables.grid import Grid

MIN_EXPLAINED = 0.6
FEW_VALUES = 20
NEARLY_ALL = 0.95  # of the rows
MAX_CANDIDATES, MAX_LABELS = 24, 500
LAGS, MIN_PAIRS, MIN_PERSISTENCE = (1, 2), 200, 0.2
SLACK, SLACK_OF_FEW = 0.2, 1.0  # of a label's safe range, which leaves out its most extreme subjects


def with_label_scales(part: Part, parts: dict[str, Part], sample: View, view: View) -> Part:
    steps: list[Step] = []
    owners = [cell for cell in part.context if isinstance(cell, Cell) and len(cell.path) == 1]
    outside = [cell for cell in owners if _is_label(cell.column, part_at(parts, part, cell.path))]
    own: list[Cell] = []
    for step in part.steps:
        if isinstance(step, Draw) and _is_free_number(step, part, sample):
            ranks = pd.Series(sample[step.column]).rank().to_numpy()
            shares = {cell: explained(ranks, cell(sample)) for cell in [*own, *outside][:MAX_CANDIDATES]}
            if shares and max(shares.values()) >= MIN_EXPLAINED:
                step = _scaled(step, max(shares, key=shares.__getitem__), part, view)
        if isinstance(step, Draw) and _is_label(step.column, part):
            own.append(Cell(column=step.column))
        steps.append(step)
    return part.model_copy(update={"steps": tuple(steps)})


def _is_label(name: str, part: Part) -> bool:
    return part.columns[name].kind.is_nominal if name in part.columns else name in part.parents


def _is_free_number(step: Draw, part: Part, sample: View) -> bool:
    """Not a key, which may have to go further, nor a column of a few values, which exclusions keep to their labels."""
    is_number = step.column in part.columns and part.columns[step.column].kind == Kind.NUMERICAL
    is_key = any(isinstance(each, Unique) for each in step.constraints)
    return is_number and not step.given and not is_key and len(np.unique(sample[step.column])) > FEW_VALUES


def _scaled(step: Draw, label: Cell, part: Part, view: View) -> Draw:
    """Its new bounds come last, and so yield to those of rules."""
    if not (found := dict(_by_label(step.column, label, part, view))):
        return step
    table, each = partial(_table, label, np.array(list(found))), list(found.values())
    lows, highs = np.array([statistics.range() for statistics in each]).T
    is_few = np.array([not statistics.has_enough_subjects(FEW) for statistics in each])
    slack = (highs - lows) * np.where(is_few, SLACK_OF_FEW, SLACK)
    slack = np.maximum(slack, is_few * SLACK * np.median(highs - lows))  # their safe range may be one value
    bounds = Bound(side="low", limit=table(lows - slack)), Bound(side="high", limit=table(highs + slack))
    units = np.array([_unit(statistics) for statistics in each])
    is_coarser = units > part.statistics(view, view[step.column]).grid().step
    means = table(np.array([statistics.quantile_means(1)[0] for statistics in each]))
    return step.model_copy(
        update={
            "constraints": (*step.constraints, *bounds),
            "unit": table(np.where(is_coarser, units, np.nan)) if is_coarser.any() else None,
            "references": _with_forecast(step, label, means, table(highs - lows), view),
        }
    )


def _by_label(column: str, label: Cell, part: Part, view: View) -> Iterator[tuple[float, Statistics]]:
    """The values of the commonest labels, where enough subjects have some."""
    view = view.take(np.flatnonzero(~np.isnan(view[column] + label(view))))
    order = np.argsort(labels := label(view), kind="stable")
    keys, starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
    for at in np.sort(np.argsort(-sizes, kind="stable")[:MAX_LABELS]):
        rows = view.take(order[starts[at] : starts[at] + sizes[at]])
        if (statistics := part.statistics(rows, rows[column])).has_enough_subjects():
            yield float(keys[at]), statistics


def _table(label: Cell, keys: np.ndarray, values: np.ndarray) -> Table:
    known = np.isfinite(values)
    return Table(arguments=[label], keys=[keys[known].tolist()], values=values[known].tolist())


def _unit(statistics: Statistics) -> float:
    """What nearly all values are multiples of: 0.1, or 8.84 for tenths that were converted. 0 if there is none."""
    common = Grid.fit(statistics.frequent().values)
    is_kept = statistics.share(lambda values: common.down(values) == values) >= NEARLY_ALL
    grid = common if is_kept and common.step > statistics.grid().step else statistics.grid()
    return 10.0**-grid.decimals if grid.offset else grid.step


def _with_forecast(step: Draw, label: Cell, mean: Term, width: Term, view: View) -> tuple[Term, ...]:
    """The forecast takes the place of the label's mean and the earlier values, if it is nearer than each of them."""
    replaced = [
        each
        for each in step.references
        if isinstance(each, Cell | Table)
        and all(cell == label or (cell.column == step.column and not cell.path) for cell in cells(each))
    ]
    if not (forecast := _forecast(step.column, label, mean, width, view)):
        return step.references
    ours, *theirs = (np.abs(each(view) - view[step.column]) for each in (forecast, *replaced))
    if any((ours < each).sum() < (ours > each).sum() for each in theirs):
        return step.references
    return (forecast, *(each for each in step.references if each not in replaced))


def _forecast(column: str, label: Cell, mean: Term, width: Term, view: View) -> Term | None:
    """An autoregression on the family's earlier values with this label. None if they say nothing."""
    same = () if label.path else (label.column,)
    earlier = [call("coalesce", call("float -", previous(column, same, nth), mean), 0) for nth in LAGS]
    deviations = np.column_stack(
        [call("float /", each, width)(view) for each in (call("float -", column, mean), *earlier)]
    )
    deviations = deviations[np.isfinite(deviations).all(1)].clip(-1, 1)
    if np.count_nonzero(deviations[:, 1]) < MIN_PAIRS:
        return None
    weights = np.linalg.lstsq(deviations[:, 1:], deviations[:, 0])[0].round(2)
    terms = [call("float *", each, float(weight)) for each, weight in zip(earlier, weights, strict=True)]
    return balanced("float +", [mean, *terms]) if weights.sum() >= MIN_PERSISTENCE else None

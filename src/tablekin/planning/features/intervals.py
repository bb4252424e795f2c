"""Chooses the base of each date: the earlier date from which it is best told as an interval.

Years, months and days show a network little of "three days later". Bases are ranked by the entropy that they save,
by a nearest-neighbour estimate (Vasicek 1976), at the cost of one sort of a sample for each.
"""

from collections.abc import Iterator

import numpy as np

from tablekin.columns.codecs import Number
from tablekin.columns.codecs.bins import Bins
from tablekin.columns.codecs.calendar import moment_grid
from tablekin.expressions.ast import Cell, Term, balanced, call, new_year, previous
from tablekin.kinds import Kind
from tablekin.planning.features.siblings import sibling_cells
from tablekin.planning.interval import Interval, intervals_between
from tablekin.planning.plan import Draw, Part, Point, Step, part_at
from tablekin.privacy import FEW
from tablekin.tables.dates import DAY, YEARS
from tablekin.tables.frames import SUBJECT, View
from tablekin.tables.subsample import subsample

MAX_BASES, MAX_CANDIDATES = 2, 24
MIN_ROWS = 50
MIN_GAIN = 0.7  # nats
FAVOURED_DAYS = 1.3  # times as many pairs of rows on one day as a week apart


def with_intervals(part: Part, parts: dict[str, Part], sample: View, earlier: Part | None) -> Part:
    """A column of the `earlier` part keeps its base or its lack of one, as an update is too short to learn another."""
    steps, old = list(part.steps), {each.column: each for each in earlier.steps} if earlier else {}
    for at, step in enumerate(steps if part.engine == "rows" else ()):
        is_moment = _is_moment(Cell(column=step.column), part, parts)
        if is_moment and isinstance(step, Draw) and (step.when or not step.given):
            candidates = list(_moments(_known(step, steps[:at], part, parts), part, parts, sample))
            if isinstance(before := old.get(step.column), Draw):
                candidates = [each for each in candidates if before.interval and before.interval.reads(each)]
            interval = _interval(step, candidates[:MAX_CANDIDATES], part, sample) if candidates else None
            steps[at] = step.model_copy(update={"interval": interval})
    return part.model_copy(update={"steps": tuple(steps)})


def _is_moment(cell: Cell, part: Part, parts: dict[str, Part]) -> bool:
    column = part_at(parts, part, cell.path).columns.get(cell.column)
    return bool(column and column.kind == Kind.DATETIME and not column.numbering.hashed)


def _moments(known: list[Cell], part: Part, parts: dict[str, Part], sample: View) -> Iterator[Term]:
    """The dates, and the start of each year that a number tells."""
    for cell in known:
        column = part_at(parts, part, cell.path).columns.get(cell.column)
        if _is_moment(cell, part, parts):
            yield cell
        elif column and column.kind == Kind.NUMERICAL and cell.earlier is None:
            values = (found := cell(sample))[~np.isnan(found)]
            yield from [new_year(cell)] if len(values) and np.isin(values, YEARS).all() else ()


def _known(step: Draw, before: list[Step], part: Part, parts: dict[str, Part]) -> list[Cell]:
    """The cells that are known by then: of the row, the row before, its ancestors, siblings and further parents."""
    found = [Cell(column=each.column) for each in before if isinstance(each, Draw)]
    if part.owner and not part.sorts_last:
        found += [previous(name) for name in (step.column, *part.columns)]
    found += [cell for cell in part.context if isinstance(cell, Cell)]
    found += sibling_cells(part, parts)
    for each in before:
        if each.column in part.parents and part.link(each.column).role in ("lookup", "pointer"):
            known = [cell.column for cell in each.describe if not cell.path] if isinstance(each, Point) else None
            found += [
                Cell(column=name, path=(each.column,)) for name in known or parts[part.parents[each.column]].columns
            ]
    return list(dict.fromkeys(found))


def _interval(step: Draw, candidates: list[Term], part: Part, sample: View) -> Interval | None:
    whole = subsample(sample.frames, part.name)
    moments, rows = part.statistics(whole, whole[step.column]).present(), step.drawn_rows(sample)
    rows = rows.take(np.flatnonzero(~np.isnan(rows[step.column])))
    if len(rows) < MIN_ROWS or (grid := moment_grid(moments)).step > DAY:
        return None
    if step.recalls or moments.extent(grid).placeholders or _favours_days(rows[step.column], rows[SUBJECT]):
        return None
    has_clock = grid.step < DAY
    terms: list[Term] = [each if has_clock else call("date", each) for each in candidates]
    if not (bases := list(_bases(terms, rows, rows[step.column], grid.step))):
        return None
    base, rows = balanced("coalesce", bases), step.drawn_rows(whole)
    rows = rows.take(np.flatnonzero(~np.isnan(base(rows))))
    intervals = part.statistics(rows, intervals_between(base(rows), rows[step.column], has_clock))
    if not intervals.present().has_enough_subjects(FEW):
        return None
    return Interval(base=base, has_clock=has_clock, codec=Number(digits=(Bins.fit(intervals),)))


def _favours_days(moments: np.ndarray, subjects: np.ndarray) -> bool:
    """Whether subjects gather on dates other than by weekday, such as the ends of months. Intervals would miss that."""
    days, counts = np.unique(np.unique([moments // DAY, subjects], axis=1)[0], return_counts=True)
    _, ours, theirs = np.intersect1d(days, days + 7, return_indices=True)
    together, apart = counts @ (counts - 1.0), counts[ours] @ counts[theirs]
    return bool(together > FAVOURED_DAYS * apart + 4 * np.sqrt(together) + counts.sum())


def _bases(terms: list[Term], rows: View, moments: np.ndarray, step: float) -> Iterator[Term]:
    """The best, and then the best for the rows that lack it."""
    plain, intervals = _surprise(moments, step), {term: moments - term(rows) for term in terms}
    left = np.ones(len(rows), bool)
    for _ in range(MAX_BASES):
        known = {term: at for term, each in intervals.items() if (at := left & ~np.isnan(each)).sum() >= MIN_ROWS}
        gains = {term: plain[at] - _surprise(intervals[term][at], step) - MIN_GAIN for term, at in known.items()}
        # One that few rows have wins by its mean, as another may still serve the rest.
        best = max(gains, key=lambda term: gains[term].mean() * len(gains[term]) ** 0.25, default=None)
        if best is None or gains[best].mean() <= 0:
            return
        yield best
        left &= ~known[best]


def _surprise(values: np.ndarray, step: float) -> np.ndarray:
    """Each value's negative log probability, from the width of a window of its neighbours."""
    ordered, reach = np.sort(values), int(len(values) ** 0.4)
    places = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) // 2
    low, high = (ordered[(places + side * reach).clip(0, len(values) - 1)] for side in (-1, 1))
    counts = np.searchsorted(ordered, high, "right") - np.searchsorted(ordered, low)
    return np.log((high - low + step) / step * len(values) / counts)

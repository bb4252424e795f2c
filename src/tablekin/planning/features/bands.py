"""Bands: a sort column that stays near a column of a further parent, as a hand-in does near its task's due date.

A link to a lookup table is then drawn before the sort column, which follows it. Its family is sorted afterwards, as one
that had to go in order could not return for a lookup row that it skipped. A pointer has parents at any time, so it
comes second and chooses one within the band. Each pair of columns costs a few sorts of a subsample.
"""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from tablekin.expressions.ast import Cell, Term, call, cells, previous
from tablekin.planning.plan import Choice, Holds, Link, Part
from tablekin.privacy import Statistics
from tablekin.seeds import generator
from tablekin.tables.frames import POSITION, View

BAND = 0.1  # of the sort column's range
NEARER = 0.5  # times the usual step from the previous row
MIN_ROWS = 1000
MAX_BEYOND = 0.002  # of the rows
LEEWAYS = (0, 0.5, 1.5)  # times a safe range, which leaves out too many rows where subjects are few


def bands(link: Link, part: Part, parts: dict[str, Part], view: View) -> Iterator[tuple[Cell, Term, Term]]:
    """Each such column of the parent, with the lowest and highest value that it leaves the sort column."""
    name = next(iter(part.sort_by), None)
    if (
        link.role not in ("lookup", "pointer")
        or not name
        or name in link.pairs
        or not part.columns[name].kind.is_ordered
    ):
        return
    for column, about in parts[link.parent].columns.items():
        cell = Cell(column=column, path=(link.name,))
        if (
            about.kind == part.columns[name].kind
            and np.isfinite(residuals := view[name] - cell(view)).sum() >= MIN_ROWS
        ):
            widest = BAND * np.ptp(part.statistics(view, view[name]).range())
            if ends := narrow_range(part.statistics(view, residuals).present(), widest):
                yield cell, call("float +", cell, ends[0]), call("float +", cell, ends[1])


def decides_order(link: Link, part: Part, parts: dict[str, Part], view: View) -> bool:
    """Whether a lookup row leaves the sort column a band, or tells it far better than the family's previous row."""
    name = next(iter(part.sort_by), None)
    if not name or name in link.pairs or not part.columns[name].kind.is_ordered:
        return False
    if any(bands(link, part, parts, view)):
        return True
    if np.isfinite(steps := np.abs(view[name] - previous(name)(view))).sum() < MIN_ROWS:
        return False
    shuffled = generator(0, "bands").permutation(len(view))
    rows = view.take(shuffled[np.argsort(view[link.name][shuffled], kind="stable")])
    apart = np.where(np.diff(rows[link.name]) == 0, np.abs(np.diff(rows[name])), np.inf)  # of two rows with one parent
    return bool(np.nanmedian(apart) < NEARER * np.nanmedian(steps))


def can_sort_last(part: Part, parts: dict[str, Part], view: View, terms: Iterable[Term | None]) -> bool:
    """Whether a lookup row decides the sort column, and none of the rules' `terms` depends on the order of the rows."""
    reads_order = any(
        cell.earlier is not None or cell.column == POSITION for term in terms if term for cell in cells(term)
    )
    if not part.owner or part.anchor or reads_order:
        return False
    order = [step.column for step in part.steps]
    links = [link for link in part.links_as("lookup") if decides_order(link, part, parts, view)]
    return any(order.index(link.name) < order.index(part.sort_by[0]) for link in links)


def band_constraints(step: Choice, part: Part, parts: dict[str, Part], view: View) -> Iterator[Holds]:
    """On a link that comes first, the band only has to reach the family's previous row."""
    link, order = part.link(step.column), [each.column for each in part.steps]
    for cell, low, high in () if part.sorts_last and link.role == "lookup" else bands(link, part, parts, view):
        name = part.sort_by[0]
        within = call("and", call(">=", name, low), call("<=", name, high))
        condition = within if order.index(name) < order.index(link.name) else call("<=", previous(name), high)
        yield Holds(condition=condition, text=f"{name} IS NEAR {link.parent}.{cell.column}", discovered=True)


def narrow_range(residuals: Statistics, widest: float) -> tuple[float, ...]:
    """The ends of a range that holds nearly all of them. Nothing if it would be too wide."""
    if not residuals.has_enough_subjects():
        return ()
    low, high = residuals.range()
    excess = residuals.map(lambda values: np.maximum(low - values, values - high))
    for slack in (high - low) * np.array(LEEWAYS):
        if high - low + 2 * slack < widest and excess.share(partial(np.less, slack)) <= MAX_BEYOND:
            return low - slack, high + slack
    return ()

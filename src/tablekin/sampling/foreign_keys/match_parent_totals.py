"""Matches the sums over a pointer's rows to the totals that the parents drew, by hill climbing with swaps.

Rows choose parents one by one, so such sums (a team's runs over its players) vary by chance. Where the drawn totals
vary clearly less, rows swap parents, which keeps every count. The soft cost is the squared gap to those totals, and the
hard checks are the repair's. There are at most 30 rounds of O(rows log rows).
"""

import numpy as np

from tablekin.expressions.ast import Term, needs
from tablekin.expressions.rules.rule import Sum
from tablekin.planning.plan import Draw, Point, Step
from tablekin.sampling.decoding.budgets import budgets_of
from tablekin.sampling.decoding.rows import RowDrawer
from tablekin.sampling.foreign_keys.groups import keys_of
from tablekin.sampling.foreign_keys.repair import ForeignKeyRepair
from tablekin.tables.frames import PLACE, View, as_rows, occurrence
from tablekin.tokenization.fields import PointFields

TOO_WIDE, WIDE_ENOUGH = 1.25, 1.1  # the spread of the totals, as a multiple of the drawn ones'
MIN_PARENTS = 30
MAX_ROUNDS = 30
TIE_COST = 1.0  # of taking a row from a parent that it chose for a reason; in squared standard deviations


def even_out(rows: RowDrawer, repair: ForeignKeyRepair, fields: PointFields) -> None:
    view, parents = rows.view, repair.parents
    if len(parents) < MIN_PARENTS or not (totals := _totals(rows, repair)):
        return
    linked = view.take(np.flatnonzero(~np.isnan(view[repair.link.name])))
    terms = np.nan_to_num(np.column_stack([total.term(linked) for total in totals]))
    wanted = np.nan_to_num(np.column_stack([parents[total.column] for total in totals]))
    with np.errstate(all="ignore"):
        wanted *= terms.sum(0) / wanted.sum(0)
        terms, wanted = (np.nan_to_num(each / wanted.std(0), posinf=0, neginf=0) for each in (terms, wanted))
    for round in range(MAX_ROUNDS):
        at, sums = as_rows(linked[repair.link.name]), np.zeros(wanted.shape)
        np.add.at(sums, at, terms)
        if sums.std(0).max() < (WIDE_ENOUGH if round else TOO_WIDE):
            return
        a, b = _pairs(linked, fields.step, rows.rng)
        moved, gaps, ties = terms[a] - terms[b], sums - wanted, _ties(view, fields)[linked.rows]
        gains = 2 * (moved * (gaps[at[a]] - gaps[at[b]] - moved)).sum(1) - TIE_COST * (ties[a] + ties[b])
        best = np.column_stack([a, b])[np.argsort(-gains)[: (gains > 0).sum()]]
        is_first = occurrence(at[best].ravel()).reshape(-1, 2) == 0  # a second swap would start from a stale gap
        repair.swap(linked.rows[best[is_first.all(1)]])


def _totals(rows: RowDrawer, repair: ForeignKeyRepair) -> list[Sum]:
    """The parent's plain sums over this link. None if more of a row than its keys follows from the parent."""
    part, moving = rows.part, {repair.link.name, *repair.computed}
    follows = any(needs(*_hints(step)) & moving for step in part.steps if step.column not in moving)
    if follows or budgets_of(part) or not rows.is_fair:
        return []
    return [
        total
        for total in rows.encoder.plan.parts[repair.link.parent].sums
        if (total.child, total.link, total.value) == (part.name, repair.link.name, None)
        and total.function in (None, "sum")
        and not needs(total.term) & moving
    ]


def _hints(step: Step) -> tuple[Term | None, ...]:
    if isinstance(step, Draw):
        limits = (each.limit for each in step.usual_bounds)
        return step.given, step.interval.base if step.interval else None, *limits, *step.shortcuts, *step.references
    return step.always.ours if isinstance(step, Point) else ()


def _pairs(rows: View, step: Point, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Random pairs of rows that could have had each other's parents."""
    groups, free = keys_of((step.agree + step.always).ours, rows)[0], ~step.is_given(rows)
    order = rng.permutation(np.flatnonzero(free))
    order = order[np.argsort(groups[order], kind="stable")]
    a, b = order[:-1:2], order[1::2]
    return a[groups[a] == groups[b]], b[groups[a] == groups[b]]


def _ties(rows: View, fields: PointFields) -> np.ndarray:
    """One if a row's parent lies in a scope, and one if that of the family's next row does."""
    in_scope = fields.encode(rows)[0].codes < fields.anywhere
    return in_scope + np.append((in_scope & (rows[PLACE] > 0))[1:], 0)

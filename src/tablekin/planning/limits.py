"""The limits that bounds leave to each row's value. One pass for each bound.

A few rows break a *usual* bound, as a comment may be dated after its author's last visit. So the network first draws an
*exception*: 0 for none, or the number of the first such bound that the value breaks. The value is then drawn on that
side, so that such rows are as rare as the real ones.
"""

from collections.abc import Sequence

import numpy as np

from tablekin.columns.codecs import Codec, Limits
from tablekin.expressions.rules.rule import Bound
from tablekin.tables.frames import View
from tablekin.tables.grid import Grid

EXCEPTION = "tablekin:exception"  # proposed in a view, while its step's other fields are drawn or encoded


def within_bound(limits: Limits, bound: Bound, view: View, grid: Grid) -> Limits:
    """A bound that would leave no value is given up."""
    return _if_any(_narrowed(limits, bound.side, bound.limit(view), bound.strict, grid), limits, grid)


def _breaks(bound: Bound, view: View, values: np.ndarray) -> np.ndarray:
    return values < bound.limit(view) if bound.side == "low" else values > bound.limit(view)


def exceptions(bounds: Sequence[Bound], view: View, values: np.ndarray) -> np.ndarray:
    return np.column_stack([np.zeros(len(view), bool), *(_breaks(each, view, values) for each in bounds)]).argmax(1)


def possible_exceptions(bounds: Sequence[Bound], view: View, limits: Limits, codec: Codec) -> np.ndarray:
    """[rows, 1 + bounds]: which leave a value within the limits. A missing value is no exception."""
    low, high = codec.span
    found = []
    for code in range(len(bounds) + 1):
        left = _on_side(bounds, view, np.full(len(view), code), limits, codec.grid)
        learned = Limits(np.maximum(left.low, low), np.minimum(left.high, high))
        found.append(_has_values(learned if code else left, codec.grid))
    found[0] |= codec.digits[0].possible[-1] | ~np.any(found, 0)
    return np.column_stack(found)


def within_exceptions(bounds: Sequence[Bound], view: View, limits: Limits, grid: Grid) -> Limits:
    """For the exceptions that the view proposes."""
    return _if_any(_on_side(bounds, view, view[EXCEPTION], limits, grid), limits, grid) if bounds else limits


def _on_side(bounds: Sequence[Bound], view: View, codes: np.ndarray, limits: Limits, grid: Grid) -> Limits:
    for code, bound in enumerate(bounds, 1):
        limit, other = bound.limit(view), "high" if bound.side == "low" else "low"
        limits = _narrowed(limits, bound.side, np.where((codes == 0) | (codes > code), limit, np.nan), False, grid)
        limits = _narrowed(limits, other, np.where(codes == code, limit, np.nan), True, grid)
        limits = Limits(np.where((codes == code) & np.isnan(limit), np.inf, limits.low), limits.high)
    return limits


def _narrowed(limits: Limits, side: str, limit: np.ndarray, strict: bool, grid: Grid) -> Limits:
    if side == "low":
        return Limits(np.fmax(limits.low, grid.above(limit) if strict else limit), limits.high)
    return Limits(limits.low, np.fmin(limits.high, grid.below(limit) if strict else limit))


def _has_values(limits: Limits, grid: Grid) -> np.ndarray:
    return (grid.up(limits.low) <= limits.high) & (limits.low < np.inf)


def _if_any(narrowed: Limits, limits: Limits, grid: Grid) -> Limits:
    return Limits(*np.where(_has_values(narrowed, grid), narrowed, limits))

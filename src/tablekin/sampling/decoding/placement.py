"""Places a value within its bin by inverse transform sampling, from the real residuals of its reference."""

from collections.abc import Sequence

import numpy as np

from tablekin.columns.codecs import Bins, Limits
from tablekin.planning.plan import Residuals
from tablekin.tables.frames import View


def place_in_bins(
    shapes: Sequence[Residuals],
    view: View,
    bins: Bins,
    codes: np.ndarray,
    limits: Limits,
    uniform: np.ndarray,
    plain: np.ndarray,
) -> np.ndarray:
    """A row keeps its `plain` value if it has no reference, or if no real residual reaches its bin."""
    low, high = (
        np.fmax(bins.lows[codes], bins.grid.up(limits.low)),
        np.fmin(bins.highs[codes], bins.grid.down(limits.high)),
    )
    values, left, half = plain.copy(), (low < high) & ~np.isnan(plain), bins.grid.step / 2
    for shape in shapes:
        references, scales = shape.reference(view), shape.scale(view)
        first, last = (shape.below((end - references) / scales) for end in (low - half, high + half))
        placed = references + scales * np.interp(first + uniform * (last - first), shape.shares, shape.quantiles)
        values = np.where(left & (first < last), np.clip(bins.grid.down(placed + half), low, high), values)
        left &= np.isnan(references)
    return values

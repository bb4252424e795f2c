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
        references, scales, count = shape.reference(view), shape.scale(view), len(shape.quantiles) - 2
        shares = np.r_[0, (np.arange(count) + 0.5) / count, 1]
        first, last = (
            np.interp((end - references) / scales, shape.quantiles, shares) for end in (low - half, high + half)
        )
        placed = references + scales * np.interp(first + uniform * (last - first), shares, shape.quantiles)
        values = np.where(left & (first < last), np.clip(bins.grid.down(placed + half), low, high), values)
        left &= np.isnan(references)
    return values

"""A bin beyond each end of a range whose cut would cost the column much of its sum. It keeps the tail's mean."""

import numpy as np

from tablekin.columns.codecs.bins import Bins
from tablekin.privacy import Statistics
from tablekin.tables.grid import Grid

MIN_LOSS = 0.01  # of the sum of the magnitudes
WIDTH, TILT = 1.2, 5.9  # in mean excesses. At this rate, the bin's density has that mean


def with_tails(bins: Bins, statistics: Statistics) -> Bins:
    if not bins.low:
        return bins
    return _mirrored(_with_top(_mirrored(_with_top(bins, statistics)), statistics.map(np.negative)))


@np.errstate(over="ignore")
def _with_top(bins: Bins, statistics: Statistics) -> Bins:
    cut, grid = bins.high[-1], bins.grid
    excess, share = statistics.tail_excess(cut), statistics.share(lambda values: values > cut)
    magnitudes = np.dot(np.abs(bins.lows / 2 + bins.highs / 2)[:-1], bins.shares[:-1])
    low, high = float(grid.above(np.array(cut))), float(grid.down(np.array(cut + WIDTH * excess)))
    if excess * share <= MIN_LOSS * magnitudes or not low < high < np.inf:
        return bins
    *others, last, missing = bins.shares
    return Bins(
        low=(*bins.low, low),
        high=(*bins.high, high),
        tilt=(*bins.tilt, TILT),
        shares=(*others, max(last - share, 1e-9), share, missing),
        grid=grid,
    )


def _mirrored(bins: Bins) -> Bins:
    """The bins of the negated values."""
    low, high, tilt = ([0.0 - each for each in reversed(side)] for side in (bins.high, bins.low, bins.tilt))
    grid = Grid(step=bins.grid.step, offset=0.0 - bins.grid.offset, decimals=bins.grid.decimals)
    return Bins(low=low, high=high, tilt=tilt, shares=(*reversed(bins.shares[:-1]), bins.shares[-1]), grid=grid)

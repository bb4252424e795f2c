"""Moves the ends of a label's avoided ranges from the borders of bins to the label's own extremes. O(rows).

A team that played from 1997 to 2004 is otherwise allowed in all the years of two wide bins. An extreme counts only if
enough subjects have exactly that value, which shows that it is a limit, and tells nothing of one of them.
"""

from collections.abc import Callable

import numpy as np

from tablekin.planning.plan import Axis, Exclusion
from tablekin.privacy import Statistics
from tablekin.tables.frames import View
from tablekin.tables.grid import just_above


def with_exact_ends(exclusion: Exclusion, rows: View, statistics: Callable[[np.ndarray], Statistics]) -> Exclusion:
    """Only an exclusion between labels and a quantity changes."""
    first, second = exclusion.axes
    if first.ordered == second.ordered:
        return exclusion
    label, quantity, avoided = (
        (first, second, exclusion.avoided()) if second.ordered else (second, first, exclusion.avoided().T)
    )
    labels, values, is_limited = label(rows), quantity.term(rows), avoided[:, :-1].any(1)

    def extremes(pick: np.ufunc) -> np.ndarray:
        found = np.full(label.size, np.nan)
        pick.at(found, labels, values)
        is_shared = statistics(np.where(values == found[labels], labels, label.size)).is_common(label.size + 1)
        return np.where(is_limited & is_shared[:-1], found, np.nan)

    starts, stops = extremes(np.fmin), just_above(extremes(np.fmax))
    marks = np.unique(np.r_[quantity.marks, starts, stops])
    exact = Axis(term=quantity.term, marks=marks[~np.isnan(marks)].tolist(), ordered=True)
    lowest = np.r_[-np.inf, exact.marks, np.nan]  # in each cell
    avoided = avoided[:, quantity.cells_of(lowest)] | (lowest < starts[:, None]) | (lowest >= stops[:, None])
    return Exclusion.of(exclusion.text, label, exact, avoided)

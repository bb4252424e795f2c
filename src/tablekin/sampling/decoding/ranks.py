"""Fills in the columns that count a group's rows, once all rows are drawn. Each takes two sorts."""

import numpy as np

from tablekin.sampling.decoding.rows import RowDrawer
from tablekin.tables.frames import fingerprints, occurrence


def fill_ranks(rows: RowDrawer) -> None:
    """A count with gaps keeps its drawn values, in a new order. So does one that would pass the end of its type."""
    view = rows.view
    for rank in rows.part.ranks:
        if (drawer := rows.columns[rank.column]).guide or rows.imputer:  # the values were asked for
            continue
        groups, drawn = fingerprints([view[name] for name in rank.within], len(view)), view[rank.column]
        order = np.lexsort((drawn, view[rank.order], groups))
        values = occurrence(groups[order]) + (rank.start or 0.0)
        if rank.start is None or (drawer.type_range and values.max(initial=0) > drawer.type_range[1]):
            values = drawn[np.lexsort((drawn, groups))]
        rows.rewrite(view.take(order).proposing({rank.column: values}))

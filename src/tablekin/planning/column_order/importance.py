"""The order of generation: a greedy sort by the variation that each column explains in the others.

Each column is followed by its near-duplicates. The cost is O(columns²).
"""

import numpy as np

from tablekin.planning.column_order.associations import Associations
from tablekin.planning.column_order.settings import OrderingSettings

TIE_DECIMALS = 3  # closer scores keep file order, whatever rounding the device does


def importance_order(associations: Associations, settings: OrderingSettings) -> list[str]:
    if settings.order == "file":
        return list(associations.columns)
    importance = associations.explained.sum(axis=1, dtype=np.float64).round(TIE_DECIMALS)
    waiting = np.argsort(-importance, kind="stable")
    order: list[str] = []
    while len(waiting):
        close = associations.matrix[waiting[0], waiting] >= settings.near_duplicate
        order += [associations.columns[index] for index in waiting[close]]
        waiting = waiting[~close]
    return order

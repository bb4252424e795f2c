"""The order of generation: columns that determine others first, each followed by its near-duplicates."""

import numpy as np

from tablekin.ordering.associations import Associations
from tablekin.ordering.settings import OrderingSettings

TIE_DECIMALS = 3  # closer scores keep file order, whatever rounding the device does


def importance_order(associations: Associations, settings: OrderingSettings) -> list[str]:
    if settings.order == "file":
        return list(associations.columns)
    return [name for group in _groups(associations, settings) for name in group]


def near_duplicates(associations: Associations, settings: OrderingSettings) -> list[list[str]]:
    """Groups of two or more columns, each led by its most important, that all but repeat their leader."""
    return [group for group in _groups(associations, settings) if len(group) > 1]


def _groups(associations: Associations, settings: OrderingSettings) -> list[list[str]]:
    importance = associations.explained.sum(axis=1, dtype=np.float64).round(TIE_DECIMALS)
    waiting = np.argsort(-importance, kind="stable")
    groups = []
    while len(waiting):
        close = associations.matrix[waiting[0], waiting] >= settings.near_duplicate
        groups.append([associations.columns[index] for index in waiting[close]])
        waiting = waiting[~close]
    return groups

"""Rows by their group, such as their parent or their subject. One or two passes each, in bounded memory."""

import numpy as np

from tablekin.tables import chunks
from tablekin.tables.frames import occurrence


def group_sizes(groups: np.ndarray, count: int) -> np.ndarray:
    """Of the groups from 0 to `count`. Group -1 is no group."""
    sizes = np.zeros(count + 1, np.int64)
    for span in chunks.spans(len(groups)):
        np.add.at(sizes, groups[span], 1)
    return sizes[:-1]


def subsample_groups(groups: np.ndarray, most: int) -> np.ndarray:
    """Positions of at most `most` evenly spaced members of each group, leaving out group -1."""
    sizes = group_sizes(groups, groups.max(initial=0) + 1)
    seen, chosen = np.zeros_like(sizes), []
    for span in chunks.spans(len(groups)):
        members = span.start + np.flatnonzero(groups[span] >= 0)
        owners = groups[members]
        chosen.append(members[(seen[owners] + occurrence(owners)) * most % sizes[owners] < most])
        np.add.at(seen, owners, 1)
    return np.concatenate(chosen)


def positions_in(chosen: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's position in `chosen`, which has no repeats, or -1."""
    places = np.full(chosen.max(initial=0) + 2, -1, np.int32)
    places[chosen] = np.arange(len(chosen))
    return chunks.gather(lambda span: places[np.minimum(values[span], len(places) - 1)].astype(np.int64), len(values))


def came_before(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Which values equal an earlier one of their group. NaN equals nothing. It costs one sort."""
    order, found = np.lexsort((values, groups)), np.zeros(len(values), bool)
    found[order[1:]] = (values[order[1:]] == values[order[:-1]]) & (np.diff(groups[order]) == 0)
    return found

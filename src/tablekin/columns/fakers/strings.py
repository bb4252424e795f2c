"""Building a column of text with Arrow's kernels."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()


def join(*pieces: pa.Array | np.ndarray | str) -> pa.Array:
    """Row by row; numbers become digits."""
    texts = [pa.scalar(piece, TEXT) if isinstance(piece, str) else pa.array(piece).cast(TEXT) for piece in pieces]
    return pc.binary_join_element_wise(*texts, pa.scalar("", TEXT))


def by_groups(groups: np.ndarray, ordinals: np.ndarray, make: Callable[[int, np.ndarray], pa.Array]) -> pa.Array:
    """What `make` gives for each group's number and ordinals, in the order of the rows."""
    order = np.argsort(groups, kind="stable")
    numbers, starts = np.unique(groups[order], return_index=True)
    texts = (each.cast(TEXT) for each in map(make, numbers.tolist(), np.split(ordinals[order], starts[1:])))
    return pa.concat_arrays([pa.array([], TEXT), *texts]).take(np.argsort(order))

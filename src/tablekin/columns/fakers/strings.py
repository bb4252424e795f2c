"""Building a column of text with Arrow's kernels."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()


def join(*pieces: pa.Array | np.ndarray | str) -> pa.Array:
    """Row by row; numbers become digits."""
    texts = [pa.scalar(piece, TEXT) if isinstance(piece, str) else pa.array(piece).cast(TEXT) for piece in pieces]
    return pc.binary_join_element_wise(*texts, pa.scalar("", TEXT))

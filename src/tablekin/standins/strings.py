"""Building a column of text with Arrow's kernels."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.standins.column import Column
from tablekin.standins.scramble import ENDLESS

TEXT = pa.large_string()
Case = Literal["upper", "lower", "mixed"]


def join(*pieces: pa.Array | np.ndarray | str) -> pa.Array:
    """Row by row; numbers become digits."""
    texts = [pa.scalar(piece, TEXT) if isinstance(piece, str) else pa.array(piece).cast(TEXT) for piece in pieces]
    return pc.binary_join_element_wise(*texts, pa.scalar("", TEXT))


def fit_case(column: Column) -> Case:
    return "upper" if column.mostly(str.isupper) else "lower" if column.mostly(str.islower) else "mixed"


def in_case(texts: pa.Array, case: Case) -> pa.Array:
    return texts if case == "mixed" else pc.utf8_upper(texts) if case == "upper" else pc.utf8_lower(texts)


def clipped(texts: pa.Array, length: int | None) -> pa.Array:
    return texts if length is None else pc.utf8_rtrim(pc.utf8_slice_codeunits(texts, 0, length), " .,-_")


def kept_apart(texts: pa.Array, ordinals: np.ndarray, distinct: int, length: int | None, mark: str) -> pa.Array:
    """Texts that all differ, given that those of the first `distinct` ordinals do and that none ends in mark + digits.

    The others, and any that is too long, end in their ordinal.
    """
    numbered = (ordinals >= distinct) | (pc.utf8_length(texts).to_numpy() > (length or ENDLESS))
    if not numbered.any():
        return texts
    heads, tails = texts.filter(numbered), join(mark, ordinals[numbered])
    if length is not None:
        widths = pc.utf8_length(tails).to_numpy()
        for width in np.unique(widths).tolist():
            heads = pc.if_else(widths == width, clipped(heads, max(length - width, 0)), heads)
    return pc.replace_with_mask(texts, pa.array(numbered), join(heads, tails))


def numbered_capacity(length: int | None, mark: str) -> int:
    """How many texts `kept_apart` can tell apart while each keeps a first letter."""
    return ENDLESS if length is None else 10 ** min(max(length - len(mark) - 1, 0), 19)

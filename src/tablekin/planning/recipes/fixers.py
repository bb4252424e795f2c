"""Finds the id or the code that fixes a made-up text, as a product's number does its name in a table of sales.

Each pair of columns costs one grouping of the excerpt.
"""

import numpy as np
import pyarrow as pa

from tablekin.expressions import ColumnRef
from tablekin.kinds import Kind
from tablekin.planning.recipes.excerpt import Excerpt
from tablekin.tables.keys import first_rows

MOST_FIXERS = 12
FEWEST_REPEATS = 15
NEARLY_ALL, MOST = 0.95, 0.8


def find_fixer(excerpt: Excerpt, target: ColumnRef) -> str | None:
    """One whose equal values nearly always have equal texts, and whose different values mostly different ones."""
    texts = _firsts(excerpt, target)
    if (texts != np.arange(len(texts)))[texts >= 0].sum() < FEWEST_REPEATS:
        return None
    kinds = (Kind.ID, Kind.CATEGORICAL)
    refs = sorted(
        (ref for ref in excerpt.columns() if excerpt.kind(ref) in kinds), key=lambda ref: kinds.index(excerpt.kind(ref))
    )
    for ref in refs[:MOST_FIXERS]:
        rows = np.flatnonzero((texts >= 0) & ((groups := _firsts(excerpt, ref)) >= 0))
        _, firsts, members = np.unique(groups[rows], return_index=True, return_inverse=True)
        repeats, differing = len(rows) - len(firsts), (texts[rows] != texts[rows][firsts][members]).sum()
        is_distinct = len(np.unique(texts[rows])) >= MOST * len(firsts)
        if repeats >= FEWEST_REPEATS and differing <= (1 - NEARLY_ALL) * repeats and is_distinct:
            return ref.column
    return None


def _firsts(excerpt: Excerpt, ref: ColumnRef) -> np.ndarray:
    return first_rows([pa.chunked_array([excerpt.values(ref)])])

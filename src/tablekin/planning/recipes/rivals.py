"""Finds labels of one sort that are never equal in a row, as a flight's origin and destination are."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

import pyarrow.compute as pc

from tablekin.expressions import ColumnRef
from tablekin.kinds import Kind
from tablekin.planning.recipes.excerpt import Excerpt
from tablekin.storage.value_formats.texts import is_text

FEWEST_SHARED = 4  # labels; two flags may be each other's opposite
# Rows that chance would have made equal. Little evidence will do, as a false rule moves no more rows than these.
BY_CHANCE = 2


def find_rivals(excerpt: Excerpt, refs: Sequence[ColumnRef]) -> Iterator[tuple[ColumnRef, ColumnRef]]:
    """Each column is in one pair at most."""
    labels = (ref for ref in refs if excerpt.kind(ref) == Kind.CATEGORICAL and is_text(excerpt.values(ref).type))
    counts = {ref: Counter(excerpt.values(ref).drop_null().to_pylist()) for ref in labels}
    free = {ref for ref, each in counts.items() if len(each) >= FEWEST_SHARED}
    for pair in combinations([ref for ref in counts if ref in free], 2):
        ours, theirs = map(counts.__getitem__, pair)
        if not free.issuperset(pair) or len(shared := ours.keys() & theirs.keys()) < FEWEST_SHARED:
            continue
        equal = pc.equal(*map(excerpt.values, pair)).drop_null()
        chance = sum(ours[each] * theirs[each] for each in shared) / (ours.total() * theirs.total())
        if not pc.any(equal).as_py() and chance * len(equal) >= BY_CHANCE:
            free -= set(pair)
            yield pair

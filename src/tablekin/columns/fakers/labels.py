"""Invented labels that are none of the real ones, although the model keeps no rare label to avoid.

Where all possible labels are known, the missing ones would spell out the rare ones. There only common ones are avoided.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.phrases import Countries
from tablekin.columns.fakers.standin import StandIn, render
from tablekin.columns.fakers.strings import TEXT
from tablekin.columns.fakers.tokens import Tokens
from tablekin.columns.fakers.vocabularies import Members
from tablekin.seeds import derive_seed, generator
from tablekin.storage.value_formats.texts import is_text, matches

DECOYS = 2  # unused labels for each real one that was skipped, so that a gap in a series gives none away
SPARE = 1.25
LISTABLE = (is_text, pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_date)


def with_listed_labels(standin: StandIn, column: FakedColumn) -> StandIn:
    """Fixes the first labels, or as many as the type has room for beside the real ones."""
    real, count = column.real, column.invented
    if not count or standin.blank_share or not any(is_listable(real.type) for is_listable in LISTABLE):
        return standin
    # Only those who hold the real table can repeat the draw, and so see which ones it skipped.
    secret = derive_seed(column.secret, "labels", column.name)
    room = min(count + (1 + DECOYS) * real.distinct, standin.maker.capacity)
    made = render(standin, np.arange(room), real.type, secret)
    new = np.flatnonzero(~real.map(standin.comparable).holds(standin.comparable(made)))
    if isinstance(maker := standin.maker, Tokens):  # which read badly with a number
        new = new[~matches(made.take(new), rf".*{maker.mark}\d+")]
    if isinstance(maker, Countries | Members) or (isinstance(maker, Tokens) and len(new) < SPARE * count):
        places = real.map(lambda labels: pc.index_in(standin.comparable(labels), standin.comparable(made)))
        others = made.filter(~places.numbers().is_common(len(made)))
        return standin.model_copy(update={"listed": tuple(others[:count].to_pylist())})
    skipped = new[count - 1] + 1 - count if len(new) >= count else 0
    chosen = np.sort(generator(secret).permutation(new[: count + DECOYS * skipped])[:count])
    return standin.model_copy(update={"listed": tuple(made.take(chosen).cast(TEXT).to_pylist())})

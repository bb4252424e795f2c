"""Typical values of each column, made without a network, so that a destination can be tried before training."""

import numpy as np
import pyarrow as pa

from tablekin.columns.fakers import capacity
from tablekin.planning.plan import Part
from tablekin.planning.structure.origins import is_made_up
from tablekin.sampling.request import Reading, ValidatedRequest
from tablekin.tables.keys import Database

ROWS = 100


def preview(order: ValidatedRequest, copied: Database) -> Database:
    """Stand-ins and the longest labels; other values are missing. No key holds."""
    read = order.read
    return {
        name: copied[name]
        if name in copied
        else pa.Table.from_arrays(
            [_column(read, read.plan.parts[name], column) for column in codecs.arrow_schema.names],
            schema=codecs.arrow_schema,
        )
        for name, codecs in read.codecs.items()
    }


def _column(read: Reading, part: Part, name: str) -> pa.Array:
    origin = part.columns[name].origin
    fitted, numbers = read.values.fitted[origin[0]], np.array([np.nan])
    if is_made_up(read.plan, origin) and origin[1] in fitted.standins:
        numbers = np.arange(min(capacity(fitted.standins[origin[1]]) or ROWS, read.plan.parts[origin[0]].rows, ROWS))
    elif labels := fitted.labels.get(origin[1]):
        numbers = np.array(labels.numbers)[np.argsort([-len(text) for text in labels.texts])]
    return read(np.resize(numbers.astype(float), ROWS) if len(numbers) else np.full(ROWS, np.nan), part, name)

"""Typical values of each column, made without a network, so that a destination can be tried before training."""

import numpy as np
import pyarrow as pa

from tablekin.columns.fakers import capacity
from tablekin.planning.plan import Part
from tablekin.planning.structure.origins import is_made_up
from tablekin.sampling.output.values import ValueReader
from tablekin.sampling.request import ValidatedRequest
from tablekin.tables.keys import Database

ROWS = 100


def preview(request: ValidatedRequest, copied: Database) -> Database:
    """Stand-ins and the longest labels; other values are missing. No key holds."""
    read, tables = request.read, {}
    for name, codecs in read.codecs.items():
        columns = (_column(read, read.plan.parts[name], column) for column in codecs.arrow_schema.names)
        tables[name] = copied[name] if name in copied else pa.table(list(columns), schema=codecs.arrow_schema)
    return read.plan.rewrites.undo(tables)


def _column(read: ValueReader, part: Part, name: str) -> pa.Array:
    origin = part.columns[name].origin
    fitted, numbers = read.fitted[origin[0]], np.array([np.nan])
    if is_made_up(read.plan, origin) and origin[1] in fitted.standins:
        numbers = np.arange(min(capacity(fitted.standins[origin[1]]) or ROWS, read.plan.parts[origin[0]].rows, ROWS))
    elif labels := fitted.labels.get(origin[1]):
        numbers = np.array(labels.numbers)[np.argsort([-len(text) for text in labels.texts])]
    return read(np.resize(numbers.astype(float), ROWS) if len(numbers) else np.full(ROWS, np.nan), part, name)

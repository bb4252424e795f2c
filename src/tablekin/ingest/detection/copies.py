"""Finds the labels that repeat a made-up column of a parent, as a sale may its product's name.

They must be made up with it, or they would name nothing in the output. Each foreign key costs a join of some rows.
"""

from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.ingest.detection.state import DetectionState
from tablekin.kinds import Kind
from tablekin.tables import chunks
from tablekin.tables.keys import parent_rows

ROWS, FEWEST_ROWS = 1000, 15
NEARLY_ALL = 0.9  # a copy goes stale


def find_copied_labels(state: DetectionState, table: str) -> None:
    about = state.tables[table]
    keyed = {name for key in (*about.unique_keys, about.entity, about.sort_by, state.linked(table)) for name in key}
    labels = [
        column
        for column in state.columns[table].values()
        if state.kind(column) == Kind.CATEGORICAL and column.form == "text" and column.header not in keyed
        if not state.declared_kind(column) and len(column.distinct) > 1
    ]
    for key in about.foreign_keys if labels and about.synthesize else ():
        parent = state.columns[key.parent].values() if state.tables[key.parent].synthesize else ()
        made = [each for each in parent if state.kind(each) in (Kind.ID, Kind.PII, Kind.TEXT) and each.form == "text"]
        if not made or key.parent == table:
            continue
        rows = np.arange(0, state.rows(table), state.rows(table) // ROWS + 1)
        above = parent_rows(chunks.take(state.data[table].select(key.columns), rows), state.data[key.parent], key)
        ours = {each: chunks.take_values(each.values, rows[above >= 0]).cast(pa.large_string()) for each in labels}
        theirs = {each: chunks.take_values(each.values, above[above >= 0]).cast(pa.large_string()) for each in made}
        for label, source in product(labels, made):
            same = pc.sum(pc.equal(ours[label], theirs[source])).as_py() or 0
            if same >= max(FEWEST_ROWS, NEARLY_ALL * pc.count(ours[label]).as_py()):
                kind = Kind.PII if state.kind(source) == Kind.PII else Kind.TEXT
                state.set_kind(label, kind, f"it repeats {key.parent}.{source.header}, which is made up")

"""Finds the columns that say the same as another, and so must be made up with it or learned with it.

Each foreign key costs a join of some rows, and each pair of an id and a label one grouping.
"""

from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.ingest.detection import words
from tablekin.ingest.detection.secrets import holds_random_text
from tablekin.ingest.detection.state import DetectionState
from tablekin.kinds import Kind
from tablekin.tables import chunks
from tablekin.tables.keys import key_numbers, parent_rows

ROWS, FEWEST_ROWS = 1000, 15
FORMS = ("text", "integer")
NEARLY_ALL = 0.9  # a copy goes stale


def find_copied_labels(state: DetectionState, table: str) -> None:
    """Those that repeat a made-up column of a parent, as a sale may its product's name."""
    about = state.tables[table]
    keyed = {name for key in (*about.unique_keys, about.entity, about.sort_by, state.linked(table)) for name in key}
    labels = [
        column
        for column in state.columns[table].values()
        if state.kind(column) == Kind.CATEGORICAL and column.form in FORMS and column.header not in keyed
        if not state.declared_kind(column) and len(column.distinct) > 1
    ]
    for key in about.foreign_keys if labels and about.synthesize else ():
        parent = state.columns[key.parent].values() if state.tables[key.parent].synthesize else ()
        made = [each for each in parent if state.kind(each) in (Kind.ID, Kind.PII, Kind.TEXT) and each.form in FORMS]
        if not made:
            continue
        rows = np.arange(0, state.rows(table), state.rows(table) // ROWS + 1)
        above = parent_rows(chunks.take(state.data[table].select(key.columns), rows), state.data[key.parent], key)
        ours = {each: chunks.take_values(each.values, rows[above >= 0]).cast(pa.large_string()) for each in labels}
        theirs = {each: chunks.take_values(each.values, above[above >= 0]).cast(pa.large_string()) for each in made}
        for label, source in product(labels, made):
            same = pc.sum(pc.equal(ours[label], theirs[source])).as_py() or 0
            if same >= max(FEWEST_ROWS, NEARLY_ALL * pc.count(ours[label]).as_py()):
                kind = Kind.PII if state.kind(source) == Kind.PII else Kind.TEXT if label.form == "text" else Kind.ID
                state.set_kind(label, kind, f"it repeats {key.parent}.{source.header}, which is made up")


def find_coded_labels(state: DetectionState, table: str) -> None:
    """The ids that stand for a label one to one, as `event_id` does for `event_name`. They are labels too."""
    about, columns = state.tables[table], state.columns[table].values()
    if about.subject == table or not about.synthesize:  # the id might then be the subject's
        return
    referred_to = [key.parent_columns for _, key in state.schema.references_to(table)]
    bound = {name for key in (about.entity, state.linked(table), about.generate, *referred_to) for name in key}
    ids = [each for each in columns if state.kind(each) == Kind.ID and each.header not in bound and each.repeats]
    labels = [each for each in columns if state.kind(each) == Kind.CATEGORICAL and each.form == "text"]
    for code, label in product(ids, labels):
        is_alike = (
            code.name.words[:1] == label.name.words[:1] and NEARLY_ALL <= len(label.distinct) / len(code.distinct) <= 1
        )
        is_open = not (state.declared_kind(code) or code.is_uuid or code.name.has(words.INDIVIDUALS | words.GROUPS))
        if is_alike and is_open and not holds_random_text(code):
            pairs = key_numbers([each.values[: chunks.ROWS] for each in (code, label)])
            if NEARLY_ALL * len(np.unique(pairs)) <= len(code.distinct):
                state.set_kind(code, Kind.CATEGORICAL, f"it stands for the label in {label.header}")

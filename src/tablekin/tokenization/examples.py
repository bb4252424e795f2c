"""Training examples: each row's codes joined with its context, as matrices that batches are sliced from."""

import numpy as np
import pyarrow as pa

from tablekin.frames import HELD_OUT, PLACE, SUBJECT, View
from tablekin.planning.plan import Plan
from tablekin.privacy import counted
from tablekin.tokenization.encoder import RowEncoder, table_vocabulary
from tablekin.tokenization.fitting import TableCodecs, by_part
from tablekin.tokenization.layout import TableLayout
from tablekin.tokenization.tokens import Parts, as_frame


def join_context(
    plan: Plan, codecs: dict[str, TableCodecs], tokens: dict[str, Parts]
) -> dict[str, tuple[TableLayout, Parts]]:
    fitted = by_part(codecs)
    frames = {name: as_frame(part, fitted[name], tokens[part.table][part.label]) for name, part in plan.parts.items()}
    joined = {}
    for table in codecs:
        encoders = {part.label: RowEncoder(part, plan, fitted) for part in plan.parts_of(table)}
        layouts = {label: encoder.layout for label, encoder in encoders.items()}
        joined[table] = (
            TableLayout(table=table, vocabulary=table_vocabulary(list(encoders.values())), parts=layouts),
            {label: _examples(encoder, View.whole(frames, encoder.part.name)) for label, encoder in encoders.items()},
        )
    return joined


def _examples(encoder: RowEncoder, view: View) -> pa.Table:
    fields = [field for step in encoder.steps.values() for field in step.encode(view)]
    counts = counted(view[SUBJECT], encoder.part.min_subjects)
    matrices: dict[str, list[np.ndarray]] = {
        "codes": [field.codes.astype(np.int16) for field in fields],
        "learn": [(field.learn * counts).astype(np.int8) for field in fields],
        "references": [field.references.astype(np.int16) for field in fields],
        "context": [encoder.context(view)],
        "parents": [encoder.describe(each.step, view.follow(each.step.column)) for each in encoder.pointers],
        "rivals": [each.rivals(view).astype(np.int32) for each in encoder.pointers],
    }
    columns = {"place": pa.array(view[PLACE].astype(np.int32)), "held_out": pa.array(view[HELD_OUT].astype(np.int8))}
    for name, blocks in matrices.items():
        if blocks and (matrix := np.column_stack(blocks)).shape[1]:
            columns[name] = pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
    return pa.table(columns)

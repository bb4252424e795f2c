"""Training examples: each row's codes joined with its context, as matrices that batches are sliced from."""

import itertools
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from tablekin.planning.features.public_labels import is_label, is_public_series
from tablekin.planning.plan import Plan
from tablekin.planning.validation.coverage import Coverage, ValidationBins
from tablekin.planning.weighting.settings import Weighting
from tablekin.seeds import generator
from tablekin.tables import chunks
from tablekin.tables.frames import HELD_OUT, PLACE, POSITION, SUBJECT, Frame, View
from tablekin.tables.subsample import subsample
from tablekin.tokenization.encoder import RowEncoder, table_vocabulary
from tablekin.tokenization.fields import DrawFields
from tablekin.tokenization.fitting import TableCodecs, by_part, by_table
from tablekin.tokenization.layout import Layout, TableLayout
from tablekin.tokenization.priors import as_bytes
from tablekin.tokenization.tokens import Parts, as_frame
from tablekin.tokenization.weighting import training_weights

MIN_DISTILLED_SUBJECTS = 50  # half of fewer teach too little
# With many subjects or rows, and enough for each label, teachers cost much and hide little more than averaging does.
MANY_SUBJECTS, MANY_ROWS, ROWS_PER_LABEL = 5000, 20_000, 50
MANY_CELLS = 100_000  # with fewer, the network has room to learn a narrow table by heart


def join_context(
    plan: Plan,
    codecs: dict[str, TableCodecs],
    tokens: dict[str, Parts],
    weights: Mapping[str, Weighting] | None = None,
    coverage: Mapping[str, Coverage] | None = None,
) -> dict[str, tuple[TableLayout, Parts]]:
    fitted, weights, coverage = by_part(by_table(codecs)), weights or {}, coverage or {}
    frames = {
        name: as_frame(part, fitted[name], tokens[part.source_table][part.label]) for name, part in plan.parts.items()
    }
    joined = {}
    for table in tokens:
        encoders = [RowEncoder(part, plan, fitted) for part in plan.parts_of(table)]
        layouts, examples = {}, {}
        for encoder in encoders:
            name, label = encoder.part.name, encoder.part.label
            layouts[label], examples[label] = _examples(encoder, frames, weights.get(name), coverage.get(name))
        joined[table] = TableLayout(table=table, vocabulary=table_vocabulary(encoders), parts=layouts), examples
    return joined


def _examples(
    encoder: RowEncoder, frames: dict[str, Frame], weighting: Weighting | None, coverage: Coverage | None
) -> tuple[Layout, pa.Table]:
    part, frame = encoder.part, frames[encoder.part.name]
    counts, summaries = part.statistics(frame.numbers).counted_rows, encoder.summaries(frames)
    weights, weighted_from = training_weights(weighting, encoder, frames) if weighting else (None, None)
    bins = ValidationBins(coverage, part, subsample(frames, part.name)) if coverage else None
    subjects = _subjects(encoder, frame)
    is_protected = _is_protected(encoder)
    is_distilled = is_protected and _needs_teachers(encoder, subjects)
    shards, examples = _shards(frame), chunks.Spool()
    for start, stop in itertools.pairwise([*shards, len(frame)]):
        for span in chunks.spans(stop - start, len(encoder.layout.fields)):
            view = View(frames, part.name, np.arange(start + span.start, start + span.stop))
            columns = _matrices(encoder, view, counts[view.rows], summaries)
            columns |= {"place": view[PLACE].astype(np.int32), "held_out": view[HELD_OUT].astype(np.int8)}
            columns["subject"] = subjects[view.rows]
            columns |= {} if weights is None else {"weight": weights[view.rows]}
            examples.add(pa.table(columns | ({"bin": bins.of(view).astype(np.int8)} if bins else {})))
        chunks.release()
    names = bins.names(_label_texts(encoder, bins.column)) if bins else ()
    more = {"shards": shards, "bins": tuple(names), "weighted_from": weighted_from, "is_distilled": is_distilled}
    more["subjects"] = _effective_number(subjects) if is_protected else None
    return encoder.layout.model_copy(update=more), examples.table()


def _subjects(encoder: RowEncoder, frame: Frame) -> np.ndarray:
    """Each row's subject, numbered from 0 in a random order."""
    numbers = np.unique(frame.numbers[SUBJECT], return_inverse=True)[1]
    return generator(0, encoder.part.name, "folds").permutation(numbers.max(initial=-1) + 1).astype(np.int32)[numbers]


def _is_protected(encoder: RowEncoder) -> bool:
    part = encoder.part
    is_public = is_label(part) or is_public_series(part, encoder.plan.parts)
    return encoder.plan.database_schema.tables[part.table].protect and not is_public


def _effective_number(subjects: np.ndarray) -> int:
    """Kish's, so that many subjects of one row each do not seem to hide a few with most of the rows."""
    return round(len(subjects) ** 2 / max(np.square(np.bincount(subjects), dtype=float).sum(), 1))


def _needs_teachers(encoder: RowEncoder, subjects: np.ndarray) -> bool:
    labels = max((each.size for each in encoder.layout.fields if not each.ordered), default=0)
    rows, count = len(subjects), int(subjects.max(initial=-1)) + 1
    needed = max(ROWS_PER_LABEL * labels, MANY_CELLS // max(len(encoder.steps), 1))
    is_large = (count >= MANY_SUBJECTS or rows >= MANY_ROWS) and rows >= needed
    return not is_large and count >= MIN_DISTILLED_SUBJECTS and encoder.part.engine == "rows"


def _shards(frame: Frame) -> tuple[int, ...]:
    """The first rows of about equal shards, each moved back to the start of its family."""
    cuts = np.linspace(0, len(frame), -(-len(frame) // chunks.piece_rows(1)), endpoint=False, dtype=int)
    return tuple(np.unique([0, *(cuts - frame.numbers[POSITION][cuts].astype(int))]).tolist())


def _matrices(encoder: RowEncoder, view: View, counts: np.ndarray, summaries: dict) -> dict[str, pa.Array]:
    fields = [field for step in encoder.steps.values() for field in step.encode(view)]
    draws = [step for step in encoder.steps.values() if isinstance(step, DrawFields)]
    blocks: dict[str, list[np.ndarray]] = {
        "codes": [field.codes.astype(np.int16) for field in fields],
        "learn": [(field.learn * counts).astype(np.int8) for field in fields],
        "references": [field.references.astype(np.int16) for field in fields],
        "recalled": [step.recalled(view) for step in draws],
        "priors": [as_bytes(logits, fields[at].codes) for step in draws for at, logits in step.priors(view).items()],
        "context": [encoder.context(view, summaries)],
        "parents": [encoder.describe(each.step, view.follow(each.step.column)) for each in encoder.pointers],
        "rivals": [each.rivals(view) for each in encoder.pointers],
    }
    matrices = {name: np.column_stack(each) for name, each in blocks.items() if each}
    return {
        name: pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
        for name, matrix in matrices.items()
        if matrix.shape[1]
    }


def _label_texts(encoder: RowEncoder, column: str) -> dict[float, str]:
    holder, name = encoder.part.columns[column].origin
    labels = encoder.codecs[holder].labels.get(name)
    return dict(zip(labels.numbers, labels.texts, strict=True)) if labels else {}

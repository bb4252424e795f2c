"""Real rows with gaps: draws only what the given tables need, and none of their descendants."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa

from tablekin.columns.codecs import Category
from tablekin.errors import TablekinError
from tablekin.kinds import Kind
from tablekin.planning.plan import Plan
from tablekin.sampling.conditional.guides import code_values
from tablekin.sampling.conditional.impute_rows import CHANCES, Question
from tablekin.sampling.conditional.seed_frames import GIVEN_ROW
from tablekin.sampling.database import Start
from tablekin.tables.keys import Database

logger = logging.getLogger(__name__)


def complete(start: Start) -> Database:
    """The tables that the user gave."""
    draft = start.draft(lambda _: _needed(start.order.plan, set(start.placed)), start.steers())
    for warning in draft.warnings:
        logger.warning("%s", warning)
    return start.tables(draft, start.given.extras)


def class_chances(start: Start, table: str, column: str) -> tuple[pa.Array, np.ndarray]:
    """The column's classes, and [rows, classes] their chances in each given row."""
    part = start.order.plan.parts[table]
    codec = start.order.read.values.fitted[table].codecs.get(column)
    values, is_single = code_values(codec) if codec and part.columns[column].kind != Kind.ID else (np.empty(0), None)
    possible = codec.digits[0].possible[:-1] if codec else None
    classes = np.empty(0)
    if isinstance(codec, Category) and len(codec.kept) < len(values):
        classes = np.array(codec.kept)
    elif codec and codec.kind == "number" and is_single is not None and is_single.all():
        classes = values[:-1][possible]
    if not len(classes):
        raise TablekinError(
            f"Column {column!r} of table {table!r} has no classes that the model draws. Choose a category, a boolean "
            "or a number with few values, which is no key and varies within an entity."
        )
    steers = start.steers()
    steers[table] = replace(steers[table], question=Question(column, classes))
    frame = start.draft(lambda _: _needed(start.order.plan, set(start.placed)), steers).frames[table]
    return start.order.read(classes, part, column), frame.codes[CHANCES][np.argsort(frame.numbers[GIVEN_ROW])]


def _needed(plan: Plan, names: set[str]) -> list[str]:
    while more := {parent for name in names for parent in _parents(plan, name)} - names:
        names = names | more
    return [name for name, part in plan.parts.items() if name in names and not part.copied]


def _parents(plan: Plan, name: str) -> list[str]:
    return [link.parent for link in plan.parts[name].links if link.role != "anchor"]

"""Fills the gaps of given tables, or gives class probabilities. It draws their ancestors, and no descendants."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa

from tablekin.columns.codecs import Category
from tablekin.errors import TablekinError
from tablekin.kinds import Kind
from tablekin.language import LanguageModel
from tablekin.planning.plan import Plan
from tablekin.sampling.conditional.given_frames import GIVEN_ROW
from tablekin.sampling.conditional.guides import ClassQuery, code_values
from tablekin.sampling.conditional.impute_rows import CHANCES
from tablekin.sampling.database import DatabaseSampler
from tablekin.sampling.output.inverse import restore
from tablekin.sampling.output.texts import write_texts
from tablekin.sampling.request import Request
from tablekin.sampling.state import Networks
from tablekin.tables.keys import Database

logger = logging.getLogger(__name__)


def complete(request: Request, networks: Networks, language: LanguageModel | None = None) -> Database:
    """The given tables with their gaps filled, in the source's types."""
    sampler = DatabaseSampler(request, networks)
    tables = [each for name in request.given.extras for each in (name, *request.plan.unfolded_from(name))]
    needed = _needed(request.plan, {*sampler.observed, *tables})
    state = sampler.draw(lambda _: needed, sampler.conditionings())
    for warning in state.warnings:
        logger.warning("%s", warning)
    sampled, texts = sampler.tables(state, tables), None
    if language:  # a text may mention its row's ancestors
        sampled = sampler.tables(state, [name for name in needed if not request.plan.parts[name].entity])
        texts = write_texts(sampled, language, sampler.request.read, request.copied, request.settings.device, tables)
    return {
        name: restore(name, sampled, request.plan, request.codecs, request.copied, request.seed, texts)
        for name in request.given.extras
    }


def class_chances(request: Request, networks: Networks, table: str, column: str) -> tuple[pa.Array, np.ndarray]:
    """The classes of a column that the given rows lack, and [rows, classes] their probabilities."""
    sampler = DatabaseSampler(request, networks)
    part = sampler.request.plan.parts[table]
    codec = sampler.request.codecs[table].codecs.get(column)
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
    conditionings = sampler.conditionings()
    conditionings[table] = replace(conditionings[table], query=ClassQuery(column, classes))
    frame = sampler.draw(lambda _: _needed(request.plan, set(sampler.observed)), conditionings).frames[table]
    return sampler.request.read(classes, part, column), frame.codes[CHANCES][np.argsort(frame.numbers[GIVEN_ROW])]


def _needed(plan: Plan, names: set[str]) -> list[str]:
    while more := {parent for name in names for parent in _parents(plan, name)} - names:
        names = names | more
    return [name for name, part in plan.parts.items() if name in names and not part.copied]


def _parents(plan: Plan, name: str) -> list[str]:
    return [link.parent for link in plan.parts[name].links if link.role != "anchor"]

"""The Arrow schema that a model keeps. Some types list their labels, and rare ones must not travel that way."""

import logging
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.kinds import Kind
from tablekin.planning.plan import Part
from tablekin.storage.dataframes import is_ranked, without_ranks
from tablekin.storage.sql.definition import DEFINITION, Definition
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.numbers import NumberStyle
from tablekin.storage.value_formats.spelling import Spelling
from tablekin.storage.value_formats.texts import MISSING, is_text, matches
from tablekin.tables.float_encoding import as_text, from_text
from tablekin.tables.frames import SUBJECT
from tablekin.tables.keys import plain

logger = logging.getLogger(__name__)


def public_schema(part: Part, table: pa.Table, subjects: np.ndarray) -> pa.Schema:
    definition = field_metadata.load(table.schema, DEFINITION, Definition)
    for column in definition.columns if definition else ():
        if column.choices and column.name in part.columns and _secret(part, table, column.name, subjects).any():
            logger.warning(
                "Column %r of table %r is an enum with rare labels. Its type is part of the schema, so the model and "
                "a database made from it list them. To hide them, read the column as text.",
                column.name,
                part.table,
            )
    fields = [
        without_ranks(table.select([field.name]), _secret(part, table, field.name, subjects))
        if is_ranked(field)
        else field
        for field in table.schema
    ]
    return pa.schema([_with_public_spelling(part, field, table, subjects) for field in fields], table.schema.metadata)


def _with_public_spelling(part: Part, field: pa.Field, table: pa.Table, subjects: np.ndarray) -> pa.Field:
    """Without the markers, such as `>200`, and the user's own word for missing, unless enough subjects hold them."""
    if not (spelling := field_metadata.load(field, field_metadata.SPELLING, Spelling)):
        return field
    values, style, missing = table[field.name], spelling.style, spelling.missing

    def is_common(rows: pa.ChunkedArray) -> bool:
        return part.statistics({SUBJECT: subjects[rows.fill_null(False).to_numpy()]}).has_enough_subjects()

    if isinstance(style, NumberStyle) and style.markers:
        numbers = values.cast(pa.float64(), safe=False)
        markers = tuple((text, number) for text, number in style.markers if is_common(pc.equal(numbers, number)))
        style = style.model_copy(update={"markers": markers})
    if missing and is_text(spelling.field.type) and not matches(pa.array([missing]), MISSING)[0]:
        missing = missing if is_common(values.is_null()) else ""
    public = spelling.model_copy(update={"style": style, "missing": missing})
    return field_metadata.put(field, field_metadata.SPELLING, public)


def rankings(part: Part, table: pa.Table, subjects: np.ndarray) -> dict[str, list[str]]:
    """The common labels of each ordered dictionary, in order. Arrow keeps that with the values and not in the type."""
    found = {}
    for field in table.schema:
        if pa.types.is_dictionary(field.type) and field.type.ordered and len(table):
            column = table[field.name].unify_dictionaries().combine_chunks()
            ranks = column.indices.filter(~_secret(part, table, field.name, subjects)).drop_null().unique().sort()
            found[field.name] = as_text(column.dictionary.take(ranks))
    return found


def in_order(column: pa.DictionaryArray, ranking: Sequence[str]) -> pa.DictionaryArray:
    """The same values, with the ranking's labels first among the categories."""
    labels = pc.unique(pa.concat_arrays([from_text(list(ranking), column.type.value_type), column.dictionary]))
    indices = pc.index_in(column.dictionary, labels).take(column.indices).cast(column.type.index_type)
    return pa.DictionaryArray.from_arrays(indices, labels, ordered=True)


def _secret(part: Part, table: pa.Table, name: str, subjects: np.ndarray) -> np.ndarray:
    """The rows whose value a model may not hold."""
    values = plain(table[name])
    known = values.is_valid().to_numpy()
    if part.copied:
        return known & (part.columns[name].kind == Kind.PII)
    if not part.columns[name].kind.is_learned:
        return known
    labels = pc.index_in(values, distinct := pc.unique(values)).to_numpy()
    return known & ~part.statistics({SUBJECT: subjects}, labels).is_common(len(distinct))[labels]

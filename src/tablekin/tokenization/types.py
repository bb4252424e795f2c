"""The Arrow schema that a model keeps. Some types list their labels, and rare ones must not travel that way."""

import logging
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.planning.plan import Part
from tablekin.storage.dataframes import is_ranked, without_ranks
from tablekin.storage.sql.definition import DEFINITION, Definition
from tablekin.storage.value_formats import field_metadata
from tablekin.tables.float_encoding import as_text, from_text
from tablekin.tables.frames import SUBJECT
from tablekin.tables.keys import plain

logger = logging.getLogger(__name__)


def public_schema(part: Part, table: pa.Table, subjects: np.ndarray) -> pa.Schema:
    if part.copied:
        return table.schema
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
    return pa.schema(fields, table.schema.metadata)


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
    if not part.columns[name].kind.is_learned:
        return known
    labels = pc.index_in(values, distinct := pc.unique(values)).to_numpy()
    return known & ~part.statistics({SUBJECT: subjects}, labels).is_common(len(distinct))[labels]

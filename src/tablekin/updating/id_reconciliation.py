"""Changes the made-up ids of drawn rows, so that none is a new row's by chance and new rows find their old parents.

A few hash joins for each id column.
"""

import logging
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.errors import TablekinError
from tablekin.model_folder import Fitted
from tablekin.planning.plan import Part, links_into
from tablekin.planning.structure.origins import is_made_up
from tablekin.rewriting.nesting import ROW_KEY
from tablekin.seeds import generator
from tablekin.tables.float_encoding import as_text
from tablekin.tables.keys import Database, plain
from tablekin.tokenization.constrained_fakes import ConstrainedFaker
from tablekin.updating.parent_matching import match_parents

logger = logging.getLogger(__name__)

Place = tuple[str, str]  # a table and a column


def reconcile_ids(drawn: Database, new: Database, model: Fitted, seed: int) -> Database:
    """The drawn tables with other ids where they need them. `seed` is the one that they were drawn with."""
    for part in model.plan.parts.values():
        for name, column in part.columns.items():
            is_key = column.unique and name != ROW_KEY  # which is gone before old and new rows meet
            if is_key and column.origin == (part.name, name) and is_made_up(model.plan, column.origin):
                drawn = _reconcile_column(drawn, new, model, part, name, seed)
    return drawn


def _reconcile_column(drawn: Database, new: Database, model: Fitted, part: Part, name: str, seed: int) -> Database:
    places = [
        (table, label)
        for table in drawn
        for label, column in model.plan.parts[table].columns.items()
        if column.origin == (part.name, name)
    ]
    type = plain(drawn[part.table][name][:0]).type
    orphans = [link.orphans for _, link in links_into(model.plan.parts, part.name) if link.orphans]
    placeholders = [text for each in orphans for text in each.placeholders]
    ours, theirs = _distinct(drawn, places, type, placeholders), _distinct(new, places, type, placeholders)
    if len(clashing := ours.filter(pc.is_in(ours, theirs))):
        standin = model.vocabulary[part.table].parts[part.name].standins[name]
        maker = ConstrainedFaker(model.plan, (part.name, name), standin, type, seed)
        unused = _unused(maker, len(ours), pa.concat_arrays([ours, theirs]), len(clashing))
        drawn = _renamed(drawn, places, clashing, unused)
    ours = _distinct(drawn, [(part.table, name)], type)
    unknown = theirs.filter(pc.invert(pc.is_in(theirs, _distinct(new, [(part.table, name)], type))))[: len(ours)]
    if len(unknown):
        logger.warning(
            "The new rows refer to %d old rows of table %r, which are not at hand. Drawn rows with similar families "
            "stand in for them. For the real ones, name the model's --workspace.",
            len(unknown),
            part.table,
        )
        children = [place for place in places if place[0] != part.table]
        chosen = match_parents(unknown, ours, new, drawn, children, model.plan, generator(seed, part.name, name))
        drawn = _renamed(drawn, places, ours.take(chosen), unknown)
    return drawn


def _distinct(tables: Database, places: list[Place], type: pa.DataType, without: Sequence[str] = ()) -> pa.Array:
    columns = [plain(tables[table][name]) for table, name in places]
    if without:
        columns = [each.filter(pc.invert(pc.is_in(each, _among(each, without)))) for each in columns]
    columns = [column.cast(type) for column in columns]
    return pc.unique(pa.chunked_array([chunk for column in columns for chunk in column.chunks], type)).drop_null()


def _among(column: pa.ChunkedArray, texts: Sequence[str]) -> pa.Array:
    """The column's values that are written so."""
    values = pc.unique(column)
    return values.filter(np.isin(as_text(values), texts))


def _unused(maker: ConstrainedFaker, made: int, taken: pa.Array, count: int) -> pa.Array:
    """Ids that the model would have made next."""
    end = int(min(made + len(taken) + count, maker.room))
    further = pc.unique(maker.render(np.arange(made, end))) if end > made else taken[:0]
    free = further.filter(pc.invert(pc.is_in(further, taken)))[:count]
    if len(free) < count:
        raise TablekinError(
            f"Table {maker.part.table!r}, column {maker.column!r}: its type has too few values for the old and the new "
            "rows together. Name the model's --workspace, or fit again."
        )
    return free


def _renamed(tables: Database, places: list[Place], before: pa.Array, after: pa.Array) -> Database:
    tables = dict(tables)
    for table, name in places:
        field, values = tables[table].field(name), plain(tables[table][name]).cast(before.type)
        values = pc.coalesce(pc.take(after, pc.index_in(values, before)), values)
        if pa.types.is_dictionary(field.type):
            values = values.cast(field.type.value_type).dictionary_encode()
        tables[table] = tables[table].set_column(
            tables[table].schema.get_field_index(name), field, values.cast(field.type)
        )
    return tables

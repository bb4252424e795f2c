"""Under a key that is not enforced, an orphan is learned as a row without a parent, and with the kind of its key."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import FakedColumn, StandIn, fit_ids, fit_personal
from tablekin.expressions.ast import call
from tablekin.ingest import subject_rows
from tablekin.ingest.integrity.orphans import OrphanRows, own_columns
from tablekin.kinds import Kind
from tablekin.planning.plan import Draw, Holds, Link, Orphans, Part
from tablekin.schema import ForeignKey, Schema
from tablekin.tables import chunks
from tablekin.tables.float_encoding import from_text
from tablekin.tables.frames import ROW, SUBJECT
from tablekin.tables.keys import Database, first_rows, incomplete, plain
from tablekin.tables.subsample import subsample_rows

ORPHAN = "tablekin:orphan:"
NULL, DANGLING, FIRST_PLACEHOLDER = 0, 1, 2  # the kinds of key in a row without a parent


def kind_column(link: Link) -> str:
    return ORPHAN + link.name.removeprefix("tablekin:")


def describe_orphans(part: Part, key: ForeignKey, schema: Schema, tables: Database, locale: str) -> Orphans | None:
    """A value is kept if enough subjects hold it, and it stands for nobody or is a label."""
    if key.enforced or part.copied:
        return None
    child, column = tables[part.table], own_columns(schema.tables[part.table], key)[-1]
    if not len((found := OrphanRows.find(child, tables[key.parent], key, column)).rows):
        return None
    is_public = not schema.tables[key.parent].synthesize or part.columns[column].kind == Kind.CATEGORICAL
    is_label = is_public and len(key.columns) == 1
    orphans = part.statistics({SUBJECT: subject_rows(schema, tables, part.table)[found.rows]}, found.groups)
    is_common = orphans.is_common(len(found.rows))
    kept = [group for group in (found.common if is_label else found.placeholders) if is_common[group]]
    dangling = found.groups[~np.isin(found.groups, kept)]
    nulls, partial = incomplete(child, [column]).sum(), incomplete(child, key.columns).sum()
    counts = np.r_[nulls, len(dangling) + partial - nulls, np.bincount(found.groups)[kept]]
    ordinary = np.ones(len(child), bool)
    ordinary[found.rows[~found.dangling]] = False
    lost = part.statistics({SUBJECT: dangling})  # each lost parent is a subject
    return Orphans(
        column=column,
        placeholders=[found.common[group] for group in kept],
        shares=(counts / counts.sum()).tolist(),
        family=lost.rows / lost.subjects if lost.rows and lost.has_enough_subjects() else 1,
        standin=_standin(part, child, column, np.flatnonzero(ordinary) if ordinary.any() else found.rows, locale),
    )


def _standin(part: Part, child: pa.Table, column: str, rows: np.ndarray, locale: str) -> StandIn:
    """For ids that look like those in these rows."""
    values = chunks.take_values(child[column], rows[subsample_rows(len(rows))])
    values = values.take(np.flatnonzero(first_rows([values]) == np.arange(len(values))))
    real = part.value_statistics(values, np.arange(len(values)))
    # Under another table's name, or made-up persons would be those of the table's own rows.
    faked = FakedColumn.of(f"{ORPHAN}{part.table}", child.field(column), real, unique=True, locale=locale)
    return fit_personal(faked) if part.columns[column].kind == Kind.PII else fit_ids(faked)


def orphan_kinds(table: pa.Table, orphans: Orphans) -> np.ndarray:
    """The kind that each row's key has if it matches no parent."""
    values = plain(table[orphans.column])
    placeholders = from_text(list(orphans.placeholders), values.type)

    def kinds(span: slice) -> np.ndarray:
        places = pc.index_in(values[span], placeholders).fill_null(DANGLING - FIRST_PLACEHOLDER).to_numpy()
        return np.where(incomplete(table[span], [orphans.column]), NULL, FIRST_PLACEHOLDER + places)

    return chunks.gather(kinds, len(table))


def kind_steps(link: Link | None) -> Iterator[Draw]:
    """Drawn right after the link, so that a guest's row can differ from that of a deleted customer."""
    if not link or not link.orphans or np.count_nonzero(link.orphans.shares) < 2:
        return
    column = kind_column(link)
    if link.role == "deferred":  # whether there will be a parent is not known yet
        yield Draw(column=column)
        return
    is_known = Holds(condition=call("or", call("known", link.name), call("known", column)))
    yield Draw(column=column, given=call("+", ROW, None), when=call("known", link.name), constraints=[is_known])

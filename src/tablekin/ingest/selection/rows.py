"""The rows that filters and fractions leave, of the source and of a holdout alike."""

import logging

import numpy as np

from tablekin.errors import TablekinError, located
from tablekin.expressions import parse_condition
from tablekin.expressions.values import TableRows, evaluate
from tablekin.ingest.selection.deriving import with_derived
from tablekin.ingest.selection.dropping import needed_columns, without
from tablekin.ingest.selection.fractions import fraction_masks, with_fraction
from tablekin.ingest.selection.propagation import all_edges, kept_rows, propagate_down
from tablekin.ingest.selection.user_sql import mentions, reading_sql
from tablekin.ingest.settings import IngestSettings
from tablekin.ingest.subjects import with_hashed_keys, without_hashed_keys
from tablekin.schema import Schema
from tablekin.storage import value_formats
from tablekin.storage.read_settings import ReadSettings
from tablekin.tables.keys import Database, Masks

logger = logging.getLogger(__name__)


def select_rows(tables: Database, schema: Schema, what: str = "Table") -> tuple[Database, Masks]:
    """Also gives the masks that were applied, if any."""
    if not any(table.where or table.fraction for table in schema.tables.values()):
        return tables, {}
    edges = all_edges(schema, tables)
    kept = fraction_masks(schema, tables, edges)
    readable = with_derived(tables, schema) if _filters_on_derived(schema) else tables
    for name, table in schema.tables.items():
        for condition in table.where:
            kept[name] = kept[name] & _meeting(condition, name, schema, readable)
    kept = propagate_down(kept, edges)
    _report(kept, schema, what)
    return kept_rows(tables, kept, edges), kept


def finish_columns(tables: Database, schema: Schema, like: Database | None = None) -> Database:
    """With the derived columns, and without the dropped ones. Those that are subject keys stay as hashes."""
    derived = with_hashed_keys(schema, with_derived(tables, schema, like))
    return {name: without(table, schema.tables[name].drop) for name, table in derived.items()}


def select_holdout(
    raw: Database, real: Database, schema: Schema, settings: IngestSettings, read: ReadSettings
) -> Database:
    """A holdout, typed as the real tables were, and with the same filters and columns."""
    tables = {}
    for name, about in schema.tables.items():
        if name not in raw:
            raise TablekinError(f"The holdout lacks table {name!r}. Give it all of the real data's tables.")
        table = without(needed_columns(name, without_hashed_keys(raw[name]), schema.tables), list(about.derive))
        # One that lacks columns would be far from everything, and so make any synthetic data look memorised.
        if missing := [column for column in about.columns if column not in (*table.column_names, *about.derive)]:
            raise TablekinError(f"Table {name!r} of the holdout lacks column {missing[0]!r}. Give it the real columns.")
        tables[name] = value_formats.parse_like(name, table, real[name].schema, read)
        if dropped := [column for column in about.drop if column in table.column_names]:
            typed = value_formats.parse(name, tables[name], about.dropped_kinds, read)
            for column in dropped:
                tables[name] = without(tables[name], [column]).append_column(column, typed[column])
    if not settings.holdout_fraction:
        whole = {name: table.model_copy(update={"fraction": None}) for name, table in schema.tables.items()}
        schema = Schema(tables=whole)
    schema = with_fraction(schema, real, settings.holdout_fraction)
    with located("The holdout"):
        return finish_columns(select_rows(tables, schema, "Holdout table")[0], schema, like=real)


def _filters_on_derived(schema: Schema) -> bool:
    derived = {column.casefold() for table in schema.tables.values() for column in table.derive}
    return any(name in derived for each in schema.tables.values() for sql in each.where for _, name in mentions(sql))


def _meeting(condition: str, name: str, schema: Schema, tables: Database) -> np.ndarray:
    """As in SQL, a row for which the condition is unknown does not meet it."""
    with reading_sql(f"Table {name!r}, where"):
        expression = parse_condition(condition, name, schema, tables, exact_times=True)
        return evaluate(expression, TableRows(name, tables), lambda view: expression.term(view) == 1)


def _report(kept: Masks, schema: Schema, what: str) -> None:
    emptied = [name for name, mask in kept.items() if len(mask) and not mask.any()]
    for name in emptied:
        if schema.tables[name].where or schema.tables[name].fraction:
            raise TablekinError(
                f"The selection leaves none of the {len(kept[name]):,} rows of table {name!r}. Widen `where` or "
                "`fraction` here or above, or leave the table out with --exclude."
            )
    for name, mask in kept.items():
        if not mask.all():
            level = logging.WARNING if name in emptied else logging.INFO
            logger.log(level, "%s %r: %s of %s rows are selected.", what, name, f"{mask.sum():,}", f"{len(mask):,}")

"""Moves all drawn dates by the same number of weeks, so that weekdays, hours and every distance stay."""

import json
import logging
from collections.abc import Iterator, Mapping
from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.ingest.detection.names import Name, vocabulary
from tablekin.kinds import Kind
from tablekin.planning.plan import Plan
from tablekin.rewriting.stored import as_type
from tablekin.sampling.output.conventions import replaced
from tablekin.sampling.output.inverse import Sampled
from tablekin.sampling.output.values import ValueReader
from tablekin.tables import chunks
from tablekin.tables.dates import DAY
from tablekin.tables.float_encoding import FloatEncoding
from tablekin.tables.keys import Database, plain_type

logger = logging.getLogger(__name__)

MOVES = b"tablekin:moves"  # in a sampled table's metadata: by column, how many of which unit it has moved
WEEK = 7 * DAY
MEAN_LENGTHS = {"Y": 365.2425 * DAY, "M": 365.2425 * DAY / 12}
# A date outside these stands for "always" or "never", and stays.
FIRST, LAST = (float(np.datetime64(year, "s").astype(np.int64)) for year in ("1800", "2200"))
AHEAD = vocabulary("""
    expire expires expiry expiration due deadline until valid next scheduled planned expected estimated end ends to
    renew renewal required maturity target
""")


def check_dates(read: ValueReader) -> None:
    if not any(_date_columns(read)):
        raise TablekinError("--until moves dates, and no synthesized table has any. Leave it out.")


def moved(tables: Database, read: ValueReader, until: date) -> Database:
    """The latest activity then lies in the week up to the end of that day. Deadlines and the like may lie after it."""
    ends = {(name, column): _latest(tables[name][column]) for name, column in _date_columns(read)}
    ends = {place: end for place, end in ends.items() if end > FIRST}
    past = [end for (_, column), end in ends.items() if not Name.of_columns([column])[0].has(AHEAD)]
    if not ends:
        logger.warning("--until has no effect, as no date was drawn.")
        return tables
    limit = np.datetime64(until, "s").astype(np.int64) + DAY
    shift, tables = (np.ceil((limit - max(past or ends.values())) / WEEK) - 1) * WEEK, dict(tables)
    units = _units(tables, read, list(ends))
    for name, column in ends:
        unit, table = units[read.plan.parts[name].columns[column].origin], tables[name]
        steps = int(shift // MEAN_LENGTHS[unit] if unit else shift)
        table = replaced(table, column, chunks.transform(partial(_move, steps, unit), table[column]))
        tables[name] = table.replace_schema_metadata({MOVES: json.dumps(_moves(table) | {column: (steps, unit)})})
    return tables


def moved_back(plan: Plan, sampled: Mapping[str, Sampled], tables: Database) -> Database:
    """The restored tables, in their rewritten form, with the dates that were drawn. Those compare with real ones."""
    groups = (each if isinstance(each, dict) else {source: each} for source, each in sampled.items())
    tables = dict(tables)
    for name, drawn in (item for group in groups for item in group.items()):
        for column, (steps, unit) in _moves(drawn).items():
            table, numbering = tables[name], plan.parts[name].columns[column].numbering
            values = chunks.transform(partial(_move_values, numbering, -steps, unit), table[column])
            tables[name] = table.set_column(table.column_names.index(column), table.field(column), values)
    return tables


def _moves(table: pa.Table) -> dict[str, tuple[int, str]]:
    return dict(json.loads((table.schema.metadata or {}).get(MOVES, "{}")))


def _move_values(numbering: FloatEncoding, steps: int, unit: str, piece: pa.ChunkedArray) -> pa.Array:
    numbers = _move(steps, unit, pa.chunked_array([numbering.numbers(piece)])).to_numpy()
    return as_type(numbering.values(numbers, plain_type(piece.type)), piece.type)


def _date_columns(read: ValueReader) -> Iterator[tuple[str, str]]:
    """Not those that refer to a copied calendar."""
    for name, codecs in read.codecs.items():
        for column, about in read.plan.parts[name].columns.items():
            type = plain_type(codecs.arrow_schema.field(column).type)
            is_date = about.kind == Kind.DATETIME and (pa.types.is_date(type) or pa.types.is_timestamp(type))
            if is_date and not read.plan.parts[name].copied and not read.plan.parts[about.origin[0]].copied:
                yield name, column


def _pieces(column: pa.ChunkedArray) -> Iterator[np.ndarray]:
    for span in chunks.spans(len(column)):
        values = column[span].to_numpy()
        yield values[(values > FIRST) & (values < LAST)]


def _latest(column: pa.ChunkedArray) -> float:
    return max(piece.max(initial=FIRST) for piece in _pieces(column))


def _units(tables: Database, read: ValueReader, columns: list[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Dates that all begin a month, or a year, move by whole ones. The columns of a key move alike."""
    units: dict[tuple[str, str], list[str]] = {}
    for name, column in columns:
        left = units.setdefault(read.plan.parts[name].columns[column].origin, ["Y", "M"])
        for piece in _pieces(tables[name][column]):
            moments = piece.astype("datetime64[s]")
            left[:] = [unit for unit in left if (moments.astype(f"datetime64[{unit}]") == moments).all()]
    return {origin: next(iter(left), "") for origin, left in units.items()}


def _move(steps: int, unit: str, piece: pa.ChunkedArray) -> pa.Array:
    """By years, months, or without a unit by seconds."""
    values = piece.to_numpy()
    is_real = (values > FIRST) & (values < LAST)
    if not unit:
        return pa.array(values + steps * is_real)
    starts = np.where(is_real, values, 0).astype("datetime64[s]").astype(f"datetime64[{unit}]") + steps
    return pa.array(np.where(is_real, starts.astype("datetime64[s]").astype(np.int64), values))

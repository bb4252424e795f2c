"""Evaluates an expression on the values of real or synthetic tables."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.expressions.expression import Aggregate, Expression, Figure, Input, Source, Text, sources
from tablekin.expressions.text import evaluate_text
from tablekin.kinds import Kind
from tablekin.tables import chunks
from tablekin.tables.float_encoding import FloatEncoding
from tablekin.tables.frames import View
from tablekin.tables.keys import Database, follow, parent_rows, plain, positions

EXTREMES = {"min": np.minimum, "max": np.maximum}


def evaluate(expression: Expression, table: str, tables: Database) -> np.ndarray:
    """One number for each row: 1 for true, 0 for false and NaN for missing."""
    return over_rows(expression, table, tables, expression.term)


def over_rows(expression: Expression, table: str, tables: Database, term: Callable[[View], np.ndarray]) -> np.ndarray:
    """Any row-by-row function of the expression's inputs, in bounded memory."""
    rows = len(tables[table])
    inputs = {
        name: _aggregate(each, table, tables)
        if isinstance(each, Aggregate)
        else _numbers(each, lambda source: read(source, table, tables), rows)
        for name, each in expression.inputs.items()
    }
    return chunks.gather(
        lambda span: term(_view({name: each[span] for name, each in inputs.items()}, span.stop - span.start)), rows
    )


def evaluate_on(expression: Expression, columns: Mapping[Source, pa.Array | pa.ChunkedArray]) -> np.ndarray:
    """As `evaluate`, for given values of the columns that the expression reads."""
    table = pa.table(list(columns.values()), list(map(str, range(len(columns)))))
    named = dict(zip(columns, map(plain, table.columns), strict=True))
    inputs = {name: _numbers(each, named.__getitem__, len(table)) for name, each in expression.inputs.items()}
    return expression.term(_view(inputs, len(table)))


def read(source: Source, table: str, tables: Database) -> pa.ChunkedArray:
    """The column's value for each row of the table."""
    rows = None
    for key in source.path:
        onward = parent_rows(tables[table], tables[key.parent], key)
        rows, table = onward if rows is None else follow(rows, onward), key.parent
    column = plain(tables[table][source.column])
    if rows is None:
        return column
    whole = column.combine_chunks()
    return chunks.spool_column(whole.take(pa.array(rows[at], mask=rows[at] < 0)) for at in chunks.spans(len(rows)))


def as_numbers(column: pa.ChunkedArray) -> np.ndarray:
    numbering = FloatEncoding.fit(column, Kind.NUMERICAL)
    numbers = numbering.numbers(column)
    return numbers + float(numbering.origin) if numbering.origin else numbers


def texts(text: Text, columns: Mapping[Source, pa.ChunkedArray], span: slice, type: pa.DataType) -> pa.ChunkedArray:
    """A function of text on a stretch of its columns."""
    try:
        result = evaluate_text(text, lambda source: columns[source][span]).cast(type)
    except pa.ArrowException as error:
        # Arrow's message may quote a value.
        fault = "Its regular expression is invalid" if "regular expression" in str(error) else "It needs plain text"
        raise TablekinError(f"{fault} for `{text.function}`.") from None
    return pa.chunked_array([pa.repeat(result, span.stop - span.start)]) if isinstance(result, pa.Scalar) else result


def _view(inputs: Mapping[str, np.ndarray], rows: int) -> View:
    return View({}, "", chunks.gather(positions, rows), inputs)


def _numbers(value: Input, read: Callable[[Source], pa.ChunkedArray], rows: int) -> np.ndarray:
    if isinstance(value, Source):
        return as_numbers(read(value))
    assert isinstance(value, Text)
    columns = {source: read(source) for source in sources(value)}
    return chunks.gather(lambda span: texts(value, columns, span, pa.float64()).to_numpy(), rows)


def _aggregate(aggregate: Aggregate, table: str, tables: Database) -> np.ndarray:
    parents = parent_rows(tables[aggregate.child], tables[table], aggregate.key)
    return aggregated(aggregate.function, evaluate(aggregate.of, aggregate.child, tables), parents, len(tables[table]))


def aggregated(function: Figure, values: np.ndarray, parents: np.ndarray, size: int) -> np.ndarray:
    """For each of `size` parents, SQL's figure of its children's values."""
    step, merge = (function, EXTREMES[function]) if function in EXTREMES else ("sum", np.add)
    counts, figures = np.zeros(size + 1), np.zeros(size + 1)  # the last is for orphans
    for span in chunks.spans(len(parents)):
        found = pd.Series(values[span]).dropna()
        found = found.groupby(parents[span][found.index]).agg(["count", step])
        rows, figure = found.index.to_numpy(np.int64), found[step].to_numpy()
        figures[rows] = np.where(counts[rows] > 0, merge(figures[rows], figure), figure)
        counts[rows] += found["count"].to_numpy()
    if function == "count":
        return chunks.spill_to_disk(counts[:-1])
    figures[counts == 0] = np.nan
    return chunks.spill_to_disk((figures / np.maximum(counts, 1) if function == "avg" else figures)[:-1])

"""Evaluates an expression on the values of real or synthetic tables."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.expressions.expression import Aggregate, Expression, Input, Source, Text
from tablekin.expressions.text import evaluate_text
from tablekin.frames import View
from tablekin.keys import Database, follow, parent_rows, plain
from tablekin.numbering import Numbering


def evaluate(expression: Expression, table: str, tables: Database) -> np.ndarray:
    """One number for each row: 1 for true, 0 for false and NaN for missing."""
    return expression.term(input_view(expression, table, tables))


def evaluate_on(expression: Expression, columns: Mapping[Source, pa.Array | pa.ChunkedArray]) -> np.ndarray:
    """The same for given values of the columns that it reads."""
    table = pa.table(list(columns.values()), list(map(str, range(len(columns)))))
    named = dict(zip(columns, map(plain, table.columns), strict=True))
    inputs = {name: _numbers(each, named.__getitem__, len(table)) for name, each in expression.inputs.items()}
    return expression.term(_view(inputs, len(table)))


def input_view(expression: Expression, table: str, tables: Database) -> View:
    """The inputs' values, on which the expression's term or a variant of it can be called."""
    rows = len(tables[table])
    inputs = {
        name: _aggregate(each, table, tables)
        if isinstance(each, Aggregate)
        else _numbers(each, lambda source: read(source, table, tables), rows)
        for name, each in expression.inputs.items()
    }
    return _view(inputs, rows)


def read(source: Source, table: str, tables: Database) -> pa.ChunkedArray:
    """The column's value for each row of the table."""
    rows = np.arange(len(tables[table]))
    for key in source.path:
        rows, table = follow(rows, parent_rows(tables[table], tables[key.parent], key)), key.parent
    column = plain(tables[table][source.column])
    return column.take(pa.array(rows, mask=rows < 0)) if source.path else column


def as_numbers(column: pa.ChunkedArray) -> np.ndarray:
    numbering = Numbering.fit(column, "numerical")
    return numbering.numbers(column) + float(numbering.origin)


def _view(inputs: dict[str, np.ndarray], rows: int) -> View:
    return View({}, "", np.arange(rows), inputs)


def _numbers(value: Input, read: Callable[[Source], pa.ChunkedArray], rows: int) -> np.ndarray:
    if isinstance(value, Source):
        return as_numbers(read(value))
    assert isinstance(value, Text)
    try:
        result = evaluate_text(value, read).cast(pa.float64())
    except pa.ArrowException as error:
        # Arrow's message may quote a value.
        fault = "Its regular expression is invalid" if "regular expression" in str(error) else "It needs plain text"
        raise TablekinError(f"{fault} for `{value.function}`.") from None
    return (pa.repeat(result, rows) if isinstance(result, pa.Scalar) else result).to_numpy(zero_copy_only=False)


def _aggregate(aggregate: Aggregate, table: str, tables: Database) -> np.ndarray:
    parents = parent_rows(tables[aggregate.child], tables[table], aggregate.key)
    groups = pd.Series(evaluate(aggregate.of, aggregate.child, tables)).groupby(parents)
    figures = groups.sum(min_count=1) if aggregate.function == "sum" else groups.agg(_PANDAS[aggregate.function])
    childless = 0 if aggregate.function == "count" else np.nan
    return figures.reindex(range(len(tables[table])), fill_value=childless).to_numpy(float)


_PANDAS = {"count": "count", "min": "min", "max": "max", "avg": "mean"}

"""Evaluates an expression, whatever holds the rows: a `Resolver` finds the inputs, and the term does the rest.

It takes one join for each foreign key that is followed and one pass over the rows, a piece at a time.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.expressions.expression import Aggregate, ColumnRef, Expression, Figure, Input, Text
from tablekin.expressions.text import evaluate_text
from tablekin.kinds import Kind
from tablekin.storage.value_formats.spelling import tagged_style
from tablekin.storage.value_formats.tags import untagged
from tablekin.tables import chunks
from tablekin.tables.float_encoding import FloatEncoding
from tablekin.tables.frames import View
from tablekin.tables.keys import Database, follow, parent_rows, plain, positions

EXTREMES = {"min": np.minimum, "max": np.maximum}


class Resolver(Protocol):
    """Some rows, and the way to the values that an expression's inputs stand for in them."""

    def __len__(self) -> int: ...

    def column(self, ref: ColumnRef) -> pa.ChunkedArray: ...

    def aggregate(self, aggregate: Aggregate) -> np.ndarray: ...


@dataclass(frozen=True)
class TableRows:
    """A resolver for all rows of one of a database's Arrow tables."""

    table: str
    tables: Database

    def __len__(self) -> int:
        return len(self.tables[self.table])

    def column(self, ref: ColumnRef) -> pa.ChunkedArray:
        rows, table = None, self.tables[self.table]
        for key in ref.path:
            onward = parent_rows(table, self.tables[key.parent], key)
            rows, table = onward if rows is None else follow(rows, onward), self.tables[key.parent]
        column = plain(table[ref.column])
        if tagged_style(table.field(ref.column)):
            column = chunks.transform(lambda piece: untagged(piece.combine_chunks()), column)
        if rows is None:
            return column
        whole = column.combine_chunks()
        return chunks.spool_column(whole.take(pa.array(rows[at], mask=rows[at] < 0)) for at in chunks.spans(len(rows)))

    def aggregate(self, aggregate: Aggregate) -> np.ndarray:
        parents = parent_rows(self.tables[aggregate.child], self.tables[self.table], aggregate.key)
        values = evaluate(aggregate.of, TableRows(aggregate.child, self.tables))
        return aggregated(aggregate.function, values, parents, len(self))


@dataclass(frozen=True)
class _GivenValues:
    """A resolver for columns that belong to no table. Without any, it is one row."""

    columns: Mapping[ColumnRef, pa.Array | pa.ChunkedArray]

    def __len__(self) -> int:
        return max(map(len, self.columns.values()), default=1)

    def column(self, ref: ColumnRef) -> pa.ChunkedArray:
        return plain(pa.chunked_array(self.columns[ref]))

    def aggregate(self, aggregate: Aggregate) -> np.ndarray:
        raise TypeError("Values without a table have no children.")


def evaluate(expression: Expression, rows: Resolver, term: Callable[[View], np.ndarray] | None = None) -> np.ndarray:
    """One number for each row: 1 for true, 0 for false and NaN for missing. A `term` replaces the expression's own."""
    columns = {ref: rows.column(ref) for ref in expression.refs}

    def numbers(value: Input) -> np.ndarray:
        if isinstance(value, Text):
            return chunks.gather(lambda span: texts(value, columns, span, pa.float64()).to_numpy(), len(rows))
        return rows.aggregate(value) if isinstance(value, Aggregate) else as_numbers(columns[value])

    def piece(span: slice) -> np.ndarray:
        view = View({}, "", positions(span), {name: each[span] for name, each in inputs.items()})
        return (term or expression.term)(view)

    inputs = {name: numbers(each) for name, each in expression.inputs.items()}
    return chunks.gather(piece, len(rows))


def evaluate_on(expression: Expression, columns: Mapping[ColumnRef, pa.Array | pa.ChunkedArray]) -> np.ndarray:
    """As `evaluate`, for given values of the columns that the expression reads."""
    return evaluate(expression, _GivenValues(columns))


def as_numbers(column: pa.ChunkedArray) -> np.ndarray:
    numbering = FloatEncoding.fit(column, Kind.NUMERICAL)
    numbers = numbering.numbers(column)
    return numbers + float(numbering.origin) if numbering.origin else numbers


def texts(text: Text, columns: Mapping[ColumnRef, pa.ChunkedArray], span: slice, type: pa.DataType) -> pa.ChunkedArray:
    """A function of text on a stretch of its columns."""
    try:
        result = evaluate_text(text, lambda ref: columns[ref][span]).cast(type)
    except pa.ArrowException as error:
        # Arrow's message may quote a value.
        fault = "Its regular expression is invalid" if "regular expression" in str(error) else "It needs plain text"
        raise TablekinError(f"{fault} for `{text.function}`.") from None
    return pa.chunked_array([pa.repeat(result, span.stop - span.start)]) if isinstance(result, pa.Scalar) else result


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

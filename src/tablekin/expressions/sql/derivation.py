"""An expression's values as a column of its table."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.errors import TablekinError
from tablekin.expressions.expression import ColumnRef, Text, refs
from tablekin.expressions.sql.names import Names
from tablekin.expressions.sql.syntax import parse, with_table_names
from tablekin.expressions.sql.translation import Translator
from tablekin.expressions.sql.typed import Branches, Value
from tablekin.expressions.values import TableRows, evaluate, texts
from tablekin.schema import Schema
from tablekin.tables import chunks
from tablekin.tables.dates import DAY
from tablekin.tables.float_encoding import EXACT, FloatEncoding
from tablekin.tables.keys import Database, cast

FIXED_TYPES = {"boolean": pa.bool_(), "date": pa.date32(), "timestamp": pa.timestamp("us"), "time": pa.time64("us")}


class Derivation:
    """A column that a SQL expression computes."""

    def __init__(self, sql: str, table: str, schema: Schema, tables: Database) -> None:
        self._rows = TableRows(table, tables)
        self._translator = Translator(Names(table, schema, tables), exact_times=True)
        self._value = self._translator.value(with_table_names(parse(sql), schema.tables))
        self.inputs = self._translator.inputs
        if self._value.type == "months":
            raise TablekinError("It is a number of months, which has no fixed length. Add it to a date.")

    @property
    def computes_text(self) -> bool:
        """Whether it makes new text, and does not merely copy it or choose among literals."""
        return self._value.type == "text" and _computes_text(self._value)

    def column(self, type: pa.DataType | None = None) -> pa.ChunkedArray:
        """In this type, or else in the plainest that holds the values."""
        value = self._value
        if value.type == "text":
            return self._text(value)
        if isinstance(value.text, ColumnRef):
            copied = self._rows.column(value.text)
            return cast(copied, type or copied.type)
        numbers = evaluate(self._translator.expression(value.term), self._rows)
        type = type or self._plainest(numbers)
        unit = DAY if value.type == "span" and not pa.types.is_duration(type) else 1
        return chunks.spool_column(
            FloatEncoding().values(numbers[at] / unit, type) for at in chunks.spans(len(numbers))
        )

    def _plainest(self, numbers: np.ndarray) -> pa.DataType:
        """Whole numbers are integers. So are spans of whole days, as the difference of two dates is in SQL."""
        if self._value.type in FIXED_TYPES:
            return FIXED_TYPES[self._value.type]
        unit, otherwise = (DAY, pa.duration("us")) if self._value.type == "span" else (1, pa.float64())
        pieces = (numbers[span] for span in chunks.spans(len(numbers)))
        return otherwise if any(((each % unit > 0) | (abs(each) >= EXACT)).any() for each in pieces) else pa.int64()

    def _text(self, value: Value) -> pa.ChunkedArray:
        if isinstance(branches := value.text, Branches):
            test = evaluate(self._translator.expression(branches.test), self._rows)
            chosen = pa.chunked_array([chunks.gather(lambda span: test[span] == 1, len(test))])
            return chunks.transform(pc.if_else, chosen, self._text(branches.then), self._text(branches.otherwise))
        text = Text(function="coalesce", arguments=(value.text,))
        columns = {ref: self._rows.column(ref) for ref in refs(text)}
        spans = chunks.spans(len(self._rows))
        return chunks.spool_column(texts(text, columns, span, pa.string()) for span in spans)


def _computes_text(value: Value) -> bool:
    if isinstance(value.text, Branches):
        return _computes_text(value.text.then) or _computes_text(value.text.otherwise)
    return isinstance(value.text, Text)

"""SQL expressions over a table's rows, its ancestors and its children, as plain data. No SQL is ever executed.

sqlglot is slow to import, so the modules that parse are imported only when there is something to parse.
"""

import pyarrow as pa

from tablekin.expressions.expression import Aggregate, ColumnRef, Expression, Input, Text
from tablekin.expressions.values import TableRows, evaluate, evaluate_on
from tablekin.schema import Schema, TableSchema
from tablekin.storage.value_formats import field_metadata
from tablekin.tables.keys import Database

__all__ = [
    "Aggregate",
    "ColumnRef",
    "Expression",
    "Input",
    "TableRows",
    "Text",
    "evaluate",
    "evaluate_on",
    "parse_condition",
    "recompute",
]


def parse_condition(sql: str, table: str, schema: Schema, tables: Database, exact_times: bool = False) -> Expression:
    """A date and a timestamp compare as dates, or with `exact_times` as a database compares them."""
    from tablekin.expressions.sql.names import Names
    from tablekin.expressions.sql.syntax import parse, with_table_names
    from tablekin.expressions.sql.translation import Translator

    translator = Translator(Names(table, schema, tables), exact_times)
    return translator.expression(translator.condition(with_table_names(parse(sql), schema.tables)))


def recompute(name: str, table: pa.Table) -> pa.Table:
    """The rows with each derived column that follows from the rest of its row computed anew."""
    for position, field in enumerate(table.schema):
        if sql := field_metadata.get(field, field_metadata.DERIVED):
            from tablekin.expressions.sql.derivation import Derivation

            derivation = Derivation(sql.decode(), name, Schema(tables={name: TableSchema()}), {name: table})
            table = table.set_column(position, field, derivation.column(field.type))
    return table

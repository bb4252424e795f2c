"""SQL expressions over a table's rows, its ancestors and its children, as plain data. No SQL is ever executed."""

from tablekin.expressions.expression import Aggregate, Expression, Input, Source, Text
from tablekin.expressions.values import evaluate, evaluate_on
from tablekin.keys import Database
from tablekin.schema import Schema

__all__ = ["Aggregate", "Expression", "Input", "Source", "Text", "evaluate", "evaluate_on", "parse_condition"]


def parse_condition(sql: str, table: str, schema: Schema, tables: Database, exact_times: bool = False) -> Expression:
    """A date and a timestamp compare as dates, or with `exact_times` as a database compares them."""
    from tablekin.expressions.names import Names
    from tablekin.expressions.syntax import parse
    from tablekin.expressions.translation import Translator

    translator = Translator(Names(table, schema, tables), exact_times)
    return translator.expression(translator.condition(parse(sql)))

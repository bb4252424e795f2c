"""Finds the rows that break a declared rule, from their values alone and in one pass."""

import numpy as np

from tablekin.errors import TablekinError
from tablekin.expressions import Expression, parse_condition
from tablekin.expressions.ast import Call, Term, rewrite
from tablekin.expressions.values import TableRows, evaluate
from tablekin.schema import Schema
from tablekin.tables.keys import Database

IN_FLOATS = {"+": "float +", "-": "float -", "*": "float *", "/": "float /"}


def count_violations(rule: str, table: str, schema: Schema, tables: Database) -> int:
    """How many rows make the rule false. Raises a `TablekinError` if it cannot be read on these tables."""
    return int(broken_rows(read_rule(rule, table, schema, tables), table, tables).sum())


def read_rule(rule: str, table: str, schema: Schema, tables: Database) -> Expression:
    try:
        return parse_condition(rule, table, schema, tables, exact_times=rule in schema.tables[table].checks)
    except RecursionError:
        raise TablekinError("It is nested too deeply. Split it into several rules.") from None


def broken_rows(rule: Expression, table: str, tables: Database) -> np.ndarray:
    """Rounding errors break no rule: a row may pass in decimal arithmetic, in floating point, or by a hair."""
    readings = dict.fromkeys((rule.term, in_floats(rule.term), rewrite(rule.term, _loosely)))
    try:
        return evaluate(
            rule, TableRows(table, tables), lambda view: np.all([term(view) == 0 for term in readings], axis=0)
        )
    except KeyError as error:  # another tool's output may lack a key's column
        raise TablekinError(f"A column that it needs is missing: {error.args[0]}") from None


def in_floats(term: Term) -> Term:
    """The term as floating point computes it, where 0.1 + 0.2 is a little more than 0.3."""

    def change(node: Term) -> Term:
        if isinstance(node, Call) and node.function in IN_FLOATS:
            return node.model_copy(update={"function": IN_FLOATS[node.function]})
        return node

    return rewrite(term, change)


def _loosely(node: Term) -> Term:
    if isinstance(node, Call) and node.function in ("=", "<=", ">="):
        return Call(function="or", arguments=(node, Call(function="near", arguments=node.arguments)))
    return node

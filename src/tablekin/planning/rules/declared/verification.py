"""Reads the declared rules, and checks them against each other and, in one pass each, against the source."""

import logging

import numpy as np

from tablekin.errors import TablekinError, listed_rows, shortened
from tablekin.expressions import Expression
from tablekin.expressions.rules.reporting import reporting
from tablekin.expressions.rules.rule import Declaration
from tablekin.expressions.rules.violations import broken_rows, read_rule
from tablekin.expressions.values import TableRows, evaluate
from tablekin.planning.rules.declared.contradictions import find_contradiction
from tablekin.schema import Schema
from tablekin.tables.keys import Database

logger = logging.getLogger(__name__)


def verified_rules(schema: Schema, tables: Database) -> dict[Declaration, Expression]:
    """The rules that can be read and that the source obeys. Proxy rows need not."""
    read, broken = {}, {}
    for name, table in schema.tables.items():
        for rule in (Declaration(text=text, table=name, is_check=text in table.checks) for text in table.rules):
            with reporting(rule, "cannot be read"):
                expression = read_rule(rule.text, name, schema, tables)
                is_broken = broken_rows(expression, name, tables) & (not table.is_proxy)
                broken[rule], read[rule] = np.flatnonzero(is_broken), expression
    for rule in (rule for rule in read if not rule.is_check):
        _warn_if_idle(rule, read[rule], tables)
    # Only rules that the source breaks can contradict others: its rows show that the rest go together.
    for rule in (rule for rule in read if len(broken[rule])):
        if not rule.is_check:
            _refuse_contradiction(rule, read, tables)
        with reporting(rule, "does not hold in the source"):
            raise TablekinError(
                f"It is false in {len(broken[rule]):,} of {len(tables[rule.table]):,} rows "
                f"(counting from 1: {listed_rows(broken[rule])}). Correct those rows, or change the rule."
            )
    return {rule: expression for rule, expression in read.items() if not len(broken[rule])}


def _warn_if_idle(rule: Declaration, expression: Expression, tables: Database) -> None:
    is_unknown = evaluate(expression, TableRows(rule.table, tables), lambda view: np.isnan(expression.term(view)))
    if len(is_unknown) and is_unknown.all():
        logger.warning(
            "The rule `%s` of table %r is unknown in every source row, so it may test nothing. "
            "Check for empty columns, and for text that is compared with a number.",
            shortened(rule.text),
            rule.table,
        )


def _refuse_contradiction(rule: Declaration, read: dict[Declaration, Expression], tables: Database) -> None:
    if (others := find_contradiction(rule, read, tables)) is not None:
        named = " and ".join(
            f"`{shortened(other.text)}`" + (f" of table {other.table!r}" if other.table != rule.table else "")
            for other in others
        )
        raise TablekinError(
            f"The rule `{shortened(rule.text)}` of table {rule.table!r} contradicts {named or 'itself'}: "
            f"no values can meet {'them all' if others else 'it'}. Correct or remove {'one' if others else 'it'}."
        )

"""Finds rules that cannot hold together: linear ones by linear programming, and those on one column by trial.

A deletion filter then finds an irreducible infeasible subset, by one linear program for each rule.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.expressions import ColumnRef, Expression, Text, evaluate_on
from tablekin.expressions.ast import Call, Cell, Term, call, constant_value, joined
from tablekin.expressions.expression import leaves
from tablekin.expressions.rules.rule import Declaration
from tablekin.tables.keys import Database, plain

SIGNS = {"<": (1,), "<=": (1,), ">": (-1,), ">=": (-1,), "=": (1, -1)}
CONSTANT = ""
Linear = dict[str, float]  # the factor of each variable


class Clause(NamedTuple):
    """One operand of a rule's outermost AND, with the rule's table."""

    table: str
    condition: Expression

    def variable(self, name: str) -> str:
        """The same for a column in the rules of its own table and in those of its descendants."""
        value = self.condition.inputs[name]
        return repr(self.column(value) if isinstance(value, ColumnRef) else (self.table, value))

    def column(self, ref: ColumnRef) -> tuple[str, str]:
        return ref.table_from(self.table), ref.column


def find_contradiction(
    rule: Declaration, rules: dict[Declaration, Expression], tables: Database
) -> list[Declaration] | None:
    """The fewest other rules that leave no values with this one. Not every contradiction can be found."""

    def is_impossible(others: list[Declaration]) -> bool:
        clauses = [
            Clause(each.table, rules[each].with_term(term))
            for each in (rule, *others)
            for term in joined(rules[each].term, "and")
        ]
        return _has_no_solution(clauses) or _has_no_label(clauses, tables)

    # Two keys to one parent would make two variables of a column, so other tables' rules are left out there.
    above = {ref.path[-1].parent for ref in rules[rule].refs if ref.path}
    needed = [other for other in rules if other != rule and other.table in {rule.table, *above}]
    needed += [other for other in rules if other not in needed and _reads(rules[other], rule.table) and other != rule]
    if any(_has_two_ways(rules[each], each.table) for each in (rule, *needed)) or not is_impossible(needed):
        return None
    for other in list(needed):
        if is_impossible(rest := [each for each in needed if each != other]):
            needed = rest
    return needed


def _reads(expression: Expression, table: str) -> bool:
    return any(ref.path and ref.path[-1].parent == table for ref in expression.refs)


def _has_two_ways(expression: Expression, table: str) -> bool:
    ends = {ref.path: ref.table_from(table) for ref in expression.refs}
    return len(set(ends.values())) < len(ends)


def _has_no_solution(clauses: list[Clause]) -> bool:
    from scipy.optimize import linprog

    rows = [row for clause in clauses for row in _inequalities(clause)]
    if not rows:
        return False
    variables = sorted({name for form, _ in rows for name in form} - {CONSTANT})
    # The last variable is the slack that strict inequalities leave, which is made as large as can be.
    result = linprog(
        [0] * len(variables) + [-1],
        A_ub=[[*(form.get(name, 0) for name in variables), strict] for form, strict in rows],
        b_ub=[-form.get(CONSTANT, 0) for form, _ in rows],
        bounds=[(None, None)] * len(variables) + [(0, 1)],
    )
    return result.status == 2 or (result.status == 0 and result.x[-1] < 1e-9)


def _inequalities(clause: Clause) -> Iterator[tuple[Linear, bool]]:
    """Forms that are at most zero, and whether they must be less."""
    term = clause.condition.term
    if isinstance(term, Call) and term.function in SIGNS and (form := _linear(call("-", *term.arguments), clause)):
        for sign in SIGNS[term.function]:
            yield _combined((sign, form)), "=" not in term.function


def _linear(term: Term, clause: Clause) -> Linear | None:
    if isinstance(term, Cell):
        return {clause.variable(term.column): 1}
    if not isinstance(term, Call) or len(term.arguments) != 2:
        return None if (value := constant_value(term)) is None else {CONSTANT: value}
    first, second = (_linear(part, clause) for part in term.arguments)
    if first is None or second is None:
        return None
    if term.function in ("+", "-"):
        return _combined((1, first), (1 if term.function == "+" else -1, second))
    factor, form = sorted((first, second), key=lambda each: set(each) != {CONSTANT})
    return _combined((factor[CONSTANT], form)) if term.function == "*" and set(factor) == {CONSTANT} else None


def _combined(*scaled: tuple[float, Linear]) -> Linear:
    total: Linear = defaultdict(float)
    for factor, form in scaled:
        for name, value in form.items():
            total[name] += factor * value
    return total


def _has_no_label(clauses: list[Clause], tables: Database) -> bool:
    """A text column that one clause confines to a list has no other values to try."""
    by_column = defaultdict(list)
    for clause in clauses:
        inputs = clause.condition.inputs.values()
        if len(clause.condition.refs) == 1 and all(isinstance(each, Text) for each in inputs):
            by_column[clause.column(clause.condition.refs[0])].append(clause.condition)
    for (table, column), conditions in by_column.items():
        if plain(tables[table][column]).type not in (pa.string(), pa.large_string()):
            continue
        for labels in filter(None, map(_listed_labels, conditions)):
            values = pc.unique(pa.array(labels))
            if not np.all([evaluate_on(each, {each.refs[0]: values}) != 0 for each in conditions], axis=0).any():
                return True
    return False


def _listed_labels(condition: Expression) -> list[str]:
    tests = [condition.inputs[term.column] for term in joined(condition.term, "or") if isinstance(term, Cell)]
    lists = [test for test in tests if isinstance(test, Text) and test.function in ("=", "in")]
    if len(lists) < len(joined(condition.term, "or")) or any(isinstance(a, Text) for t in lists for a in t.arguments):
        return []
    return [leaf for test in lists for leaf in leaves(test) if isinstance(leaf, str)]

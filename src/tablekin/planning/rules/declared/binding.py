"""Rewrites an expression for frames, in which text is hashed and made-up values are only ordinals.

A test of one such column becomes a lookup over its real labels. All its made-up values give the test one and the same
answer, the commonest among the values that they replace, and a `Demand` tells the stand-in to make only such values.
"""

import math

import numpy as np
import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.expressions import ColumnRef, Expression, Text, evaluate_on
from tablekin.expressions.ast import Call, Cell, Constant, Table, Term, call
from tablekin.expressions.rules.rule import Declaration, Demand
from tablekin.kinds import Kind
from tablekin.planning.plan import Part, part_at
from tablekin.planning.rules.declared.domains import Domain, Domains
from tablekin.tables.float_encoding import EXACT

COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")
TESTS = (*COMPARISONS, "and", "or", "not", "in", "known", "like", "ilike", "matches", "starts", "ends", "contains")
MAX_COMBINATIONS = 50_000


class Binder:
    """The rewriter of one rule. It collects the guards and demands that make the new term mean the same."""

    def __init__(self, rule: Declaration, part: Part, domains: Domains, alike: dict[Domain, np.ndarray]) -> None:
        self.rule, self.part, self.domains = rule, part, domains
        self.alike = alike  # the real values that answer every test so far as the made-up ones do
        self.guards: list[Term] = []
        self.demands: list[tuple[str, Demand]] = []
        self.tests_stand_ins = False

    def bind(self, expression: Expression) -> Term:
        """Sums and counts stay as they are: cells that bear the names of their inputs."""
        term, refs = expression.term, expression.refs
        domains = [self.domains.of(self.part, ref) for ref in refs]
        has_totals = bool(expression.aggregates)
        if not refs and not has_totals:
            return Constant(value=_or_none(evaluate_on(expression, {})[0]))
        if presence := self._presence(expression):
            return presence
        if (pair := compared_columns(expression)) and (direct := self._compare(*pair)):
            return direct
        if len(refs) == 1 and not has_totals and _is_test(expression) and _needs_lookup(expression, domains[0]):
            return self._test(expression, refs[0], domains[0])
        if isinstance(term, Call):
            parts = tuple(self.bind(expression.with_term(part)) for part in term.arguments)
            return term.model_copy(update={"arguments": parts})
        return term if has_totals else self._value(expression, domains)

    def _presence(self, expression: Expression) -> Term | None:
        term = expression.term
        while isinstance(term, Call) and term.function == "not":
            term = term.arguments[0]
        if isinstance(term, Call) and term.function == "known" and (ref := _ref(expression, term.arguments[0])):
            known = call("known", self.domains.cell(self.part, ref))
            return known if term is expression.term else call("not", self.bind(_operand(expression)))
        return None

    def _compare(self, operator: str, first: ColumnRef, second: ColumnRef) -> Term | None:
        ours, theirs = (self.domains.of(self.part, ref) for ref in (first, second))
        cells = [self.domains.cell(self.part, ref) for ref in (first, second)]
        if ours is theirs and ours.is_stand_in and (ours.kind == Kind.ID or ours.part.columns[ours.name].unique):
            if operator not in ("=", "<>"):
                self.demands.append((ours.part.name, Demand(rule=self.rule, column=ours.name)))
            return call(operator, *cells)
        if operator not in ("=", "<>") or not all(each.is_listed and each.is_hashed for each in (ours, theirs)):
            return None
        if ours is not theirs:
            self._keep_real(cells[0], ours)
            self._keep_real(cells[1], theirs)
        return call(operator, *cells)

    def _test(self, test: Expression, ref: ColumnRef, domain: Domain) -> Term:
        cell, answer = self.domains.cell(self.part, ref), self._made_answer(test, ref, domain)
        if domain.is_stand_in:
            self.tests_stand_ins = True
            present: Term = Constant(value=answer)
        else:
            numbers, labels = self.domains.labels(domain)
            answers = evaluate_on(test, {ref: labels})
            differs = answers != answer if answer is not None else ~np.isnan(answers)
            keys, values = [numbers[differs].tolist()], answers[differs].tolist()
            present = Table(arguments=[cell], keys=keys, values=values, otherwise=answer)
        absent = evaluate_on(test, {ref: pa.nulls(1, domain.values.type)})[0]
        return call("if", call("known", cell), present, _or_none(absent))

    def _made_answer(self, test: Expression, ref: ColumnRef, domain: Domain) -> float | None:
        answers = evaluate_on(test, {ref: domain.values})
        replaced = ~domain.is_public if domain.may_be_made and not domain.is_public.all() else True
        alike = self.alike.get(domain, np.ones(len(answers), bool) & replaced)
        distinct, groups = np.unique(answers, return_inverse=True)
        if not len(answers):
            return None
        commonest = np.bincount(groups[alike]).argmax()
        self.alike[domain], answer = alike & (groups == commonest), _or_none(distinct[commonest])
        if not domain.part.copied:
            self.demands.append(
                (domain.part.name, Demand(rule=self.rule, column=domain.name, test=test, answer=answer))
            )
        return answer

    def _value(self, expression: Expression, domains: list[Domain]) -> Term:
        """A column as a number, or a function of text that is no mere test of one column."""
        cells = [self.domains.cell(self.part, ref) for ref in expression.refs]
        for cell, domain in zip(cells, domains, strict=True):
            self._keep_real(cell, domain)
        if _ref(expression, expression.term) and not domains[0].is_hashed:
            origin = part_at(self.domains.parts, self.part, cells[0].path).columns[cells[0].column].numbering.origin
            return call("+", cells[0], origin) if origin else cells[0]
        if unlisted := next((domain for domain in domains if not domain.is_listed), None):
            raise TablekinError(f"It reads the {unlisted.kind} column {unlisted.name!r} as text. Make it categorical.")
        labels = [self.domains.labels(domain) for domain in domains]
        if math.prod(sizes := [len(numbers) + 1 for numbers, _ in labels]) > MAX_COMBINATIONS:
            raise TablekinError("It combines too many labels of several columns. Test each column on its own.")
        places = np.indices(sizes).reshape(len(sizes), -1) - 1  # -1 is a missing value
        columns = [values.take(pa.array(at, mask=at < 0)) for (_, values), at in zip(labels, places, strict=True)]
        results = evaluate_on(expression, dict(zip(expression.refs, columns, strict=True)))
        known = ~np.isnan(results)
        keys = [np.append(numbers, np.nan)[at[known]].tolist() for (numbers, _), at in zip(labels, places, strict=True)]
        return Table(arguments=cells, keys=keys, values=results[known].tolist())

    def _keep_real(self, cell: Cell, domain: Domain) -> None:
        """Nothing is known of a made-up value but its answers to tests, so other uses need a real one."""
        if domain.is_stand_in:
            raise TablekinError(
                f"Column {domain.name!r} is of kind {domain.kind}, so its values are made up, and can only be tested "
                "on their own or be a copy. Give it another kind under `columns`, or remove the rule."
            )
        if domain.may_be_made and len(domain.values):
            if not domain.is_public.any():
                raise TablekinError(
                    f"All labels of column {domain.name!r} are rare, so they are made up, and can only be tested on "
                    "their own. Make it numerical, or set `protect: false` if the table is about nobody."
                )
            self.guards.append(call(">", cell, -EXACT))


def compared_columns(expression: Expression) -> tuple[str, ColumnRef, ColumnRef] | None:
    """The operator and the columns, if the expression compares two columns and does nothing else."""
    term = expression.term
    if isinstance(term, Cell) and isinstance(text := expression.inputs[term.column], Text):
        operator, operands = text.function, list(text.arguments)
    elif isinstance(term, Call):
        operator, operands = term.function, [_ref(expression, part) for part in term.arguments]
    else:
        return None
    refs = [each for each in operands if isinstance(each, ColumnRef)]
    return (operator, refs[0], refs[1]) if operator in COMPARISONS and len(refs) == 2 else None


def _operand(expression: Expression) -> Expression:
    assert isinstance(expression.term, Call)
    return expression.with_term(expression.term.arguments[0])


def _ref(expression: Expression, term: Term) -> ColumnRef | None:
    value = expression.inputs[term.column] if isinstance(term, Cell) else None
    return value if isinstance(value, ColumnRef) else None


def _is_test(expression: Expression) -> bool:
    term = expression.term
    value = expression.inputs[term.column] if isinstance(term, Cell) else term
    return isinstance(value, Call | Text) and value.function in TESTS


def _needs_lookup(test: Expression, domain: Domain) -> bool:
    reads_text = domain.is_hashed or any(isinstance(each, Text) for each in test.inputs.values())
    return domain.may_be_made or (domain.is_listed and reads_text)


def _or_none(value: float) -> float | None:
    return None if np.isnan(value) else float(value)

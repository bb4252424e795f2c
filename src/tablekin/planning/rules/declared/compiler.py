"""Compiles each declared rule into copies, totals and clauses. Each result is checked in a pass over the real rows."""

from collections.abc import Mapping

import numpy as np

from tablekin.errors import TablekinError, shortened
from tablekin.expressions import Aggregate, Expression
from tablekin.expressions.ast import Call, Cell, Term, call, joined, needs, rewrite, substitute
from tablekin.expressions.rules.reporting import reporting
from tablekin.expressions.rules.rule import TOTAL, Declaration, Formula, Rule, Sum, one_up
from tablekin.kinds import Kind
from tablekin.planning.plan import Part
from tablekin.planning.rules.constraints import definitions
from tablekin.planning.rules.declared.binding import Binder, compared_columns
from tablekin.planning.rules.declared.clauses import clauses
from tablekin.planning.rules.declared.domains import Domain, Domains
from tablekin.planning.rules.declared.pushdown import Pushdown
from tablekin.planning.rules.declared.sum_readers import SumReaders
from tablekin.planning.rules.declared.totals import Total
from tablekin.planning.structure.link_paths import link_path
from tablekin.tables.frames import Frame, same_value
from tablekin.tables.keys import Database
from tablekin.tables.subsample import pieces


class RuleCompiler:
    """The compiler of all declared rules of a database, which gives each part the rules that its steps can keep."""

    def __init__(self, parts: dict[str, Part], frames: Mapping[str, Frame], tables: Database) -> None:
        self.parts, self.frames = parts, frames
        self.domains, self.pushdown = Domains(parts, frames, tables), Pushdown(parts, frames)
        self.alike: dict[Domain, np.ndarray] = {}

    def keep(self, declared: dict[Declaration, Expression]) -> dict[str, list[Rule]]:
        for rule, expression in declared.items():
            for term in joined(expression.term, "and"):
                with reporting(rule, "cannot be kept"):
                    self._keep(rule, expression.with_term(term))
        by_text = {rule.text: rule for rule in declared}
        for part in reversed(self.parts.values()):
            for each in list(self.pushdown.rules[part.name]):
                with reporting(by_text[each.text], "cannot be kept"):
                    self.pushdown.place_again(part, each)
        for part in self.parts.values():
            self._keep_around_sums(part, by_text)
        for part in reversed(self.parts.values()):
            self.pushdown.add_implied(part)
        return self.pushdown.rules

    def _keep_around_sums(self, part: Part, by_text: dict[str, Declaration]) -> None:
        for total in [rule for rule in self.pushdown.rules[part.name] if isinstance(rule, Sum)]:
            readers = SumReaders(total, part, self.pushdown.rules, self.parts, self.frames)
            for name, rule in readers.find():
                with reporting(by_text[rule.text], f"cannot be kept together with `{shortened(total.text)}`"):
                    self.pushdown.add(readers.further_rules(name, rule))

    def _keep(self, rule: Declaration, expression: Expression) -> None:
        part = self.parts[rule.table]
        totals = expression.aggregates
        if not part.rows or (part.copied and not totals) or self._copy(rule.text, part, expression):
            return
        if len(totals) > 1:
            raise TablekinError("It has several sums or counts in one comparison. Give each a column or a rule.")
        term = substitute(self._bind(rule, part, expression), dict.fromkeys(totals, Cell(column=TOTAL)))
        if totals:
            [aggregate] = totals.values()
            self._keep_total(rule, part, term, aggregate)
        else:
            for clause in clauses(term):
                self.pushdown.place(rule.text, part, clause)

    def _bind(self, rule: Declaration, part: Part, expression: Expression, is_condition: bool = True) -> Term:
        binder = Binder(rule, part, self.domains, self.alike)
        term = binder.bind(expression)
        if (
            binder.tests_stand_ins
            and is_condition
            and not expression.aggregates
            and not self.pushdown.obeys(part, term)
        ):
            raise TablekinError(
                "It asks for different made-up values in different rows, and those of a column are all made in one "
                "way. Make the column categorical, or remove the rule."
            )
        for guard in binder.guards:
            self.pushdown.place(rule.text, part, guard)
        self.pushdown.add(binder.demands)
        return term

    def _copy(self, text: str, part: Part, expression: Expression) -> bool:
        """Made-up values can be equal only if one column takes the other's."""
        if not (pair := compared_columns(expression)) or pair[0] != "=":
            return False
        domains = [self.domains.of(part, ref) for ref in pair[1:]]
        if not any(each.may_be_made for each in domains) or any(each.part.copied for each in domains):
            return False
        sides = [substitute(self.domains.cell(part, ref), definitions(part.steps)) for ref in pair[1:]]
        if part.owner and self.parts[part.owner.parent].entity and needs(*sides) == {part.owner.name}:
            part, sides = self.parts[part.owner.parent], [one_up(side) for side in sides]
        is_exact = all(same_value(*(side(view) for side in sides)).all() for view in pieces(self.frames, part.name))
        if not (is_exact or domains[0].is_stand_in):
            return False
        for target, value in (sides, sides[::-1]):
            if isinstance(target, Cell) and not target.path and target.column in self.pushdown.free(part):
                when = None if is_exact else call("known", value)
                if self.pushdown.adopt(part, Formula(text=text, column=target.column, value=value, when=when)):
                    return True
        return False

    def _keep_total(self, rule: Declaration, part: Part, term: Term, aggregate: Aggregate) -> None:
        total, plain = self._total(rule, aggregate), rewrite(term, _without_coalesce)
        learned = {name for name in self.pushdown.free(part) if part.columns[name].kind.is_learned}
        free = {name for name in learned if part.columns[name].kind in (Kind.NUMERICAL, Kind.CATEGORICAL)}
        adds_up = aggregate.function in ("sum", "count")
        sums = total.sums(rule.text, plain, free) if adds_up else []
        if (not sums or sums[-1][1].keeps) and (figures := total.figures(rule.text, term, aggregate.function, learned)):
            self.pushdown.add(figures)
            return
        if not adds_up:
            raise TablekinError(
                "MIN, MAX and AVG are kept only as a column's value. Write a rule for each child instead."
            )
        from_zero = aggregate.function == "count" or plain.model_dump() != term.model_dump()
        for clause in clauses(plain):
            if TOTAL not in needs(clause):
                self.pushdown.place(rule.text, part, clause)
                continue
            free &= self.pushdown.free(part)
            sums = total.sums(rule.text, clause, free)
            self.pushdown.add(sums or total.limits(rule.text, clause))
            if from_zero and (sums[-1][1].keeps if sums else not total.is_count):
                self.pushdown.add(total.limits_without_children(rule.text, clause))
            if aggregate.function == "count" and not sums and not total.is_count:
                self.pushdown.add(total.enough_children(rule.text, clause))

    def _total(self, rule: Declaration, aggregate: Aggregate) -> Total:
        if aggregate.of.aggregates:
            raise TablekinError("It has a sum or count within another. Give the inner one a column.")
        if any(ref.path[:1] == (aggregate.key,) for ref in aggregate.of.refs):
            raise TablekinError("It reads the parent inside a sum or count. Move that column outside.")
        child = self.parts[aggregate.child]
        term = self._bind(rule, child, aggregate.of, is_condition=False)
        total = Total(self.parts, self.frames, child, link_path(self.parts, child, [aggregate.key]), term)
        if aggregate.function not in ("sum", "count"):
            return total
        is_presence = any(aggregate.of.term == call("if", call("known", name), 1, None) for name in aggregate.of.inputs)
        return total.count if is_presence and (total.real() == total.count.real()).all() else total


def _without_coalesce(term: Term) -> Term:
    return Cell(column=TOTAL) if isinstance(term, Call) and term == call("coalesce", TOTAL, 0) else term

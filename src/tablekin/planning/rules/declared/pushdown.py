"""Predicate pushdown: moves each clause to the earliest part and step that can decide it.

Each clause, and each condition that it implies, costs one pass over the real rows.
"""

import contextlib
from collections.abc import Iterable, Mapping
from itertools import islice

from tablekin.errors import TablekinError
from tablekin.expressions.ast import Constant, Term, call, cells, needs, substitute
from tablekin.expressions.rules.rule import TOTAL, Budget, Condition, Count, Formula, Rule, Sum, one_up
from tablekin.expressions.rules.violations import in_floats
from tablekin.planning.plan import Choice, Link, Part
from tablekin.planning.rules.bounds import bounds, eliminate
from tablekin.planning.rules.constraints import definitions, never_false
from tablekin.planning.rules.declared.equations import computed, formulas, free_columns, sign_of
from tablekin.planning.rules.declared.totals import Total
from tablekin.planning.rules.formulas import apply_formulas
from tablekin.tables.frames import POSITION, ROW, Frame, View

MAX_IMPLIED = 6  # conditions for one column


class Pushdown:
    """The declared rules that each part has been given so far, and the ways to add one."""

    def __init__(self, parts: dict[str, Part], frames: Mapping[str, Frame]) -> None:
        self.parts, self.frames = parts, frames
        self.rules: dict[str, list[Rule]] = {name: [] for name in parts}

    def add(self, rules: Iterable[tuple[str, Rule]]) -> None:
        for part, rule in list(rules):
            self.rules[part].append(rule)

    def obeys(self, part: Part, condition: Term) -> bool:
        return never_false(condition, self.frames, part.name)

    def free(self, part: Part) -> set[str]:
        rules = self.rules[part.name]
        return free_columns(part) - set(computed(rules)) - {rule.column for rule in rules if isinstance(rule, Sum)}

    def place(self, text: str, part: Part, clause: Term) -> None:
        clause = substitute(clause, definitions(part.steps))
        read = needs(clause)
        if _is_drawn(part, read):
            self._decide(text, part, clause)
        elif POSITION in read:
            self._limit_position(text, part, clause)
        elif ROW in read and len(read) > 1:
            raise TablekinError("It ties a fresh id to the row's owner. Remove the rule.")
        for link in part.links_as("owner", "pointer"):
            if read == {link.name} and all(cell.path for cell in cells(clause)):
                self._ask_of_parent(text, part, link, one_up(clause))

    def adopt(self, part: Part, formula: Formula) -> bool:
        """False if the formula would go round in a circle, or wait for a link that is made last."""
        earlier = [rule for rule in self.rules[part.name] if isinstance(rule, Formula)]
        if any(rule.column == formula.column and rule.always for rule in earlier):
            formula = formula.model_copy(update={"when": None, "always": False})
        waits = needs(formula.value, formula.when) & {link.name for link in part.links_as("deferred")}
        if waits or apply_formulas(list(part.steps), [*earlier, formula])[1]:
            return False
        self.rules[part.name].append(formula)
        return True

    def place_again(self, part: Part, rule: Rule) -> None:
        """Formulas may have come to compute all of a rule's columns from the owner's."""
        known = definitions(part.steps) | computed(self.rules[part.name])
        if isinstance(rule, Condition) and not _is_drawn(part, needs(clause := substitute(rule.holds, known))):
            self.place(rule.text, part, clause)
        elif isinstance(rule, Budget) and not _is_drawn(part, needs(substitute(rule.term, known))):
            raise TablekinError(f"No column that is drawn for the rows of {part.table!r} decides it.")

    def add_implied(self, part: Part) -> None:
        """Keeps earlier steps and parents from leaving a later step no value."""
        later: set[str] = set()
        for step in reversed(part.steps):
            rules = [
                rule for rule in self._conditions(part) if needs(rule.holds) & {step.column, *later} == {step.column}
            ]
            for conclusion in islice(eliminate([rule.holds for rule in rules], step.column), MAX_IMPLIED):
                self._try(rules[0].text, part, conclusion)
            later.add(step.column)
        for link in part.links:
            self._bound_count(part, link)

    def _bound_count(self, part: Part, link: Link) -> None:
        """A parent that draws its count within the limits is not cut back to them, and its own columns allow them."""
        counts = [rule for rule in self.rules[part.name] if isinstance(rule, Count) and rule.link == link.name]
        if link.count and not part.anchor and counts:
            parent = self.parts[link.parent]
            self._try(counts[0].text, parent, call(">=", link.count, link.low))
            for count in counts:
                relation = ">=" if count.bound.side == "low" else "<="
                self._try(count.text, parent, call(relation, link.count, count.bound.limit))

    def _conditions(self, part: Part) -> list[Condition]:
        return [rule for rule in self.rules[part.name] if isinstance(rule, Condition)]

    def _try(self, text: str, part: Part, conclusion: Term) -> None:
        """The source may break a conclusion where a value is missing, and then so may the output."""
        with contextlib.suppress(TablekinError):
            if self.obeys(part, conclusion):
                self.place(text, part, conclusion)

    def _decide(self, text: str, part: Part, clause: Term) -> None:
        """A database checks in floating point and a person in decimals: both are kept where the source keeps both."""
        readings = [each for each in dict.fromkeys([clause, in_floats(clause)]) if self.obeys(part, each)] or [clause]
        self.add((part.name, Condition(text=text, holds=each)) for each in readings)
        view = View.whole(self.frames, part.name)
        learned = {name for name in self.free(part) if part.columns[name].kind.is_learned}
        for formula in formulas(text, readings[0], view, learned):
            if self.adopt(part, formula):
                self.add((part.name, Condition(text=text, holds=sign)) for sign in sign_of(formula, view))
                return

    def _ask_of_parent(self, text: str, part: Part, link: Link, clause: Term) -> None:
        """Where some real parents do not meet the clause, new ones like them get no children."""
        parent = self.parts[link.parent]
        if not parent.copied and (link.low or self.obeys(parent, clause)):
            self.place(text, parent, clause)
        elif link.role == "owner":
            self.add(self._count(part, link).limits(text, call("or", call("<=", TOTAL, 0), clause)))

    def _limit_position(self, text: str, part: Part, clause: Term) -> None:
        """A limit on a running number holds throughout a family if it holds at both ends."""
        if not part.owner or not any(bounds(clause, POSITION)):
            raise TablekinError("A running number can be given limits, but no more.")
        self.place(text, part, substitute(clause, {POSITION: Constant(value=0)}))
        last = substitute(one_up(clause), {POSITION: call("-", TOTAL, 1)})
        if any(bound.side == "high" for bound in bounds(last, TOTAL)):
            rules = self._count(part, part.owner).limits(text, last)
            self.add((name, rule) for name, rule in rules if isinstance(rule, Count) and rule.bound.side == "high")

    def _count(self, part: Part, link: Link) -> Total:
        return Total(self.parts, self.frames, part, (link.name,))


def _is_drawn(part: Part, columns: set[str]) -> bool:
    return any(isinstance(step, Choice) and step.column in columns for step in part.steps)

"""A sum is filled in after the children are drawn, so the rules that read it must be kept by those children."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tablekin.errors import TablekinError
from tablekin.expressions.ast import Cell, Term, cells, needs, substitute
from tablekin.expressions.rules.rule import TOTAL, Budget, Condition, Count, Rule, Sum
from tablekin.expressions.rules.violations import in_floats
from tablekin.planning.plan import Part, part_at
from tablekin.planning.rules.bounds import solve
from tablekin.planning.rules.declared.equations import computed
from tablekin.planning.rules.declared.totals import Total
from tablekin.tables.frames import Frame


@dataclass(frozen=True)
class SumReaders:
    """The rules that read one summed column."""

    total: Sum
    part: Part
    rules: Mapping[str, list[Rule]]
    parts: dict[str, Part]
    frames: Mapping[str, Frame]

    def find(self) -> list[tuple[str, Rule]]:
        """The rules that would be misled by the drawn value, each with its part."""
        known = computed(self.rules[self.part.name])
        late = {self.total.column}
        late |= {name for name, value in known.items() if self.total.column in needs(substitute(value, known))}
        return [
            (name, rule)
            for name, rules in self.rules.items()
            for rule in rules
            if any(cell.column in late for cell in self._cells_read(name, rule)) and not self._follows(name, rule)
        ]

    def further_rules(self, name: str, rule: Rule) -> Iterator[tuple[str, Rule]]:
        """What the children must do for one of the readers to hold."""
        total, own, children = self.total, self.rules[self.part.name], self._children()
        is_own = name == self.part.name and not any(cell.path for cell in self._cells_read(name, rule))
        others = {each.column for each in own if isinstance(each, Sum) and each is not total}
        is_own &= total.function in (None, "sum")
        is_plain = not (total.value or total.keeps)
        if is_own and isinstance(rule, Condition) and not needs(held := substitute(rule.holds, computed(own))) & others:
            clause = substitute(held, {total.column: total.value or Cell(column=TOTAL)})
            yield from children.limits(rule.text, clause)
            if not (total.keeps or children.is_count):
                yield from children.limits_without_children(rule.text, clause)
        elif is_own and is_plain and isinstance(rule, Budget) and rule.term == Cell(column=total.column):
            yield children.budget(rule.text, rule.limit, rule.strict, children.term, children.path + rule.path)
        else:
            raise TablekinError(f"Column {total.column!r} is only known once its children are drawn. Remove one rule.")

    def _cells_read(self, name: str, rule: Rule) -> Iterator[Cell]:
        """The cells of this part that the rule reads, as its own part sees them."""
        for term, path in _terms(rule):
            for cell in cells(term):
                if part_at(self.parts, self.parts[name], path + cell.path).name == self.part.name:
                    yield Cell(column=cell.column, path=path + cell.path)

    def _follows(self, name: str, rule: Rule) -> bool:
        """Whether the rule holds by itself, as its column is computed once the sum is in."""
        own = self.rules[self.part.name]
        if isinstance(rule, Count):
            return self.total.keeps and rule.text == self.total.text
        if isinstance(rule, Sum) and name == self.part.name:
            return own.index(rule) >= own.index(self.total) and not needs(rule.value) & set(computed(own))
        if not isinstance(rule, Condition) or name != self.part.name:
            return False
        solved = ((solve(rule.holds, column), value) for column, value in computed(own).items())
        return any(found and in_floats(found) == in_floats(value) for found, value in solved)

    def _children(self) -> Total:
        total = self.total
        for inner in self.rules[total.child]:
            if isinstance(inner, Sum) and inner.column.startswith(TOTAL) and inner.column in needs(total.term):
                return Total(self.parts, self.frames, self.parts[inner.child], (inner.link, total.link), inner.term)
        return Total(self.parts, self.frames, self.parts[total.child], (total.link,), total.term)


def _terms(rule: Rule) -> list[tuple[Term, tuple[str, ...]]]:
    """A rule's terms, and the path to the row that each is about."""
    if isinstance(rule, Budget):
        return [(rule.term, ()), (rule.limit, rule.path)]
    if isinstance(rule, Count):
        return [(rule.bound.limit, (rule.link,))]
    if isinstance(rule, Sum) and rule.value:
        return [(rule.value, ())]
    return [(rule.holds, ())] if isinstance(rule, Condition) else []

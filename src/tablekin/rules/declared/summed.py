"""A sum is filled in after the children are drawn, so the rules that read it must be kept by those children."""

from collections.abc import Iterator, Mapping

from tablekin.errors import TablekinError
from tablekin.frames import Frame
from tablekin.planning.plan import Part, part_at
from tablekin.rules.declared.equations import computed
from tablekin.rules.declared.totals import Total
from tablekin.rules.rule import TOTAL, Budget, Condition, Count, Rule, Sum
from tablekin.terms import Call, Cell, Term, cells, needs, substitute

Further = Iterator[tuple[str, Rule]]


def around_sum(
    total: Sum, part: Part, rules: Mapping[str, list[Rule]], parts: dict[str, Part], frames: Mapping[str, Frame]
) -> list[tuple[str, Further]]:
    """For each rule that reads the sum: its text, and the further rules that keep it, which may raise an error."""
    known = computed(rules[part.name])
    late = {total.column, *(name for name in known if total.column in needs(substitute(Cell(column=name), known)))}
    found = []
    for name, rule in ((name, rule) for name, listed in rules.items() for rule in listed if rule.text != total.text):
        terms = _terms(rule, parts[name])
        read = [
            cell
            for term, path in terms
            for cell in cells(term)
            if cell.column in late and part_at(parts, parts[name], path + cell.path).name == part.name
        ]
        if read and not (name == part.name and _is_computed(rule, rules[name])):
            is_own = name == part.name and not any(cell.path for cell in read)
            found.append(
                (
                    rule.text,
                    _keep(rule, total, _as_total(total, parts, frames, rules), rules) if is_own else _refuse(total),
                )
            )
    return found


def _terms(rule: Rule, part: Part) -> list[tuple[Term, tuple[str, ...]]]:
    """The terms that are checked while drawing, and the path to the row that each is about."""
    if isinstance(rule, Budget):
        return [(rule.term, ()), (rule.limit, rule.path)]
    if isinstance(rule, Count):
        return [(rule.bound.limit, (rule.link,))]
    return [(rule.holds, ())] if isinstance(rule, Condition) else []


def _is_computed(rule: Rule, rules: list[Rule]) -> bool:
    """Whether it is the equation of a column that is computed again once the sum is in."""
    is_equation = isinstance(rule, Condition) and isinstance(rule.holds, Call) and rule.holds.function == "="
    own = computed([each for each in rules if each.text == rule.text])
    return is_equation and isinstance(rule, Condition) and bool(needs(rule.holds) & set(own))


def _as_total(
    total: Sum, parts: dict[str, Part], frames: Mapping[str, Frame], rules: Mapping[str, list[Rule]]
) -> Total:
    for inner in (rule for rule in rules[total.child] if isinstance(rule, Sum) and rule.column.startswith(TOTAL)):
        if inner.column in needs(total.term):
            return Total(parts, frames, parts[inner.child], (inner.link, total.link), inner.term)
    return Total(parts, frames, parts[total.child], (total.link,), total.term)


def _keep(rule: Rule, total: Sum, children: Total, rules: Mapping[str, list[Rule]]) -> Further:
    own = rules[children.parent.name]
    others = {each.column for each in own if isinstance(each, Sum) and each is not total}
    if isinstance(rule, Condition) and not needs(clause := substitute(rule.holds, computed(own))) & others:
        clause = substitute(clause, {total.column: total.value or Cell(column=TOTAL)})
        yield from children.limits(rule.text, clause)
        if not (total.keeps or children.is_count):
            yield from children.limits_without_children(rule.text, clause)
    elif isinstance(rule, Budget) and rule.term == Cell(column=total.column) and not (total.value or total.keeps):
        yield children.budget(rule.text, rule.limit, rule.strict, children.term, children.path + rule.path)
    else:
        yield from _refuse(total)


def _refuse(total: Sum) -> Further:
    yield from ()
    raise TablekinError(f"Column {total.column!r} is only known once its children are drawn. Remove one of the two.")

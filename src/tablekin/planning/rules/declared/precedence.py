"""Declared rules come first: no formula or sum may take a column out of their reach."""

import logging
import operator
from collections.abc import Callable, Mapping
from functools import partial

from tablekin.errors import TablekinError
from tablekin.expressions.ast import Constant, needs, substitute
from tablekin.expressions.rules.rule import Budget, Condition, Formula, Rule, Sum
from tablekin.planning.plan import Choice, Part
from tablekin.planning.rules.constraints import definitions
from tablekin.planning.rules.declared.equations import computed
from tablekin.planning.rules.declared.sum_readers import SumReaders
from tablekin.tables.frames import Frame

GIVEN_UP = (
    "The rule `%s`, found in table %r, is not kept, as a declared rule or CHECK depends on the total %r. "
    "Remove that one if this matters more."
)

logger = logging.getLogger(__name__)


def compatible_rules(
    discovered: list[Rule],
    part: Part,
    declared: dict[str, list[Rule]],
    parts: dict[str, Part],
    frames: Mapping[str, Frame],
) -> list[Rule]:
    """The discovered rules that leave the declared ones intact. A sum adds what that takes to the children's."""
    rules, conditions = discovered, [rule for rule in discovered if isinstance(rule, Condition)]

    def can_keep(total: Sum, without: list[Rule], for_rules: Callable[[Rule], bool]) -> bool:
        beside = [*declared[part.name], *(rule for rule in rules if rule not in without)]
        return _pass_to_children(
            SumReaders(total, part, declared | {part.name: beside}, parts, frames), for_rules, declared
        )

    for total in (rule for rule in discovered if isinstance(rule, Sum)):
        options = _droppable_formulas(total, rules, declared[part.name])
        lost = next((each for each in options if can_keep(total, each, lambda rule: rule not in conditions)), [total])
        rules = [rule for rule in rules if rule not in lost]
        for rule in lost:
            logger.warning(GIVEN_UP, rule.text, part.table, total.column)
    # A discovered condition such as `voucher <= total` gives way to the sum if the children cannot keep it.
    sums = [rule for rule in rules if isinstance(rule, Sum)]
    rules = [
        rule
        for rule in rules
        if rule not in conditions or all(can_keep(total, [], partial(operator.is_, rule)) for total in sums)
    ]
    known = definitions(part.steps) | computed([*declared[part.name], *rules])
    drawn = {step.column for step in part.steps if isinstance(step, Choice)}
    terms = [rule.holds for rule in declared[part.name] if isinstance(rule, Condition)]
    terms += [rule.term for rule in declared[part.name] if isinstance(rule, Budget)]
    undecided = [term for term in terms if not needs(substitute(term, known)) & drawn]
    pinned = needs(*(substitute(term, computed(declared[part.name])) for term in undecided))
    # With a `when`, the formula's value is only offered, and is drawn instead where a rule refuses it.
    return [
        rule.model_copy(update={"when": rule.when or Constant(value=1)})
        if isinstance(rule, Formula) and rule.always and rule.column in pinned
        else rule
        for rule in rules
    ]


def _droppable_formulas(total: Sum, discovered: list[Rule], declared: list[Rule]) -> list[list[Rule]]:
    """The formulas on a sum that may go, so that a declared rule can be solved for it: none, one, or all."""
    known = computed([*declared, *discovered])
    formulas = [rule for rule in discovered if isinstance(rule, Formula)]
    late: list[Rule] = [rule for rule in formulas if total.column in needs(substitute(rule.value, known))]
    return [[], *([rule] for rule in reversed(late)), late]


def _pass_to_children(readers: SumReaders, for_rules: Callable[[Rule], bool], declared: dict[str, list[Rule]]) -> bool:
    try:
        chosen = [(name, rule) for name, rule in readers.find() if for_rules(rule)]
        further = [pair for reader in chosen for pair in readers.further_rules(*reader)]
    except TablekinError:
        return False
    order = list(readers.parts)
    if any(order.index(name) <= order.index(readers.part.name) for name, _ in further):
        return False
    for name, rule in further:
        declared[name].append(rule)
    return True

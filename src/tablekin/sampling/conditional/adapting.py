"""Adapts the plan to conditions and given rows: relaxes child bounds, and adds look-ahead constraints.

None of these changes touches what a network sees.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

from tablekin.expressions.ast import Term, balanced, call, needs, substitute
from tablekin.planning.plan import Choice, Constraint, Draw, Holds, Link, Part, Plan, Unique
from tablekin.planning.rules.bounds import bounds
from tablekin.planning.rules.constraints import definitions
from tablekin.sampling.conditional.given_frames import KEPT, observed_mask
from tablekin.sampling.conditional.rejection_groups import is_rationed
from tablekin.tables.frames import Frame


def adapted(plan: Plan, given: Mapping[str, Frame], selected: Collection[str]) -> Plan:
    conditioned, parts = {*given, *selected}, {}
    for name, part in plan.parts.items():
        if part.owner and part.owner.parent in conditioned:
            conditioned.add(name)
        if name in conditioned:
            links = [
                link if _is_free_tie(part, link, given) else _relaxed(link, name in given, name in selected)
                for link in part.links
            ]
            part = part.model_copy(update={"links": tuple(links)})
        elif name in plan.conventions.shapes:
            part = _with_constraints(part, plan.conventions.shapes[name])
        parts[name] = _with_lookahead(part, given[name]) if name in given else part
    return plan.model_copy(update={"parts": parts})


def _is_free_tie(part: Part, link: Link, given: Mapping[str, Frame]) -> bool:
    """Whether given rows leave open a parent that has exactly one of them. A parent is then drawn for each."""
    return part.name in given and link.parent not in given and link.role == "pointer" and link.low == link.high == 1


def _relaxed(link: Link, is_given: bool, is_selected: bool) -> Link:
    """A few chosen families cannot have a row for every further parent, as the whole source did."""
    if is_given:
        return link.model_copy(update={"low": 0, "high": 1 if link.high == 1 else None})
    if link.role != "pointer" or link.limits or (link.low == link.high and not is_selected):
        return link
    return link.model_copy(update={"low": 0, "high": None if is_selected and not is_rationed(link) else link.high})


def _with_lookahead(part: Part, frame: Frame) -> Part:
    """A rule stands on its last column. Where that one is given, the gaps before it have to keep the rule."""
    order = [step.column for step in part.steps]
    known = {name for name in order if observed_mask(name) in frame.numbers}
    whole = {name for name in known if (frame.numbers[observed_mask(name)] == KEPT).all()}
    added: dict[str, list[Constraint]] = {name: [] for name in order}
    for holds, bounding, columns in _rules(part):
        ahead: list[Term] = []
        for column in sorted(columns & set(order), key=order.index, reverse=True):
            if ahead and column not in whole:
                excuse = call("not", balanced("and", ahead))
                added[column] += [
                    Holds(condition=call("or", excuse, holds)),
                    *bounds(call("or", excuse, bounding), column),
                ]
            if column not in known:
                break
            ahead.append(call("=", observed_mask(column), KEPT))
    for step in (step for step in part.steps if isinstance(step, Choice) and step.column in whole):
        for unique in (each for each in step.constraints if isinstance(each, Unique)):
            if lacking := needs(*unique.key) & set(order) - whole:
                added[max(lacking, key=order.index)].append(unique)
    return _with_constraints(part, added)


def _with_constraints(part: Part, added: Mapping[str, Sequence[Constraint]]) -> Part:
    steps = [
        step.model_copy(update={"constraints": (*step.constraints, *added.get(step.column, ()))})
        if isinstance(step, Choice)
        else step
        for step in part.steps
    ]
    return part.model_copy(update={"steps": tuple(steps)})


def _rules(part: Part) -> Iterator[tuple[Term, Term, set[str]]]:
    """Each rule as a test, as a source of limits, and the columns that it reads."""
    known = definitions(part.steps)
    for step in (step for step in part.steps if isinstance(step, Choice)):
        for each in (each for each in step.constraints if isinstance(each, Holds)):
            yield each.condition, each.condition, needs(each.condition)
        if isinstance(step, Draw) and step.given:
            near, equal = (call(test, step.column, substitute(step.given, known)) for test in ("near", "="))
            if step.when:
                excuse = call("not", call("is", substitute(step.when, known), 1))
                near, equal = call("or", excuse, near), call("or", excuse, equal)
            yield near, equal, needs(near)

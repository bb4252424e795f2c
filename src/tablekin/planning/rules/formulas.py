"""Formulas turn drawn columns into computed ones. A stable topological sort puts each after its inputs.

The cost is at most quadratic in the columns.
"""

from tablekin.expressions.ast import call, needs
from tablekin.expressions.rules.rule import Formula
from tablekin.planning.plan import Derive, Draw, Point, Step


def apply_formulas(steps: list[Step], formulas: list[Formula]) -> tuple[list[Step], list[Formula]]:
    """Also gives the formulas that could not be used: their column is settled otherwise, or they form a circle."""
    by_column = {step.column: step for step in steps}
    unused = []
    for formula in formulas:
        step = by_column.get(formula.column)
        circular = formula.column in _all_inputs(needs(formula.value, formula.when), by_column)
        if not isinstance(step, Draw) or circular or _is_settled(step, formula):
            unused.append(formula)
        elif formula.always and step.given and step.when and formula.when:
            either = {
                "given": call("if", step.when, step.given, formula.value),
                "when": call("or", step.when, formula.when),
            }
            by_column[step.column] = step.model_copy(update=either)
        elif formula.always:
            by_column[step.column] = step.model_copy(update={"given": formula.value, "when": formula.when})
        else:
            by_column[step.column] = step.model_copy(
                update={"shortcuts": tuple(dict.fromkeys([*step.shortcuts, formula.value]))}
            )
    return _inputs_first(by_column), unused


def _inputs(step: Step) -> set[str]:
    if isinstance(step, Derive):
        return needs(step.value)
    return needs(step.given, step.when, *(step.agree.ours if isinstance(step, Point) else step.shortcuts))


def _is_settled(step: Draw, formula: Formula) -> bool:
    """A column that is given in some rows can take another formula for others."""
    return bool(step.given and (not step.when or (formula.always and not formula.when)))


def _all_inputs(columns: set[str], steps: dict[str, Step]) -> set[str]:
    found = frontier = columns
    while frontier := {name for column in frontier if column in steps for name in _inputs(steps[column])} - found:
        found = found | frontier
    return found


def _inputs_first(steps: dict[str, Step]) -> list[Step]:
    """The same order, but that a step waits for its inputs."""
    ordered: dict[str, Step] = {}
    waiting: list[Step] = []
    for step in steps.values():
        waiting.append(step)
        while ready := next(
            (each for each in waiting if all(name in ordered or name not in steps for name in _inputs(each))), None
        ):
            ordered[ready.column] = ready
            waiting.remove(ready)
    return list(ordered.values())

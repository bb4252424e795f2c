"""Bounds a parent by what its children's rules imply: if each match lies within its season, no season ends before it
starts.

This is one step of Fourier-Motzkin elimination, checked by one pass over the parents for each result.
"""

from collections.abc import Iterator, Mapping

from tablekin.expressions.ast import Term, cells, needs, substitute
from tablekin.expressions.rules.rule import one_up
from tablekin.planning.plan import Draw, Holds, Part
from tablekin.planning.rules.bounds import bounds, eliminate
from tablekin.planning.rules.constraints import definitions, never_false
from tablekin.tables.frames import Frame, child_named


def with_implied_bounds(child: Part, parts: dict[str, Part], frames: Mapping[str, Frame]) -> dict[str, Part]:
    """Its parents, bounded to keep what its rules imply of them. All real ones do, even those with no children."""
    changed: dict[str, Part] = {}
    for link, condition in _implied(child):
        parent = changed.get(name := child.parents[link], parts[name])
        if never_false(condition, frames, name):
            changed[name] = _bounded(parent, condition)
    return changed


def _implied(child: Part) -> Iterator[tuple[str, Term]]:
    """Where one parent sets both limits of a column, the lower must not pass the upper."""
    for step in (step for step in child.steps if isinstance(step, Draw)):
        conditions = [each.condition for each in step.constraints if isinstance(each, Holds)]
        for condition in eliminate(conditions, step.column):
            links = {cell.path[0] if cell.path and cell.earlier is None else "" for cell in cells(condition)}
            reads_siblings = any(child_named(link) for cell in cells(condition) for link in cell.path)
            if len(links) == 1 and not reads_siblings and (link := links.pop()):
                yield link, one_up(condition)


def _bounded(part: Part, condition: Term) -> Part:
    """Its own rules come first, as their bounds do."""
    steps, condition = list(part.steps), substitute(condition, definitions(part.steps))
    place = max((at for at, step in enumerate(steps) if step.column in needs(condition)), default=None)
    if place is not None and isinstance(step := steps[place], Draw):
        new = [bound for bound in bounds(condition, step.column) if bound not in step.constraints]
        steps[place] = step.model_copy(update={"constraints": (*step.constraints, *new)})
    return part.model_copy(update={"steps": tuple(steps)})

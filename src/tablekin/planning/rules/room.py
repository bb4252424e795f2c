"""A parent leaves room for its children: if each match lies within its season, no season ends before it starts."""

import itertools
from collections.abc import Iterator, Mapping

from tablekin.expressions.ast import Term, call, cells, needs, substitute
from tablekin.expressions.rules.rule import one_up
from tablekin.planning.plan import Draw, Holds, Part
from tablekin.planning.rules.bounds import bounds
from tablekin.planning.rules.constraints import definitions
from tablekin.tables.frames import Frame
from tablekin.tables.subsample import pieces


def with_room_for(child: Part, parts: dict[str, Part], frames: Mapping[str, Frame]) -> dict[str, Part]:
    """Its parents, steered to keep what its rules imply of them. All real ones do, even those with no children."""
    changed: dict[str, Part] = {}
    for link, condition in _implied(child):
        parent = changed.get(name := child.parents[link], parts[name])
        if not any((condition(view) == 0).any() for view in pieces(frames, name)):
            changed[name] = _steered(parent, condition)
    return changed


def _implied(child: Part) -> Iterator[tuple[str, Term]]:
    """Where one parent sets both limits of a column, the lower must not pass the upper."""
    for step in (step for step in child.steps if isinstance(step, Draw)):
        conditions = [each.condition for each in step.constraints if isinstance(each, Holds)]
        limits = [bound for condition in conditions for bound in bounds(condition, step.column)]
        for low, high in itertools.product(
            *([each for each in limits if each.side == side] for side in ("low", "high"))
        ):
            condition = call("<" if low.strict or high.strict else "<=", low.limit, high.limit)
            links = {cell.path[0] if cell.path and cell.earlier is None else "" for cell in cells(condition)}
            if len(links) == 1 and (link := links.pop()):
                yield link, one_up(condition)


def _steered(part: Part, condition: Term) -> Part:
    """Its own rules come first, as their bounds do."""
    steps, condition = list(part.steps), substitute(condition, definitions(part.steps))
    place = max((at for at, step in enumerate(steps) if step.column in needs(condition)), default=None)
    if place is not None and isinstance(step := steps[place], Draw):
        new = [bound for bound in bounds(condition, step.column) if bound not in step.constraints]
        steps[place] = step.model_copy(update={"constraints": (*step.constraints, *new)})
    return part.model_copy(update={"steps": tuple(steps)})

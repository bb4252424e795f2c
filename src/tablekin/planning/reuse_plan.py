"""What a plan takes over from an earlier one, so that the earlier network's weights still mean the same."""

from tablekin.expressions.ast import Cell, cells
from tablekin.planning.plan import Draw, Part, Step


def order(columns: list[str], earlier: Part | None) -> list[str]:
    known = [step.column for step in earlier.steps if step.column in columns] if earlier else []
    return list(dict.fromkeys([*known, *columns]))


def hints(
    step: Draw, before: list[Step], candidates: list[Cell], neighbours: list[str], earlier: Part | None
) -> tuple[list[Cell], list[str]]:
    """Narrows the candidates for references to those that were chosen, and puts the earlier partner first."""
    old = next((each for each in earlier.steps if each.column == step.column), None) if earlier else None
    if not isinstance(old, Draw) or (old.given and not old.when):
        return candidates, neighbours
    drawn = [each.column for each in before if isinstance(each, Draw)]
    used = {cell for term in old.references for cell in cells(term)}
    used |= {Cell(column=name) for cell in used for name in cell.earlier or ()}
    known = dict.fromkeys([*candidates, *(Cell(column=name) for name in drawn)])
    return [cell for cell in known if cell in used], [*(name for name in drawn if name == old.partner), *neighbours]

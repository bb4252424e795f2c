"""Columns that hold the same values, through keys or copying, take their labels and stand-ins from one of them."""

from tablekin.frames import POSITION, ROW
from tablekin.planning.plan import Derive, Draw, Part, Step, part_at
from tablekin.schema import LEARNED_KINDS
from tablekin.terms import Cell, needs


def with_key_columns(part: Part, steps: list[Step]) -> Part:
    """Marks the stand-ins that keep a key unique by themselves, and the ids that are really running numbers."""
    columns = dict(part.columns)
    own = {step.column for step in steps if isinstance(step, Draw) and step.given is None}
    for step in steps:
        if isinstance(step, Derive) and step.value == Cell(column=ROW):
            columns[step.column] = columns[step.column].model_copy(update={"unique": True})
        elif isinstance(step, Derive) and POSITION in needs(step.value):
            columns[step.column] = columns[step.column].model_copy(update={"kind": "numerical"})
    for key in part.unique_keys:
        made = [name for name in key if name in own and columns[name].kind not in LEARNED_KINDS]
        # Ids may repeat within a longer key. Other stand-ins could collide unseen, so one of them never repeats.
        if made := [name for name in made if len(key) == 1 or columns[name].kind != "id"]:
            columns[made[-1]] = columns[made[-1]].model_copy(update={"unique": True})
    return part.model_copy(update={"columns": columns})


def with_origins(parts: dict[str, Part]) -> dict[str, Part]:
    above: dict[tuple[str, str], tuple[str, str]] = {}

    def origin(column: tuple[str, str]) -> tuple[str, str]:
        return origin(above[column]) if column in above else column

    for part in parts.values():
        for name, source in _sources(part, parts):
            ours, theirs = origin((part.name, name)), origin(source)
            if parts[ours[0]].copied and not parts[theirs[0]].copied:
                ours, theirs = theirs, ours
            if ours != theirs:
                above[ours] = theirs
    return {
        part.name: part.model_copy(
            update={
                "columns": {
                    name: about.model_copy(update={"origin": origin((part.name, name))})
                    for name, about in part.columns.items()
                }
            }
        )
        for part in parts.values()
    }


def _sources(part: Part, parts: dict[str, Part]) -> list[tuple[str, tuple[str, str]]]:
    keys = [
        (name, (link.parent, theirs))
        for link in part.links
        if link.role != "anchor"
        for name, theirs in link.pairs.items()
    ]
    copies = [
        (step.column, (holder.name, step.given.column))
        for step in part.steps
        if isinstance(step, Draw) and isinstance(step.given, Cell) and step.column in part.columns
        if step.given.column in (holder := part_at(parts, part, step.given.path)).columns
    ]
    return keys + copies

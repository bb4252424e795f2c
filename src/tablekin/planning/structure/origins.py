"""Columns that hold the same values, through keys or copying, take their labels and stand-ins from one of them.

That origin is found by union-find over the columns.
"""

from collections.abc import Iterator

from tablekin.expressions.ast import Cell, needs
from tablekin.kinds import Kind
from tablekin.planning.plan import Column, Derive, Draw, Part, Plan, Step, part_at
from tablekin.tables.frames import POSITION, ROW


def with_key_columns(part: Part, steps: list[Step]) -> Part:
    """Marks the stand-ins that keep a key unique by themselves, and the ids that are really running numbers."""
    columns = dict(part.columns)
    own = {step.column for step in steps if isinstance(step, Draw) and step.given is None}
    for step in steps:
        if isinstance(step, Derive) and step.value == Cell(column=ROW):
            columns[step.column] = columns[step.column].model_copy(update={"unique": True})
        elif isinstance(step, Derive) and POSITION in needs(step.value):
            columns[step.column] = columns[step.column].model_copy(update={"kind": Kind.NUMERICAL})
    for key in part.unique_keys:
        made = [name for name in key if name in own and not columns[name].kind.is_learned]
        # Ids may repeat within a longer key. Other stand-ins could collide unseen, so one of them never repeats.
        if made := [name for name in made if len(key) == 1 or columns[name].kind != Kind.ID]:
            columns[made[-1]] = columns[made[-1]].model_copy(update={"unique": True})
    return part.model_copy(update={"columns": columns})


def with_origins(parts: dict[str, Part]) -> dict[str, Part]:
    above: dict[tuple[str, str], tuple[str, str]] = {}

    def origin(column: tuple[str, str]) -> tuple[str, str]:
        return origin(above[column]) if column in above else column

    for part in parts.values():
        for name, source in _sources(part, parts):
            ours, theirs = origin((part.name, name)), origin(source)
            # Around a cycle, a key that is made here may come back as a copy.
            is_made_here = parts[ours[0]].columns[ours[1]].unique > parts[theirs[0]].columns[theirs[1]].unique
            if (parts[ours[0]].copied or is_made_here) and not parts[theirs[0]].copied:
                ours, theirs = theirs, ours
            if ours != theirs:
                above[ours] = theirs

    def columns(part: Part) -> dict[str, Column]:
        origins = {name: origin((part.name, name)) for name in part.columns}
        return {name: about.model_copy(update={"origin": origins[name]}) for name, about in part.columns.items()}

    return {name: part.model_copy(update={"columns": columns(part)}) for name, part in parts.items()}


def origin_of(plan: Plan, part: Part, name: str) -> Column:
    holder, theirs = part.columns[name].origin
    return plan.parts[holder].columns[theirs]


def is_made_up(plan: Plan, origin: tuple[str, str]) -> bool:
    """Whether the numbers are ordinals of ids, personal data or text."""
    part = plan.parts[origin[0]]
    return not part.columns[origin[1]].kind.is_learned and not part.copied


def _sources(part: Part, parts: dict[str, Part]) -> Iterator[tuple[str, tuple[str, str]]]:
    """Each column that takes its values from another, with that one's part and name."""
    for link in part.links_as("owner", "lookup", "pointer", "deferred"):
        yield from ((name, (link.parent, theirs)) for name, theirs in link.pairs.items())
    for step in part.steps:
        if isinstance(step, Draw) and isinstance(step.given, Cell) and step.column in part.columns:
            holder = part_at(parts, part, step.given.path)
            if step.given.column in holder.columns:
                yield step.column, (holder.name, step.given.column)

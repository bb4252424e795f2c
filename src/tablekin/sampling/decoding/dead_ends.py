"""Messages about rows that met a dead end: the rules that were relaxed, and the constraints that could not be."""

from collections.abc import Collection, Iterator

from tablekin.errors import shortened
from tablekin.expressions.ast import needs
from tablekin.planning.plan import Choice, Exists, Holds, Part, Spend, Unique
from tablekin.planning.rules.constraints import conditions_of
from tablekin.sampling.decoding.rows import RowDrawer


def broken_rules(rows: RowDrawer, reading: str | None = None) -> list[str]:
    """A warning for each discovered rule that gave way: any, or those that are `reading` one link."""
    if not rows.has_relaxed:
        return []
    rules = [each for each in conditions_of(rows.part) if each.discovered]
    return [
        f"{count} rows of table {rows.part.table!r} break the discovered rule `{shortened(rule.text)}`, "
        "which left them no values."
        for rule in rules
        if (not reading or reading in needs(rule.condition)) and (count := (rule.condition(rows.view) == 0).sum())
    ]


def obstacles(part: Part, columns: Collection[str]) -> str:
    """The keys and declared rules on these steps."""
    steps = [step for step in part.steps if isinstance(step, Choice) and step.column in columns]
    names = dict.fromkeys(f"`{shortened(text)}`" for step in steps for text in _texts(part, step) if text)
    return " and ".join(names) or "its keys and rules"


def _texts(part: Part, step: Choice) -> Iterator[str]:
    if step.column in part.parents:
        yield f"FOREIGN KEY ({', '.join(part.link(step.column).columns)})"
    for constraint in step.constraints:
        match constraint:
            case Holds(discovered=False) | Unique():
                yield constraint.text
            case Spend():
                yield constraint.budget.text
            case Exists():
                yield f"FOREIGN KEY to {constraint.parent}"

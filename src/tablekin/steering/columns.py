"""What a column's numbers stand for, which its origin decides."""

from tablekin.planning.plan import Column, Part, Plan
from tablekin.schema import LEARNED_KINDS


def origin_of(plan: Plan, part: Part, name: str) -> Column:
    holder, theirs = part.columns[name].origin
    return plan.parts[holder].columns[theirs]


def is_made_up(plan: Plan, origin: tuple[str, str]) -> bool:
    """Whether the numbers are ordinals of ids, personal data or text."""
    part = plan.parts[origin[0]]
    return part.columns[origin[1]].kind not in LEARNED_KINDS and not part.copied

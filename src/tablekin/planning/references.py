"""References: the values that a column is often at or near, such as its previous one or its parent's."""

import numpy as np

from tablekin.frames import PLACE, View
from tablekin.planning.plan import Part, part_at
from tablekin.terms import Cell, Term, call, previous

MAX_REFERENCES = 2  # besides the previous row
NEAR = 0.03  # of the column's rows lie between a value and one that is near it
MIN_GAIN = 0.08


def find_references(
    column: str, candidates: list[Cell], part: Part, parts: dict[str, Part], sample: View
) -> tuple[Term, ...]:
    history: list[Term] = [previous(column)] if sample[PLACE].any() else []
    values = sample[column]
    if not len(values):
        return tuple(history)
    kind = _kind(Cell(column=column), part, parts)
    terms = [term for cell in candidates if (term := _in_unit(cell, _kind(cell, part, parts), kind))]
    scale = np.sort(values) if kind in ("numerical", "datetime") else None
    gains = np.array(
        [_closeness(values, seen := term(sample), scale) - _closeness(values, seen[::-1], scale) for term in terms]
    )
    best = np.argsort(-gains, kind="stable")[:MAX_REFERENCES]
    return (*history, *(terms[index] for index in best if gains[index] > MIN_GAIN + 1 / np.sqrt(len(values))))


def _kind(cell: Cell, part: Part, parts: dict[str, Part]) -> str:
    holder = part_at(parts, part, cell.path)
    if cell.column in holder.parents:
        return f"row of {holder.parents[cell.column]}"
    return holder.columns[cell.column].kind if cell.column in holder.columns else "numerical"


def _in_unit(cell: Cell, kind: str, wanted: str) -> Term | None:
    if (kind, wanted) == ("datetime", "numerical"):
        return call("year", cell)
    return cell if kind == wanted else None


def _closeness(values: np.ndarray, references: np.ndarray, scale: np.ndarray | None) -> float:
    if scale is None:
        return float((values == references).mean())
    low, high = np.minimum(values, references), np.maximum(values, references)
    between = np.searchsorted(scale, high, "left") - np.searchsorted(scale, low, "right")
    inside = (low >= scale[0]) & (high <= np.fmax.reduce(scale))
    return float(((between <= NEAR * len(scale)) & inside).mean())

"""References: the values that a column is often at or near, such as its previous one or its parent's."""

import numpy as np

from tablekin.dates import DAY
from tablekin.frames import PLACE, View
from tablekin.planning.plan import Part, part_at
from tablekin.terms import Cell, Term, call, previous

MAX_REFERENCES = 2  # besides the previous row
NEAR = 0.03  # of the column's rows lie between a value and one that is near it
MIN_GAIN = 0.08
SHIFT_COST = 0.05  # a value as it stands wins a close contest, as it may be hit exactly
MIN_ROWS_FOR_A_FIT = 50
YEAR = 365.2425 * DAY


def find_references(
    column: str, candidates: list[Cell], part: Part, parts: dict[str, Part], sample: View
) -> tuple[Term, ...]:
    history: list[Term] = [previous(column)] if sample[PLACE].any() else []
    values, kind = sample[column], _kind(Cell(column=column), part, parts)
    if not len(values):
        return tuple(history)
    scale = np.sort(values) if kind in ("numerical", "datetime") else None

    def gain(term: Term) -> float:
        seen = term(sample)
        return _closeness(values, seen, scale) - _closeness(values, seen[::-1], scale)

    rated = []
    for cell in candidates:
        if term := _in_unit(cell, _kind(cell, part, parts), kind):
            fitted = (
                []
                if scale is None
                else [(gain(each) - SHIFT_COST, each) for each in _fitted(term, term(sample), values)]
            )
            rated.append(max([(gain(term), term), *fitted], key=lambda pair: pair[0]))
    best = sorted(rated, key=lambda pair: -pair[0])[:MAX_REFERENCES]
    return (*history, *(term for gained, term in best if gained > MIN_GAIN + 1 / np.sqrt(len(values))))


def _kind(cell: Cell, part: Part, parts: dict[str, Part]) -> str:
    holder = part_at(parts, part, cell.path)
    if cell.column in holder.parents:
        return f"row of {holder.parents[cell.column]}"
    return holder.columns[cell.column].kind if cell.column in holder.columns else "numerical"


def _in_unit(cell: Cell, kind: str, wanted: str) -> Term | None:
    """A number beside a date may be a year."""
    if (kind, wanted) == ("datetime", "numerical"):
        return call("year", cell)
    if (kind, wanted) == ("numerical", "datetime"):
        return call("*", call("-", cell, 1969.5), YEAR)
    return cell if kind == wanted else None


def _fitted(term: Term, seen: np.ndarray, values: np.ndarray) -> list[Term]:
    """The term moved by the usual difference (an age), and scaled by the usual ratio (hits for each turn)."""
    known = ~np.isnan(seen + values) & (seen != 0)
    if known.sum() < MIN_ROWS_FOR_A_FIT:
        return []
    seen, values = seen[known], values[known]
    large = np.abs(seen) >= np.median(np.abs(seen))
    shift, ratio = (float(f"{np.median(each):.3g}") for each in (values - seen, values[large] / seen[large]))
    return [call("+", term, shift), call("*", term, ratio)]


def _closeness(values: np.ndarray, references: np.ndarray, scale: np.ndarray | None) -> float:
    if scale is None:
        return float((values == references).mean())
    low, high = np.minimum(values, references), np.maximum(values, references)
    between = np.searchsorted(scale, high, "left") - np.searchsorted(scale, low, "right")
    inside = (low >= scale[0]) & (high <= np.fmax.reduce(scale))
    return float(((between <= NEAR * len(scale)) & inside).mean())

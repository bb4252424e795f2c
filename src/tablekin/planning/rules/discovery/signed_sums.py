"""Which columns add up to another, each with a sign: hill climbing on a loss that stray rows hardly move.

Least squares gives a good start among many columns of one size, and a poor one among proportional columns. So the
climb also starts from nothing. Each step costs columns * rows.
"""

from collections.abc import Iterator

import numpy as np

MAX_STEPS = 12
TINY = 1e-30
MOST_MISSING = 0.2  # of a column's rows, for least squares to leave those rows out


def find_signs(addends: np.ndarray, totals: np.ndarray, slack: np.ndarray) -> list[np.ndarray]:
    """A few guesses at -1, 0 or 1 for each of the [columns, rows] addends. A missing one counts as 0."""
    found = {tuple(climbed(start, addends, totals, slack)) for start in _starts(addends, totals)}
    return [np.array(signs) for signs in sorted(found)]


def _starts(addends: np.ndarray, totals: np.ndarray) -> Iterator[np.ndarray]:
    yield np.zeros(len(addends), int)
    is_missing = np.isnan(addends)
    mostly_known = is_missing.mean(1) < MOST_MISSING
    designs = [(np.nan_to_num(addends), totals)]
    if is_missing.any():
        whole = ~is_missing[mostly_known].any(0)
        designs.append((np.nan_to_num(addends[:, whole]) * mostly_known[:, None], totals[whole]))
    for design, wanted in designs:
        signs = np.rint(np.linalg.lstsq(design.T, wanted)[0])
        yield from [signs.astype(int)] if np.abs(signs).max() == 1 else ()


def climbed(signs: np.ndarray, addends: np.ndarray, totals: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """The signs, changed one at a time for as long as that brings the sums nearer."""

    def losses(errors: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(np.abs(errors), slack + TINY), dtype=np.float32).mean(-1)

    signs, addends, moves = signs.copy(), np.nan_to_num(addends), np.array([1, -1])[:, None]
    for _ in range(MAX_STEPS):
        errors = totals - signs @ addends
        moved = np.where(signs == moves, np.inf, losses(errors - moves[..., None] * addends))
        move, column = np.unravel_index(moved.argmin(), moved.shape)
        if not moved[move, column] < losses(errors):
            break
        signs[column] += moves[move, 0]
    return signs

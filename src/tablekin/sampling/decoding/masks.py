"""Masks over a digit's codes, [rows, codes], and a draw under a mask and a guide. O(rows * codes)."""

import numpy as np

from tablekin.columns.codecs import Bins, Limits
from tablekin.sampling.decoding.categorical import choose, log_sum_exp


def allowed_codes(bins: Bins, within: Limits) -> np.ndarray:
    """Limits that lie beyond all bins allow the nearest."""
    low, high = within
    if np.isinf(low).all() and np.isinf(high).all():
        return np.broadcast_to(bins.possible, (len(low), len(bins.possible)))
    allowed = bins.allowed(low, high)
    if len(cornered := np.flatnonzero(~allowed[:, :-1].any(1))) and bins.possible[:-1].any():
        allowed[cornered, bins.encode(np.clip(bins.low[0], low[cornered], high[cornered]))] = True
    return allowed


def narrowed(allowed: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """A row that would be left no code keeps those that it has."""
    both = allowed & wanted
    return np.where(both.any(1, keepdims=True), both, allowed)


def present(allowed: np.ndarray) -> np.ndarray:
    """For a second draw. Missing is seldom refused, and would gain what the refused values lose."""
    return narrowed(allowed, np.arange(allowed.shape[1]) < allowed.shape[1] - 1)


def choose_guided(
    logits: np.ndarray, bins: Bins, allowed: np.ndarray, factors: np.ndarray | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Codes that are tilted by the `factors`, and the log weights that undo those and the mask."""
    if factors is None:
        return choose(logits, allowed, rng), np.zeros(len(logits))
    tilt = np.log(np.where(factors > 0, factors, 1)).astype(np.float32)
    codes = choose(logits + tilt, narrowed(allowed, factors > 0), rng)
    weights = log_sum_exp(logits, factors * allowed) - log_sum_exp(logits, bins.possible)
    return codes, weights - tilt[np.arange(len(codes)), codes]

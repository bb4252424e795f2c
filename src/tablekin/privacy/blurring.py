"""A network that reads every digit can learn one subject's number by heart, so it is never shown a rare one."""

import numpy as np

from tablekin.privacy.thresholds import count_subjects
from tablekin.tables.decimals import FLOAT_DIGITS, compose, digit_range, leading_power, mantissas
from tablekin.tables.frames import fingerprints


def blur(values: np.ndarray, subjects: np.ndarray, min_subjects: int) -> np.ndarray:
    """Each value that too few subjects hold is drawn afresh, among the `min_subjects` values around it."""
    known = np.flatnonzero(~np.isnan(values))
    distinct, ranks = np.unique(values[known], return_inverse=True)
    is_rare = (count_subjects(ranks, subjects[known], len(distinct)) < min_subjects)[ranks]
    if len(distinct) < 2 or not is_rare.any():
        return values
    # Seeded by the data, so that nobody can work the draws out and take them off again.
    rng = np.random.default_rng(fingerprints([distinct], len(distinct)).sum())
    reach = min(min_subjects, len(distinct) - 1)
    start = np.clip(ranks[is_rare] - reach / 2, 0, len(distinct) - 1 - reach)
    low, drawn, high = (
        2 * np.interp(start + reach * along, np.arange(len(distinct)), distinct / 2)
        for along in (0, rng.random(len(start)), 1)
    )
    blurred = values.copy()
    blurred[known[is_rare]] = _as_round(drawn, values[known[is_rare]], (high / 2 - low / 2) / min_subjects * 2)
    return blurred


def _as_round(drawn: np.ndarray, originals: np.ndarray, coarsest: np.ndarray) -> np.ndarray:
    """With the originals' trailing zeros, short of rounding to units above `coarsest`."""
    last = np.where(originals == 0, leading_power(coarsest), digit_range(np.where(originals, np.abs(originals), 1))[1])
    powers = np.maximum(np.minimum(last, leading_power(coarsest)), leading_power(np.abs(drawn)) - FLOAT_DIGITS + 1)
    return np.sign(drawn) * compose(mantissas(np.abs(drawn), powers), powers)

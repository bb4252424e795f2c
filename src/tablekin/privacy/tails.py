"""The mean of a tail that top coding cuts off, under the dominance rule of disclosure control. One pass over it."""

import numpy as np

from tablekin.tables.decimals import compose, leading_power, mantissas

REACH = 4  # times the distance from the median to the cut; a value beyond that counts as lying there
DOMINANCE = 2  # one subject adds at most so many times what the others do


@np.errstate(over="ignore")
def tail_excess(values: np.ndarray, subjects: np.ndarray, min_subjects: int, cut: float) -> float:
    """How far the values above the cut lie beyond it on average, to two digits. 0 if too few subjects have one."""
    beyond = values > cut
    holders = np.unique(subjects[beyond], return_inverse=True)[1]
    if holders.max(initial=-1) + 1 < max(min_subjects, 2):
        return 0
    totals = np.sort(np.bincount(holders, np.minimum(values[beyond] - cut, REACH * (cut - np.median(values)))))
    others = totals[:-1].sum()
    mean = np.array([(others + min(totals[-1], DOMINANCE * others)) / len(holders)])
    if not 0 < mean[0] < np.inf:
        return 0
    power = leading_power(mean) - 1
    return float(compose(mantissas(mean, power), power)[0])

"""The three mechanisms, and the budget that they spend. OpenDP draws all noise and states each cost.

Costs add up in zero-concentrated differential privacy (rho). Each is known before its mechanism runs, and one that
would exceed the total is refused, so it may depend on earlier answers. Counts and noise are integers.
"""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import opendp.prelude as dp

from tablekin.ledger import Expense

dp.enable_features("contrib")  # OpenDP has no mechanism without it

THRESHOLD_SHARE = 0.1  # of delta; the rest goes into the conversion from rho to epsilon
SLACK = 1 + 1e-6  # for rounding


class Purpose(NamedTuple):
    """A line of the ledger."""

    table: str
    column: str
    purpose: str


def sigma_of(rho: float) -> float:
    """The noise of a count that one subject moves by at most one."""
    return SLACK / math.sqrt(2 * rho)


def rho_for(epsilon: float, delta: float) -> float:
    """The largest rho that gives epsilon, with the part of delta that thresholds leave."""

    def is_within(rho: float) -> bool:
        gaussian = dp.m.make_gaussian(dp.atom_domain(T="i64"), dp.absolute_distance(T="i64"), sigma_of(rho) / SLACK**2)
        return dp.c.make_zCDP_to_approxDP(gaussian).map(1).epsilon(delta * (1 - THRESHOLD_SHARE)) <= epsilon

    low, high = 0.0, epsilon
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if is_within(middle) else (low, middle)
    return low


class Accountant:
    """The only source of noise. `thresholds` is the most calls that `frequent` will get."""

    def __init__(self, epsilon: float, delta: float, thresholds: int) -> None:
        self.rho = self.left = rho_for(epsilon, delta)
        self._delta_left = delta * THRESHOLD_SHARE
        self._delta_each = self._delta_left / max(thresholds, 1) / SLACK
        self.expenses: dict[Purpose, Expense] = {}

    def counts(self, counts: np.ndarray, bound: int, rho: float, purpose: Purpose) -> np.ndarray:
        """The discrete Gaussian mechanism, for counts that one subject moves by a Euclidean length of `bound`."""
        space = dp.vector_domain(dp.atom_domain(T="i64")), dp.l2_distance(T="f64")
        mechanism = dp.m.make_gaussian(*space, scale=bound * sigma_of(rho))
        self._spend(purpose, mechanism.map(float(bound)))
        return np.array(mechanism(counts.tolist()), float)

    def best(self, scores: np.ndarray, bound: int, rho: float, purpose: Purpose) -> int:
        """The exponential mechanism, for scores of which one subject moves each by at most `bound`."""
        space = dp.vector_domain(dp.atom_domain(T="i64")), dp.linf_distance(T="i64")
        mechanism = dp.m.make_noisy_max(*space, dp.zero_concentrated_divergence(), scale=bound * sigma_of(rho))
        self._spend(purpose, mechanism.map(bound))
        return mechanism(scores.tolist())

    def frequent(self, counts: dict[int, int], rho: float, purpose: Purpose) -> dict[int, int]:
        """Partition selection: the noisy counts above a threshold, where one subject adds one to one count."""
        threshold = self.threshold(rho)
        space = dp.map_domain(dp.atom_domain(T="i64"), dp.atom_domain(T="i64"))
        metric = dp.l02inf_distance(dp.absolute_distance(T="i64"))
        mechanism: Any = dp.m.make_gaussian_threshold(space, metric, scale=sigma_of(rho), threshold=threshold)
        self._spend(purpose, *mechanism.map((1, 1, 1)))
        return {key: count for key, count in mechanism(counts).items() if count > threshold}

    def threshold(self, rho: float) -> int:
        return math.ceil(-sigma_of(rho) * NormalDist().inv_cdf(self._delta_each)) + 2

    def _spend(self, purpose: Purpose, rho: float, delta: float = 0) -> None:
        if rho > self.left or delta > self._delta_left:
            raise RuntimeError("A measurement would exceed the privacy budget.")
        self.left -= rho
        self._delta_left -= delta
        so_far = self.expenses.get(purpose) or Expense(**purpose._asdict(), measurements=0, rho=0, delta=0)
        self.expenses[purpose] = so_far.model_copy(
            update={"measurements": so_far.measurements + 1, "rho": so_far.rho + rho, "delta": so_far.delta + delta}
        )

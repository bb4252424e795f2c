"""Matches a batch's codes to the real shares: the Gumbel-max trick, with a bias for each code.

The biases are fitted by damped iterative proportional fitting, in 14 rounds of O(rows * codes), and 5 in later batches.
"""

from collections.abc import Sequence

import numpy as np

MIN_ROWS = 100  # in a smaller batch, set shares would override what each row's other fields say
FIRST_ROUNDS, LATER_ROUNDS = 14, 5
MAX_BIAS = 3.0


class MarginalCalibration:
    """The biases of one digit's codes. A code that too few rows take gets a higher one."""

    def __init__(self, shares: Sequence[float]) -> None:
        self.cumulative = np.append(0, np.cumsum(shares)) / sum(shares)
        self.bias, self.rounds = np.zeros(len(shares), np.float32), FIRST_ROUNDS

    def draw(self, logits: np.ndarray, allowed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A code for each row. A batch begins with the biases of the one before."""
        scores = logits + self.bias
        scores -= np.log(rng.standard_exponential(logits.shape, np.float32) + np.float32(1e-30))
        np.copyto(scores, -1e30, where=~allowed)
        wanted = np.diff(np.floor(self.cumulative * len(logits) + rng.random()))
        for round in range(self.rounds):
            counts = np.bincount(scores.argmax(1), minlength=len(wanted))
            step = np.log((wanted + 0.5) / (counts + 0.5)) * (1 - round / self.rounds)
            step = step.clip(-MAX_BIAS - self.bias, MAX_BIAS - self.bias).astype(np.float32)
            self.bias += step
            scores += step
        self.rounds = LATER_ROUNDS
        return scores.argmax(1)

"""Matches a batch's codes to the real shares: the Gumbel-max trick, with a bias for each code.

The biases are fitted by damped iterative proportional fitting, in 14 rounds of O(rows * codes), and 5 in later batches.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

MIN_ROWS = 100  # in a smaller batch, set shares would override what each row's other fields say
FIRST_ROUNDS, LATER_ROUNDS = 14, 5
MAX_BIAS = 3.0


class MarginalCalibration:
    """The biases of one digit's codes. A code that too few rows take gets a higher one."""

    def __init__(self, shares: Sequence[float]) -> None:
        self.cumulative = np.append(0, np.cumsum(shares)) / sum(shares)
        self.bias, self.rounds = np.zeros(len(shares), np.float32), FIRST_ROUNDS

    def draw(self, logits: Tensor, allowed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A code for each row. A batch begins with the biases of the one before."""
        generator = torch.Generator(logits.device).manual_seed(int(rng.integers(2**63)))
        noise = torch.empty_like(logits).uniform_(1e-30, 1 - 1e-7, generator=generator).log_().neg_().log_()
        scores = (logits + logits.new_tensor(self.bias)).sub_(noise)
        scores.masked_fill_(torch.from_numpy(~allowed).to(logits.device), -1e30)
        wanted = np.diff(np.floor(self.cumulative * len(logits) + rng.random()))
        for round in range(self.rounds):
            counts = np.bincount(_highest(scores), minlength=len(wanted))
            step = np.log((wanted + 0.5) / (counts + 0.5)) * (1 - round / self.rounds)
            step = step.clip(-MAX_BIAS - self.bias, MAX_BIAS - self.bias).astype(np.float32)
            self.bias += step
            scores += logits.new_tensor(step)
        self.rounds = LATER_ROUNDS
        return _highest(scores)


def _highest(scores: Tensor) -> np.ndarray:
    """On a CPU, NumPy finds them several times as fast as torch."""
    return scores.numpy().argmax(1) if scores.is_cpu else scores.argmax(1).numpy(force=True)

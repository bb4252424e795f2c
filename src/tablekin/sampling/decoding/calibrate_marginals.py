"""Draws a batch of codes whose shares are the real ones, changing as few rows' choices as that takes."""

from collections.abc import Sequence

import numpy as np

MIN_ROWS = 100  # in a smaller batch, set shares would override what each row's other fields say
FIRST_ROUNDS, LATER_ROUNDS = 14, 5
MAX_PUSH = 3.0


class Balance:
    """Each row takes the code with its highest logit plus Gumbel noise. Codes that too few take are pushed up."""

    def __init__(self, shares: Sequence[float]) -> None:
        self.cumulative = np.append(0, np.cumsum(shares)) / sum(shares)
        self.push, self.rounds = np.zeros(len(shares), np.float32), FIRST_ROUNDS

    def draw(self, logits: np.ndarray, allowed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A batch begins with the pushes of the one before."""
        scores = logits + self.push
        scores -= np.log(rng.standard_exponential(logits.shape, np.float32) + np.float32(1e-30))
        np.copyto(scores, -1e30, where=~allowed)
        wanted = np.diff(np.floor(self.cumulative * len(logits) + rng.random()))
        for round in range(self.rounds):
            counts = np.bincount(scores.argmax(1), minlength=len(wanted))
            step = np.log((wanted + 0.5) / (counts + 0.5)) * (1 - round / self.rounds)
            step = step.clip(-MAX_PUSH - self.push, MAX_PUSH - self.push).astype(np.float32)
            self.push += step
            scores += step
        self.rounds = LATER_ROUNDS
        return scores.argmax(1)

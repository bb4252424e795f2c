"""Draws a batch of codes whose shares are the real ones, changing as few rows' choices as that takes."""

from collections.abc import Sequence

import numpy as np

MIN_ROWS = 100  # in a smaller batch, set shares would override what each row's other fields say
ROUNDS = 14
MAX_PUSH = 3.0


def balanced(logits: np.ndarray, allowed: np.ndarray, shares: Sequence[float], rng: np.random.Generator) -> np.ndarray:
    """Each row takes the code with its highest logit plus Gumbel noise. Codes that too few take are pushed up."""
    noise = -np.log(rng.standard_exponential(logits.shape, np.float32) + np.float32(1e-30))
    noisy = np.where(allowed, logits + noise, np.float32(-1e30))
    wanted = np.diff(np.floor(np.append(0, np.cumsum(shares)) / sum(shares) * len(logits) + rng.random()))
    push = np.zeros(len(shares), np.float32)
    for round in range(ROUNDS):
        counts = np.bincount((noisy + push).argmax(1), minlength=len(shares))
        push += np.log((wanted + 0.5) / (counts + 0.5)) * (1 - round / ROUNDS)
        push = push.clip(-MAX_PUSH, MAX_PUSH)
    return (noisy + push).argmax(1)

"""Draws from logits."""

import numpy as np


def stratified(count: int, rng: np.random.Generator) -> np.ndarray:
    """Uniform numbers, one in each of `count` equal slices, which takes most of the noise out of marginals."""
    return (rng.permutation(count) + rng.random(count)) / max(count, 1)


def choose(logits: np.ndarray, allowed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An allowed column for each row, or -1 where there is none."""
    logits = np.where(allowed, logits, np.float32(-1e30))
    weights = np.exp(np.maximum(logits - logits.max(1, keepdims=True), -60)) * allowed
    cumulative = weights.cumsum(1)
    targets = (stratified(len(logits), rng) * cumulative[:, -1] * (1 - 1e-6)).astype(cumulative.dtype)
    return np.where(cumulative[:, -1] > 0, (cumulative > targets[:, None]).argmax(1), -1)

"""Categorical sampling from logits, by the inverse CDF with stratified uniforms. O(rows * codes)."""

import math
from functools import cache

import numpy as np

FLOOR = np.float32(-60)  # of a logit below its row's highest


def stratified(count: int, rng: np.random.Generator) -> np.ndarray:
    """Uniform numbers, one in each of `count` equal slices, which takes most of the noise out of marginals."""
    return (rng.permutation(count) + rng.random(count)) / max(count, 1)


def choose(logits: np.ndarray, allowed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An allowed column for each row, or -1 where there is none."""
    logits = np.where(allowed, logits, np.float32(-1e30))
    weights = np.exp(np.maximum(logits - logits.max(1, keepdims=True), FLOOR)) * allowed
    cumulative = weights.cumsum(1)
    targets = (stratified(len(logits), rng) * cumulative[:, -1] * (1 - 1e-6)).astype(cumulative.dtype)
    return np.where(cumulative[:, -1] > 0, (cumulative > targets[:, None]).argmax(1), -1)


def choose_any(logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same with every column allowed. It finds a block of columns first, as running sums are slow."""
    import torch

    rows, size = logits.shape
    weights, width = torch.from_numpy(logits).softmax(1), math.isqrt(size)
    cumulative = (torch.from_numpy(_blocks(size, width)) @ weights.T).numpy()
    targets = (stratified(rows, rng) * cumulative[-1] * (1 - 1e-6)).astype(np.float32)
    block, each = (cumulative[1:-1] <= targets).sum(0), np.arange(rows)
    left, codes, flat = targets - cumulative[block, each], block * width, weights.numpy().ravel()
    at = each * size + codes
    for step in range(width - 1):
        left -= flat.take(at + step, mode="clip")
        codes += left >= 0
    return np.minimum(codes, size - 1)


def log_sum_exp(logits: np.ndarray, factors: np.ndarray | float = 1.0) -> np.ndarray:
    """The logarithm of each row's sum of `factors * exp(logits)`, and very low for a sum of nothing."""
    top = logits.max(1, keepdims=True)
    return top[:, 0] + np.log((np.exp(np.maximum(logits - top, FLOOR)) * factors).sum(1, dtype=float) + 1e-300)


def log_probability(logits: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return logits[np.arange(len(codes)), codes] - log_sum_exp(logits)


@cache
def _blocks(size: int, width: int) -> np.ndarray:
    """[blocks + 1, size]: the columns before each block's start."""
    return (np.arange(size) < np.arange(0, size + width, width)[:, None]).astype(np.float32)

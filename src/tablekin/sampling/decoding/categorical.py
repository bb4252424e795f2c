"""Categorical sampling from logits, by the inverse CDF with stratified uniforms. O(rows * codes)."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor

from tablekin.seeds import stratified

FLOOR = np.float32(-60)  # of a logit below its row's highest


def choose(logits: np.ndarray, allowed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An allowed column for each row, or -1 where there is none."""
    logits = np.where(allowed, logits, np.float32(-1e30))
    weights = np.exp(np.maximum(logits - logits.max(1, keepdims=True), FLOOR)) * allowed
    cumulative = weights.cumsum(1)
    targets = (stratified(len(logits), rng) * cumulative[:, -1] * (1 - 1e-6)).astype(cumulative.dtype)
    return np.where(cumulative[:, -1] > 0, (cumulative > targets[:, None]).argmax(1), -1)


def choose_any(logits: Tensor, rng: np.random.Generator) -> np.ndarray:
    """The same with every column allowed, on the logits' device. Running sums are slow, so it finds a block first."""
    rows, size = logits.shape
    weights, width = logits.softmax(1), math.isqrt(size)
    before = _sums_before(size, width, logits.device) @ weights.T
    targets = logits.new_tensor(stratified(rows, rng) * (1 - 1e-6)) * before[-1]
    block = (before[1:-1] <= targets).sum(0, keepdim=True)
    columns = (width * block.T + torch.arange(width, device=logits.device)).clamp_(max=size - 1)
    within = _sums_before(width, 1, logits.device)[1:-1] @ weights.gather(1, columns).T
    place = (within <= targets - before.gather(0, block)).sum(0, keepdim=True)
    return columns.gather(1, place.T)[:, 0].numpy(force=True)


def log_sum_exp(logits: np.ndarray, factors: np.ndarray | float = 1.0) -> np.ndarray:
    """The logarithm of each row's sum of `factors * exp(logits)`, and very low for a sum of nothing."""
    top = logits.max(1, keepdims=True)
    return top[:, 0] + np.log((np.exp(np.maximum(logits - top, FLOOR)) * factors).sum(1, dtype=float) + 1e-300)


def log_probability(logits: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return logits[np.arange(len(codes)), codes] - log_sum_exp(logits)


@cache
def _sums_before(size: int, width: int, device: torch.device) -> Tensor:
    """[blocks + 1, size]: ones for the columns before each block's start."""
    return (torch.arange(size) < torch.arange(0, size + width, width)[:, None]).float().to(device)

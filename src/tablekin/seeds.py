"""Randomness that depends on what is drawn and not on when, so parallel and repeated runs agree."""

import hashlib

import numpy as np


def derive_seed(seed: int, *purpose: str | int) -> int:
    """A 63-bit seed for one purpose, such as `(table, stage, shard)`."""
    digest = hashlib.blake2b(repr((seed, *purpose)).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, *purpose))


def stratified(count: int, rng: np.random.Generator) -> np.ndarray:
    """Uniform numbers, one in each of `count` equal slices, which takes most of the noise out of marginals."""
    return (rng.permutation(count) + rng.random(count)) / max(count, 1)

"""Randomness as a pure function of an ordinal, so that any call, shard or table draws the same value for it.

A counter-based generator (SplitMix64), and a pseudorandom permutation by cycle walking: O(1) for each ordinal.
"""

import numpy as np

from tablekin.seeds import derive_seed

ENDLESS = 2**62  # more values than any table has, and safe to add to in int64
ROUNDS = 4


def noise(ordinals: np.ndarray, seed: int, *purpose: str | int) -> np.ndarray:
    """63 random bits for each ordinal (SplitMix64's finaliser)."""
    bits = ordinals.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(derive_seed(seed, *purpose))
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> 31)) >> 1).astype(np.int64)


def uniform(ordinals: np.ndarray, seed: int, *purpose: str | int) -> np.ndarray:
    return (noise(ordinals, seed, *purpose) >> 10) / 2**53


def permute(ordinals: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Where each ordinal lands in a shuffle of `range(size)` that is never held in memory.

    Multiplying by an odd number and folding the high bits down are both one-to-one on a power of two;
    what lands beyond `size` goes round again.
    """
    width = max((size - 1).bit_length(), 2)
    mask = np.uint64(2**width - 1)
    keys = [np.uint64(derive_seed(seed, "permute", step)) for step in range(2 * ROUNDS)]
    places = (ordinals % size).astype(np.uint64)
    pending = np.arange(len(places))
    while len(pending):
        bits = places[pending]
        for factor, shift in zip(keys[:ROUNDS], keys[ROUNDS:], strict=True):
            bits = (bits * (factor | 1) + shift) & mask
            bits ^= bits >> width // 2
        places[pending] = bits
        pending = pending[bits >= size]
    return places.astype(np.int64)


def positions_within(counts: np.ndarray) -> np.ndarray:
    """0, 1, ... within each of consecutive groups of these sizes."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)

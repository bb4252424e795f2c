"""Empirical Bayes for noisy counts. Each is its expected count times a factor, and EM finds how common each factor is.

So a table that is as expected keeps little of its noise, and one with empty cells gets them empty. Along an order, a
count's neighbours say what to expect of it.
"""

import numpy as np

FACTORS = np.array([0, 0.1, 0.3, 0.6, 1, 1, 1.4, 2, 3.5, 7, 20, 100])
SPREADS = np.array([0, 0.06, 0.12, 0.15, 0.04, 0.17, 0.25, 0.5, 1, 3, 10, 100])
EMPTY, FALL = 1.2, 0.25  # a count under so many times the noise, and so much of what was expected, is none
ROUNDS = 40
PRIOR = 0.1  # as many counts of each factor are imagined
WIDTHS = (0.6, 1.2, 2.5)  # of the neighbourhoods that are tried, in groups
TRUST = 0.9  # the most that neighbours are given
SURE, DECAY = 3, 0.35  # a count under so many times the noise is at most so much of the next one towards the peak


def denoise(noisy: np.ndarray, expected: np.ndarray, sigma: float, guess: np.ndarray | None = None) -> np.ndarray:
    """`guess` improves on `expected`, without each count's own noise."""
    guess = expected if guess is None else guess
    means, priors = np.outer(guess, FACTORS), np.outer(guess, SPREADS) ** 2
    gaps, variances = noisy[:, None] - means, priors + sigma**2
    logs = -(gaps**2) / (2 * variances) - np.log(variances) / 2
    likelihoods, shares = np.exp(logs - logs.max(1, keepdims=True)), np.ones(len(FACTORS))
    for _ in range(ROUNDS):
        posterior = likelihoods * shares
        posterior /= posterior.sum(1, keepdims=True)
        shares = posterior.sum(0) + PRIOR
    counts = (posterior * np.maximum(means + gaps * priors / variances, 0)).sum(1)
    return np.where((counts < EMPTY * sigma) & (counts < FALL * expected), 0, counts)


def from_neighbours(noisy: np.ndarray, expected: np.ndarray, sigma: float, is_ordered: tuple[bool, bool]) -> np.ndarray:
    """Each count of a table as those around it predict it. Cross-validation chooses how far to look."""
    gaps, guesses = noisy - expected, [expected]
    weights = 1 / (sigma**2 + (0.3 * expected) ** 2)

    def kernels(axis: int) -> list[np.ndarray]:
        steps = np.subtract.outer(*[np.arange(noisy.shape[axis])] * 2)
        return [np.eye(len(steps)), *(np.exp(-((steps / width) ** 2) / 2) for width in WIDTHS if is_ordered[axis])]

    for rows in kernels(0):
        for columns in kernels(1):
            gap, around = (rows @ each @ columns - each for each in (gaps, expected))
            shift = expected * np.maximum(gap / (around + sigma / 2), -1)
            trust = (weights * shift * gaps).sum() / ((weights * shift**2).sum() + 1)
            guesses.append(expected * np.maximum(1 + np.clip(trust, 0, 1.5) * shift / (expected + 1e-9), 1 - TRUST))
    return min(guesses, key=lambda guess: (weights * (noisy - guess) ** 2).sum())


def with_thin_tails(counts: np.ndarray, expected: np.ndarray, sigma: float) -> np.ndarray:
    """For the counts of ascending distances. Where they have fallen into the noise, they go on falling."""
    counts, peak = counts.copy(), int(counts.argmax())
    for at in (*range(peak + 1, len(counts)), *reversed(range(peak))):
        inner = counts[at - 1 if at > peak else at + 1]
        is_thin = counts[at] < FALL * expected[at] or inner < min(SURE * sigma, counts[peak] / 20)
        if is_thin and counts[at] < SURE * sigma:
            counts[at] = min(counts[at], DECAY * inner)
    return counts

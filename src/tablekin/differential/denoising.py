"""Empirical Bayes for noisy counts. Each is its expected count times a factor, and EM finds how common each factor is.

So a table that is as expected keeps little of its noise, and one with empty cells gets them empty.
"""

import numpy as np

FACTORS = np.array([0, 0.1, 0.3, 0.6, 1, 1, 1.4, 2, 3.5, 7, 20, 100])
SPREADS = np.array([0, 0.06, 0.12, 0.15, 0.04, 0.17, 0.25, 0.5, 1, 3, 10, 100])
EMPTY, FALL = 1.2, 0.25  # a count under so many times the noise, and so much of what was expected, is none
ROUNDS = 40
PRIOR = 0.1  # as many counts of each factor are imagined


def denoise(noisy: np.ndarray, expected: np.ndarray, sigma: float) -> np.ndarray:
    means, priors = np.outer(expected, FACTORS), np.outer(expected, SPREADS) ** 2
    gaps, variances = noisy[:, None] - means, priors + sigma**2
    logs = -(gaps**2) / (2 * variances) - np.log(variances) / 2
    likelihoods, shares = np.exp(logs - logs.max(1, keepdims=True)), np.ones(len(FACTORS))
    for _ in range(ROUNDS):
        posterior = likelihoods * shares
        posterior /= posterior.sum(1, keepdims=True)
        shares = posterior.sum(0) + PRIOR
    counts = (posterior * np.maximum(means + gaps * priors / variances, 0)).sum(1)
    return np.where((counts < EMPTY * sigma) & (counts < FALL * expected), 0, counts)

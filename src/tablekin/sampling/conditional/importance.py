"""Importance weights, and the resampling step of sampling-importance-resampling. O(particles)."""

import numpy as np

from tablekin.tables.frames import View

LOG_WEIGHT = "tablekin:log weight"


def importance_weights(rows: View) -> np.ndarray:
    return np.exp(rows[LOG_WEIGHT]) if LOG_WEIGHT in rows.frame.numbers else np.ones(len(rows))


def resample(particles: np.ndarray, log_weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One of each row's [rows, particles] indices into the weights, in proportion to its weight (Gumbel-max)."""
    return particles[np.arange(len(particles)), (log_weights[particles] + rng.gumbel(size=particles.shape)).argmax(1)]

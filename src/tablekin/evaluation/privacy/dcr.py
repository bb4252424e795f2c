"""Distance to the closest record (DCR): whether synthetic subjects lie nearer to those that training saw.

An exact nearest-neighbour search, O(real subjects * synthetic subjects * columns) on samples of both.
"""

import logging

import numpy as np

from tablekin.evaluation.estimates import auc, auc_error, estimate, too_close
from tablekin.evaluation.fidelity.distances import rounded
from tablekin.evaluation.privacy.points import SubjectPoints, squared_distances
from tablekin.evaluation.scores import Closeness

logger = logging.getLogger(__name__)

BLOCK = 1_024


def measure_closeness(points: SubjectPoints, random: np.random.Generator) -> Closeness:
    training, unseen, synthetic = points.training, points.unseen, points.synthetic
    # The equal groups come first, and mixed, so that a tie goes to either with the same chance.
    size = min(len(training), len(unseen))
    labels = np.r_[
        random.permutation(2 * size) < size, np.arange(len(training) + len(unseen) - 2 * size) < len(training) - size
    ]
    real = np.empty((len(labels), training.shape[1]), np.float32)
    real[labels], real[~labels] = training, unseen
    to_synthetic, nearest = _nearest(real, 2 * size, synthetic)
    attracted = np.bincount(nearest, minlength=2 * size) / len(synthetic)
    some = synthetic[:BLOCK]
    to_training, to_unseen = (
        np.median(squared_distances(some, group[:size]).min(axis=1)) for group in (training, unseen)
    )
    return Closeness(
        subject=points.subject,
        unseen_subjects=points.unseen_subjects,
        attack_auc=estimate(
            auc(to_synthetic[~labels], to_synthetic[labels]), auc_error(len(training), len(unseen)) * points.widening
        ),
        # Were the two groups alike, any half of these subjects could have been the training half.
        closer_to_training=estimate(
            attracted[labels[: 2 * size]].sum(), attracted.std(ddof=1) * np.sqrt(size / 2) * points.widening
        ),
        distance_to_training=rounded(np.sqrt(max(to_training, 0))),
        distance_to_unseen=rounded(np.sqrt(max(to_unseen, 0))),
    )


def warn_of_memorising(closeness: Closeness) -> None:
    if too_close(closeness):
        logger.warning(
            "Table %r: synthetic subjects sit closer to the training subjects than to unseen ones (membership attack "
            "AUC %.2f, where 0.50 is safe), so real records may have been memorised. Read the report before sharing.",
            closeness.subject,
            closeness.attack_auc.value,
        )


def _nearest(real: np.ndarray, candidates: int, synthetic: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each real subject's distance to the nearest synthetic one, and each synthetic one's nearest candidate."""
    to_synthetic, nearest = np.full(len(real), np.inf, np.float32), []
    for start in range(0, len(synthetic), BLOCK):
        squared = squared_distances(synthetic[start : start + BLOCK], real)
        np.minimum(to_synthetic, squared.min(axis=0), out=to_synthetic)
        nearest.append(squared[:, :candidates].argmin(axis=1))
    return to_synthetic.round(5), np.concatenate(nearest)

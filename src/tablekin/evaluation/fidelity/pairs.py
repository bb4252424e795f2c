"""Pairs of binned columns: how far their contingency tables are off, and how much of their dependence is kept.

O(pairs * rows).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from tablekin.evaluation.fidelity.distances import chance, distance, fold_counts, rounded, shares, total_variation
from tablekin.evaluation.scales import CODES
from tablekin.evaluation.scores import Pairs, PairScore

WEAKEST_DEPENDENCE = 0.03
LISTED_PAIRS = 5
NOISE_LOSES = 0.05  # beyond chance, in its strongest pair
NOISE_KEEPS = 0.25  # at most, over all its pairs


@dataclass(frozen=True)
class Binned:
    """The bins of the columns at both ends of the pairs, each (columns, rows)."""

    left: np.ndarray
    right: np.ndarray


@dataclass(frozen=True)
class Joints:
    """The pairs' contingency tables. The real ones come for each way of folding rows: (ways, pairs, folds, cells)."""

    real: np.ndarray
    synthetic: np.ndarray

    @property
    def real_totals(self) -> np.ndarray:
        return self.real[0].sum(axis=1)


def count_joints(real: Binned, synthetic: Binned, pairs: list[tuple[int, int]], foldings: list[np.ndarray]) -> Joints:
    def cells(view: Binned, left: int, right: int) -> np.ndarray:
        return view.left[left] * CODES + view.right[right]

    return Joints(
        np.array([[fold_counts(cells(real, *pair), folds, CODES**2) for pair in pairs] for folds in foldings], float),
        np.array([np.bincount(cells(synthetic, *pair), minlength=CODES**2) for pair in pairs], float),
    )


def score_pairs(joints: Joints, names: list[tuple[str, str]], size_ratio: float, find_noise: bool = False) -> Pairs:
    real, synthetic = shares(joints.real_totals), shares(joints.synthetic)
    values = total_variation(real - synthetic)
    references, limits = (figure.max(axis=0) for figure in chance(joints.real, total_variation, size_ratio))
    dependence, kept = _dependence(real, synthetic, np.maximum(limits, 2 * references))
    lost = dependence * (1 - kept)

    def pair(index: int) -> PairScore:
        return PairScore(
            left=names[index][0],
            right=names[index][1],
            distance=distance(values[index], references[index], limits[index]),
            dependence=rounded(dependence[index]),
            kept=rounded(kept[index]) if dependence[index] else None,
        )

    return Pairs(
        count=len(names),
        rows=int(joints.real_totals[0].sum()),
        distance=distance(values.mean(), references.mean(), limits.mean()),
        dependence=rounded(dependence.sum()),
        kept=rounded(1 - lost.sum() / dependence.sum()) if dependence.any() else None,
        worst=tuple(map(pair, np.lexsort((references - values, np.minimum(limits - values, 0)))[:LISTED_PAIRS])),
        most_lost=pair(int(lost.argmax())) if lost.any() else None,
        noise=tuple(_noise(names, dependence, lost, limits, pair)) if find_noise else (),
    )


def _noise(
    names: list[tuple[str, str]],
    dependence: np.ndarray,
    lost: np.ndarray,
    limits: np.ndarray,
    pair: Callable[[int], PairScore],
) -> Iterator[PairScore]:
    """Greedily, the column that lost most first: the loss of its pairs is then no evidence against its partners."""
    left, right = np.array(names).T
    of_column = {column: (left == column) | (right == column) for column in dict.fromkeys([*left, *right])}
    unexplained = np.ones(len(names), bool)
    for column, its in sorted(of_column.items(), key=lambda each: -lost[each[1]].sum()):
        surely_lost = np.where(its & unexplained, lost - limits, 0)
        if surely_lost.max() > NOISE_LOSES and lost[its].sum() > (1 - NOISE_KEEPS) * dependence[its].sum():
            strongest = pair(int(surely_lost.argmax()))
            partner = strongest.right if strongest.left == column else strongest.left
            yield strongest.model_copy(update={"left": str(column), "right": partner})
            unexplained &= ~its


def cramers_v(counts: np.ndarray) -> np.ndarray:
    """For each pair's counts, less the part that chance gives to a small sample."""
    joint = shares(counts).reshape(-1, CODES, CODES)
    expected = _independent(joint)
    rows, columns = ((joint.sum(axis=axis) > 0).sum(axis=1) - 1 for axis in (2, 1))
    phi_squared = ((joint - expected) ** 2 / np.maximum(expected, 1e-30)).sum(axis=(1, 2))
    phi_squared -= rows * columns / np.maximum(counts.sum(axis=1), 1)
    return np.sqrt((phi_squared / np.maximum(np.minimum(rows, columns), 1)).clip(0, 1))


def _dependence(real: np.ndarray, synthetic: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each real pair's clear departure from independence, and the share of it that recurs in the same cells.

    Shuffling a column keeps none of it, while an error in one column alone costs little.
    """
    ours, theirs = (
        joint - _independent(joint.reshape(-1, CODES, CODES)).reshape(joint.shape) for joint in (real, synthetic)
    )
    dependence = total_variation(ours)
    kept = (np.sign(ours) * theirs).sum(axis=1) / np.maximum(2 * dependence, 1e-12)
    return np.where(dependence > np.maximum(noise, WEAKEST_DEPENDENCE), dependence, 0), kept.clip(0, 1)


def _independent(joint: np.ndarray) -> np.ndarray:
    return joint.sum(axis=2, keepdims=True) * joint.sum(axis=1, keepdims=True)

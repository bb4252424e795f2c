"""Trends: how an ordered column leans from its model with every feature at once, in one measurement.

A row's *score* says how high and how far out its cell lies among its own chances. Scores times features, summed over a
subject's rows, are the slope of its likelihood. Newton steps towards the noisy sum of those give each feature's pull.
Marginals miss such pulls where each is weak, or is hidden behind a strong one.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tablekin.differential.marginals import RECENT_ROWS, Feature, Rows, features, places_in

WORK = 1_000_000  # rows times cells that are held at once
MOST_ROWS = 1000  # of a subject, that are counted
LABELS = 3  # the commonest of a column, which are features
RIDGE = 0.05  # so that features which are nearly alike get no weight for their difference
CLIPPED = 0.7  # the share of drawn subjects whose slopes are cut
ROUNDS = 30


class Chances(NamedTuple):
    """A column's log-linear model. Nothing in it depends on other rows than those that a feature reads."""

    column: str
    base: np.ndarray
    logits: tuple[tuple[Feature, np.ndarray], ...]  # by the feature's value and the column's cell
    is_sorted: bool

    def values(self, rows: Rows, at: np.ndarray) -> dict[Feature, np.ndarray]:
        return {feature: feature.values(rows, at) for feature in dict(self.logits)}

    def of(self, rows: Rows, at: np.ndarray, values: dict[Feature, np.ndarray]) -> np.ndarray:
        """[rows, cells]"""
        logits = np.tile(self.base, (len(at), 1))
        for feature, each in self.logits:
            logits += each[values[feature]]
        if self.is_sorted:
            before = Feature("previous", self.column).values(rows, at)
            logits[np.arange(len(self.base)) < before[:, None]] = -1e9
        chances = np.exp(np.maximum(logits - logits.max(1, keepdims=True), -30)) * (
            rows.domains[self.column].shares > 0
        )
        return chances / np.maximum(chances.sum(1, keepdims=True), 1e-37)


class Trends(NamedTuple):
    """`curves` has, for each feature, the numbers that stand for each of its values."""

    chances: Chances
    curves: tuple[tuple[Feature, np.ndarray], ...]

    def inputs(self, rows: Rows, at: np.ndarray, heights: np.ndarray) -> np.ndarray:
        """[rows, inputs]. `heights` has the first score of the rows before, which tells a family's own lean."""
        back = np.arange(1, RECENT_ROWS + 1)
        is_there = back <= rows.places[at, None]
        before = np.where(is_there, heights[np.maximum(at[:, None] - back, 0)], 0)
        lean = before.cumsum(1)[:, -1] / (is_there.sum(1) + 1)
        curves = [curve[feature.values(rows, at)] for feature, curve in self.curves]
        return np.column_stack([np.ones(len(at)), ~is_there[:, 0], before[:, 0], lean, np.abs(lean), *curves])

    def slopes(self, rows: Rows, count: int) -> Iterator[np.ndarray]:
        """[subjects, scores times inputs], from the first `count` rows. No subject lies in two of the pieces."""
        order, heights = np.argsort(rows.subjects[:count], kind="stable"), np.zeros(count)
        counted = order[places_in(rows.subjects[order]) < MOST_ROWS]
        starts = np.flatnonzero(places_in(rows.subjects[counted]) == 0)
        cuts = starts[1:][np.diff(starts * len(self.chances.base) // WORK) > 0]
        for at in np.split(counted, cuts) if count else ():
            each = scores(self.chances.of(rows, at, self.chances.values(rows, at)))
            own = each[:, np.arange(len(at)), rows.cells[self.chances.column][at]].T
            heights[at] = own[:, 0]
            products = own[:, :, None] * self.inputs(rows, at, heights)[:, None]
            yield np.add.reduceat(products.reshape(len(at), -1), np.flatnonzero(places_in(rows.subjects[at]) == 0))


def trends_of(rows: Rows, chances: Chances, sort_by: str) -> Trends:
    curves = []
    for feature in features(rows, chances.column, sort_by):
        if feature.form == "previous" and feature.other:
            continue
        domain = feature.domain(rows)
        if domain.scale:
            line = 2 * domain.ranks - 1
            curve = np.column_stack([line, line**2 - 1 / 3][: 1 + (feature.form == "cell" and not feature.up)])
        else:
            common = np.argsort(-domain.shares)[: min(LABELS, np.count_nonzero(domain.shares) - 1)]
            curve = np.eye(len(domain.shares))[:, common] - domain.shares[common]
        curves.append((feature, np.nan_to_num(curve)))
    return Trends(chances, tuple(curves))


def scores(chances: np.ndarray) -> np.ndarray:
    """[2, rows, cells]: each cell's height and its square, less what the chances expect. A missing value has none."""
    present = chances[:, 1:] / np.maximum(chances[:, 1:].sum(1, keepdims=True), 1e-37)
    ranks = (present.cumsum(1) - present / 2).clip(0.005, 0.995)
    heights = 0.55 * np.log(ranks / (1 - ranks))  # nearly the normal quantile
    found = np.zeros((2, *chances.shape), np.float32)
    for power, each in enumerate((heights, heights**2 / 2)):
        found[power, :, 1:] = each - (each * present).sum(1, keepdims=True)
    return found


def shortened(slopes: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Along the axes, and cut to a Euclidean length of at most 1. BLAS would round a row by its place among others."""
    turned = np.einsum("sj,kj->sk", slopes, axes)
    return turned / np.maximum(np.sqrt((turned**2).sum(1, keepdims=True)), 1)


def axes_of(slopes: np.ndarray) -> np.ndarray:
    """Along which the drawn subjects' slopes vary alike, and most are longer than 1."""
    sizes = _sizes(slopes)
    strengths, directions = np.linalg.eigh((slopes / sizes).T @ (slopes / sizes) / len(slopes))
    axes = directions.T / np.sqrt(strengths.clip(0) + RIDGE)[:, None] / sizes
    return axes / max(np.quantile(np.linalg.norm(slopes @ axes.T, axis=1), 1 - CLIPPED), 1e-3)


def pulls(
    noisy: np.ndarray, sigma: float, slopes: np.ndarray, axes: np.ndarray, scale: float, so_far: np.ndarray
) -> np.ndarray:
    """[scores, inputs]: a Newton step from the pulls `so_far`, with which the `slopes` were drawn.

    There are `scale` times as many subjects as have those. EM finds how large each pull is likely to be.
    """
    short, sizes = shortened(slopes, axes), _sizes(slopes)
    response = scale * short.T @ ((slopes - slopes.mean(0)) / sizes)  # how the sum moves with each pull
    noise = sigma**2 + scale * (1 + scale) * (short**2).sum(0).mean()
    gap = noisy - scale * short.sum(0) + response @ (so_far.ravel() * sizes)
    evidence, told = response.T @ response / noise, response.T @ gap / noise
    priors = np.full(len(sizes), 0.01)
    for _ in range(ROUNDS):
        doubts = np.linalg.inv(evidence + np.diag(1 / priors))
        found = doubts @ told
        squares = found**2 + np.diag(doubts)
        priors = 0.9 * squares + 0.1 * np.exp(np.log(squares).mean())
    return (found / sizes).reshape(2, -1)


def _sizes(slopes: np.ndarray) -> np.ndarray:
    return np.sqrt((slopes**2).mean(0) + 1e-3)

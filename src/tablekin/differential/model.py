"""Draws one column of the proxy rows, given those before it. It sees only the gate's answers.

The column's chances are its own shares times a factor for each marginal, a log-linear model. As in AIM, the marginal
that the model gets most wrong is chosen privately, measured, and fitted too, until none is worth its noise. Fitting is
iterative proportional scaling on the rows drawn so far, and costs their number times the column's cells.
"""

from dataclasses import dataclass

import numpy as np

from tablekin.differential.accountant import sigma_of
from tablekin.differential.denoising import denoise
from tablekin.differential.gate import Gate
from tablekin.differential.marginals import Feature, Marginal, Rows, candidates

USUAL_MARGINALS = 3
MOST_MARGINALS = 7
CHOICE = 0.2  # the cost of choosing a marginal, in measurements
PENALTY = 0.45  # for each bin, times its noise
CHANCE = 0.5  # and the variance of its count by chance, as a multiple of the count
LUCK = 3
SWEEPS = 6
WORK = 1_000_000  # rows times cells that are held at once
MOST_ROWS = 15_000  # that the model is fitted on
GOLDEN = (5**0.5 - 1) / 2


@dataclass
class _Term:
    marginal: Marginal
    counts: np.ndarray
    logits: np.ndarray  # by the feature's value and the column's cell


class ColumnModel:
    """One column's model, on the drawn `rows` of its table."""

    def __init__(self, rows: Rows, column: str, is_sorted: bool, random: np.random.Generator) -> None:
        self._rows, self._column, self._is_sorted, self._random = rows, column, is_sorted, random
        self._shares = rows.domains[column].shares
        self._base, self._terms = np.log(self._shares + 1e-300).astype(np.float32), list[_Term]()
        self._piece = max(WORK // len(self._shares), 1000)
        self._sample = np.arange(min(len(rows.places), self._piece, MOST_ROWS))
        self._weights = rows.weights[self._sample] * (rows.weights.sum() / rows.weights[self._sample].sum())
        rows.cells[column] = np.zeros(len(rows.places), np.int32)

    def learn(self, gate: Gate, table: str, rho: float, most: int) -> None:
        """Measures at most so many marginals, each at the cost of `rho` and of its choice."""
        sigma = sigma_of(rho)
        marginals = candidates(self._rows, self._column, int(2 * self._weights.sum() / sigma))
        self.draw(len(self._sample))
        for _ in range(min(most, MOST_MARGINALS) if marginals else 0):
            chances = self._chances(self._sample)
            joints = {feature: self._joint(feature, len(bins), chances) for feature, bins in dict(marginals).items()}
            luck = (
                LUCK * sigma_of(CHOICE * rho) * np.log(len(marginals))
            )  # what the choice's noise gives the best of many
            # A table also differs from the best model by chance, which is not worth learning.
            noises = [np.sqrt(each.tally(joints[each.feature]) * CHANCE + (PENALTY * sigma) ** 2) for each in marginals]
            penalties = np.array([each.sum() for each in noises]) + luck
            if (at := gate.worst(table, self._column, marginals, joints, penalties, CHOICE * rho)) is None:
                return
            chosen = marginals[at]
            expected = chosen.tally(joint := joints[chosen.feature])
            counts = denoise(gate.marginal(table, self._column, chosen, rho), expected, sigma)
            if chosen.is_table:  # it has measured the column's shares once more
                shares = (joint * _ratios(counts, expected)[chosen.bins]).sum(0)
                self._shares = (self._shares + shares / shares.sum()) / 2
            self._terms.append(_Term(chosen, counts, np.zeros(chosen.bins.shape, np.float32)))
            self._fit()
            if not (marginals := [each for each in marginals if each is not chosen]):
                return

    def draw(self, count: int) -> None:
        """The first rows, place by place if they look back. Alike rows get evenly spread draws, to add little noise."""
        places = self._rows.places[:count] * self._looks_back
        order = np.argsort(places, kind="stable")
        for wave in np.split(order, np.flatnonzero(np.diff(places[order])) + 1):
            for at in np.array_split(wave, len(wave) // self._piece + 1):
                features = [term.marginal.feature.values(self._rows, at) for term in reversed(self._terms)]
                at = at[np.lexsort([self._random.random(len(at)), *features])]
                draws = (self._random.random() + GOLDEN * np.arange(len(at))) % 1
                sums = self._chances(at).cumsum(1)
                self._rows.cells[self._column][at] = (sums < (draws * sums[:, -1])[:, None]).sum(1)

    @property
    def _looks_back(self) -> bool:
        return self._is_sorted or any(term.marginal.feature.form in ("previous", "recent") for term in self._terms)

    def _fit(self) -> None:
        for _ in range(SWEEPS):
            chances = self._chances(self._sample)
            for term in self._terms:
                feature, bins = term.marginal
                ratios = _ratios(term.counts, term.marginal.tally(self._joint(feature, len(bins), chances)))[bins]
                term.logits += np.log(ratios)
                chances = _normalised(chances * ratios[feature.values(self._rows, self._sample)])
            self._base += np.log(_ratios(self._shares * self._weights.sum(), self._weights @ chances))
            if self._looks_back:
                self.draw(len(self._sample))

    def _chances(self, at: np.ndarray) -> np.ndarray:
        logits = np.tile(self._base, (len(at), 1))
        for term in self._terms:
            logits += term.logits[term.marginal.feature.values(self._rows, at)]
        if self._is_sorted:
            logits[
                np.arange(len(self._base)) < Feature("previous", self._column).values(self._rows, at)[:, None]
            ] = -1e9
        return _normalised(np.exp(np.maximum(logits - logits.max(1, keepdims=True), -30)) * (self._shares > 0))

    def _joint(self, feature: Feature, values: int, chances: np.ndarray) -> np.ndarray:
        """The expected weight of each value of the feature with each cell."""
        from scipy.sparse import csr_array  # slow to import

        places = feature.values(self._rows, self._sample), self._sample
        return csr_array((self._weights.astype(np.float32), places), (values, len(chances))) @ chances


def _ratios(wanted: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.clip((wanted + 0.01) / (expected + 0.01), 0.01, 30).astype(np.float32)


def _normalised(chances: np.ndarray) -> np.ndarray:
    chances /= np.maximum(chances.sum(1, keepdims=True), 1e-37)
    return chances

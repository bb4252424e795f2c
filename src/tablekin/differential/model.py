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
MOST_MARGINALS = 8
CHOICE = 0.2  # the cost of choosing a marginal, in measurements
PENALTY = 0.45  # for each bin, times its noise
CHANCE = 0.5  # and the variance of its count by chance, as a multiple of the count
LUCK, PRICE = 0.8, 0.4  # what a marginal must gain in any case, and for each measurement; see `_penalty`
USUAL_BINS = 50  # of a marginal that costs one measurement
SWEEPS = 6
WORK = 1_000_000  # rows times cells that are held at once
MOST_ROWS = 12_000  # that the model is fitted on
LAST_FIT = 6  # times as many
GOLDEN = (5**0.5 - 1) / 2


@dataclass
class _Term:
    marginal: Marginal
    counts: np.ndarray
    logits: np.ndarray  # by the feature's value and the column's cell


class ColumnModel:
    """One column's model, on the drawn `rows` of its table."""

    def __init__(self, rows: Rows, column: str, sort_by: str, random: np.random.Generator) -> None:
        self._rows, self._column, self._sort_by, self._random = rows, column, sort_by, random
        self._is_sorted = column == sort_by
        self._shares = rows.domains[column].shares
        self._base, self._terms = np.log(self._shares + 1e-300).astype(np.float32), list[_Term]()
        self._piece = max(WORK // len(self._shares), 1000)
        rows.cells[column] = np.zeros(len(rows.places), np.int32)
        self._take_sample(min(self._piece, MOST_ROWS))

    def learn(self, gate: Gate, table: str, rho: float, allowed: float) -> None:
        """Spends at most `allowed` times `rho`. A large marginal gets more of that than a small one."""
        marginals = candidates(self._rows, self._column, self._sort_by, int(2 * self._weights.sum() / sigma_of(rho)))
        while len(self._terms) < MOST_MARGINALS:
            if not (marginals := [each for each in marginals if _cost(each) + CHOICE < allowed]):
                return
            chances = self._chances(self._sample)
            joints = {feature: self._joint(feature, len(bins), chances) for feature, bins in dict(marginals).items()}
            penalties = np.array([_penalty(each, joints[each.feature], rho, len(marginals)) for each in marginals])
            if (at := gate.worst(table, self._column, marginals, joints, penalties, CHOICE * rho)) is None:
                return
            chosen = marginals.pop(at)
            allowed -= _cost(chosen) + CHOICE
            noisy = gate.marginal(table, self._column, chosen, _cost(chosen) * rho)
            self._add(chosen, noisy, joints[chosen.feature], sigma_of(_cost(chosen) * rho))

    def _add(self, marginal: Marginal, noisy: np.ndarray, joint: np.ndarray, sigma: float) -> None:
        expected = marginal.tally(joint)
        counts = denoise(noisy, expected, sigma)
        if marginal.is_table:  # it has measured the column's shares once more
            shares = (joint * _ratios(counts, expected)[marginal.bins]).sum(0)
            self._shares = (self._shares + shares / shares.sum()) / 2
        self._terms.append(_Term(marginal, counts, np.zeros(marginal.bins.shape, np.float32)))
        self._fit(SWEEPS)

    def finish(self) -> None:
        """Fits once more on more rows, and draws them all."""
        if self._terms and len(self._sample) < len(self._rows.places):
            self._take_sample(LAST_FIT * len(self._sample))
            self._fit(SWEEPS // 2)
        self._draw(len(self._rows.places))

    def _take_sample(self, count: int) -> None:
        weights = self._rows.weights
        self._sample = np.arange(min(len(weights), count))
        self._weights = weights[self._sample] * (weights.sum() / weights[self._sample].sum())
        self._draw(len(self._sample))

    def _draw(self, count: int) -> None:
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

    def _fit(self, sweeps: int) -> None:
        for _ in range(sweeps):
            chances = self._chances(self._sample)
            ratios = _ratios(self._shares * self._weights.sum(), self._weights @ chances)
            self._base += np.log(ratios)
            chances = _normalised(chances * ratios)
            for term in self._terms:
                feature, bins = term.marginal
                ratios = _ratios(term.counts, term.marginal.tally(self._joint(feature, len(bins), chances)))[bins]
                term.logits += np.log(ratios)
                chances = _normalised(chances * ratios[feature.values(self._rows, self._sample)])
            if self._looks_back:
                self._draw(len(self._sample))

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


def _cost(marginal: Marginal) -> float:
    """In measurements. This power of its size gives the least error in all."""
    return min(max((marginal.size / USUAL_BINS) ** (2 / 3), 0.35), 3)


def _penalty(marginal: Marginal, joint: np.ndarray, rho: float, rivals: int) -> float:
    """The distance that is not worth a measurement: its noise, chance, the luck of the best of many, and its cost."""
    noise = PENALTY * sigma_of(_cost(marginal) * rho)
    luck = 2 * sigma_of(CHOICE * rho) * np.log(rivals)
    return np.sqrt(CHANCE * marginal.tally(joint) + noise**2).sum() + luck * (LUCK + PRICE * _cost(marginal))


def _ratios(wanted: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.clip((wanted + 0.01) / (expected + 0.01), 0.01, 30).astype(np.float32)


def _normalised(chances: np.ndarray) -> np.ndarray:
    chances /= np.maximum(chances.sum(1, keepdims=True), 1e-37)
    return chances

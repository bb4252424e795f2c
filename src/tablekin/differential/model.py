"""Draws one column of the proxy rows, given those before it. It sees only the gate's answers.

The column's chances are its own shares times a factor for each marginal, a log-linear model. As in AIM, the marginal
that the model gets most wrong is chosen privately, measured, and fitted too, until none is worth its noise. Fitting is
iterative proportional scaling on the rows drawn so far, and costs their number times the column's cells.
"""

import copy
from collections import Counter
from dataclasses import dataclass

import numpy as np

from tablekin.differential.accountant import sigma_of
from tablekin.differential.denoising import denoise, from_neighbours, with_thin_tails
from tablekin.differential.domains import Domain
from tablekin.differential.gate import Gate
from tablekin.differential.marginals import Feature, Marginal, Rows, candidates, clipped, crossings
from tablekin.differential.trends import WORK, Chances, Trends, axes_of, pulls, scores, trends_of

USUAL_MARGINALS = 3
MOST_MARGINALS = 10
CHOICE = 0.2  # the cost of choosing a marginal, in measurements
PENALTY = 0.45  # for each bin, times its noise
CHANCE = 0.5  # and the variance of its count by chance, as a multiple of the count
PRICE = 0.3  # what a marginal must gain for each measurement that it costs; see `_penalties`
USUAL_BINS = 90  # of a marginal that costs one measurement
UNCLIPPED = 0.8  # the share of drawn subjects that count in full in a marginal
ROOM = 1.3  # times their length, as real subjects repeat themselves more than drawn ones
FAMILY_CLIP = 0.5  # what a clip is expected to be, where subjects have several rows
PACES, LAST_PACES = (1, 1, 0.7, 0.4), (0.7, 0.5, 0.4, 0.3, 0.2)  # the step of each sweep of a fit
TREND_PACES = (0.7, 0.5, 0.7)  # of the fit after each step of the trends; the last is of the shares alone
SMOOTH_SWEEPS = 2  # the first ones of a new marginal
MOST_ROWS = 12_000  # that the model is fitted on
LAST_FIT = 6  # times as many
GOLDEN = (5**0.5 - 1) / 2


@dataclass
class _Term:
    marginal: Marginal
    counts: np.ndarray
    clip: float  # the length to which each subject's counts were cut
    logits: np.ndarray  # by the feature's value and the column's cell


class ColumnModel:
    """One column's model, on the drawn `rows` of its table. `uses` counts how often each source has told something."""

    def __init__(self, rows: Rows, column: str, sort_by: str, uses: Counter, random: np.random.Generator) -> None:
        self._rows, self._column, self._sort_by, self._uses, self._random = rows, column, sort_by, uses, random
        self._is_sorted = column == sort_by
        self._shares = rows.domains[column].shares
        self._base, self._terms = np.log(self._shares + 1e-300).astype(np.float32), list[_Term]()
        self._piece = max(WORK // len(self._shares), 1000)
        rows.cells[column] = np.zeros(len(rows.places), np.int32)
        self._chances: np.ndarray  # of each row of the sample
        self._leaning: tuple[Trends, np.ndarray] | None = None  # with the pulls
        self._take_sample(min(self._piece, MOST_ROWS))

    def learn(self, gate: Gate, table: str, rho: float, allowed: float) -> None:
        """Spends at most `allowed` times `rho`. A large marginal gets more of that than a small one."""
        usual = FAMILY_CLIP if self._rows.places.any() else 1
        choice = CHOICE / usual
        most_bins = int(2 * self._weights.sum() / sigma_of(rho) / usual)
        marginals = candidates(self._rows, self._column, self._sort_by, most_bins)
        plain, telling = list(marginals), [Feature("size")] * self._is_sorted  # a long family takes shorter steps
        while len(self._terms) < MOST_MARGINALS:
            if not (marginals := [each for each in marginals if _cost(each) + choice < allowed]):
                return
            sizes = {each.feature: len(each.bins) for each in marginals}
            joints = {feature: self._joint(feature, size, self._chances) for feature, size in sizes.items()}
            penalties = self._penalties(marginals, joints, sigma_of(rho) * usual, sigma_of(choice * rho), usual**0.5)
            if (at := gate.worst(table, self._column, marginals, joints, penalties, choice * rho)) is None:
                return
            chosen = marginals.pop(at)
            cost = _cost(chosen)
            if self._is_sorted and chosen.feature.form == "previous":  # a wrong step moves all later rows
                cost = min(max(cost, 1.2), allowed - choice)
            allowed -= cost + choice
            clip = self._clip(chosen)
            noisy = gate.marginal(table, self._column, chosen, clip, cost * rho)
            change = self._add(chosen, noisy, clip, joints[chosen.feature], clip * sigma_of(cost * rho))
            feature, gain = chosen.feature, change / penalties[at]
            self._uses[feature.source] += min(gain, 1) ** 2
            if gain > 2 and chosen.runs and feature == Feature("cell", feature.column):
                self._rows.partners.setdefault(self._column, feature.column)
            if gain > 0.5 and feature not in telling:
                marginals += [each for other in telling for each in crossings(self._rows, plain, feature, other)]
                telling.append(feature)

    def _penalties(
        self, marginals: list[Marginal], joints: dict[Feature, np.ndarray], sigma: float, of_choice: float, price: float
    ) -> np.ndarray:
        """The distance that is not worth a measurement: its noise, chance, the luck of the best of many, and its cost.

        Luck is allowed for by a prior, in which a feature is likelier if its source has told something before.
        """
        binnings = Counter(each.feature for each in marginals)
        odds = {each: each.odds * (0.5 + self._uses[each.source]) / count for each, count in binnings.items()}
        prior = np.array([odds[each.feature] for each in marginals])
        costs = np.array([_cost(each) for each in marginals])
        noises = [
            np.sqrt(CHANCE * each.tally(joints[each.feature]) + (PENALTY * sigma) ** 2 / cost).sum()
            for each, cost in zip(marginals, costs, strict=True)
        ]
        surprise = np.log(prior.sum() / prior) + np.log(len(marginals)) * PRICE * price * costs
        return noises + 2 * of_choice * np.maximum(surprise, 0)

    def _clip(self, marginal: Marginal) -> float:
        """Rows that spread over many bins make a short vector, and a short vector needs little noise."""
        subjects, _, counts = self._count(marginal)
        lengths = np.sqrt(np.bincount(subjects, counts**2))
        usual = np.quantile(lengths, UNCLIPPED, weights=np.bincount(subjects, counts), method="inverted_cdf")
        return min(ROOM * float(usual), float(self._rows.weights.max()) if marginal.feature.form == "start" else 1)

    def _count(self, marginal: Marginal) -> tuple[np.ndarray, ...]:
        return marginal.by_subject(self._rows, self._column, self._sample, self._values(marginal.feature))

    def _expected(self, marginal: Marginal, joint: np.ndarray, clip: float) -> np.ndarray:
        """The drawn rows are clipped as the real ones were, so that clipping does not bend the model."""
        if clip >= 1:
            return marginal.tally(joint)
        subjects, bins, counts = self._count(marginal)
        whole, kept = (np.bincount(bins, each, marginal.size) for each in (counts, clipped(subjects, counts, clip)))
        return marginal.tally(joint) * (kept + 2 * kept.sum() / whole.sum()) / (whole + 2)

    def _add(self, marginal: Marginal, noisy: np.ndarray, clip: float, joint: np.ndarray, sigma: float) -> float:
        """Says how far it moved the counts."""
        expected = self._expected(marginal, joint, clip)
        expected *= np.clip(noisy.sum() / expected.sum(), 0.3, 1) if clip < 1 else 1
        guess = None
        if marginal.is_table and not marginal.feature.by:
            shape = -1, len(np.unique(marginal.bins[0]))
            is_ordered = bool(marginal.feature.domain(self._rows).scale), bool(self._rows.domains[self._column].scale)
            guess = from_neighbours(noisy.reshape(shape), expected.reshape(shape), sigma, is_ordered).ravel()
        counts = denoise(noisy, expected, sigma, guess)
        for run in marginal.runs:
            counts[run] = with_thin_tails(counts[run], expected[run], sigma)
        term = _Term(marginal, counts, clip, np.zeros(marginal.bins.shape, np.float32))
        if marginal.is_table and marginal.feature.form != "start":  # it has measured the column's shares once more
            shares = (joint * _ratios(counts, expected)[marginal.bins]).sum(0)
            self._shares = (self._shares + shares / shares.sum()) / 2
        self._terms.append(term)
        if marginal.is_table and not marginal.feature.by:
            self._lean(term)
        self._fit(PACES)
        return float(np.abs(counts - expected).sum())

    def _lean(self, term: _Term) -> None:
        """Starts a table's factors from a smooth surface, so that a trend goes on within each group of an order."""
        feature, bins, _ = term.marginal
        rows = _kernel(feature.domain(self._rows), bins[:, 0], len(bins))
        columns = _kernel(self._rows.domains[self._column], bins[0], bins.shape[1])
        for _ in range(SMOOTH_SWEEPS):
            step = rows @ np.log(self._step(term, self._chances)).clip(-1.5, 1.5) @ columns.T
            term.logits += step
            self._chances = _normalised(self._chances * np.exp(step)[self._values(feature)])

    def finish(self, gate: Gate, table: str, rho: float) -> None:
        """Fits once more on more rows, spends `rho` on the trends if it is not 0, and draws all rows."""
        if self._terms or rho:
            self._take_sample(LAST_FIT * len(self._sample))
            self._fit(LAST_PACES[: len(TREND_PACES)] if rho else LAST_PACES)
        if rho:
            self._follow_trends(gate, table, rho)
        if len(self._sample) < len(self._rows.places):
            self._draw(len(self._rows.places))

    def _follow_trends(self, gate: Gate, table: str, rho: float) -> None:
        """One measurement, which is fitted in turns with the marginals."""
        trends = trends_of(self._rows, copy.deepcopy(self._model), self._sort_by)
        slopes = np.vstack(list(trends.slopes(self._rows, len(self._sample))))
        axes, scale = axes_of(slopes), len(self._rows.places) / len(self._sample)
        noisy, weights = gate.trends(table, trends, axes, rho), np.zeros(len(axes))
        for step, pace in enumerate(TREND_PACES):
            if step:
                slopes = np.vstack(list(trends.slopes(self._rows, len(self._sample))))
            weights = pulls(noisy, sigma_of(rho), slopes, axes, scale, weights)
            self._leaning = trends, weights
            self._draw(len(self._sample))
            self._fit((pace,), with_terms=step < len(TREND_PACES) - 1)

    def _take_sample(self, count: int) -> None:
        weights = self._rows.weights
        self._sample = np.arange(min(len(weights), count))
        self._weights = (weights[self._sample] * (weights.sum() / weights[self._sample].sum())).astype(np.float32)
        self._chances = np.empty((len(self._sample), len(self._shares)), np.float32)
        self._draw(len(self._sample))

    def _draw(self, count: int) -> None:
        """The first rows, place by place if they look back. Alike rows get evenly spread draws, to add little noise."""
        places, self._known = self._rows.places[:count] * self._looks_back, dict[Feature, np.ndarray]()
        order, model, heights = np.argsort(places, kind="stable"), self._model, np.zeros(count)
        for wave in np.split(order, np.flatnonzero(np.diff(places[order])) + 1):
            for at in np.array_split(wave, len(wave) // self._piece + 1):
                values = model.values(self._rows, at)
                chances, draws = model.of(self._rows, at, values), np.empty(len(at), np.float32)
                if self._leaning:
                    trends, weights = self._leaning
                    each = scores(trends.chances.of(self._rows, at, values))
                    leans = (weights @ trends.inputs(self._rows, at, heights).T).astype(np.float32)
                    lean = (each * leans[:, :, None]).sum(0)
                    # Upwards in a straight line, or a strong pull would blow up the unlikely cells.
                    chances = _normalised(chances * (np.exp(lean.clip(-9, 0)) + lean.clip(0)))
                turns = np.lexsort([self._random.random(len(at)), *reversed(values.values())])
                draws[turns] = (self._random.random() + GOLDEN * np.arange(len(at))) % 1
                sums = chances.cumsum(1)
                self._rows.cells[self._column][at] = (sums < (draws.clip(1e-7) * sums[:, -1])[:, None]).sum(1)
                if self._leaning:
                    heights[at] = each[0, np.arange(len(at)), self._rows.cells[self._column][at]]
                if count == len(self._sample):
                    self._chances[at] = chances

    @property
    def _looks_back(self) -> bool:
        return self._is_sorted or bool(self._leaning) or any(term.marginal.feature.looks_back for term in self._terms)

    def _fit(self, paces: tuple[float, ...], with_terms: bool = True) -> None:
        for pace in paces:
            for term in self._terms if with_terms else ():
                ratios = self._step(term, self._chances) ** pace
                term.logits += np.log(ratios)
                self._chances *= ratios[self._values(term.marginal.feature)]
                _normalised(self._chances)
            if not any(term.marginal.feature.form == "start" for term in self._terms):  # the shares follow from that
                ratios = _ratios(self._shares * self._weights.sum(), self._weights @ self._chances) ** pace
                self._base += np.log(ratios)
                self._chances *= ratios
                _normalised(self._chances)
            if self._looks_back or pace == paces[-1]:
                self._draw(len(self._sample))

    def _step(self, term: _Term, chances: np.ndarray) -> np.ndarray:
        feature, bins, _ = term.marginal
        expected = self._expected(term.marginal, self._joint(feature, len(bins), chances), term.clip)
        return _ratios(term.counts, expected * term.counts.sum() / expected.sum())[bins]

    @property
    def _model(self) -> Chances:
        logits = tuple((term.marginal.feature, term.logits) for term in self._terms)
        return Chances(self._column, self._base, logits, self._is_sorted)

    def _values(self, feature: Feature) -> np.ndarray:
        """In the sample, as it was last drawn."""
        if feature not in self._known:
            self._known[feature] = feature.values(self._rows, self._sample)
        return self._known[feature]

    def _joint(self, feature: Feature, values: int, chances: np.ndarray) -> np.ndarray:
        """The expected weight of each value of the feature with each cell."""
        from scipy.sparse import csc_array  # slow to import

        starts = np.arange(len(chances) + 1)
        joint = csc_array((self._weights, self._values(feature), starts), (values, len(chances))) @ chances
        joint[0] *= feature.form != "start"
        return joint


def _kernel(domain: Domain, groups: np.ndarray, size: int) -> np.ndarray:
    """For each cell of an order, the weights of those within about half a group of it."""
    if len(domain.shares) != size:
        return np.eye(size, dtype=np.float32)
    gaps = (domain.ranks - domain.ranks[:, None]) * len(np.unique(groups)) * 2
    weights = np.nan_to_num(np.exp(-(gaps**2) / 2)) * domain.shares + np.eye(size) * 1e-9
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def _cost(marginal: Marginal) -> float:
    """In measurements. A larger table needs less noise in each count."""
    return min(max((marginal.size / USUAL_BINS) ** 0.85, 0.3), 4)


def _ratios(wanted: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.clip((wanted + 0.01) / (expected + 0.01), 0.01, 30).astype(np.float32)


def _normalised(chances: np.ndarray) -> np.ndarray:
    chances /= np.maximum(chances @ np.ones(chances.shape[1], np.float32), 1e-37)[:, None]
    return chances

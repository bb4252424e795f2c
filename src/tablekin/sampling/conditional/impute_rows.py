"""Imputes the gaps of given rows by sampling-importance-resampling, so that later cells count too.

Each row has 32 to 256 particles, with its gaps drawn and its known cells forced. One is kept, in proportion to the
likelihood of those cells. Only a row with a known cell after a gap costs that many draws.
"""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from tablekin.expressions.ast import call
from tablekin.planning.plan import Derive, Draw, Part, Step
from tablekin.sampling.conditional.given_frames import KEPT, OFFERED, observed_mask
from tablekin.sampling.conditional.guides import ClassQuery, Conditioning
from tablekin.sampling.conditional.importance import LOG_WEIGHT, resample
from tablekin.sampling.decoding.categorical import log_sum_exp
from tablekin.sampling.decoding.columns import BROKEN_RULE, ColumnDrawer, Evidence
from tablekin.sampling.foreign_keys.pointers import ParentDrawer
from tablekin.tables.frames import PLACE, View

if TYPE_CHECKING:
    from tablekin.training.networks.engine import State

CHANCES = "tablekin:chances"  # among a frame's codes
ALL_PARTICLES, PARTICLES_EACH = 150_000, (32, 256)
FEW_PARTICLES = 4  # for a row that is itself part of a family's particle


class RowImputer:
    """The source of each given row's evidence: its known cells, and the chosen particle's values for its gaps."""

    def __init__(
        self,
        part: Part,
        rows: View,
        drawers: Mapping[str, ColumnDrawer | ParentDrawer],
        rng: np.random.Generator,
        conditioning: Conditioning,
        most_rows: int,
    ) -> None:
        query, weighs = conditioning.query, conditioning.weighs
        self.frame, self.drawers, self.rng, self.query, self.weighs = rows.frame, drawers, rng, query, weighs
        self.most_rows, self.has_history = most_rows, bool(rows[PLACE].any())
        self.known = [step.column for step in part.steps if observed_mask(step.column) in self.frame.numbers]
        self.visible = {step.column for step in part.steps if self._is_visible(step)}
        last = {*self.visible.intersection(self.known), query and query.column}
        self.steps = part.steps[: max((at + 1 for at, step in enumerate(part.steps) if step.column in last), default=0)]
        needed = self._needs_resampling(rows).sum() * (len(query.values) if query else 1)
        self.trials = FEW_PARTICLES if weighs else np.clip(ALL_PARTICLES // max(needed, 1), *PARTICLES_EACH).item()
        if query:
            self.frame.codes[CHANCES] = np.zeros((len(rows), len(query.values)))

    def evidence(self, view: View, state: "State") -> dict[str, Evidence]:
        """By column. It also answers the query, if there is one."""
        evidence = {step.column: self._evidence(view, step.column) for step in self.steps}
        evidence |= {column: self._evidence(view, column) for column in self.known}
        if self.query:
            self._answer(view, state, self.query)
            if not self.has_history:
                return evidence
        resampled = self._needs_resampling(view)
        for rows, trials in self._batches(resampled, 1, every_row=self.weighs):
            tried, weights = self._trial(view.take(rows.repeat(trials)), state.take(rows.repeat(trials)), self.weighs)
            particles = np.arange(len(weights)).reshape(len(rows), trials)
            chosen = resample(particles, weights, self.rng)
            self.frame.numbers[LOG_WEIGHT][view.rows[rows]] = log_sum_exp(weights[particles], 1 / trials)
            for column, values in tried.proposed.items():
                evidence[column].values[rows] = values[chosen]
                evidence[column].offered[rows] = ~evidence[column].kept[rows]
        return evidence

    def _answer(self, view: View, state: "State", query: ClassQuery) -> None:
        classes = len(query.values)
        forced = {observed_mask(query.column): np.full(len(view), KEPT)}
        for rows, trials in self._batches(self._needs_resampling(view.proposing(forced)), classes, every_row=True):
            at = rows.repeat(classes * trials)
            values = {query.column: np.tile(query.values.repeat(trials), len(rows))}
            _, weights = self._trial(view.proposing(forced).take(at).proposing(values), state.take(at), weighs=False)
            each = log_sum_exp(weights.reshape(-1, trials)).reshape(len(rows), classes)
            self.frame.codes[CHANCES][view.rows[rows]] = np.exp(each - log_sum_exp(each)[:, None])

    def _batches(self, resampled: np.ndarray, classes: int, every_row: bool) -> Iterator[tuple[np.ndarray, int]]:
        """Rows, and how many particles each gets."""
        for rows, trials in ((np.flatnonzero(resampled), self.trials), (np.flatnonzero(~resampled & every_row), 1)):
            size = max(self.most_rows // (trials * classes), 1)
            yield from ((rows[start : start + size], trials) for start in range(0, len(rows), size))

    def _trial(self, view: View, state: "State", weighs: bool) -> tuple[View, np.ndarray]:
        """Draws particles, with their log weights. A known cell only counts once a row's particles have differed."""
        weights, differs = np.zeros(len(view)), np.full(len(view), weighs)
        for step in self.steps:
            fixed = _observed(view, step.column) > 0
            differs |= self.query is not None and step.column == self.query.column
            if isinstance(step, Derive):
                values = np.where(fixed, view[step.column], step.value(view))
            else:
                values, more = self.drawers[step.column].trial(view, state, fixed, fixed & differs)
                weights += more + BROKEN_RULE * (fixed & _breaks_formula(step, view))
                differs |= ~fixed & (step.column in self.visible)
            view = view.proposing({step.column: values})
        return view, weights

    def _needs_resampling(self, view: View) -> np.ndarray:
        """The rows with a cell after a gap."""
        has_gap, resampled = np.zeros(len(view), bool), np.zeros(len(view), bool)
        for step in (step for step in self.steps if step.column in self.visible):
            fixed = _observed(view, step.column) > 0
            resampled |= has_gap & fixed
            has_gap |= ~fixed & (step.given is None or step.when is not None)  # type: ignore[union-attr]
        return resampled

    def _evidence(self, view: View, column: str) -> Evidence:
        return Evidence(view[column], _observed(view, column) == OFFERED, _observed(view, column) == KEPT)

    def _is_visible(self, step: Step) -> bool:
        """Whether the network sees anything of it."""
        return not isinstance(step, Derive) and (
            not isinstance(step, Draw) or bool(self.drawers[step.column].fields.fields)
        )


def _observed(view: View, column: str) -> np.ndarray:
    name = observed_mask(column)
    return view[name] if name in view.proposed or name in view.frame.numbers else np.zeros(len(view))


def _breaks_formula(step: Step, view: View) -> np.ndarray:
    """The rows whose value is not the one that the plan computes. The network has no chance to give for those."""
    if not isinstance(step, Draw) or not step.given:
        return np.zeros(len(view), bool)
    return step.is_given(view) & (call("near", step.column, step.given)(view) == 0)

"""Fills the gaps of given rows, in the light of the cells after them too.

Each row is tried many times, with its gaps drawn and its cells forced. One trial is taken, by the chance of the cells.
"""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tablekin.expressions.ast import call
from tablekin.planning.plan import Derive, Draw, Part, Step
from tablekin.sampling.conditional.seed_frames import KEPT, OFFERED, observed_mask
from tablekin.sampling.decoding.categorical import best_by_chance, log_total
from tablekin.sampling.decoding.columns import BROKEN_RULE, ColumnDrawer, SeedValues
from tablekin.sampling.foreign_keys.pointers import Pointing
from tablekin.tables.frames import PLACE, View
from tablekin.tokenization.fields import is_given

if TYPE_CHECKING:
    from tablekin.training.networks.engine import State

LOG_WEIGHT = "tablekin:log weight"
CHANCES = "tablekin:chances"  # among a frame's codes
TRIALS_IN_ALL, FEWEST_TRIALS, MOST_TRIALS = 150_000, 32, 256
TRIALS_TO_WEIGH = 4


class Question(NamedTuple):
    """How likely each of these values is for a column, in each row."""

    column: str
    values: np.ndarray


class Filler:
    def __init__(
        self,
        part: Part,
        rows: View,
        drawers: Mapping[str, ColumnDrawer | Pointing],
        rng: np.random.Generator,
        question: Question | None,
        weighs: bool,
        most_rows: int,
    ) -> None:
        """If it `weighs`, each row's `LOG_WEIGHT` becomes the chance of all its cells."""
        self.frame, self.drawers, self.rng, self.question, self.weighs = rows.frame, drawers, rng, question, weighs
        self.most_rows, self.has_history = most_rows, bool(rows[PLACE].any())
        self.known = [step.column for step in part.steps if observed_mask(step.column) in self.frame.numbers]
        self.telling = {step.column for step in part.steps if self._is_telling(step)}
        last = {*self.telling.intersection(self.known), question and question.column}
        self.steps = part.steps[: max((at + 1 for at, step in enumerate(part.steps) if step.column in last), default=0)]
        needed = self._needy(rows).sum() * (len(question.values) if question else 1)
        self.trials = (
            TRIALS_TO_WEIGH if weighs else int(np.clip(TRIALS_IN_ALL // max(needed, 1), FEWEST_TRIALS, MOST_TRIALS))
        )
        if question:
            self.frame.codes[CHANCES] = np.zeros((len(rows), len(question.values)))

    def wishes(self, view: View, state: "State") -> dict[str, SeedValues]:
        """What is known of these rows, and the values of the chosen trial for the rest."""
        wishes = {step.column: self._wish(view, step.column) for step in self.steps}
        wishes |= {column: self._wish(view, column) for column in self.known}
        if self.question:
            self._answer(view, state, self.question)
            if not self.has_history:
                return wishes
        needy = self._needy(view)
        for rows, trials in self._batches(needy, 1, every_row=self.weighs):
            tried, weights = self._trial(view.take(rows.repeat(trials)), state.take(rows.repeat(trials)), self.weighs)
            weights = weights.reshape(len(rows), trials)
            chosen = np.arange(len(rows)) * trials + best_by_chance(weights, self.rng)
            self.frame.numbers[LOG_WEIGHT][view.rows[rows]] = log_total(weights, np.array(1 / trials))
            for column, values in tried.proposed.items():
                wishes[column].values[rows], wishes[column].offered[rows] = values[chosen], ~wishes[column].kept[rows]
        return wishes

    def _answer(self, view: View, state: "State", question: Question) -> None:
        classes = len(question.values)
        forced = {observed_mask(question.column): np.full(len(view), KEPT)}
        for rows, trials in self._batches(self._needy(view.proposing(forced)), classes, every_row=True):
            at = rows.repeat(classes * trials)
            values = {question.column: np.tile(question.values.repeat(trials), len(rows))}
            _, weights = self._trial(view.proposing(forced).take(at).proposing(values), state.take(at), weighs=False)
            each = log_total(weights.reshape(-1, trials), np.array(1.0)).reshape(len(rows), classes)
            self.frame.codes[CHANCES][view.rows[rows]] = np.exp(each - log_total(each, np.array(1.0))[:, None])

    def _batches(self, needy: np.ndarray, classes: int, every_row: bool) -> Iterator[tuple[np.ndarray, int]]:
        """Rows, and how often each is to be tried."""
        for rows, trials in ((np.flatnonzero(needy), self.trials), (np.flatnonzero(~needy & every_row), 1)):
            size = max(self.most_rows // (trials * classes), 1)
            yield from ((rows[start : start + size], trials) for start in range(0, len(rows), size))

    def _trial(self, view: View, state: "State", weighs: bool) -> tuple[View, np.ndarray]:
        """A fixed cell has the same chance in all trials of a row until they have differed."""
        weights, differs = np.zeros(len(view)), np.full(len(view), weighs)
        for step in self.steps:
            fixed = _firmness(view, step.column) > 0
            differs |= self.question is not None and step.column == self.question.column
            if isinstance(step, Derive):
                values = np.where(fixed, view[step.column], step.value(view))
            else:
                values, more = self.drawers[step.column].trial(view, state, fixed, fixed & differs)
                weights += more + BROKEN_RULE * (fixed & _defies(step, view))
                differs |= ~fixed & (step.column in self.telling)
            view = view.proposing({step.column: values})
        return view, weights

    def _needy(self, view: View) -> np.ndarray:
        """The rows with a cell after a gap."""
        has_gap, needy = np.zeros(len(view), bool), np.zeros(len(view), bool)
        for step in (step for step in self.steps if step.column in self.telling):
            fixed = _firmness(view, step.column) > 0
            needy |= has_gap & fixed
            has_gap |= ~fixed & (step.given is None or step.when is not None)  # type: ignore[union-attr]
        return needy

    def _wish(self, view: View, column: str) -> SeedValues:
        return SeedValues(view[column], _firmness(view, column) == OFFERED, _firmness(view, column) == KEPT)

    def _is_telling(self, step: Step) -> bool:
        """Whether the network sees anything of it."""
        return not isinstance(step, Derive) and (
            not isinstance(step, Draw) or bool(self.drawers[step.column].fields.fields)
        )


def _firmness(view: View, column: str) -> np.ndarray:
    name = observed_mask(column)
    return view[name] if name in view.proposed or name in view.frame.numbers else np.zeros(len(view))


def _defies(step: Step, view: View) -> np.ndarray:
    """The rows whose value is not the one that the plan computes. The network has no chance to give for those."""
    if not isinstance(step, Draw) or not step.given:
        return np.zeros(len(view), bool)
    return is_given(step, view) & (call("near", step.column, step.given)(view) == 0)

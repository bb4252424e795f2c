"""Makes stand-ins and invented labels give the answers that declared rules count on."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import StandIn, capacity, render
from tablekin.columns.fakers.regexes import like_regex
from tablekin.columns.fakers.variants import variants
from tablekin.errors import TablekinError
from tablekin.expressions import Text, evaluate_on
from tablekin.expressions.ast import constants
from tablekin.expressions.expression import leaves
from tablekin.expressions.rules.reporting import reporting
from tablekin.expressions.rules.rule import Demand
from tablekin.kinds import Kind
from tablekin.planning.plan import Plan
from tablekin.storage.value_formats.texts import is_text
from tablekin.tables.frames import same_value

TRIALS = 2048
LEAST_SHARE = 0.01  # of made values that must pass for the others to be skipped
GLANCE, FAR = 512, 100_000
AS_REGEX: dict[str, Callable[[str], str]] = {
    "matches": str,
    **dict.fromkeys(("like", "ilike"), like_regex),
    **dict.fromkeys(("starts", "contains", "position"), re.escape),
    "ends": lambda literal: f".*{re.escape(literal)}$",
}


class ConstrainedFaker:
    """A column's made values, less those that fail a demand. `kept` are its real labels, which are never made."""

    def __init__(
        self, plan: Plan, origin: tuple[str, str], standin: StandIn, type: pa.DataType, seed: int, kept: Sequence = ()
    ) -> None:
        self.part, self.column = plan.parts[origin[0]], origin[1]
        self.standin, self.type, self.seed, self.kept = standin, type, seed, kept
        self.is_key = any(self.column in key for key in self.part.unique_keys)
        self.demands: list[Demand] = []
        self.unmet: list[Demand] = []
        parts = plan.parts.values()
        asked = [each for part in parts for each in part.demands if part.columns[each.column].origin == origin]
        if asked and is_text(type):
            self.standin = self._suited(asked)
        for demand in sorted(asked, key=lambda demand: demand.rule.is_check):
            (self.demands if self._can_meet(demand) else self.unmet).append(demand)

    @property
    def room(self) -> float:
        return self._room(self.standin)

    def _room(self, standin: StandIn) -> float:
        return max((capacity(standin) or np.inf) - len(self.kept), 0)

    def _suited(self, demands: list[Demand]) -> StandIn:
        """The column's stand-in, or else the first variant of it, of which enough values pass.

        A key's must also pass far down the table, where words have run out and are numbered.
        """
        tests = [demand.test for demand in demands if demand.test and demand.answer]
        regexes = [regex for test in tests for each in test.inputs.values() for regex in _regexes(each)]
        for standin in chain([self.standin], variants(self.standin, regexes)):
            room = self._room(standin)
            starts = [0, FAR] if self.is_key and room > FAR + GLANCE else [0]
            glances = (start + np.arange(int(min(GLANCE, room))) for start in starts)
            made = (render(standin, ordinals, self.type, self.seed, self.kept) for ordinals in glances)
            if room and all(len(_passing(each, demands)) >= LEAST_SHARE * len(each) for each in made):
                return standin
        return self.standin

    def report(self, checks_too: bool) -> None:
        for rule in dict.fromkeys(demand.rule for demand in self.unmet if checks_too or not demand.rule.is_check):
            with reporting(rule, "cannot be kept"):
                raise TablekinError(
                    f"The values of column {self.column!r} are made up, and those do not meet it. Make the column "
                    "categorical (with `protect: false` if its labels are rare), or remove the rule."
                )

    def render(self, ordinals: np.ndarray) -> pa.Array:
        """Ordinal n gets the n-th value that passes. If hardly any does, those that the rules name take turns."""
        self.report(checks_too=False)
        if not self.is_key and self.room < np.inf:  # labels of a small type, such as an enum, come round again
            if not self.room:
                return pa.array(self.kept, self.type).take(ordinals % len(self.kept))
            ordinals = ordinals % int(self.room)
        if not self.demands or not len(ordinals):
            return self._made(ordinals)
        needed, share = int(ordinals.max()) + 1, self._share(self.demands)
        passing = self._first(needed, share) if share >= LEAST_SHARE else self._named(self.demands)
        if len(passing) < needed and self.is_key:
            raise TablekinError(
                f"Column {self.column!r} of table {self.part.table!r} is part of a key, and the rule "
                f"`{self.demands[0].text}` leaves it {len(passing):,} made-up values where {needed:,} are needed. "
                "Ask for fewer rows."
            )
        return passing.take(ordinals % len(passing))

    def admits(self, values: pa.Array) -> np.ndarray:
        """Which values of another making could take the place of its own."""
        if any(demand.test is None for demand in self.demands):  # they must rise with their ordinals
            return np.zeros(len(values), bool)
        return _passes(values, self.demands)

    def _can_meet(self, demand: Demand) -> bool:
        if demand.test is None:
            return np.array_equal(pc.sort_indices(self._trials), np.arange(len(self._trials)))
        together = [*self.demands, demand]
        return self._share(together) >= LEAST_SHARE or len(self._named(together)) > 0

    @cached_property
    def _trials(self) -> pa.Array:
        return self._made(np.arange(int(min(TRIALS, self.room)))) if self.room else pa.array([], self.type)

    def _share(self, demands: list[Demand]) -> float:
        return len(_passing(self._trials, demands)) / max(len(self._trials), 1)

    def _named(self, demands: list[Demand]) -> pa.Array:
        """The labels that the rules themselves spell out, and the real ones that the model keeps."""
        labels = [self.kept if len(self.kept) else pa.array([], self.type)]
        tests = [demand.test for demand in demands if demand.test]
        texts = [leaf for test in tests for each in test.inputs.values() for leaf in leaves(each)]
        literals = [text.replace("%", "") for text in texts if isinstance(text, str)]
        if self.part.columns[self.column].kind == Kind.CATEGORICAL:
            for literal in (*literals, *(value for test in tests for value in constants(test.term))):
                with contextlib.suppress(pa.ArrowException):
                    labels.append(pa.array([literal]).cast(self.type))
        return _passing(pc.unique(pa.concat_arrays(labels))[len(self.kept) * self.is_key :], demands)

    def _first(self, needed: int, share: float) -> pa.Array:
        """At least so many values that pass, if there are."""
        most, size = int(min(self.room, 2 * needed / LEAST_SHARE + TRIALS)), int(needed / share)
        while len(passing := self._passing_among(min(size, most))) < needed and size < most:
            size = 2 * size + 100
        return passing

    def _passing_among(self, count: int) -> pa.Array:
        passing = _passing(self._made(np.arange(count)), self.demands)
        # Words that differ in their accented letters give one slug.
        return pc.unique(passing) if self.standin.unique else passing

    def _made(self, ordinals: np.ndarray) -> pa.Array:
        return render(self.standin, ordinals, self.type, self.seed, self.kept)


def _regexes(test: object) -> Iterator[str]:
    """For each test of a text against a pattern or a literal, an expression that the texts which pass it match."""
    if isinstance(test, Text):
        if test.function in AS_REGEX and isinstance(literal := test.arguments[-1], str):
            yield AS_REGEX[test.function](literal)
        for argument in test.arguments:
            yield from _regexes(argument)


def _passing(values: pa.Array, demands: list[Demand]) -> pa.Array:
    return values.filter(_passes(values, demands))


def _passes(values: pa.Array, demands: list[Demand]) -> np.ndarray:
    passes = np.ones(len(values), bool)
    for demand in demands:
        if demand.test:
            answers = evaluate_on(demand.test, {demand.test.refs[0]: values})
            passes &= same_value(answers, np.array(demand.answer, float))
    return passes

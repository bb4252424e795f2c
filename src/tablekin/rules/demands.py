"""Makes stand-ins and invented labels give the answers that declared rules count on."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.errors import TablekinError
from tablekin.expressions import evaluate_on
from tablekin.expressions.expression import leaves
from tablekin.frames import same_value
from tablekin.planning.plan import Part, Plan
from tablekin.rules.reporting import reporting
from tablekin.rules.rule import Demand
from tablekin.standins import StandIn, capacity, render
from tablekin.terms import constants

TRIALS = 2048
LEAST_SHARE = 0.01  # of made values that must pass for the others to be skipped


@dataclass
class Obedient:
    """A column's made values, less those that fail a demand. `kept` are the real labels, which are never made."""

    standin: StandIn
    demands: Sequence[Demand]
    part: Part
    type: pa.DataType
    seed: int
    kept: pa.Array | tuple[()] = ()

    @classmethod
    def of(
        cls,
        plan: Plan,
        origin: tuple[str, str],
        standin: StandIn,
        type: pa.DataType,
        seed: int,
        kept: pa.Array | tuple[()],
    ) -> "Obedient":
        """With the demands on every column that takes its values from this origin."""
        parts = plan.parts.values()
        demands = [each for part in parts for each in part.demands if part.columns[each.column].origin == origin]
        return cls(standin, demands, plan.parts[origin[0]], type, seed, kept)

    def render(self, ordinals: np.ndarray) -> pa.Array:
        """Ordinal n gets the n-th value that passes. If hardly any does, those that the rules name take turns."""
        if not self.demands or not len(ordinals):
            return self._made(ordinals)
        needed = int(ordinals.max()) + 1
        if self._share >= LEAST_SHARE:
            passing = self._stream(needed)
        elif not len(passing := self._named):
            self.check()  # what is left is a CHECK
            return self._made(ordinals)
        if len(passing) < needed and self._is_key:
            raise TablekinError(
                f"Column {self.standin.column!r} of table {self.part.table!r} is part of a key, and the rule "
                f"`{self.demands[0].rule.text}` leaves it {len(passing):,} made-up values where {needed:,} are needed. "
                "Ask for fewer rows."
            )
        return passing.take(ordinals % len(passing))

    def check(self) -> None:
        """Reports the first demand that cannot be met beside those before it."""
        for count, demand in enumerate(self.demands, 1):
            so_far = replace(self, demands=self.demands[:count])
            if demand.test is None:
                is_met = bool((np.diff(pc.sort_indices(self._trials).to_numpy().astype(np.int64)) == 1).all())
            else:
                is_met = so_far._share >= LEAST_SHARE or len(so_far._named) > 0
            if not is_met:
                with reporting(demand.rule, "cannot be kept"):
                    raise TablekinError(
                        f"The values of column {self.standin.column!r} are made up, and those do not meet it. Make the "
                        "column categorical (with `protect: false` if its labels are rare), or remove the rule."
                    )
                return

    @property
    def _is_key(self) -> bool:
        return any(self.standin.column in key for key in self.part.unique_keys)

    @property
    def _room(self) -> float:
        return max((capacity(self.standin) or np.inf) - len(self.kept), 0)

    @cached_property
    def _trials(self) -> pa.Array:
        return self._made(np.arange(int(min(TRIALS, self._room)))) if self._room else pa.array([], self.type)

    @cached_property
    def _share(self) -> float:
        return len(self._passing(self._trials)) / max(len(self._trials), 1)

    @cached_property
    def _named(self) -> pa.Array:
        """Labels that the rules themselves spell out, and the real ones that the model keeps."""
        if self.part.columns[self.standin.column].kind != "categorical":
            return pa.array([], self.type)
        tests = [demand.test for demand in self.demands if demand.test]
        texts = [leaf for test in tests for each in test.inputs.values() for leaf in leaves(each)]
        texts = [text.replace("%", "") for text in texts if isinstance(text, str)]
        labels = [self.kept] if len(self.kept) else []
        for literal in (*texts, *(value for test in tests for value in constants(test.term))):
            with contextlib.suppress(pa.ArrowException):
                labels.append(pa.array([literal]).cast(self.type))
        named = pc.unique(pa.concat_arrays([pa.array([], self.type), *labels]))
        return self._passing(named[len(self.kept) :] if self._is_key else named)

    def _stream(self, needed: int) -> pa.Array:
        size = needed if self._share == 1 else needed / self._share * 1.1 + 100
        while True:
            passing = self._passing(self._made(np.arange(size := int(min(size, self._room)))))
            if len(passing) >= needed or size >= min(self._room, needed / LEAST_SHARE + TRIALS):
                return passing
            size = 2 * size + 100

    def _made(self, ordinals: np.ndarray) -> pa.Array:
        return render(self.standin, ordinals, self.type, self.seed, self.kept)

    def _passing(self, values: pa.Array) -> pa.Array:
        passes = np.ones(len(values), bool)
        for demand in self.demands:
            if demand.test:
                answers = evaluate_on(demand.test, {demand.test.sources[0]: values})
                passes &= same_value(answers, np.array(demand.answer, float))
        return values.filter(passes)

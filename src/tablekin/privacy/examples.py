"""Statistics of a bounded sample of texts or parsed documents, released by the threshold rule.

A question costs one interpreted pass over the sample. Counting subjects in a sample errs on the side of privacy.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Set
from functools import cached_property
from itertools import chain
from typing import Any, Generic, TypeVar

import numpy as np

from tablekin.privacy.statistics import Statistics

MOST = 0.9

Value = TypeVar("Value")
Other = TypeVar("Other")
Trait = TypeVar("Trait", bound=Hashable)


class ExampleStatistics(Generic[Value]):
    """The different values in a sample of a real column, behind the questions that may be asked of them.

    Each example comes with the subjects who hold it. A *trait* is any function of one example, such as its layout.
    """

    def __init__(self, held: Iterable[tuple[Value, Set[int]]], min_subjects: int) -> None:
        self._held, self._min_subjects = list(held), min_subjects

    # Transformations

    def map(self, function: Callable[[Value], Other | None]) -> "ExampleStatistics[Other]":
        """Without the examples that give None."""
        return self.flat_map(lambda value: () if (found := function(value)) is None else (found,))

    def flat_map(self, function: Callable[[Value], Iterable[Other]]) -> "ExampleStatistics[Other]":
        return self._of((found, holders) for value, holders in self._held for found in function(value))

    def where(self, test: Callable[[Value], object]) -> "ExampleStatistics[Value]":
        return self._of(pair for pair in self._held if test(pair[0]))

    def per_subject(self) -> "ExampleStatistics[Value]":
        """Each example once for every subject who holds it."""
        return self._of((value, {subject}) for value, holders in self._held for subject in sorted(holders))

    def numbers(self, function: Callable[[Value], float]) -> Statistics:
        return Statistics(np.array(list(map(function, self._values))), self._first_holders, self._min_subjects)

    # Measurements of size

    def __len__(self) -> int:
        return len(self._held)

    @cached_property
    def subjects(self) -> int:
        return len(set(chain.from_iterable(holders for _, holders in self._held)))

    def has_enough_subjects(self, times: int = 1) -> bool:
        return self.subjects >= times * self._min_subjects

    def has_enough_values(self) -> bool:
        """Whether there are as many examples as a value needs subjects. One value in many rows may be one person's."""
        return len(self) >= self._min_subjects

    def distinct(self, trait: Callable[[Value], Hashable]) -> int:
        return len(set(map(trait, self._values)))

    def mostly(self, test: str | Callable[[Value], object], share: float = MOST) -> bool:
        """Whether that share of the examples, and at least one, pass a test or match a regular expression."""
        passes: Callable[[Any], object] = re.compile(test, re.DOTALL).fullmatch if isinstance(test, str) else test
        return sum(bool(passes(value)) for value in self._values) >= max(share * len(self), 1)

    # Measurements of values

    def frequent(
        self, trait: Callable[[Value], Trait], by_size: bool = True
    ) -> "dict[Trait, ExampleStatistics[Value]]":
        """The examples of each trait that enough subjects have: the largest group first, or else as they come."""
        return {key: group for key, group in self._groups(trait, by_size).items() if group.has_enough_subjects()}

    def constant(self, trait: Callable[[Value], Trait]) -> Trait | None:
        """The trait that all examples have, if there is one and enough subjects hold them."""
        return trait(self._held[0][0]) if self.has_enough_subjects() and self.distinct(trait) == 1 else None

    # Measurements of format, which are exact. They are for a layout or a type, and never for a value.

    def layouts(self, trait: Callable[[Value], Trait]) -> "dict[Trait, ExampleStatistics[Value]]":
        """As `frequent`, but at least the largest group."""
        return self.frequent(trait) or dict(list(self._groups(trait).items())[:1])

    def commonest(self, trait: Callable[[Value], Trait], default: Trait) -> Trait:
        return next(iter(self._groups(trait)), default)

    def classes(self: "ExampleStatistics[str]", classify: Callable[[str], str]) -> list[set[str]]:
        """The classes of character at each position of the texts."""
        return [set(map(classify, set(position))) for position in zip(*self._values, strict=False)]

    def _groups(self, trait: Callable[[Value], Trait], by_size: bool = True) -> "dict[Trait, ExampleStatistics[Value]]":
        groups = defaultdict(list)
        for pair in self._held:
            groups[trait(pair[0])].append(pair)
        return {key: self._of(held) for key, held in sorted(groups.items(), key=lambda item: -len(item[1]) * by_size)}

    def _of(self, held: Iterable[tuple[Other, Set[int]]]) -> "ExampleStatistics[Other]":
        return ExampleStatistics(held, self._min_subjects)

    @property
    def _values(self) -> list[Value]:
        return [value for value, _ in self._held]

    @property
    def _first_holders(self) -> np.ndarray:
        return np.array([min(holders) for _, holders in self._held], np.int64)

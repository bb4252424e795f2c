"""Statistics of real values of any Arrow type, released by the threshold rule.

A question costs a few of Arrow's kernels over the rows, or one interpreted pass over a sample of 3,000.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.privacy.examples import ExampleStatistics
from tablekin.privacy.statistics import Statistics
from tablekin.privacy.thresholds import count_subjects, reached_range
from tablekin.tables.keys import key_numbers, plain

SAMPLE_ROWS = 3000

ArrowRowWise = Callable[[pa.Array], Any]  # whose result for a row depends on that row alone


class ValueStatistics:
    """The present values of one real column, in its own type, behind the questions that may be asked of them.

    `numbers` and `examples` lead on to the questions about numbers and about text.
    """

    def __init__(self, values: pa.Array | pa.ChunkedArray, subjects: np.ndarray, min_subjects: int) -> None:
        values = plain(pa.chunked_array([values]) if isinstance(values, pa.Array) else values)
        if values.type in (pa.string(), pa.null()):
            values = values.cast(pa.large_string())
        values = values.combine_chunks()
        present = ~np.asarray(pc.is_null(values, nan_is_null=True), bool)
        self._values, self._subjects, self._min_subjects = values.filter(present), subjects[present], min_subjects

    @classmethod
    def made_up(cls, values: pa.Array) -> "ValueStatistics":
        """Of values that are nobody's."""
        return cls(values, np.arange(len(values)), 1)

    @property
    def type(self) -> pa.DataType:
        """Text is always `large_string`."""
        return self._values.type

    # Transformations

    def map(self, function: ArrowRowWise) -> "ValueStatistics":
        return ValueStatistics(function(self._values), self._subjects, self._min_subjects)

    def where(self, test: ArrowRowWise) -> "ValueStatistics":
        return self._take(np.flatnonzero(np.asarray(test(self._values), bool)))

    def items(self) -> "ValueStatistics":
        """What the lists hold."""
        subjects = np.repeat(self._subjects, pc.list_value_length(self._values).to_numpy())
        return ValueStatistics(self._values.flatten(), subjects, self._min_subjects)

    def pieces(self, split: Callable[[str], list]) -> "ValueStatistics":
        """What `split` finds in the sample's texts."""
        found = [split(text) for text in self.sample._values.to_pylist()]
        subjects = np.repeat(self.sample._subjects, list(map(len, found)))
        return ValueStatistics(pa.array(list(chain.from_iterable(found))), subjects, self._min_subjects)

    def among(self, texts: ExampleStatistics[str]) -> "ValueStatistics":
        return self.where(lambda values: pc.is_in(values, pa.array(texts._values, self.type)))

    @classmethod
    def of(cls, examples: ExampleStatistics) -> "ValueStatistics":
        """One row for each example."""
        return cls(pa.array(examples._values), examples._first_holders, examples._min_subjects)

    def numbers(self, function: ArrowRowWise = np.asarray) -> Statistics:
        return Statistics(np.asarray(function(self._values)), self._subjects, self._min_subjects)

    @cached_property
    def sample(self) -> "ValueStatistics":
        return self._take(np.sort(np.random.default_rng(0).choice(self.rows, min(self.rows, SAMPLE_ROWS), False)))

    @cached_property
    def examples(self) -> ExampleStatistics[str]:
        """The sample's different values, as text."""
        holders, texts = defaultdict(set), self.sample._values.cast(pa.large_string()).to_pylist()
        for text, subject in zip(texts, self.sample._subjects.tolist(), strict=True):
            holders[text].add(subject)
        return ExampleStatistics(holders.items(), self._min_subjects)

    # Measurements of size

    @property
    def rows(self) -> int:
        return len(self._values)

    @property
    def distinct(self) -> int:
        """Arrow cannot compare nested values, so ask this of a sample of those."""
        return len(set(map(str, self._values)) if pa.types.is_nested(self.type) else pc.unique(self._values))

    def repeats(self) -> dict[int, int]:
        """How many values occur how often. A rare value counts no more often than those of enough subjects do."""
        codes = key_numbers([pa.chunked_array([self._values])])
        counts = np.bincount(codes)
        is_common = count_subjects(codes, self._subjects, len(counts)) >= self._min_subjects
        rare = ~is_common[codes]
        _, most = reached_range(counts[codes][rare], self._subjects[rare], self._min_subjects) or (1, 1)
        sizes, values = np.unique(np.where(is_common, counts, counts.clip(max=most)), return_counts=True)
        return dict(zip(sizes.tolist(), values.tolist(), strict=True))

    # Exact measurements, of which nothing but a format or a made-up value may be stored

    def mode(self) -> Any:
        counts = pc.value_counts(self._values)
        return counts.field("values")[np.argmax(counts.field("counts"))].as_py()

    def holds(self, candidates: pa.Array) -> np.ndarray:
        """Which of these made-up values are real ones."""
        return np.asarray(pc.is_in(candidates, self._values), bool)

    def _take(self, rows: np.ndarray) -> "ValueStatistics":
        return ValueStatistics(self._values.take(rows), self._subjects[rows], self._min_subjects)

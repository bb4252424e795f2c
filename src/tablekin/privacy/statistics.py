"""Statistics of real values, released by a threshold rule: a value is told only if enough subjects hold it.

A measurement costs at most a few sorts of the rows.
"""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from tablekin.privacy.blurring import blur
from tablekin.privacy.borders import cluster_borders, quantile_borders
from tablekin.privacy.placeholders import Extent
from tablekin.privacy.tails import tail_excess
from tablekin.privacy.thresholds import cap_contributions, count_subjects, first_rows, reached_range, safe_range
from tablekin.tables.decimals import two_digits
from tablekin.tables.frames import distinct
from tablekin.tables.grid import Grid

RowWise = Callable[[np.ndarray], np.ndarray]  # whose result for a row depends on that row alone
FEWEST_FOR_A_MEAN = 3  # subjects


class Frequent(NamedTuple):
    """The values that enough subjects hold, ascending, and how much of the column the others are."""

    values: np.ndarray
    rows: np.ndarray  # of each value
    rare_values: int
    rare_rows: int


class Statistics:
    """One real column, behind the questions that may be asked of it. Nothing else applies `min_subjects`.

    Transformations give the statistics of a column that is derived row by row. Measurements give aggregates. The values
    are floats with NaN for missing, and `subjects` numbers the subject of each row.
    """

    def __init__(self, values: np.ndarray, subjects: np.ndarray, min_subjects: int) -> None:
        self._values, self._subjects, self._min_subjects = values, subjects, min_subjects

    # Transformations

    def map(self, function: RowWise) -> "Statistics":
        return Statistics(function(self._values), self._subjects, self._min_subjects)

    def where(self, test: RowWise) -> "Statistics":
        return self._take(test(self._values))

    def present(self) -> "Statistics":
        return self._take(~np.isnan(self._values))

    def capped(self) -> "Statistics":
        """Without the rows that outsize subjects have in excess."""
        return self._take(self.counted_rows)

    def without_lone_values(self) -> "Statistics":
        """All missing, if too few subjects have a value and enough have none."""
        is_lone = not self.present().has_enough_subjects() and self.where(np.isnan).has_enough_subjects()
        return self.map(lambda values: np.full(len(values), np.nan)) if is_lone else self

    def public(self) -> "Statistics":
        """For values that say nothing of a subject, such as weekdays, or that the gate has released already."""
        return Statistics(self._values, self._subjects, 1)

    # Measurements of size

    @property
    def rows(self) -> int:
        return len(self._values)

    @property
    def subjects(self) -> int:
        return len(distinct(self._subjects))

    @property
    def distinct(self) -> int:
        return len(np.unique(self._values))

    def share(self, test: RowWise) -> float:
        """Of the rows that pass the test; 0 if there are no rows."""
        return float(test(self._values).mean()) if self.rows else 0.0

    def has_enough_subjects(self, times: int = 1) -> bool:
        """Whether there are so many times the subjects that a value needs. Any number is enough for public values."""
        return self._min_subjects == 1 or self.subjects >= times * self._min_subjects

    # Measurements of values

    def frequent(self, capped: bool = False, released: Sequence[float] = ()) -> Frequent:
        """With `capped`, an outsize subject's excess rows are not counted, but every value has at least one.

        The `released` values have passed the gate of other rows.
        """
        known = ~np.isnan(self._values)
        values, codes = np.unique(self._values[known], return_inverse=True)
        rows = np.bincount(codes[self.counted_rows[known]] if capped else codes, minlength=len(values)).clip(1)
        common = count_subjects(codes, self._ids[known], len(values)) >= self._min_subjects
        common |= np.isin(values, released)
        return Frequent(values[common], rows[common], int((~common).sum()), int(rows[~common].sum()))

    def range(self, unit: float = 0) -> tuple[float, float]:
        """Without the most extreme subjects. Some value must be present.

        Of too few subjects, it tells the whole `unit`s that they lie in, or by default one digit of each end.
        """
        present = self.present()
        if unit and not present.has_enough_subjects():
            return float(present._values.min() // unit * unit), float((present._values.max() // unit + 1) * unit)
        return safe_range(*present._parts)

    def tail_excess(self, cut: float) -> float:
        """The mean distance of the values above the cut from it, with no subject dominant. 0 if they are too few."""
        return tail_excess(*self.present()._parts, cut)

    def central_range(self, tail: float) -> tuple[float, float] | None:
        """With enough subjects, and `tail` of the rows, at or beyond each end. The ends are real values: round them."""
        values, subjects, least = self.present()._parts
        order, ends = np.argsort(values), []
        for rows in (order, order[::-1]):
            firsts = first_rows(subjects[rows])
            if len(firsts) < least:
                return None
            ends.append(float(values[rows[max(firsts[least - 1], int(tail * len(rows)))]]))
        return (ends[0], ends[1]) if ends[0] <= ends[1] else None

    def whole_range(self) -> tuple[int, int]:
        """Of whole numbers, for rounding. Of too few subjects, it tells the middle one's first digit."""
        if ends := reached_range(*self._parts):
            return ends
        middle = int(np.sort(self._values)[(self.rows - 1) // 2])
        grain = 10 ** (len(str(abs(middle))) - 1)
        return middle // grain * grain, (middle // grain + 1) * grain - 1

    def typical(self) -> int:
        """The median of whole numbers, to two digits, or to one if subjects are too few."""
        median = int(np.median(self._values))
        return two_digits(median) if self.has_enough_subjects() else round(median, 1 - len(str(abs(median))))

    def quantiles(self, shares: Sequence[float], method: Literal["linear", "lower"] = "linear") -> np.ndarray:
        """Of whole numbers, within the range that enough subjects reach, or else all the typical one."""
        ends = reached_range(*self._parts) or (self.typical(),) * 2
        return np.quantile(self._values.clip(*ends), shares, method=method)

    def extent(self, grid: Grid) -> Extent:
        """The range on a grid, apart from placeholders such as 9999. Some value must be present."""
        return Extent.fit(*self.present()._parts, grid)

    def quantile_means(self, count: int) -> np.ndarray:
        """The means of at most so many equal shares of the sorted values, within the `range`.

        A share that too few subjects fill gets a value between its neighbours'.
        """
        present = self.present()
        order = np.argsort(present._values, kind="stable")
        values = np.clip(present._values[order], *present.range())
        count = max(min(count, present.subjects // self._min_subjects), 1)
        shares = np.arange(len(values)) * count // len(values)
        shared = np.flatnonzero(count_subjects(shares, present._ids[order], count) >= self._min_subjects)
        means = np.bincount(shares, values) / np.bincount(shares)
        return np.interp(np.arange(count), shared, means[shared]) if len(shared) else np.full(count, values.mean())

    def quantile_borders(self, bins: int) -> np.ndarray:
        """Between at most so many bins of about equal size, with finer ones in the tails."""
        return quantile_borders(*self._parts, bins)

    def cluster_borders(self, bins: int) -> np.ndarray:
        """Between at most so many bins that k-means finds."""
        return cluster_borders(*self.present()._parts, bins)

    # Measurements of format, which are exact. They are for a precision or a number of digits, and never for a value.

    def grid(self) -> Grid:
        return Grid.fit(self._values)

    def is_ascending(self) -> bool:
        return bool(np.all(self._values[1:] >= self._values[:-1]))

    def extremes(self) -> tuple[int, int]:
        return int(self._values.min()), int(self._values.max())

    # Histograms of values that are codes from 0 to `size` - 1

    def counts(self, size: int) -> np.ndarray:
        return np.bincount(self._codes, minlength=size)

    def subject_counts(self, size: int) -> np.ndarray:
        return count_subjects(self._codes, self._ids, size)

    def is_common(self, size: int) -> np.ndarray:
        """For each code, whether enough subjects hold it."""
        return self.subject_counts(size) >= self._min_subjects

    def only_common_codes_are_large(self, counts: np.ndarray) -> bool:
        """Whether each code that too few subjects hold also has few rows, by these counts."""
        return bool((counts[~self.is_common(len(counts))] < self._min_subjects).all())

    def is_rare(self, size: int, leaving_out: int = 0) -> np.ndarray:
        """For each code, whether some but too few subjects hold it, `leaving_out` some. One is always too few."""
        counts = self.subject_counts(size) - leaving_out
        return (counts > 0) & (counts < max(self._min_subjects, 2))

    def pooled_counts(self, size: int) -> np.ndarray:
        """The rare and the unseen codes share their rows evenly, so that they cannot be told apart."""
        counts, rare = self.counts(size).astype(float), ~self.is_common(size)
        counts[rare] = counts[rare].sum() / max(rare.sum(), 1)
        return counts

    def means(self, size: int, code: RowWise, value: RowWise) -> np.ndarray:
        """Of `value` for each `code`. NaN where too few subjects make it up."""
        coded = self.map(code)
        means = np.bincount(coded._codes, value(self._values), size) / coded.counts(size).clip(1)
        return np.where(coded.subject_counts(size) < max(self._min_subjects, FEWEST_FOR_A_MEAN), np.nan, means)

    def secret(self) -> int:
        """A seed that only those can compute who have the values."""
        return int.from_bytes(hashlib.blake2b(self._values.tobytes(), digest_size=8).digest())

    # Rows, for training alone

    @cached_property
    def counted_rows(self) -> np.ndarray:
        """Which rows to learn from: all but those that outsize subjects have in excess."""
        return cap_contributions(self._subjects, self._min_subjects)

    def blurred_rows(self) -> np.ndarray:
        """The values, with each rare one drawn afresh among its neighbours."""
        return blur(*self._parts)

    def _take(self, chosen: np.ndarray) -> "Statistics":
        return Statistics(self._values[chosen], self._subjects[chosen], self._min_subjects)

    @property
    def _ids(self) -> np.ndarray:
        return self._subjects.astype(np.int64, copy=False)

    @property
    def _codes(self) -> np.ndarray:
        return self._values.astype(np.int64, copy=False)

    @property
    def _parts(self) -> tuple[np.ndarray, np.ndarray, int]:
        return self._values, self._ids, self._min_subjects

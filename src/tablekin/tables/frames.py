"""Tables as the model sees them, real or synthetic: every column is floats, and missing is NaN.

A link is a column too, which holds the parent's row number. The rows of a family lie together, in order.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

ROW = "tablekin:row"
POSITION = "tablekin:position"
FAMILY_SIZE = "tablekin:family size"
PLACE = "tablekin:place"  # how many rows before this one are its history
CANDIDATE = "tablekin:candidate"  # while each family is drawn several times, which of those a row belongs to
DEPTH = "tablekin:depth"  # in the hierarchy of a table that refers to itself
SUBJECT = "tablekin:subject"
HELD_OUT = "tablekin:held out"
TRAINING, VALIDATION, HOLDOUT = 0, 1, 2  # its values
FIRST_CHILD, LAST_CHILD = "tablekin:first child:", "tablekin:last child:"  # with a part's name, a step down a path

SEGMENT_ROWS = 64  # an unordered family's history is cut this often, so its rows can be drawn side by side
LOOK_BACK = 32  # earlier rows that are searched for a match
BACK = np.arange(1, LOOK_BACK + 1)


@dataclass
class Frame:
    """The rows of one part of the plan, as columns of floats and as the codecs' digits."""

    parents: Mapping[str, str]  # link column -> the frame that it points into
    numbers: dict[str, np.ndarray]
    codes: dict[str, np.ndarray] = field(default_factory=dict)  # [rows, digits] for each encoded column
    _families: tuple[np.ndarray, np.ndarray, np.ndarray] | None = field(default=None, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.numbers[ROW])

    def family_ends(self, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and the last row under each of these owners, or -1. The owner is the first of the parents."""
        link = self.numbers[next(iter(self.parents))]
        if not self._families or self._families[0] is not link:
            starts = np.flatnonzero(np.diff(link, prepend=np.nan) != 0)
            order = np.argsort(link[starts], kind="stable")
            ends = np.column_stack([starts, np.append(starts[1:], len(link))[: len(starts)] - 1])[order]
            self._families = link, link[starts][order], np.vstack([ends, [-1, -1]])
        _, keys, ends = self._families
        first, last = ends[find(keys, owners)].T
        return first, last


@dataclass(frozen=True)
class View:
    """A selection of the rows of one frame, perhaps with proposed values. Row -1 is a row of missing values."""

    frames: Mapping[str, Frame]
    name: str
    rows: np.ndarray
    proposed: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def whole(cls, frames: Mapping[str, Frame], name: str) -> "View":
        return cls(frames, name, np.arange(len(frames[name])))

    @property
    def frame(self) -> Frame:
        return self.frames[self.name]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, column: str) -> np.ndarray:
        if column in self.proposed:
            return self.proposed[column]
        if not len(self.frame):
            return np.full(len(self), np.nan)
        values = self.frame.numbers[column].take(self.rows).astype(float, copy=False)
        values[self.rows < 0] = np.nan
        return values

    def take(self, index: np.ndarray) -> "View":
        return View(self.frames, self.name, self.rows[index], {c: v[index] for c, v in self.proposed.items()})

    def proposing(self, values: Mapping[str, np.ndarray]) -> "View":
        return View(self.frames, self.name, self.rows, {**self.proposed, **values})

    def follow(self, *path: str) -> "View":
        view = self
        for link in path:
            if child := child_named(link):
                first, last = self.frames[child].family_ends(view.rows)
                view = View(self.frames, child, first if link.startswith(FIRST_CHILD) else last)
            else:
                view = View(self.frames, view.frame.parents[link], as_rows(view[link]))
        return view

    def earlier(self, same: Sequence[str] = (), nth: int = 1) -> "View":
        """For each row, the `nth` latest earlier row of its family that is equal in the `same` columns."""
        if not same:
            return View(self.frames, self.name, np.where(self[PLACE] >= nth, self.rows - nth, -1))
        found, each = self._alike(same), np.arange(len(self))
        for _ in range(nth - 1):
            found[each, found.argmax(1)] = False
        return View(self.frames, self.name, np.where(found[each, back := found.argmax(1)], self.rows - 1 - back, -1))

    def recalled(self, same: Sequence[str] = ()) -> np.ndarray:
        """[rows, LOOK_BACK]: the rows before each, latest first. -1 outside its family, or unless equal in `same`."""
        return np.where(self._alike(same), self.rows[:, None] - BACK, -1)

    def _alike(self, same: Sequence[str]) -> np.ndarray:
        found = self[PLACE][:, None] >= BACK
        for column in same:
            own, theirs = self[column][:, None], self._before(column)
            found &= same_value(theirs, own) if np.isnan(own).any() else theirs == own
        return found

    def _before(self, column: str) -> np.ndarray:
        """[rows, LOOK_BACK] values of the rows above, whatever their family."""
        return self.frame.numbers[column].take(self.rows[:, None] - BACK, mode="clip")

    def recent_value(self, column: str, nth: int) -> np.ndarray:
        """For each row, the `nth` latest of the different values that its family has had in this column."""
        values, each = self._before(column), np.arange(len(self))
        left = self._alike(()) & ~np.isnan(values)
        for _ in range(nth - 1):
            left &= values != values[each, left.argmax(1)][:, None]
        return np.where(left[each, latest := left.argmax(1)], values[each, latest], np.nan)


def child_named(link: str) -> str | None:
    """The part that a step of a path leads down to, if it does."""
    return link.split(":", 2)[2] if link.startswith((FIRST_CHILD, LAST_CHILD)) else None


def family_columns(owners: np.ndarray, segment: int | None) -> dict[str, np.ndarray]:
    """The bookkeeping of rows that are grouped by owner. A row with no owner (-1) is a family of one."""
    rows = np.arange(len(owners))
    first = (owners < 0) | (owners != np.append(-1, owners[:-1]))
    family = np.cumsum(first) - 1
    position = rows - rows[first][family]
    columns = {
        ROW: rows,
        POSITION: position,
        FAMILY_SIZE: np.bincount(family)[family],
        PLACE: position % segment if segment else position,
    }
    return {name: values.astype(float) for name, values in columns.items()}


def as_rows(link: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(link), -1, link).astype(np.int64)


def as_link(rows: np.ndarray) -> np.ndarray:
    return np.where(rows < 0, np.nan, rows)


def same_value(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a == b) | (np.isnan(a) & np.isnan(b))


def fingerprints(columns: Sequence[np.ndarray], size: int) -> np.ndarray:
    """One 64-bit hash for each row of the columns."""
    mixed = np.zeros(size, np.uint64)
    for column in columns:
        bits = np.where(np.isnan(column), np.nan, column + 0.0).view(np.uint64)  # one NaN, and no negative zero
        mixed = (mixed ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9) + np.uint64(1)
        mixed ^= mixed >> np.uint64(29)
    return mixed


def find(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted key stands among sorted keys, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[at] == wanted, at, -1)


def distinct(numbers: np.ndarray) -> np.ndarray:
    """`np.unique` of whole numbers, whose hashing is several times slower than a sort."""
    ordered = np.sort(numbers)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]


def occurrence(keys: np.ndarray) -> np.ndarray:
    """For each key, how many equal keys come before it."""
    order = np.argsort(keys, kind="stable")
    counts = np.empty(len(keys), np.int64)
    counts[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return counts

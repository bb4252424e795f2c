"""Labels of which a program expects the real ones: an enum's, and roles and tags inside a list or a document."""

import re
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.fixed_text import may_be_personal
from tablekin.columns.fakers.scramble import ENDLESS, noise, permute, uniform
from tablekin.columns.fakers.strings import TEXT
from tablekin.record import Record

MOST_LABELS = 50
LEAST_SHARE = 0.5
LABEL = re.compile(r"(?:[^\W\d]|[ &/-]){1,30}\d?")
SECRET = re.compile(r"pass|pwd|secret|token|key|pin\b|auth|credential|name")


class Choice(Record):
    """A maker of labels, by their shares."""

    form: Literal["choice"] = "choice"
    labels: tuple[str, ...]
    shares: tuple[float, ...]
    unique: bool = False

    @property
    def capacity(self) -> int:
        return len(self.labels)

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        chosen = permute(ordinals, self.capacity, seed) if self.unique else by_shares(self.shares, ordinals, seed)
        return pa.array(self.labels, TEXT).take(chosen)


class Subset(Record):
    """A maker of subsets of labels, in their order. None is empty unless all subsets are needed."""

    form: Literal["subset"] = "subset"
    labels: tuple[str, ...]
    share: float
    unique: bool
    separator: str = ","

    @property
    def capacity(self) -> int:
        return min(2 ** len(self.labels), ENDLESS)

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        places = np.arange(len(self.labels))
        if self.unique:
            has = ((ordinals + 1) % self.capacity)[:, None] >> places.clip(max=62) & 1 > 0
        else:
            has = np.column_stack([uniform(ordinals, seed, place) < self.share for place in places.tolist()])
            has |= ~has.any(1, keepdims=True) & (places == noise(ordinals, seed)[:, None] % len(places))
        members = pa.array(self.labels, TEXT).take(np.nonzero(has)[1])
        lists = pa.LargeListArray.from_arrays(np.append(0, has.sum(1).cumsum()), members)
        return pc.binary_join(lists, pa.scalar(self.separator, TEXT))


def by_shares(shares: tuple[float, ...], ordinals: np.ndarray, seed: int) -> np.ndarray:
    ends = np.cumsum(shares)
    return np.searchsorted(ends, uniform(ordinals, seed, "label") * ends[-1])


def fit_choice(column: FakedColumn, label: re.Pattern[str] = LABEL) -> Choice | None:
    """Where a few words that enough subjects hold make up most of the values."""
    if column.unique or SECRET.search(" ".join(column.words)):
        return None
    fitting = column.texts.where(lambda text: label.fullmatch(text) and len(text) <= (column.max_length or 99))
    labels = [label for label in sorted(fitting.frequent(str)) if not may_be_personal(label)]
    if not 0 < len(labels) <= MOST_LABELS:
        return None
    codes = column.real.map(lambda texts: pc.index_in(texts, pa.array(labels, TEXT)))
    shares = codes.numbers().counts(len(labels)) / column.real.rows
    return Choice(labels=labels, shares=[float(f"{s:.2g}") for s in shares]) if shares.sum() >= LEAST_SHARE else None

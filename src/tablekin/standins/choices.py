"""Labels inside a list or a document, such as roles and tags, of which a program expects the real ones."""

import re
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.record import Record
from tablekin.standins.column import Column
from tablekin.standins.scramble import uniform
from tablekin.standins.strings import TEXT

MOST_LABELS = 50
LEAST_SHARE = 0.8
LABEL = re.compile(r"(?:[^\W\d]|[ &/-]){1,30}\d?")
SECRET = re.compile(r"pass|pwd|secret|token|key|pin\b|auth|credential|name")


class Choice(Record):
    form: Literal["choice"] = "choice"
    labels: tuple[str, ...]
    shares: tuple[float, ...]

    @property
    def capacity(self) -> int:
        return 1

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        ends = np.cumsum(self.shares)
        return pa.array(self.labels, TEXT).take(np.searchsorted(ends, uniform(ordinals, seed, "label") * ends[-1]))


def fit_choice(column: Column) -> Choice | None:
    """Where a few words that enough subjects hold make up most of the values."""
    if column.unique or SECRET.search(" ".join(column.words)):
        return None
    fitting = [text for text in column.examples if LABEL.fullmatch(text) and len(text) <= (column.max_length or 99)]
    labels = sorted(column.shared(fitting, str))
    if not 0 < len(labels) <= MOST_LABELS:
        return None
    found = pc.index_in(column.values, pa.array(labels, column.values.type)).drop_null().to_numpy()
    shares = np.bincount(found) / len(column.values)
    return Choice(labels=labels, shares=[float(f"{s:.2g}") for s in shares]) if shares.sum() >= LEAST_SHARE else None

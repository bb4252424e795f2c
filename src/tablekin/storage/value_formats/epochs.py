"""Moments as plain counts: Unix time, and a spreadsheet's day numbers. Only the schema can tell them from numbers."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.record import Record
from tablekin.storage.value_formats.reading import Conventions, Reading
from tablekin.storage.value_formats.texts import matches
from tablekin.tables.dates import DAY, PER_SECOND

SERIAL_OF_1970 = 25_569
FEWEST_EPOCH_DIGITS = 9


class EpochStyle(Record):
    """The style of Unix time: a count of `unit` since 1970."""

    of: Literal["epoch"]
    unit: str

    def write(self, values: pa.Array) -> pa.Array:
        return values.cast(pa.timestamp(self.unit), safe=False).view(pa.int64()).cast(pa.string())


class SerialStyle(Record):
    """The style of a spreadsheet's dates: a count of days since 1900."""

    of: Literal["serial"]

    def write(self, values: pa.Array) -> pa.Array:
        seconds = values.cast(pa.timestamp("s"), safe=False).view(pa.int64())
        return pc.add(pc.divide(seconds, float(DAY)), SERIAL_OF_1970).cast(pa.string())


def read_epochs(texts: pa.Array, known: Conventions, declared: bool) -> Reading | None:
    if not matches(texts, r"-?\d{1,18}|1\d{18}").all():
        return None
    ticks = texts.cast(pa.int64())
    digits = len(str(pc.max(pc.abs(ticks)).as_py()))
    if digits < FEWEST_EPOCH_DIGITS:
        return None
    unit = list(PER_SECOND)[(digits - FEWEST_EPOCH_DIGITS) // 3]
    return Reading(ticks.view(pa.timestamp(unit)), EpochStyle(of="epoch", unit=unit))


def read_serials(texts: pa.Array, known: Conventions, declared: bool) -> Reading | None:
    if not matches(texts, r"[1-7]\d{4}(?:\.\d+)?").all():
        return None
    seconds = np.rint((texts.cast(pa.float64()).to_numpy() - SERIAL_OF_1970) * DAY).astype(np.int64)
    moments = pa.array(seconds).view(pa.timestamp("s"))
    return Reading(moments if (seconds % DAY).any() else moments.cast(pa.date32()), SerialStyle(of="serial"))

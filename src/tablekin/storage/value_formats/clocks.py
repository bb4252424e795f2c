"""Times of day and lengths of time: 9:05 PM, 21:05:00.250, 36:00:00, 2 days 03:00:00."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.record import Record
from tablekin.storage.value_formats.reading import Conventions, Reading
from tablekin.storage.value_formats.texts import SPACES, commonest, integers, joined, lengths, matches, padded, parts
from tablekin.tables.dates import DAY, PER_SECOND

MINUTES_ONWARD = r":(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:(?P<point>[.,])(?P<fraction>\d{1,9}))?)?"
CLOCK = rf"(?P<hour>[01]?\d|2[0-3]){MINUTES_ONWARD}(?P<half>[{SPACES}]?[AaPp][Mm])?"
DURATION = rf"(?P<sign>-?)(?:(?P<days>\d{{1,5}})(?P<word> days?,? )\+?)?(?P<hour>\d{{1,6}}){MINUTES_ONWARD}"
NANOSECONDS = PER_SECOND["ns"]


class ClockStyle(Record):
    """The way in which a column writes a time of day or a length of time."""

    of: Literal["clock"]
    hour_width: int = 2
    seconds: bool = True
    point: str = "."
    places: int = 0
    am: str = ""
    days: str = ""

    @property
    def unit(self) -> str:
        return list(PER_SECOND)[-(-self.places // 3)]

    def write(self, values: pa.Array) -> pa.Array:
        ticks = values.view(pa.int32() if values.type.bit_width == 32 else pa.int64()).fill_null(0).to_numpy()
        texts = self._signed(ticks.astype(np.int64), PER_SECOND[values.type.unit])
        return pc.if_else(values.is_valid(), texts, None)

    def _signed(self, ticks: np.ndarray, per_second: int) -> pa.Array:
        if not self.days:
            return joined(pc.if_else(ticks < 0, "-", ""), self.face(np.abs(ticks), per_second))
        days, rest = np.divmod(ticks, DAY * per_second)
        return joined(padded(days, 1), self.days, pc.if_else(days < 0, "+", ""), self.face(rest, per_second))

    def face(self, ticks: np.ndarray, per_second: int) -> pa.Array:
        """The time since midnight, as the clock shows it."""
        seconds, rest = np.divmod(ticks, per_second)
        hours = seconds // 3600
        pieces = [padded((hours + 11) % 12 + 1 if self.am else hours, self.hour_width), ":"]
        pieces.append(padded(seconds // 60 % 60, 2))
        if self.seconds:
            pieces += [":", padded(seconds % 60, 2)]
        if self.places:
            pieces += [self.point, padded(rest * (NANOSECONDS // per_second) // 10 ** (9 - self.places), self.places)]
        if self.am:
            pieces.append(pc.if_else(hours < 12, self.am, self.am.translate(str.maketrans("Aa", "Pp"))))
        return joined(*pieces)


def clock_style(piece: dict[str, pa.Array]) -> ClockStyle:
    am = commonest(piece["half"]).translate(str.maketrans("Pp", "Aa")) if "half" in piece else ""
    unpadded = (lengths(piece["hour"]) == 1).any() or (am and not matches(piece["hour"], "0.").any())
    return ClockStyle(
        of="clock",
        hour_width=1 if unpadded else 2,
        seconds=bool(lengths(piece["second"]).any()),
        point=commonest(piece["point"]) or ".",
        places=int(lengths(piece["fraction"]).max()),
        am=am,
        days=commonest(piece["word"]) if "word" in piece else "",
    )


def clock_ticks(piece: dict[str, pa.Array], unit: str) -> np.ndarray:
    hours = integers(piece["hour"])
    if "half" in piece:
        hours = np.where(lengths(piece["half"]) > 0, hours % 12 + 12 * matches(piece["half"], ".?[Pp]."), hours)
    seconds = hours * 3600 + integers(piece["minute"]) * 60 + integers(piece["second"])
    fraction = integers(pc.utf8_rpad(piece["fraction"], 9, "0"))
    return seconds * PER_SECOND[unit] + fraction // (NANOSECONDS // PER_SECOND[unit])


def read_times(texts: pa.Array, known: Conventions, declared: bool) -> Reading | None:
    if not matches(texts, CLOCK).all():
        return None
    piece = parts(texts, CLOCK)
    style = clock_style(piece)
    ticks = clock_ticks(piece, style.unit)
    if style.unit in ("s", "ms"):
        return Reading(pa.array(ticks.astype(np.int32)).view(pa.time32(style.unit)), style)
    return Reading(pa.array(ticks).view(pa.time64(style.unit)), style)


def read_durations(texts: pa.Array, known: Conventions, declared: bool) -> Reading | None:
    if not matches(texts, DURATION).all():
        return None
    piece = parts(texts, DURATION)
    style = clock_style(piece)
    sign, clock = np.where(lengths(piece["sign"]), -1, 1), clock_ticks(piece, style.unit)
    # With a count of days, the sign belongs to the days alone: -1 days +23:00:00 is minus one hour.
    days = sign * integers(piece["days"]) * DAY * PER_SECOND[style.unit]
    ticks = np.where(lengths(piece["days"]), days + clock, sign * clock)
    return Reading(pa.array(ticks).view(pa.duration(style.unit)), style)

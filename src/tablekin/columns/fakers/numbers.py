"""Numbers of the source's magnitude: integer ids, also inside text, and private amounts, places and dates."""

import math
import re
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.fixed_text import may_be_personal
from tablekin.columns.fakers.scramble import ENDLESS, noise, permute
from tablekin.columns.fakers.strings import join
from tablekin.privacy import ExampleStatistics, Statistics
from tablekin.record import Record
from tablekin.storage.value_formats.texts import matches
from tablekin.tables.dates import DAY, PER_SECOND
from tablekin.tables.decimals import two_digits

WIDE = pa.decimal256(50, 0)
SPARSE = 10  # ids further apart than this were not counted out, unless the source has them in order
MAX_PLACES = 6
NEARLY_ALL = 0.99
SERIALS = {"mrn", "ssn", "npi", "number", "num", "no", "nr"}
LONG_SERIAL = 100_000  # numbers from here on that lie close together are no amounts, years or postal codes
CROWDED = 0.01  # of a range's numbers are real ones
SHORT_PREFIX = 3  # characters, which name nobody
DAYS_TO_YEAR_10000 = 2_932_897
NUMBERED = re.compile(r"(.*?)([0-9]{1,18})([^0-9]*)", re.DOTALL)


class Numbers(Record):
    """A maker of numbers. The `span` whole ones from `first` are shuffled or climbed by `stride`; the rest follow."""

    form: Literal["numbers"] = "numbers"
    first: int
    last: int  # the highest that the type holds
    least: int = 1  # where they end that go on below the first
    span: int = 0
    stride: int | None = 1
    step: int = 1  # between neighbours
    unique: bool = True
    places: int = 0  # decimal places, or...
    unit: int = 1  # ...ticks of a time type, or...
    date_format: str | None = None  # ...seconds as text, or...
    prefix: str = ""  # ...a padded number between literals
    width: int = 0
    suffix: str = ""

    @property
    def is_flag(self) -> bool:
        return self.last == 1

    @property
    def capacity(self) -> int:
        if self.step > 1:
            return (self.last - self.first) // self.step + 1
        skipped = self.span - self.span // (self.stride or 1)
        return self.last - min(self.first, self.least) + 1 - skipped

    def within(self, least: int, most: int) -> Self:
        last = min(self.last, most)
        first = min(max(self.first, least), last)
        span = min(self.span, last - first + 1)
        climbing = {"stride": 1, "span": 0} if self.unique and self.stride and span < self.span else {"span": span}
        least = max(least, min(self.least, 0 if least == 0 else last))
        return self.model_copy(update={"first": first, "last": last, "least": least, **climbing})

    def shifted(self, by: int) -> Self:
        """Under the same name and seed, each of its numbers is this much higher."""
        return self.model_copy(update={"first": self.first + by, "last": self.last + by, "least": self.least + by})

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        offsets = self._offsets(ordinals, seed) * self.step
        room = self.last - self.first + 1
        if room < ENDLESS:  # past the type's end, go on below the first number
            offsets = np.where(offsets < room, offsets, room - 1 - offsets)
        if abs(self.first) < ENDLESS and offsets.max(initial=0) < ENDLESS:
            return self._written(pa.array(offsets + self.first), type)
        return self._written(pc.add(pa.array(offsets).cast(WIDE), pa.scalar(Decimal(self.first), WIDE)), type)

    def _offsets(self, ordinals: np.ndarray, seed: int) -> np.ndarray:
        if not self.unique:
            return noise(ordinals, seed) % self.span
        if self.stride is None:
            return np.where(ordinals < self.span, permute(ordinals, self.span, seed), ordinals)
        steps = self.span // self.stride
        climbed = ordinals * self.stride + noise(ordinals, seed) % self.stride
        return np.where(ordinals < steps, climbed, ordinals - steps + self.span)

    def _written(self, numbers: pa.Array, type: pa.DataType) -> pa.Array:
        if self.date_format:
            return pc.strftime(pc.multiply(numbers, self.unit).cast(pa.timestamp("s")), self.date_format)
        if self.places:
            return pc.multiply(numbers.cast(WIDE), pa.scalar(Decimal(1).scaleb(-self.places)))
        if pa.types.is_temporal(type):
            return pc.multiply(numbers, self.unit).cast(f"int{type.bit_width}")
        if self.prefix or self.suffix or self.width:
            return join(self.prefix, pc.utf8_lpad(numbers.cast(pa.large_string()), self.width, "0"), self.suffix)
        return numbers


def fit_numbers(column: FakedColumn, shuffled: bool = False, places: int | None = None) -> Numbers:
    """For integers, floats, decimals, booleans and times. Unique ones count upwards unless `shuffled`."""
    if shuffled and column.unique:
        found = fit_numbers(replace(column, unique=False), places=places)
        return found.model_copy(update={"unique": True, "stride": None})
    type = column.type
    if pa.types.is_boolean(type):
        return Numbers(first=0, last=1, span=2, unique=column.unique)
    if pa.types.is_temporal(type):
        return _fit_times(column)
    places = _decimal_places(column) if places is None else places
    last = _highest(type, places)
    if pa.types.is_integer(type):
        return _bounded(_fit_range(column, column.real.numbers(), last), column, 1)
    numbers = column.real.numbers(_floats).map(lambda numbers: np.nan_to_num(numbers * 10**places).round())
    if pa.types.is_decimal(type) and not places and numbers.share(lambda numbers: np.abs(numbers) >= 2**53):
        numbers = column.real.numbers().map(np.frompyfunc(int, 1, 1))
    numbers = numbers.map(lambda numbers: numbers.clip(-last, last))
    found = _fit_range(column, numbers, last).model_copy(update={"places": places})
    return _bounded(found, column, 10**places)


def fit_personal_numbers(column: FakedColumn) -> Numbers:
    numbers = fit_numbers(column, shuffled=True)
    is_whole = not numbers.places and not pa.types.is_temporal(column.type)
    return (is_whole and _past_serials(numbers, column, numbers.last)) or numbers


def fit_serial_text(column: FakedColumn) -> Numbers | None:
    """For personal text that was counted out, such as `ACC-100001`."""
    if not (numbers := fit_numbered_text(replace(column, unique=False))) or 2 * column.real.distinct < column.real.rows:
        return None
    is_regular = column.texts.distinct(len) == 1
    digits = column.texts.commonest(len, 0) - len(numbers.prefix + numbers.suffix)
    numbers = numbers.model_copy(update={"unique": column.unique, "stride": None})
    return _past_serials(numbers, column, 10**digits - 1 if is_regular else numbers.last)


def _past_serials(numbers: Numbers, column: FakedColumn, last: int) -> Numbers | None:
    """Serial numbers, such as those of patients' records, fill their range. Theirs lie past it, to be nobody's."""
    is_serial = numbers.prefix or SERIALS & set(column.words) or numbers.first >= max(10 * numbers.span, LONG_SERIAL)
    is_crowded = column.real.distinct > CROWDED * numbers.span
    first = numbers.first + 2 * numbers.span
    has_room = first + numbers.span <= last
    return numbers.model_copy(update={"first": first}) if is_serial and is_crowded and has_room else None


def fit_numbered_text(column: FakedColumn) -> Numbers | None:
    """For text that is one number between fixed literals: `7`, `007`, `CUST-000123`."""
    frames = column.texts.frequent(lambda text: (m := NUMBERED.fullmatch(text)) and (m[1], m[3]))
    frame, texts = next(iter(frames.items()), (None, column.texts))
    if column.texts.mostly("[0-9]{1,18}", share=1):
        frame = ("", "")
    elif not frame or len(texts) < max(NEARLY_ALL * len(column.texts), 2) or not _may_be_kept(frame, texts):
        return None
    prefix, suffix = frame
    framed = column.real.where(lambda texts: pc.and_(pc.starts_with(texts, prefix), pc.ends_with(texts, suffix)))
    digits = framed.map(lambda texts: pc.utf8_slice_codeunits(texts, len(prefix), -len(suffix) or None))
    digits = digits.where(lambda texts: matches(texts, "[0-9]{1,18}"))
    padded = digits.examples.where(lambda text: len(text) > 1 and text[0] == "0")
    last = 10 ** min((column.max_length or ENDLESS) - len(prefix + suffix), 30) - 1
    numbers = _fit_range(column, digits.numbers(lambda texts: texts.cast(pa.int64())), last)
    width = padded.numbers(len).typical() if padded else 0
    return numbers.model_copy(update={"prefix": prefix, "width": width, "suffix": suffix})


def _may_be_kept(literals: tuple[str, str], texts: ExampleStatistics[str]) -> bool:
    is_short = len("".join(literals)) <= SHORT_PREFIX
    return is_short or (texts.has_enough_values() and not any(map(may_be_personal, literals)))


def _fit_times(column: FakedColumn) -> Numbers:
    type = column.type
    ticks = column.real.numbers(lambda times: times.cast(f"int{type.bit_width}").cast(pa.int64()))
    if pa.types.is_date(type):
        unit, last = (1 if type == pa.date32() else DAY * 1000), DAYS_TO_YEAR_10000 - 1
    else:
        second = PER_SECOND[type.unit]
        end = DAY * second if pa.types.is_time(type) else min(DAYS_TO_YEAR_10000 * DAY * second, 2**63)
        # A length of time may count in SQL's years or months.
        may_be_long = pa.types.is_duration(type) and ticks.share(lambda ticks: ticks != 0) > 0
        seconds = (*(360 * DAY, 30 * DAY) * may_be_long, DAY, 60, 1)
        units = (each * second for each in seconds if each * second < end)
        unit = next((unit for unit in units if are_multiples(ticks, unit)), 1)
        last = (end - 1) // unit
    found = _fit_range(column, ticks.map(lambda ticks: ticks // unit), last).model_copy(update={"unit": unit})
    return _bounded(found, column, Fraction(1, DAY) if pa.types.is_date(type) else Fraction(second, unit))


def are_multiples(numbers: Statistics, unit: int) -> bool:
    return not numbers.share(lambda numbers: numbers % unit > 0)


def _bounded(numbers: Numbers, column: FakedColumn, scale: int | Fraction) -> Numbers:
    """Within what the column's SQL type holds."""
    least, most = column.value_type.least, column.value_type.most
    if least is None or most is None:
        return numbers
    return numbers.within(math.ceil(least * scale), math.floor(most * scale))


def _fit_range(column: FakedColumn, numbers: Statistics, last: int) -> Numbers:
    if not numbers.rows:
        return Numbers(first=1, last=last, span=min(last, 100), unique=column.unique)
    low, high = numbers.whole_range()
    inside = numbers.where(lambda numbers: (numbers >= low) & (numbers <= high)).distinct
    gap = (high - low + 1) / max(inside, 1)
    first, end = _rounded_range(low, high)
    if (least := numbers.extremes()[0]) in (0, 1) and (gap < SPARSE or first <= 1):
        first = least
    first = max(first, -last)
    span = max(min(end, last + 1, first + ENDLESS // 2) - first, 1)
    if not column.unique:
        return Numbers(first=first, last=last, span=span, unique=False)
    if gap >= SPARSE and not numbers.is_ascending():
        return Numbers(first=first, last=last, span=span, stride=None)
    # A tenth of the numbers with as many digits is left for larger samples, and narrow types get no gaps.
    room = min(10 ** len(str(high)), last, first + ENDLESS // 2) - first
    steps = two_digits(numbers.distinct * 5 // 4)
    stride = max(min(two_digits(round(gap)), room * 9 // 10 // steps), 1) if last > 2**16 else 1
    return Numbers(first=first, last=last, span=steps * stride if stride > 1 else 0, stride=stride)


def _rounded_range(low: int, high: int) -> tuple[int, int]:
    """Round numbers around a range, with as many digits as its ends."""
    grain = 10 ** max(len(str(high - low or abs(low))) - 2, 1)
    first, end = low // grain * grain, -(-high // grain) * grain + 1
    if low > 0:
        return max(first, 10 ** (len(str(low)) - 1)), min(end, 10 ** len(str(high)))
    return first, end


def _decimal_places(column: FakedColumn) -> int:
    type = column.type
    if pa.types.is_integer(type):
        return 0
    numbers = column.real.sample.numbers(_floats).where(lambda numbers: np.abs(numbers) < 2**53)
    stored = np.float64 if pa.types.is_decimal(type) else type.to_pandas_dtype()

    def overflows(places: int) -> bool:
        return numbers.share(lambda numbers: np.abs(numbers) * 10**places > _highest(type, places)) > 0

    def is_exact(places: int) -> bool:
        return not numbers.share(lambda numbers: numbers.round(places).astype(stored) != numbers)

    most = min(type.scale, MAX_PLACES) if pa.types.is_decimal(type) else MAX_PLACES
    while most > 0 and overflows(most):
        most -= 1
    return next(filter(is_exact, range(most)), max(most, 0))


def _floats(numbers: pa.Array) -> pa.Array:
    return numbers.cast(pa.float64())


def _highest(type: pa.DataType, places: int) -> int:
    """The last of the consecutive whole numbers that stay apart in this type, once divided by 10 ** places."""
    if pa.types.is_integer(type):
        return int(np.iinfo(type.to_pandas_dtype()).max)
    if pa.types.is_decimal(type):
        return 10 ** min(type.precision - type.scale + places, 45) - 1
    return 2 ** (np.finfo(type.to_pandas_dtype()).nmant + (not places))

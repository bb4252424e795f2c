"""Type inference. Each column is offered to the readers in turn, and the first that reads all its texts gives the type.

A column that can be read in two ways is tried once more, with the conventions that the table's others have proved.
So is one of words, with the marker that the others have for a missing value, such as R's `NA`.
"""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.errors import TablekinError
from tablekin.kinds import Kind
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.value_formats import centuries, field_metadata
from tablekin.storage.value_formats.booleans import read_booleans
from tablekin.storage.value_formats.censored import read_censored, with_usual_markers, without_signs
from tablekin.storage.value_formats.clocks import CLOCK, NANOSECONDS, read_durations, read_times
from tablekin.storage.value_formats.dates import date_regex, read_dates
from tablekin.storage.value_formats.distinct_texts import LongColumn, ShortColumn
from tablekin.storage.value_formats.epochs import read_epochs, read_serials
from tablekin.storage.value_formats.numbers import NUMBER, read_amounts, read_exact_numbers, read_integers, read_numbers
from tablekin.storage.value_formats.reading import AmbiguousError, Conventions, Reader, Reading
from tablekin.storage.value_formats.spelling import Spelling, with_columns
from tablekin.storage.value_formats.texts import MARKERS, MISSING, commonest, is_text, map_distinct, matches
from tablekin.tables import chunks
from tablekin.tables.dates import DAY
from tablekin.tables.keys import cast, missing_like, plain, repeats
from tablekin.tables.value_counts import few_values

logger = logging.getLogger(__name__)


class DeclaredKind(NamedTuple):
    """The way in which a column is read when the schema gives it a kind that has a type of its own."""

    what: str  # one value, in messages
    readers: tuple[Reader, ...]
    empty_type: pa.DataType
    stored_types: str  # those that need no reading, as a pattern of their names


DECLARED_KINDS: dict[Kind | None, DeclaredKind] = {
    Kind.BOOLEAN: DeclaredKind("a truth value", (read_booleans,), pa.bool_(), "bool"),
    Kind.DATETIME: DeclaredKind(
        "a date or time", (read_dates, read_times, read_epochs, read_serials), pa.timestamp("s"), "date|time"
    ),
    Kind.NUMERICAL: DeclaredKind(
        "a number",
        (read_numbers, read_times, read_durations, read_censored),
        pa.float64(),
        r"u?int|(half)?float|double|decimal|duration|time\d",
    ),
}
MISSING_IN_EXPORTS = ("NULL", r"\N")
# These stand in the place of a date or a measure. Among integers, which may be keys, they are values.
UNKNOWN = ("unknown", "unk", "tbd", "tba", "pending", "undefined", "not available", "not applicable", "n.d.", "(blank)")
NO_NUMBER = tuple({case(word) for word in UNKNOWN for case in (str.lower, str.upper, str.title, str.capitalize)})
NO_DATE = (*NO_NUMBER, "0", "-1", "00000000", "99999999", "00/00/0000", "00.00.0000")
FEW_STRAYS = 3
FULL_WIDTH_DIGIT = "[\uff10-\uff19]"
FIRST_DATE = 18000101
GLANCE = 64
STRAY_SHARE = 0.05
CODE_SHARE = 0.2


@dataclass(frozen=True)
class _Parsed:
    """A typed column, and the conventions that its texts prove."""

    field: pa.Field
    values: pa.ChunkedArray
    proves: Conventions = Conventions()  # noqa: RUF009
    missing: str | None = None


def parse(name: str, table: pa.Table, kinds: Mapping[str, Kind], settings: ReadSettings) -> pa.Table:
    """The table with typed columns, each of which remembers how it was stored. `kinds` are the declared ones."""
    all_text = table.num_columns > 2 and all(map(is_text, table.schema.types))
    columns = [
        _ColumnParser(name, f, table[i], kinds.get(f.name), settings, all_text) for i, f in enumerate(table.schema)
    ]
    parsed: dict[int, _Parsed] = {}
    for position, column in enumerate(columns):
        with suppress(AmbiguousError):  # another column may settle it
            parsed[position] = column.parse(Conventions(settings.day_first, settings.decimal_mark))
    orders = {each.proves.day_first for each in parsed.values()} - {None}
    points = {each.proves.decimal_mark for each in parsed.values()} - {None}
    for position, column in enumerate(columns):
        if position not in parsed:
            mark = next(iter(points)) if len(points) == 1 else _usual_mark(table.schema, column.values)
            known = Conventions(next(iter(orders)) if len(orders) == 1 else None, mark)
            try:
                parsed[position] = column.parse(known)
            except AmbiguousError as doubt:
                raise TablekinError(f"{column.place}: {doubt}, or declare the column as categorical.") from None
    used = {each.missing for each in parsed.values() if not is_text(each.values.type)}
    markers = [each for each in MARKERS if each in used]
    for position, column in enumerate(columns):
        if markers and column.untyped and is_text((texts := parsed[position].values).type) and not texts.null_count:
            parsed[position] = column.without(markers) or parsed[position]
    return with_columns(table, [(parsed[i].field, parsed[i].values) for i in range(len(columns))])


def _usual_mark(schema: pa.Schema, values: pa.ChunkedArray) -> str | None:
    """1.234 has decimals, unless the file looks continental; 1,234 is never taken for granted."""
    if field_metadata.get(schema, field_metadata.DECIMAL_COMMA_LIKELY):
        return None
    return None if pc.any(pc.match_substring(cast(plain(values), pa.large_string()), ",")).as_py() else "."


@dataclass(frozen=True)
class _ColumnParser:
    """A stored column, with all that decides how it is read."""

    table: str
    field: pa.Field
    values: pa.ChunkedArray
    kind: Kind | None
    settings: ReadSettings
    # A table of nothing but text was probably imported from a text file without its types.
    among_text: bool

    @property
    def place(self) -> str:
        return f"Table {self.table!r}, column {self.field.name!r}"

    @property
    def declared(self) -> bool:
        return self.kind in DECLARED_KINDS

    @property
    def untyped(self) -> bool:
        return field_metadata.get(self.field, field_metadata.UNTYPED) == field_metadata.ANY

    def parse(self, known: Conventions) -> _Parsed:
        is_json = field_metadata.get(self.field, field_metadata.JSON) and not self.declared
        if is_json or field_metadata.get(self.field, field_metadata.SPELLING):
            return _Parsed(self.field, self.values)
        known = replace(known, latest_date=self.settings.latest_date, tense=centuries.tense(self.field.name))
        values = plain(self.values) if self.declared else self.values
        if is_text(values.type):
            return self._from_text(plain(values), known)
        if pa.types.is_floating(values.type):
            values = _emptied(plain(values), pc.is_nan(plain(values)))
        elif values.type == pa.month_day_nano_interval():
            values = chunks.transform(partial(map_distinct, convert=_microseconds, kind=pa.duration("us")), values)
        if not has_kind(values.type, self.kind):
            return self._from_other_type(values, known)
        if self.kind is None and _may_be_dates(values) and (dates := self._dates(_digits(values), known)):
            return dates
        if values.type == self.field.type and values.null_count == self.values.null_count:
            return _Parsed(self.field, self.values)
        return self._parsed(values, missing="NaN" if values.null_count and not self.values.null_count else None)

    def without(self, markers: list[str]) -> _Parsed | None:
        """The texts with these as missing, unless one may be a key, or a code among its like, as Namibia's `NA` is."""
        texts = plain(self.values)
        gaps = pc.is_in(texts, pa.array(markers, texts.type))
        if not (count := pc.sum(gaps).as_py()) or (count == 1 and not repeats([texts]).any()):
            return None
        marker, others = self._missing_word(texts, gaps), self._present(texts[: chunks.ROWS])[1]
        if marker == "NA" and matches(others, "[A-Z]{2}").sum() > CODE_SHARE * len(others):
            return None
        return self._parsed(_emptied(texts, gaps), missing=marker)

    def _from_other_type(self, values: pa.ChunkedArray, known: Conventions) -> _Parsed:
        if values.null_count == len(values) or has_kind(values.type, Kind.NUMERICAL):
            return self._from_text(_digits(values), known)
        raise TablekinError(f"{self.place} is declared {self.kind} but holds {values.type}. Declare another kind.")

    def _from_text(self, texts: pa.ChunkedArray, known: Conventions) -> _Parsed:
        if self.kind in (None, Kind.DATETIME) and (dates := self._dates(texts, known)):
            return dates
        readers = tuple(read for read in self._readers() if read is not read_dates)
        if found := self._read(texts, readers, known):
            return found
        lenient = self._ignoring(NO_NUMBER, texts) if self.kind in (None, Kind.NUMERICAL) else self
        found = lenient._read(texts, readers, known) if lenient is not self else None
        if found and (self.declared or pa.types.is_floating(found.values.type)):
            return found
        if self.declared:
            return self._without_values(texts)
        words = [*self.settings.missing_values, *MISSING_IN_EXPORTS * self.untyped]
        if self.untyped and self.kind is None:
            self._warn_of_stray_text(texts)
        if not words or not pc.any(gaps := pc.is_in(texts, pa.array(words, texts.type))).as_py():
            return _Parsed(self.field, self.values)
        return self._parsed(_emptied(texts, gaps), missing=self._missing_word(texts, gaps))

    def _dates(self, texts: pa.ChunkedArray, known: Conventions) -> _Parsed | None:
        return self._ignoring(NO_DATE, texts)._read(texts, (read_dates,), known)

    def _ignoring(self, words: tuple[str, ...], texts: pa.ChunkedArray) -> "_ColumnParser":
        """The column with these words as missing too, if it holds any."""
        if not pc.any(pc.is_in(texts, pa.array(words, texts.type))).as_py():
            return self
        missing = (*self.settings.missing_values, *words)
        return replace(self, settings=self.settings.model_copy(update={"missing_values": missing}))

    def _readers(self) -> tuple[Reader, ...]:
        if self.kind is not None:
            return DECLARED_KINDS[self.kind].readers if self.declared else (read_integers,) * self.untyped
        if self.untyped:
            return (read_dates, read_times, read_durations, read_booleans, read_numbers, read_censored)
        numbers = read_exact_numbers if self.among_text else read_amounts
        return (read_dates, read_times, read_durations, numbers, read_censored)

    def _read(self, texts: pa.ChunkedArray, readers: tuple[Reader, ...], known: Conventions) -> _Parsed | None:
        glance = self._present(texts[:GLANCE])[1]
        readers = tuple(read for read in readers if not len(glance) or _may_read(read, glance, self.declared))
        if not readers:
            return None
        few = few_values(texts)
        column = LongColumn(texts, self._present) if few is None else ShortColumn(texts, *self._present(few))
        for read in readers:
            if reading := column.read(partial(_apply, read, known, self.declared)):
                if reading.proves.latest_date and not (known.latest_date or known.tense):
                    self._warn_of_far_dates(reading.values)
                missing = self._missing_word(texts, pc.and_(reading.values.is_null(), texts.is_valid()))
                return self._parsed(reading.values, with_usual_markers(reading, texts), missing)
        return None

    def _present(self, texts: pa.ChunkedArray) -> tuple[pa.Array, pa.Array]:
        """The distinct texts that stand for a value: as stored, and trimmed."""
        distinct = pc.unique(texts.cast(pa.large_string())).drop_null()
        trimmed = pc.utf8_trim_whitespace(distinct)
        if pc.any(pc.match_substring_regex(trimmed, FULL_WIDTH_DIGIT)).as_py():
            trimmed = pc.utf8_normalize(trimmed, "NFKC")
        named = pc.is_in(trimmed, pa.array(self.settings.missing_values, trimmed.type)).to_numpy(zero_copy_only=False)
        present = ~(matches(trimmed, MISSING) | named)
        return distinct.filter(present), trimmed.filter(present).cast(pa.string())

    def _missing_word(self, texts: pa.ChunkedArray, gaps: pa.ChunkedArray) -> str | None:
        words = chunks.keep(pa.table([texts], ["words"]), gaps.to_numpy())[0]
        return commonest(words) if len(words) > texts.null_count else None

    def _parsed(self, values: pa.ChunkedArray, reading: Reading | None = None, missing: str | None = None) -> _Parsed:
        field = self.field.with_type(values.type).with_nullable(self.field.nullable or values.null_count > 0)
        spelling = Spelling.of(self.field, reading.style if reading else None, missing)
        proves = reading.proves if reading else Conventions()
        return _Parsed(field_metadata.put(field, field_metadata.SPELLING, spelling), values, proves, missing)

    def _without_values(self, texts: pa.ChunkedArray) -> _Parsed:
        """A declared column that no reader took must be empty."""
        suspects = LongColumn(texts, self._present).first_unreadable(self._is_readable)
        (distinct, present), declared = self._present(suspects), DECLARED_KINDS[self.kind]
        if not len(present):
            return self._parsed(missing_like(texts, declared.empty_type))
        row = pc.index(texts, distinct[self._first_unreadable(present)].as_py()).as_py() + 1
        raise TablekinError(
            f"{self.place} is declared {self.kind}, but row {row} is not {declared.what} written like those before "
            "it. Correct it, add its text to read.missing_values, or declare the column as categorical."
        )

    def _is_readable(self, texts: pa.Array) -> bool:
        return any(_may_read(read, texts, declared=True) for read in self._readers())

    def _first_unreadable(self, texts: pa.Array) -> int:
        readable, unreadable = 0, len(texts)
        while unreadable - readable > 1:
            middle = (readable + unreadable) // 2
            if self._is_readable(texts[:middle]):
                readable = middle
            else:
                unreadable = middle
        return readable

    def _warn_of_far_dates(self, values: pa.ChunkedArray) -> None:
        """Two-digit years that are all long ago, or reach far ahead, would also fit the century before or after."""
        ahead = pc.max(values).as_py().year - centuries.today().year
        if not -centuries.PLAIN_BACK <= ahead <= centuries.PLAIN_AHEAD:
            logger.warning(
                "%s has two-digit years, which are read as lying far in the %s. If that is wrong, set "
                "read.latest_date to the last day that they may stand for.",
                *(self.place, "future" if ahead > 0 else "past"),
            )

    def _warn_of_stray_text(self, texts: pa.ChunkedArray) -> None:
        for what, pattern in (("numbers", NUMBER), ("dates", f"{date_regex()}|{CLOCK}")):
            glance = texts[:GLANCE].drop_null()
            if len(glance) and matches(glance, pattern).mean() > 0.5 and not matches(glance, r"0\d+").any():
                strays = ~matches(texts, f"{pattern}|{MISSING}") & texts.is_valid().to_numpy()
                few = len(pc.unique(texts.filter(strays))) <= FEW_STRAYS and len(pc.unique(glance)) > GLANCE / 3
                if strays.any() and (few or strays.sum() <= max(1, STRAY_SHARE * len(strays))):
                    logger.warning(
                        "%s is read as text: it holds %s except in %d rows, the first being row %d. If those mean "
                        "'missing', add their text to read.missing_values.",
                        *(self.place, what, strays.sum(), np.argmax(strays) + 1),
                    )
                    return


def _apply(read: Reader, known: Conventions, declared: bool, texts: pa.Array) -> Reading | None:
    return read(texts, known, declared)


def _emptied(values: pa.ChunkedArray, gaps: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(gaps).as_py():
        return values
    return chunks.transform(lambda piece, gap: pc.if_else(gap, None, piece), values, gaps)


def _may_read(read: Reader, texts: pa.Array, declared: bool) -> bool:
    """Whether a column that starts with these texts may be the reader's."""
    if read is read_dates and matches(texts, r"(?:19|20)\d\d").any():  # a bare year may stand among fuller dates
        texts = pc.replace_substring_regex(texts, r"^(\d{4})$", r"\1-01")
    if read is read_censored:
        read, texts = read_numbers, without_signs(texts)
    if read in (read_numbers, read_exact_numbers, read_amounts) and not declared:
        return bool(matches(texts, f"{NUMBER}|(?i:[-+]?inf.*)").all())
    return read(texts, Conventions(True, "."), declared or read is read_booleans) is not None


def has_kind(stored: pa.DataType, kind: Kind | None) -> bool:
    return kind not in DECLARED_KINDS or bool(re.match(DECLARED_KINDS[kind].stored_types, str(stored)))


def _may_be_dates(values: pa.ChunkedArray) -> bool:
    """Integers such as 20230623, unless they count up within one month, as serial numbers do."""
    if not pa.types.is_integer(values.type) or values.null_count == len(values):
        return False
    least, most = (bound.as_py() for bound in pc.min_max(values).values())
    if str(least) in NO_DATE and FIRST_DATE <= most < 10**14:
        least = pc.min(values.filter(pc.greater(values, 0))).as_py()
    return least >= FIRST_DATE and least // 100 != most // 100


def _digits(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers as text, whole ones without a point or an exponent."""
    if values.null_count == len(values):
        return missing_like(values, pa.string())
    try:
        return cast(cast(values, pa.int64()), pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return cast(values, pa.string())


def _microseconds(span: pa.MonthDayNano) -> int:
    """A month counts as 30 days, as it does when SQL compares intervals."""
    return ((span.months * 30 + span.days) * DAY * NANOSECONDS + span.nanoseconds) // 1000

"""Reading real cells, each on its own: no cell changes how another is read, and none can raise an error.

Every cell is first turned into text. A strict reader takes a column's type from declarations alone.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.value_formats.texts import MISSING, is_bytes
from tablekin.tables.keys import plain

TEXT = pa.large_string()
NUMBER = r"^-?(\d{1,30}\.?\d*|\.\d+)([eE](-\d{1,3}|\+?\d{1,2}))?$"
MOMENT = r"^(?P<Y>\d{4})[-/](?P<M>\d\d?)[-/](?P<D>\d\d?)(?:[ T](?P<h>\d\d?):(?P<m>\d\d)(?::(?P<s>\d\d))?.*)?$"
SECONDS = {"day": 86_400, "minute": 60, "second": 1}
MOST_PLACES = 15
DIGITS = 7  # no more decimal places are kept than give a number so many digits


def texts(values: pa.ChunkedArray, is_loose: bool = False) -> pa.Array:
    """`is_loose` is for what is compared by value, where 1 may come as 1.0 or as true."""
    values = plain(values)
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    if pa.types.is_time(values.type) or pa.types.is_duration(values.type):
        values = values if is_loose else values.cast(pa.int32() if values.type.bit_width == 32 else pa.int64())
    if is_bytes(values.type):
        found = pa.array([None if each is None else rf"\x{each.hex()}" for each in values.to_pylist()], TEXT)
    elif has_no_text(values.type):
        found = pc.if_else(values.is_valid(), pa.scalar("", TEXT), None).combine_chunks()
    elif is_loose and pa.types.is_floating(values.type):
        floats = values.to_numpy().astype(float)
        is_whole = (floats == np.round(floats)) & (np.abs(floats) < 2**63)
        wholes = pa.array(np.where(is_whole, floats, 0).astype(np.int64)).cast(TEXT)
        found = pc.if_else(is_whole, wholes, values.cast(TEXT).combine_chunks())
    else:
        found = values.cast(TEXT).combine_chunks()
    return _in_one_spelling(found) if is_loose else found


def has_no_text(kind: pa.DataType) -> bool:
    """Of such a value, only its presence is read."""
    return pa.types.is_nested(kind) or pa.types.is_interval(kind)


def _in_one_spelling(found: pa.Array) -> pa.Array:
    """By the digits, as a float would merge long numbers."""
    for pattern, spelling in (
        (r"(?i)^true$", "1"),
        (r"(?i)^false$|^0\.?E-\d+$", "0"),
        (r"(:\d\d)\.0+$", r"\1"),
        (" 00:00:00$", ""),
        (r"^(-?\d+)(?:\.0*|(\.\d*[1-9])0*)(E-\d+)?$", r"\1\2\3"),
    ):
        found = pc.replace_substring_regex(found, pattern, spelling)
    return found


def without_missing(found: pa.Array, reading: ReadSettings) -> pa.Array:
    return pc.if_else(pc.is_in(found, pa.array(reading.missing_values, TEXT)), None, found)


def as_integers(keys: pa.Table) -> pa.Table:
    """For keys that were once floats."""
    columns = [pc.replace_substring_regex(each, r"^(-?\d+)\.0+$", r"\1") for each in keys.columns]
    return pa.table(columns, keys.column_names)


def numbers(found: pa.Array, reading: ReadSettings) -> np.ndarray:
    """NaN where a cell is no number."""
    found = pc.replace_substring(found, ",", ".") if reading.decimal_mark == "," else found
    return pc.if_else(_match(found, NUMBER), found, None).cast(pa.float64()).to_numpy(zero_copy_only=False)


def moments(found: pa.Array, reading: ReadSettings) -> np.ndarray:
    """Seconds since 1970 on the wall clock, or NaN. A year at the end needs dots, or `read.day_first`."""
    marks, order = (
        "." if reading.day_first is None else "./-",
        r"\3-\1-\2" if reading.day_first is False else r"\3-\2-\1",
    )
    found = pc.replace_substring_regex(found, rf"^(\d\d?)[{marks}](\d\d?)[{marks}](\d{{4}})", order)
    parts = pc.extract_regex(found, MOMENT)
    year, month, day, hour, minute, second = (
        pc.utf8_lpad(part.fill_null(""), 1, "0").cast(pa.int64()).to_numpy() for part in parts.flatten()
    )
    days = ((year - 1970) * 12 + month - 1).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64) + day - 1
    is_date = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    return np.where(is_date, ((days * 24 + hour) * 60 + minute) * 60 + second, np.nan)


def forms(found: pa.Array, reading: ReadSettings) -> pa.Array:
    """How each cell is written: a number's decimal places, a moment's precision, `text`, or null if it is missing."""
    values, seconds = numbers(found, reading), moments(found, reading)
    with np.errstate(all="ignore"):
        most = np.clip(DIGITS - 1 - np.floor(np.log10(np.abs(values))), 2, MOST_PLACES)
        is_enough = [(np.round(values, places) == values) | (most <= places) for places in range(MOST_PLACES + 1)]
    is_code = _match(found, r"^0\d+$")
    tests = [is_code, *is_enough, *(seconds % unit == 0 for unit in SECONDS.values())]
    names = pa.array(["text", *map(str, range(MOST_PLACES + 1)), *SECONDS], TEXT)
    is_missing = _match(found.fill_null(""), f"^(?:{MISSING})$")
    return names.take(pa.array(np.select(tests, list(range(len(tests))), 0), mask=is_missing))


def _match(found: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(found, pattern).fill_null(False).to_numpy(zero_copy_only=False)

"""Vectorised steps on arrays of text, which the readers and writers of each type share."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SPACES = " \u00a0\u202f\u2009"
# These mean "missing" among numbers, dates and truth values. Among words, NA is Namibia.
MISSING = r"(?i:|na|n/a|n\.a\.|#n/a|<na>|-?nan|nat|null|\(null\)|none|nil|missing|\\N|\?|\.|--?)"
MISSING += r"|#(?:DIV/0!|VALUE!|REF!|NUM!|NAME\?)|0000-00-00(?: 00:00:00)?"
MISSING += "|\u2013|\u2014"
# What programs write for a missing value of any type, and what readers such as pandas take for one.
MARKERS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None")


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def is_bytes(kind: pa.DataType) -> bool:
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which texts match as a whole."""
    return pc.match_substring_regex(texts, f"^(?:{pattern})$").fill_null(False).to_numpy(zero_copy_only=False)


def parts(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """The named groups of texts that all match; a group that took no part is empty."""
    found = pc.extract_regex(texts, f"^(?:{pattern})$")
    return {field.name: found.field(field.name) for field in found.type}


def lengths(texts: pa.Array) -> np.ndarray:
    return pc.utf8_length(texts).fill_null(0).to_numpy()


def integers(digits: pa.Array) -> np.ndarray:
    """Digits as numbers, where no digits are 0."""
    return pc.utf8_lpad(digits, 1, "0").cast(pa.int64()).to_numpy()


def padded(numbers: np.ndarray, width: int) -> pa.Array:
    return pc.utf8_lpad(pa.array(numbers).cast(pa.string()), width, "0")


def joined(*pieces: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, "")


def commonest(texts: pa.Array) -> str:
    """The most frequent text that is not empty, if there is one."""
    counts = pc.value_counts(texts)
    counts = counts.filter(pc.not_equal(counts.field("values"), ""))
    return counts.field("values")[int(np.argmax(counts.field("counts")))].as_py() if len(counts) else ""


def map_distinct(values: pa.Array, convert: Callable[[Any], Any], kind: pa.DataType) -> pa.Array:
    """A Python function of each value, called once for equal ones."""
    distinct = pc.unique(values).drop_null()
    return pa.array([convert(value) for value in distinct.to_pylist()], kind).take(pc.index_in(values, distinct))

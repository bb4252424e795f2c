"""Censored measurements, such as `<5` or `>200`. Each is read as the next number past its limit."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.storage.value_formats.numbers import NumberStyle, read_numbers
from tablekin.storage.value_formats.reading import Conventions, Reading
from tablekin.storage.value_formats.texts import SPACES, matches
from tablekin.tables import chunks

BEYOND = f"(?:[<>]=?|[≤≥])[{SPACES}]?"
MOST_MARKERS = 8
FEWEST_NUMBERS = 20  # different ones; `1`, `2`, `3` and `>3` are labels
MOST_PLACES = 9


def without_signs(texts: pa.Array) -> pa.Array:
    """The limit in place of each marker, unless there are too many markers to be an instrument's."""
    markers = pc.unique(texts.filter(matches(texts, BEYOND + ".+")))
    return pc.replace_substring_regex(texts, "^" + BEYOND, "") if len(markers) <= MOST_MARKERS else texts


def read_censored(texts: pa.Array, known: Conventions, declared: bool) -> Reading | None:
    marked = matches(texts, BEYOND + ".+")
    if not marked.any() or (not declared and len(pc.unique(texts.filter(~marked))) < FEWEST_NUMBERS):
        return None
    whole = read_numbers(without_signs(texts), known, declared)
    if not whole or whole.values.type not in (pa.int64(), pa.float64()):
        return None
    mark = Conventions(decimal_mark=whole.proves.decimal_mark or known.decimal_mark)
    style = (read_numbers(texts.filter(~marked), mark, declared) or whole).style  # a limit is often rounder
    values = whole.values.to_numpy().copy()
    numbers, limits = values[~marked], values[marked]
    scale = 10 ** next((at for at in range(MOST_PLACES) if (numbers.round(at) == numbers).all()), MOST_PLACES)
    side = np.where(matches(texts.filter(marked), "[<≤].+"), -1, 1)
    values[marked] = side * (np.floor((side * limits * scale).round(6)) + 1) / scale + 0.0  # no negative zero
    markers = tuple(dict(zip(texts.filter(marked).to_pylist(), values[marked].tolist(), strict=True)).items())
    return Reading(pa.array(values), style.model_copy(update={"markers": markers}), whole.proves)


def with_usual_markers(reading: Reading, texts: pa.ChunkedArray) -> Reading:
    """Without a marker whose number is more often written as a number."""
    if not isinstance(style := reading.style, NumberStyle) or not style.markers:
        return reading
    trimmed, numbers = chunks.transform(pc.utf8_trim_whitespace, texts), reading.values.cast(pa.float64(), safe=False)
    usual = [(text, number) for text, number in style.markers if 2 * _count(trimmed, text) >= _count(numbers, number)]
    return replace(reading, style=style.model_copy(update={"markers": tuple(usual)}))


def _count(values: pa.ChunkedArray, value: str | float) -> int:
    return pc.sum(pc.equal(values, value)).as_py()

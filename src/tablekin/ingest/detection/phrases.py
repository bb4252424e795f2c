"""Texts that are a few phrases, each with a date set into it: `Leak [fixed on 8/19/2014]`."""

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.storage.value_formats.texts import matches

SLOT = "(value)"
_TOKEN = r"\pL*\d(?:[\pL\d/.:,_-]*[\pL\d])?"
_LAST_VALUE = rf"(?s)^(?P<before>.*?)(?P<value>{_TOKEN}(?: {_TOKEN})*)(?P<after>\D*)$"
_DATE = r"\d{1,4}[/.-]\d{1,2}[/.-]\d{1,4}([ T]\d{1,2}:[\d:]+)?"
DATES = 0.9  # of the values; amounts, phones and codes differ by phrase, so one column cannot hold them
MOST_TEXTS = 5000
COMMON_ROWS, FEWEST_PHRASES = 5, 5
MOST_AS_THEY_ARE, LEAST_AS_PHRASES = 0.5, 0.8  # shares of the rows with a common text


def split_phrases(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each text with `SLOT` for its last words that have digits, and those words. They are missing if it has none."""
    before, values, after = pc.extract_regex(texts, _LAST_VALUE).flatten()
    return pc.coalesce(pc.binary_join_element_wise(before, after, pa.scalar(SLOT, texts.type)), texts), values


def are_phrases(texts: pa.Array) -> bool:
    """Whether the texts recur only once their values are taken out. Of many, it reads some from all over."""
    texts = texts[:: len(texts) // MOST_TEXTS + 1].drop_null()
    if not len(texts) or len(_common(texts)) > MOST_AS_THEY_ARE * len(texts):
        return False
    phrases, values = split_phrases(texts)
    if matches(values, _DATE).sum() < DATES * len(values.drop_null()):
        return False
    phrases = _common(phrases.filter(matches(phrases, r"(?s).*\s.*")))
    return len(phrases) >= LEAST_AS_PHRASES * len(texts) and len(pc.unique(phrases)) >= FEWEST_PHRASES


def _common(texts: pa.Array) -> pa.Array:
    distinct, counts = pc.value_counts(texts).flatten()
    return texts.filter(pc.is_in(texts, distinct.filter(pc.greater_equal(counts, COMMON_ROWS))))

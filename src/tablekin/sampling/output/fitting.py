"""Makes a recipe's texts fit their column: its type, its length, its character set, its rules and its keys."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.folding import folded
from tablekin.columns.fakers.strings import TEXT, join
from tablekin.storage.value_formats.texts import MARKERS, is_text, lengths, map_distinct, matches
from tablekin.storage.value_formats.value_types import max_length, value_type
from tablekin.tables import chunks
from tablekin.tables.frames import occurrence
from tablekin.tables.keys import first_rows, positions

ENDING = r"(?s)^(?P<head>.*?)(?P<ending>@.*|\.[a-z]{2,4}|/)?$"  # a number goes before it


def fitted(texts: pa.Array, field: pa.Field, type: pa.DataType, admits: Callable[[pa.Array], np.ndarray]) -> pa.Array:
    """In the type, and missing where the column cannot take them."""
    kind, texts = value_type(field), texts.cast(TEXT)
    if not is_text(type):
        numbers = pc.if_else(matches(texts, r"\d{1,18}"), texts, None).cast(pa.int64())
        most = min(np.iinfo(type.to_pandas_dtype()).max, kind.most or np.inf, np.iinfo(np.int64).max)
        values = pc.if_else(pc.less_equal(numbers, int(most)), numbers, None).cast(type)
        return pc.if_else(admits(values), values, None)
    if kind.encoding != "utf-8":
        texts = _rewritten(texts, lambda text: text if _is_storable(text, kind.encoding) else _in_ascii(text))
    fits = (lengths(texts) <= (max_length(field) or np.inf)) & (
        pc.binary_length(texts).fill_null(0).to_numpy() <= (kind.most_bytes or np.inf)
    )
    fits &= ~np.asarray(pc.is_in(texts, pa.array(MARKERS, TEXT)), bool)
    return pc.if_else(fits & admits(texts.cast(type)), texts, None).cast(type)


def without_accents(texts: pa.Array) -> pa.Array:
    return _rewritten(texts, _in_ascii)


def as_email(texts: pa.Array) -> pa.Array:
    """Without the accents, spaces and signs that names have."""
    return pc.replace_substring_regex(without_accents(texts), r"[^\w.+@-]", "")


def without_repeats(
    made: pa.ChunkedArray, own: pa.ChunkedArray, fit: Callable[[pa.Array], pa.Array]
) -> pa.ChunkedArray:
    """The made values, or where there are none the stand-in's own, which all differ.

    A made value that another row has gets a number. If that is taken too, it gives way to the row's own. Each round
    costs one grouping of the column.
    """
    may_number = is_text(made.type)
    while True:
        values = chunks.transform(pc.coalesce, made, own)
        firsts, later = _repeats(values)
        is_made = made.is_valid().to_numpy()
        rows = np.unique(np.where(is_made[later], later, firsts[later]))
        if not len(rows := rows[is_made[rows]]):
            return values
        changed = pa.nulls(len(rows), made.type)
        if may_number:
            changed = fit(_numbered(chunks.take_values(made, rows).combine_chunks(), occurrence(firsts[rows]) + 2))
        made, may_number = _replaced(made, rows, changed), False


def _repeats(values: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's first with the same value, as a lenient collation sees it; and the rows that are not the first."""
    firsts = first_rows([chunks.transform(lambda piece: folded(piece.combine_chunks()), values)])
    is_later = chunks.gather(lambda span: (firsts[span] >= 0) & (firsts[span] < positions(span)), len(firsts))
    return firsts, np.flatnonzero(is_later)


def _numbered(texts: pa.Array, numbers: np.ndarray) -> pa.Array:
    """`ann.lee2@example.org`, `red-mug-2`, `Red Mug 2`. A text without letters, such as a phone's, takes no number."""
    head, ending = pc.extract_regex(texts, ENDING).flatten()
    marks = np.select([matches(texts, r".*@.*|[\pL.]+"), matches(head, ".* .*")], ["", " "], "-")
    return pc.if_else(matches(head, r".*\pL.*"), join(head, marks, numbers, ending), None)


def _replaced(column: pa.ChunkedArray, rows: np.ndarray, values: pa.Array) -> pa.ChunkedArray:
    def piece(span: slice) -> pa.Array:
        first, last = np.searchsorted(rows, [span.start, span.stop])
        is_replaced = pa.array(np.isin(positions(span), rows[first:last]))
        return pc.replace_with_mask(column[span].combine_chunks(), is_replaced, values[first:last])

    return chunks.spool_column(map(piece, chunks.spans(len(column))))


def _rewritten(texts: pa.Array, rewrite: Callable[[str], str]) -> pa.Array:
    """Those that are not plain ASCII."""
    is_odd = pc.invert(pc.string_is_ascii(texts)).fill_null(False)
    return pc.replace_with_mask(texts, is_odd, map_distinct(texts.filter(is_odd), rewrite, TEXT))


def _is_storable(text: str, encoding: str) -> bool:
    return text.encode(encoding, "ignore").decode(encoding) == text


def _in_ascii(text: str) -> str:
    from faker.decode import unidecode

    return unidecode(text)

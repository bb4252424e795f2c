"""Finding the table in a grid of cells that a person laid out: below titles, among empty rows and columns."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.errors import TablekinError
from tablekin.storage.cells import ArrowColumn
from tablekin.storage.files import headers
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.texts import MISSING
from tablekin.tables import chunks

logger = logging.getLogger(__name__)

UNNAMED = b"tablekin.unnamed"
GLANCE_ROWS = 200
VALUE = re.compile(r"[-+$€£(]*\d[\d.,:/ TZ+-]*[%€)]?")
YEAR = re.compile(r"(?:19|20)\d\d")
TOTAL = re.compile(r"(?i)(?:grand )?totals?:?|sum:?|summe|gesamt")

Rows = Sequence[Sequence[str]]


def extent(row: Sequence[str]) -> int:
    """How far a row reaches, less its empty cells at the end."""
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


class TableStart(NamedTuple):
    """The first row of a table, below any titles, and whether it holds the names."""

    row: int
    named: bool


def find_start(table: str, rows: Rows, settings: ReadSettings) -> TableStart:
    filled = [position for position, row in enumerate(rows) if any(row)]
    if not filled:
        raise TablekinError(f"Table {table!r} is empty. Export it again, or leave it out with --exclude.")
    told = settings.header_row.get(table) if isinstance(settings.header_row, dict) else settings.header_row
    if told is not None:
        if told and told - 1 not in filled:
            raise TablekinError(f"Table {table!r} has nothing in row {told}. Correct read.header_row.")
        return TableStart(max(told - 1, 0), named=told > 0)

    def judged(position: int) -> headers.Verdict:
        return headers.judge(rows[position], [rows[other] for other in filled if other > position])

    start = _below_titles(rows, filled)
    verdict = judged(start)
    if verdict != "names" and not _is_set_apart(rows, start):  # what lies above may be data with gaps
        start, verdict = filled[0], judged(filled[0])
    if verdict == "unclear":
        raise TablekinError(
            f"Table {table!r}: row {start + 1} may be a header, or may be data like the rows below it. "
            f"Set read.header_row to {start + 1} if it holds the column names, or to 0 if there are none. "
            f"For this table alone, the setting is read.header_row.{table}."
        )
    if start != filled[0]:
        logger.warning(
            "Table %r starts in row %d, and the text above that is taken as a title. "
            "If that is wrong, set read.header_row.",
            *(table, start + 1),
        )
    if verdict == "data":
        logger.warning(
            "Table %r has no header, so its columns are called column_1, column_2 and so on. "
            "If its first row does hold names, set read.header_row.",
            table,
        )
    return TableStart(start, named=verdict == "names")


def _below_titles(rows: Rows, filled: list[int]) -> int:
    """The first row that spans the table, if all above it is clearly something else; otherwise the very first."""
    widths = Counter(extent(rows[position]) for position in filled)
    width = max(widths, key=lambda each: (widths[each], each))
    start = next((position for position in filled if _spans(rows, position, width)), filled[0])
    row, above = rows[start], [rows[position] for position in filled if position < start]
    if not above or _count(row) <= max(map(_count, above)):
        return filled[0]
    if _is_set_apart(rows, start):
        return start
    if any(VALUE.fullmatch(cell) and not YEAR.fullmatch(cell) for cell in row):
        return filled[0]
    # Headings over groups of columns are few, and it takes numbers below to tell names from data.
    groups = _count(above[-1]) <= _count(row) / 2 and any(_above_values(row, rows[start + 1 :]))
    return start if all(map(_is_title, above)) or groups or not any(rows[start - 1]) else filled[0]


def _is_set_apart(rows: Rows, start: int) -> bool:
    """Whether only titles lie above, and they end in an empty row or a comment."""
    ends = not start or not any(rows[start - 1]) or rows[start - 1][0].startswith("#")
    return ends and all(map(_is_title, rows[:start]))


def _is_title(row: Sequence[str]) -> bool:
    return _count(row) <= 1 or row[0].startswith("#")


def _spans(rows: Rows, position: int, width: int) -> bool:
    row, followed = rows[position], any(map(any, rows[position + 1 : position + 2]))
    if _count(row) == 1:
        return len(row) <= 2 and extent(row) >= width and (followed or len(rows) < position + 4)
    return _count(row) > width / 2 and (extent(row) >= width or (len(row) >= width and followed))


def _count(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _above_values(row: Sequence[str], below: Rows) -> list[str]:
    """The row's cells in the columns that hold only numbers or dates further down."""
    columns = [[other[i] for other in below if i < len(other) and other[i]] for i in range(len(row))]
    return [cell for cell, cells in zip(row, columns, strict=True) if cells and all(map(VALUE.fullmatch, cells))]


def body_rows(table: str, header: Sequence[str], texts: Sequence[pa.ChunkedArray], joined: bool = False) -> np.ndarray:
    """Which rows are data: not empty, not the names once more, and no line of units or of totals.

    The name of a lone column may well be one of its values, unless the rows were `joined` from several files.
    """
    count = len(texts[0])
    filled, repeats = np.zeros(count, bool), np.full(count, _count(header) > (0 if joined else 1))
    for name, column in zip(header, texts, strict=False):
        if name and repeats.any():
            repeats &= pc.equal(column, name).fill_null(False).to_numpy()
    for column in texts:
        filled |= column.is_valid().to_numpy()
    keep = filled & ~repeats
    if keep.sum() <= 2:
        return keep
    start, last = int(keep.argmax()), count - 1 - int(keep[::-1].argmax())
    first_rows = start + np.flatnonzero(keep[start : start + chunks.ROWS])[:GLANCE_ROWS]
    if _are_totals(texts, last):
        logger.warning("Table %r: the last row is a line of totals, and is left out.", table)
        keep[last] = False
    if header and _are_units(texts, first_rows):
        logger.warning("Table %r: the row under the column names gives units, and is left out.", table)
        keep[start] = False
    return keep


def _are_totals(texts: Sequence[pa.ChunkedArray], row: int) -> bool:
    filled = [column for column in texts if column[row].as_py()]
    if len(filled) < 2 or not TOTAL.fullmatch(label := filled[0][row].as_py()):
        return False
    return all(VALUE.fullmatch(each[row].as_py()) for each in filled[1:]) and pc.index(filled[0], label).as_py() == row


def _are_units(texts: Sequence[pa.ChunkedArray], rows: np.ndarray) -> bool:
    """Words above columns of numbers, in a row that has no number and little else."""
    first = [column[int(rows[0])].as_py() or "" for column in texts]
    if any(map(VALUE.fullmatch, first)):
        return False
    below = list(zip(*(column[: rows[-1] + 1].take(rows[1:]).to_pylist() for column in texts), strict=True))
    above = [cell for cell in _above_values(first, below) if cell]
    units = [cell for cell in above if not re.fullmatch(MISSING, cell)]
    return bool(units) and len(first) > 1 and (len(units) > 1 or len(above) == _count(first))


def name_columns(header: Sequence[str], columns: Sequence[ArrowColumn]) -> list[ArrowColumn]:
    """Columns under their names. One without a name is called after its position, or dropped if it is empty.

    Without a header none is dropped, as positions are then all that tells columns apart.
    """
    named = []
    for position, (field, values) in enumerate(columns):
        if position < len(header) and header[position]:
            named.append((field.with_name(header[position]), values))
        elif not header or values.null_count < len(values):
            name = f"column_{position + 1}"
            while name in header:
                name += "_"
            named.append((field_metadata.put(field.with_name(name), UNNAMED), values))
    return named


def headings(schema: pa.Schema) -> list[str]:
    """The names as the source had them: none at all, if it had no header."""
    names = ["" if field_metadata.get(field, UNNAMED) else field.name for field in schema]
    return names if any(names) else []

"""Finding the table in a grid of cells that a person laid out: below titles, among empty rows and columns."""

import logging
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin import chunks
from tablekin.errors import TablekinError
from tablekin.read_settings import ReadSettings
from tablekin.spelling import marks
from tablekin.spelling.texts import MISSING
from tablekin.storage.cells import Column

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


def find_header(table: str, rows: Rows, settings: ReadSettings) -> int | None:
    """The position of the row of names among the first rows, or None if there is said to be none."""
    filled = [position for position, row in enumerate(rows) if any(row)]
    if not filled:
        raise TablekinError(f"Table {table!r} is empty. Export it again, or leave it out with --exclude.")
    if settings.header_row is not None:
        if settings.header_row and settings.header_row - 1 not in filled:
            raise TablekinError(f"Table {table!r} has nothing in row {settings.header_row}. Correct read.header_row.")
        return settings.header_row - 1 if settings.header_row else None
    header = _below_titles(rows, filled)
    if header != filled[0]:
        logger.warning(
            "Table %r: row %d is taken as the column names, and the text above it as a title. "
            "If that is wrong, set read.header_row.",
            *(table, header + 1),
        )
    _check_header(table, rows[header], [rows[position] for position in filled if position > header])
    return header


def _below_titles(rows: Rows, filled: list[int]) -> int:
    """The first row that spans the table, if all above it is clearly something else; otherwise the very first."""
    widths = Counter(extent(rows[position]) for position in filled)
    width = max(widths, key=lambda each: (widths[each], each))
    header = next((position for position in filled if _spans(rows, position, width)), filled[0])
    row, above = rows[header], [rows[position] for position in filled if position < header]
    if not above or _count(row) <= max(map(_count, above)):
        return filled[0]
    if any(VALUE.fullmatch(cell) and not YEAR.fullmatch(cell) for cell in row):
        return filled[0]
    titles = all(_count(each) == 1 or each[0].startswith("#") for each in above)
    # Headings over groups of columns are few, and it takes numbers below to tell names from data.
    groups = _count(above[-1]) <= _count(row) / 2 and any(_above_values(row, rows[header + 1 :]))
    return header if titles or groups or header - 1 not in filled else filled[0]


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


def _check_header(table: str, header: Sequence[str], body: Rows) -> None:
    """Refuses a first row that is like the others: it would be lost as data, and published as names."""
    above = _above_values(header, body)
    if not any(above) or not all(VALUE.fullmatch(name) for name in above if name):
        return
    numbers = [int(name) for name in above if name.isdecimal()]
    if len(numbers) == len(above) and len(set(np.diff(numbers))) <= 1 and numbers == sorted(set(numbers)):
        if len(above) < len(header) or len(above) <= 2:
            logger.warning("Table %r has numbers as column names. If it has no names, set read.header_row=0.", table)
        return
    raise TablekinError(
        f"The first row of table {table!r} looks like data, not like column names. "
        "Set read.header_row to 0 if there are no names, or to the number of the row that holds them."
    )


def body_rows(table: str, header: Sequence[str], texts: Sequence[pa.ChunkedArray]) -> np.ndarray:
    """Which rows are data: not empty, not the names once more, and no line of units or of totals."""
    count = len(texts[0])
    filled, repeats = np.zeros(count, bool), np.full(count, sum(map(bool, header)) > 1)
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


def name_columns(header: Sequence[str], columns: Sequence[Column]) -> list[Column]:
    """Columns under their names. One without a name is called after its position, or dropped if it is empty."""
    named = []
    for position, (field, values) in enumerate(columns):
        if position < len(header) and header[position]:
            named.append((field.with_name(header[position]), values))
        elif values.null_count < len(values):
            name = f"column_{position + 1}"
            while name in header:
                name += "_"
            named.append((marks.marked(field.with_name(name), UNNAMED), values))
    return named


def headings(schema: pa.Schema) -> list[str]:
    """The names as the source had them."""
    return ["" if marks.mark(field, UNNAMED) else field.name for field in schema]

"""Finding the table in a grid of cells that a person laid out: below titles, among empty rows and columns."""

import logging
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.errors import TablekinError
from tablekin.spelling import marks
from tablekin.storage.settings import ReadSettings

log = logging.getLogger(__name__)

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
        log.warning(
            "Table %r: row %d is taken as the column names, and the text above it as a title. "
            "If that is wrong, set read.header_row.",
            *(table, header + 1),
        )
    _check_header(table, rows[header], [rows[position] for position in filled if position > header])
    return header


def _below_titles(rows: Rows, filled: list[int]) -> int:
    widths = Counter(extent(rows[position]) for position in filled)
    width = max(widths, key=lambda each: (widths[each], each))
    for position in filled:
        row, above = rows[position], [rows[earlier] for earlier in filled if earlier < position]
        cells = _count(row)
        wider = cells > max(map(_count, above), default=0)
        lone_title = cells == 1 and position + 1 not in filled and position == filled[0] and len(filled) > 2
        if (extent(row) >= width and not lone_title and (cells > 1 or len(row) <= 2)) or (
            len(row) >= width and cells > max(1, width / 2) and position + 1 in filled
        ):
            titles = all(_count(each) == 1 or each[0].startswith("#") for each in above) or position - 1 not in filled
            names = not any(VALUE.fullmatch(cell) and not YEAR.fullmatch(cell) for cell in row)
            return position if titles and names and wider else filled[0]
    return filled[0]


def _count(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _check_header(table: str, header: Sequence[str], body: Rows) -> None:
    """Refuses a first row that is like the others: it would be lost as data, and published as names."""
    columns = [[row[i] for row in body if i < len(row) and row[i]] for i in range(len(header))]
    above = [name for name, cells in zip(header, columns, strict=True) if cells and all(map(VALUE.fullmatch, cells))]
    if not any(above) or not all(VALUE.fullmatch(name) for name in above if name):
        return
    numbers = [int(name) for name in above if name.isdecimal()]
    if len(numbers) == len(above) and len(set(np.diff(numbers))) <= 1 and numbers == sorted(set(numbers)):
        if len(above) < len(header) or len(above) <= 2:
            log.warning("Table %r has numbers as column names. If it has no names, set read.header_row=0.", table)
        return
    raise TablekinError(
        f"The first row of table {table!r} looks like data, not like column names. "
        "Set read.header_row to 0 if there are no names, or to the number of the row that holds them."
    )


def body_rows(table: str, header: Sequence[str], texts: Sequence[pa.ChunkedArray]) -> np.ndarray:
    """Which rows are data: not empty, not the names once more, and not a closing line of totals."""
    count = len(texts[0])
    filled, repeats = np.zeros(count, np.int64), np.full(count, sum(map(bool, header)) > 1)
    for name, column in zip(header, texts, strict=False):
        if name and repeats.any():
            repeats &= pc.equal(column, name).fill_null(False).to_numpy()
    for column in texts:
        filled += column.is_valid().to_numpy()
    keep = (filled > 0) & ~repeats
    if keep.sum() > 2:
        last = int(np.flatnonzero(keep)[-1])
        labels = next(column for column in texts if column[last].is_valid)
        cells = [column[last].as_py() for column in texts if column[last].as_py()]
        closing = len(cells) > 1 and TOTAL.fullmatch(cells[0]) and all(map(VALUE.fullmatch, cells[1:]))
        if closing and pc.index(labels, cells[0]).as_py() == last:
            log.warning("Table %r: the last row is a line of totals, and is left out.", table)
            keep[last] = False
    return keep


def name_columns(
    header: Sequence[str], columns: Sequence[tuple[pa.Field, pa.Array]]
) -> list[tuple[pa.Field, pa.Array]]:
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

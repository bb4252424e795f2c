"""The dialect of a CSV file: its delimiter, found from the first rows, and its quoting, checked in the whole text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.errors import TablekinError
from tablekin.record import Record
from tablekin.storage.files.grid import GLANCE_ROWS, VALUE
from tablekin.storage.files.text_files import Encoding, blocks, line_number
from tablekin.tables import chunks

DELIMITERS = "\t;|,"
GLANCE_BYTES = 2**20
QUOTED = rb'"[^"]*(?:""[^"]*)*"'


class CsvDialect(Record):
    """The punctuation and the encoding of a CSV or TSV file, in which it is also written back."""

    delimiter: str = ","
    line_end: str = "\n"
    encoding: Encoding = Encoding()
    quoting: str = "minimal"
    header: bool = True
    declares_delimiter: bool = False


def first_rows(data: memoryview, delimiter: str, quoted: bool = True) -> list[tuple[list[str], int]]:
    """The first rows' cells, each row with the offset at which it ends."""
    head = io.StringIO(str(data[:GLANCE_BYTES], errors="ignore"), newline="")
    offset = 0
    rows = []

    def line() -> str:
        nonlocal offset
        text = head.readline()
        offset += len(text.encode())
        return text

    reader = csv.reader(
        iter(line, ""), delimiter=delimiter, quotechar='"' if quoted else None, skipinitialspace=delimiter != " "
    )
    try:
        for row in islice(reader, GLANCE_ROWS):
            rows.append(([cell.strip() for cell in row], offset))
    except csv.Error:  # A cell too long for this reader: the rows before it are enough.
        return rows
    return rows[:-1] if len(rows) > 1 and offset >= GLANCE_BYTES - 3 and len(data) > GLANCE_BYTES else rows


def find_delimiter(data: memoryview, usual: str) -> str:
    """The one that splits most rows alike, and one of them into names.

    The sniffers of `csv`, DuckDB and CleverCSV split `Lee, Ann;1,5` at its commas, or fail on a title or one column.
    """
    scores = {}
    for delimiter in DELIMITERS:
        rows = [row for row, _ in first_rows(data, delimiter) if any(row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if widths:
            width, count = widths.most_common(1)[0]
            first = next(row for row in rows if len(row) > 1)
            alike = count > len(rows) / 2 and not all(map(VALUE.fullmatch, first))
            if len(rows[0]) > 1 or alike:
                # Without a header, `1,5;2,5` splits as evenly at its decimal commas.
                whole = all(VALUE.fullmatch(cell) or not set(cell) & set(DELIMITERS) for cell in first)
                scores[delimiter] = (
                    count / len(rows),
                    whole and any(map(VALUE.fullmatch, first)),
                    delimiter != "," or width > 2,
                    width,
                )
    if scores:
        return max(scores, key=scores.__getitem__)
    # One column: commas in it are decimal commas if no cell is quoted to protect them.
    return ";" if usual == "," and re.search(rb"(?m)^-?[\d.]+,\d+\r?$", data[:GLANCE_BYTES]) else usual


def standard_quotes(file: str, data: memoryview, delimiter: str) -> memoryview | None:
    """The data with its quotes as RFC 4180 has them, or None if quotes are ordinary characters in it."""
    if not any(b'"' in block for block in blocks(data)):
        return data
    gap = re.escape(delimiter.encode())
    if delimiter != " " and re.search(gap + rb' +"|" +(?:' + gap + rb"|[\r\n])", data[:GLANCE_BYTES]):
        spaced = re.compile(rb"(?<![^%b\r\n]) *(%b) *" % (gap, QUOTED))
        data = chunks.spool_bytes(spaced.sub(rb"\1", block) for block in _closed_blocks(data))
    cell = rb'(?:%b|[^"%b\r\n][^%b\r\n]*)?' % (QUOTED, gap, gap)
    sound = rb"(?:%b[%b\r\n])*" % (cell, gap)
    if _is_whole(data, sound + cell):
        return data
    unescaped = chunks.spool_bytes(
        re.sub(rb'\\([\\"])', lambda found: b'""' if found[1] == b'"' else b"\\", block)
        for block in blocks(data, whole_lines=True)
    )
    if _is_whole(unescaped, sound + cell):
        return unescaped
    if delimiter == "\t" and data[:1] != b'"':
        return None
    good = re.match(sound + b"+", data)
    line = line_number(data, good.end() if good else 0)
    raise TablekinError(
        f"{file}, line {line}: a quoted cell is not closed properly, so the file may be cut short. "
        'Close the quote, and write a quote inside a cell as "".'
    )


def has_only_standard_quotes(data: memoryview, delimiter: str) -> bool:
    """With none inside a bare cell, where it could close one that an earlier row has left open."""
    gap = re.escape(delimiter.encode())
    cell = rb'(?:%b|[^"%b\r\n]*)' % (QUOTED, gap)
    return not any(b'"' in block for block in blocks(data)) or _is_whole(
        data, rb"(?:%b[%b\r\n])*%b" % (cell, gap, cell)
    )


def find_quoting(data: memoryview, delimiter: str) -> str:
    """Whether "all" cells are in quotes, all "text", or only those that need them."""
    gap = re.escape(delimiter.encode())
    if data[:1] != b'"':
        return "minimal"
    if _is_whole(data, rb"(?:%b(?:%b|[\r\n]+|$))*" % (QUOTED, gap)):
        return "all"
    return "text" if re.match(rb"(?:%b%b)+%b[\r\n]" % (QUOTED, gap, QUOTED), data) else "minimal"


def _closed_blocks(data: memoryview) -> Iterator[bytes]:
    """Blocks of lines that leave no quote open."""
    held, quotes = [], 0
    for block in blocks(data, whole_lines=True):
        held.append(block)
        if (quotes := quotes + block.count(b'"')) % 2 == 0:
            yield b"".join(held)
            held = []
    yield b"".join(held)


def _is_whole(data: memoryview, pattern: bytes) -> bool:
    ends = pa.array([0, len(data)], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, pa.py_buffer(data)])
    return pc.match_substring_regex(whole, b"^(?:%b)$" % pattern)[0].as_py()

"""CSV and TSV files. Cells are read as text; a file is written in the dialect of its source."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tablekin.errors import TablekinError
from tablekin.storage import cells
from tablekin.storage.batches import writing_batches
from tablekin.storage.files import csv_dialect, grid
from tablekin.storage.files.csv_dialect import CsvDialect
from tablekin.storage.files.text_files import (
    LINE_END,
    Encoding,
    block_bytes,
    blocks,
    line_number,
    read_text,
    write_text,
)
from tablekin.storage.formats import split_name
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.rendering import bare, in_quotes, render
from tablekin.storage.table_checks import check_names
from tablekin.storage.value_formats import field_metadata, spell
from tablekin.storage.value_formats.texts import is_text
from tablekin.tables import chunks

logger = logging.getLogger(__name__)

DIALECT = b"tablekin.dialect"


def read(name: str, path: Path, settings: ReadSettings) -> pa.Table:
    data, encoding = read_text(path, settings)
    declared = re.match(rb'"?sep=([ -~\t])"?(?:\r\n?|\n)', data)
    data = data[declared.end() :] if declared else data
    usual = "\t" if split_name(path).format == "tsv" else ","
    delimiter = settings.delimiter or (declared[1].decode() if declared else csv_dialect.find_delimiter(data, usual))
    standard = csv_dialect.standard_quotes(path.name, data, delimiter)
    data = standard or data
    rows = csv_dialect.first_rows(data, delimiter, quoted=standard is not None)
    position, named = grid.find_start(name, [row for row, _ in rows], settings)
    below_titles = rows[position - 1][1] if position else 0
    header, start = rows[position] if named else ([], below_titles)
    line_end = re.search(rb"\r\n|\r|\n", data[max(start - 2, 0) :])
    dialect = CsvDialect(
        delimiter=delimiter,
        line_end=line_end[0].decode() if line_end else "\n",
        encoding=encoding,
        quoting=csv_dialect.find_quoting(data[below_titles:], delimiter) if standard else "none",
        header=named,
        declares_delimiter=bool(declared),
    )
    widths = Counter(len(row) for row, end in rows if end > start and any(row))
    width = max(widths.most_common(1)[0][0] if widths else len(header), grid.extent(header))
    padded = header + [""] * (width - len(header))
    check_names(name, [cell or str((i,)) for i, cell in enumerate(padded)], settings)  # empty names may repeat
    texts = _read_cells(path, data, start, width, dialect, settings)
    if header and any(column.null_count < len(column) for column in texts[len(header) :]):
        raise TablekinError(f"{path.name} has {len(header)} column names but rows of {width} cells. Name every column.")
    names = list(map(str, range(width)))
    texts = chunks.keep(pa.table(texts, names), grid.body_rows(name, header, texts, joined=path.is_dir())).columns
    field = pa.field("", pa.string(), metadata={field_metadata.UNTYPED: field_metadata.ANY})
    table = cells.as_table(grid.name_columns(header, [(field, column) for column in texts]))
    table = field_metadata.put(table, DIALECT, dialect)
    return field_metadata.put(table, field_metadata.DECIMAL_COMMA_LIKELY) if delimiter == ";" else table


def read_strictly(name: str, path: Path, settings: ReadSettings) -> pa.Table:
    """RFC 4180, in UTF-8 unless told otherwise. Only the header decides how the rows are read."""
    data, encoding = read_text(path, settings)
    if re.search(rb"\r", data):  # Arrow drops a line feed that follows one at the end of a block
        data = chunks.spool_bytes(LINE_END.sub(b"\n", block) for block in blocks(data, whole_lines=True))
    told = settings.header_row.get(name, 1) if isinstance(settings.header_row, dict) else settings.header_row
    if told not in (None, 1):
        raise TablekinError(f"With --epsilon or read.strict, the first row of {path.name} must hold the column names.")
    first = data[: found.start() if (found := re.search(rb"\n", data)) else None]
    usual = "\t" if split_name(path).format == "tsv" else ","
    dialect = CsvDialect(delimiter=settings.delimiter or csv_dialect.find_delimiter(first, usual), encoding=encoding)
    header, start = csv_dialect.first_rows(data, dialect.delimiter)[0]
    if not any(header) or any(grid.VALUE.fullmatch(cell) and not grid.YEAR.fullmatch(cell) for cell in header):
        raise TablekinError(f"The first row of {path.name} looks like data. Put a row of column names above it.")
    if not csv_dialect.has_only_standard_quotes(data, dialect.delimiter):
        raise TablekinError(f'{path.name} has stray quotes. Put a cell that holds one in quotes, and write it as "".')
    names = [cell or f"column_{place}" for place, cell in enumerate(header, 1)]
    check_names(name, names, settings)
    fields = [pa.field(each, pa.string(), metadata={field_metadata.UNTYPED: field_metadata.ANY}) for each in names]
    texts = _read_cells(path, data, start, len(names), dialect, settings)
    return field_metadata.put(pa.Table.from_arrays(texts, schema=pa.schema(fields)), DIALECT, dialect)


def _read_cells(
    path: Path, data: memoryview, start: int, width: int, dialect: CsvDialect, settings: ReadSettings
) -> list[pa.ChunkedArray]:
    if start == len(data):
        return [pa.chunked_array([], pa.string())] * width
    ragged: list[pyarrow.csv.InvalidRow] = []

    def judge(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(dialect.delimiter + ' \t"'):
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(position) for position in range(width)]
    quote = dialect.quoting != "none" and '"'
    parsing = pyarrow.csv.ParseOptions(
        delimiter=dialect.delimiter, quote_char=quote, newlines_in_values=True, invalid_row_handler=judge
    )
    converting = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=dialect.quoting == "all" and width > 1,
    )
    # From the header's line break, as Arrow would drop a byte order mark from the first row alone.
    rows = pa.py_buffer(data)[start - (bytes(data[start - 1 : start]) in (b"\n", b"\r")) :]
    largest = min(2 * settings.max_cell_bytes + 2**20, 2**30)
    for block in sorted({min(block_bytes(), largest), largest}):  # a block must hold the longest row
        reading = pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=block)
        with (
            suppress(pa.ArrowInvalid),
            pyarrow.csv.open_csv(pa.BufferReader(rows), reading, parsing, converting) as reader,
        ):
            trimmed = (pa.table(list(map(_trimmed, batch.columns)), names) for batch in reader)
            return chunks.spool(trimmed, reader.schema).columns
        if ragged:
            break
    raise _unreadable(path, data, start, ragged, settings)


def _unreadable(
    path: Path, data: memoryview, start: int, ragged: list[pyarrow.csv.InvalidRow], settings: ReadSettings
) -> TablekinError:
    if not ragged:
        return TablekinError(
            f"{path.name} has a row of more than {settings.max_cell_bytes:,} bytes. "
            "If that is right, raise read.max_cell_bytes."
        )
    row = ragged[0]
    found = re.compile(rb"(?<![^\r\n])%b(?![^\r\n])" % re.escape(row.text.encode())).search(data, start)
    line = line_number(data, found.start() if found else start)
    return TablekinError(
        f"{path.name}, line {line}: the row has {row.actual_columns} cells where {row.expected_columns} are expected. "
        "The file may be cut short, or a cell may need quotes. If the delimiter is unusual, set read.delimiter."
    )


def _trimmed(column: pa.Array) -> pa.Array:
    """Without stray spaces. A cell of spaces alone is empty, and a line break is the same on every system."""
    trimmed = pc.utf8_trim_whitespace(column)
    if pc.any(pc.match_substring(trimmed, "\r")).as_py():
        trimmed = pc.replace_substring_regex(trimmed, "\r\n?", "\n")
    if trimmed.equals(column):
        return column
    return pc.if_else(pc.and_(pc.equal(trimmed, ""), pc.not_equal(column, "")), None, trimmed)


def write(table: pa.Table, path: Path, tabs: bool | None = None) -> None:
    """`tabs` asks for TSV or for CSV, whichever the source was."""
    dialect = field_metadata.load(table.schema, DIALECT, CsvDialect) or CsvDialect()
    if tabs is not None and tabs != (dialect.delimiter == "\t"):
        dialect = dialect.model_copy(update={"delimiter": "\t" if tabs else ",", "quoting": "minimal"})
    try:
        write_text(path, _blocks(table, dialect), dialect.encoding)
    except UnicodeEncodeError:
        logger.warning(
            "%s is written as UTF-8, because %s lacks some of its letters.", path.name, dialect.encoding.name
        )
        write_text(path, _blocks(table, dialect), Encoding(byte_order_mark=True))


def _blocks(typed: pa.Table, dialect: CsvDialect) -> Iterator[str]:
    if dialect.declares_delimiter:
        yield f"sep={dialect.delimiter}{dialect.line_end}"
    if dialect.header and (names := [name or None for name in grid.headings(typed.schema)]):
        names_quoted = _quoted(pa.array(names, pa.string()), dialect, always=dialect.quoting in ("all", "text"))
        yield dialect.delimiter.join(names_quoted.to_pylist()) + dialect.line_end
    words = [is_text(bare(column[:0]).type) and dialect.quoting == "text" for column in typed.columns]
    for batch in writing_batches(spell(typed)):
        columns = zip(batch.columns, words, strict=True)
        texts = [_quoted(render(column), dialect, is_word or dialect.quoting == "all") for column, is_word in columns]
        lines = pc.binary_join_element_wise(*texts, dialect.delimiter)
        # An empty line would be skipped by whoever reads it.
        yield dialect.line_end.join([*pc.if_else(pc.equal(lines, ""), '""', lines).to_pylist(), ""])


def _quoted(texts: pa.Array, dialect: CsvDialect, always: bool) -> pa.Array:
    quoted = in_quotes(texts)
    if not always:
        special = rf"[\x{{{ord(dialect.delimiter):x}}}\r\n]" + ("" if dialect.quoting == "none" else r'|"|^$|^\s|\s$')
        quoted = pc.if_else(pc.match_substring_regex(texts, special), quoted, texts)
    return quoted.fill_null('""' if dialect.quoting == "all" else "")

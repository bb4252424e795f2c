"""Excel workbooks, a table to a sheet."""

import datetime as dt
import logging
import math
import re
import warnings
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from decimal import Decimal
from itertools import compress, islice
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.cell import WriteOnlyCell
from openpyxl.packaging.custom import StringProperty
from openpyxl.styles.numbers import is_date_format
from openpyxl.utils import get_column_letter, range_boundaries

from tablekin.errors import TablekinError
from tablekin.schema import Schema
from tablekin.storage import cells
from tablekin.storage.destination import (
    OneFileDestination,
    refuse,
    staged_output,
)
from tablekin.storage.files import grid
from tablekin.storage.formats import split_name
from tablekin.storage.names import fit_names, report_changes
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.rendering import bare, coarsest, render
from tablekin.storage.source import Source, fingerprint_files, not_strictly
from tablekin.storage.table_checks import check_expansion, check_names
from tablekin.storage.value_formats import field_metadata, spell, spell_typed
from tablekin.storage.value_formats.numbers import EXACT_FLOAT_DIGITS
from tablekin.storage.value_formats.texts import is_bytes
from tablekin.tables.keys import Database

logger = logging.getLogger(__name__)

FROM_SHEET = b"tablekin.from_sheet"
NUMBER_FORMAT = b"tablekin.number_format"
MOST_ROWS = 1_048_575  # below the headings
MOST_COLUMNS = 16_384
LONGEST_TEXT = 32_767
LONGEST_TITLE = 31
NOT_IN_TITLES = r"[\[\]:*?/\\\x00-\x1f]|^'|'$"
FULL_NAME = "Table on sheet {}"  # a property of the workbook, where a sheet cannot have its table's name
FIRST_YEAR = 1901
NOTE_LINES = 20
WIDEST_COLUMN = 50
UNCALCULATED = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^>]*?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')
MERGED = re.compile(rb'<mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")
DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, EOFError, ValueError, TypeError, IndexError, OSError)


class WorkbookSource(Source):
    """One or more workbooks, in which each sheet is a table."""

    format = "excel"

    def __init__(self, paths: list[Path], settings: ReadSettings) -> None:
        if settings.strict:
            raise not_strictly(paths[0].name)
        sheets: dict[str, tuple[Path, str]] = {}
        for path in paths:
            with _workbook(path, settings) as book:
                titles = [sheet.title for sheet in book.worksheets if _holds_a_table(sheet, len(book.worksheets))]
                properties = {each.name: unquote(str(each.value)) for each in book.custom_doc_props}
            stem = split_name(path).table
            for title in titles:
                own = properties.get(FULL_NAME.format(title), title)
                name = own if len(paths) == 1 else stem if len(titles) == 1 else f"{stem}.{own}"
                if (other := sheets.setdefault(name, (path, title))) != (path, title):
                    raise TablekinError(
                        f"Sheet {other[1]!r} of {other[0].name} and sheet {title!r} of {path.name} would both be "
                        f"the table {name!r}. Rename one."
                    )
            if not titles:
                raise TablekinError(f"{path.name} has no sheet with a table on it.")
        super().__init__(sheets, settings)

    def _read(self, name: str) -> pa.Table:
        path, title = self._tables[name]
        with _workbook(path, self._settings) as book:
            rows, formats = _rows(name, book[title])
        return field_metadata.put(_table(name, rows, formats, self._settings), FROM_SHEET)

    def fingerprint(self) -> str:
        return fingerprint_files(path for path, _ in self._tables.values())


@contextmanager
def _workbook(path: Path, settings: ReadSettings) -> Iterator[Any]:
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        raise TablekinError(f"{path.name} is in a workbook format that is not read. Save it as .xlsx.")
    try:
        with zipfile.ZipFile(path) as archive:
            check_expansion(path, sum(member.file_size for member in archive.infolist()), settings)
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(path, True, data_only=True)) as book,
        ):
            yield book
    except TablekinError:
        raise
    except DAMAGE:
        raise TablekinError(
            f"{path.name} is empty, damaged or locked with a password. Save it again as .xlsx."
        ) from None


def _holds_a_table(sheet: Any, sheets: int) -> bool:
    sheet.reset_dimensions()  # Some programs record the wrong size.
    rows = ([value for value in row if value is not None] for row in sheet.iter_rows(values_only=True))
    first = list(islice(filter(None, rows), NOTE_LINES))
    if not first or sheets == 1:
        return bool(first)
    notes = len(first) < NOTE_LINES and max(map(len, first)) == 1 and len(str(first[0][0]).split()) > 2
    if notes or sheet.sheet_state != "visible":
        logger.warning("The sheet %r is left out, because it %s.", sheet.title, "holds notes" if notes else "is hidden")
        return False
    return True


def _rows(name: str, sheet: Any) -> tuple[list[list[Any]], dict[int, Counter[str]]]:
    """The cells' values, and how each column's first numbers and dates are shown."""
    with sheet._get_source() as source:  # openpyxl's streaming reader tells neither of these.
        xml = source.read()
    if UNCALCULATED.search(xml):
        raise TablekinError(f"Sheet {name!r} has formulas that were never calculated. Open it in Excel and save it.")
    sheet.reset_dimensions()
    rows: list[list[Any]] = []
    formats: dict[int, Counter[str]] = defaultdict(Counter)
    for line in sheet.iter_rows():
        rows.append([_value(cell) for cell in line])
        for position, cell in enumerate(line if len(rows) <= grid.GLANCE_ROWS else ()):
            if cell.value is not None and cell.data_type in "nd":
                formats[position][cell.number_format] += 1
    for left, top, right, bottom in (range_boundaries(found.decode()) for found in MERGED.findall(xml)):
        if left == right and top <= len(rows) and left <= len(rows[top - 1]):
            for row in rows[top:bottom]:
                row.extend([None] * (left - len(row)))
                row[left - 1] = rows[top - 1][left - 1]
    return rows, formats


def _value(cell: Any) -> Any:
    """What the cell shows: a date without its midnight, a postcode with its zeros."""
    value = cell.value
    if isinstance(value, str):
        text = ESCAPED.sub(lambda found: chr(int(found[1], 16)), value)
        return None if cell.data_type == "e" else text.replace("\r\n", "\n").strip() or None
    if isinstance(value, dt.datetime):
        return value.date() if value.time() == dt.time() and "h" not in cell.number_format.lower() else value
    if isinstance(value, float) and value.is_integer() and abs(value) < 10**EXACT_FLOAT_DIGITS:
        value = int(value)
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return value


def _table(name: str, rows: list[list[Any]], formats: dict[int, Counter[str]], settings: ReadSettings) -> pa.Table:
    used = sorted({position for row in rows for position, value in enumerate(row) if value is not None})
    check_names(name, list(map(str, used)), settings)
    rows = [[row[position] if position < len(row) else None for position in used] if row else row for row in rows]
    glance = [["" if value is None else str(value) for value in row] for row in rows[: grid.GLANCE_ROWS]]
    start, named = grid.find_start(name, glance, settings)
    header, body = glance[start] if named else [], rows[start + named :]
    values = list(zip(*filter(None, body), strict=True)) or [()] * len(used)
    texts = [pa.chunked_array([[None if v is None else str(v) for v in column]], pa.string()) for column in values]
    keep = grid.body_rows(name, header, texts)
    columns = []
    for place, column in zip(used, values, strict=True):
        field, array = cells.from_values("", list(compress(column, keep)))
        if field.type == pa.string():
            field = field_metadata.put(field, field_metadata.UNTYPED, field_metadata.ANY)
        if (usual := max(formats[place], key=formats[place].__getitem__, default="General")) != "General":
            field = field_metadata.put(field, NUMBER_FORMAT, usual.encode())
        columns.append((field, array))
    return cells.as_table(grid.name_columns(header, columns))


class WorkbookDestination(OneFileDestination):
    """A workbook that gets a sheet for each table."""

    format = "excel"

    def check(self, table_names: Collection[str]) -> None:
        if self._path.suffix.lower() != ".xlsx":
            raise TablekinError(f"Workbooks are written as .xlsx. Give {self._path.stem}.xlsx as --output.")
        super().check(table_names)

    def problems(self, preview: Database, rows: Mapping[str, int], schema: Schema) -> list[str]:
        return [problem for name, table in preview.items() for problem in _sheet_problems(name, table, rows[name])]

    def write(self, tables: Database, schema: Schema) -> None:
        self.check(tables)
        refuse(self.problems(tables, {name: len(table) for name, table in tables.items()}, schema))
        titles = fit_names(
            tables, longest=LONGEST_TITLE, unit="utf-16", folds_case=True, barred=NOT_IN_TITLES, reserved=["History"]
        )
        report_changes(titles.items(), "A workbook")
        contents = {name: _sheet_columns(table) for name, table in tables.items()}
        book = openpyxl.Workbook(write_only=True)
        for name, title in titles.items():
            if title != name:
                book.custom_doc_props.append(StringProperty(FULL_NAME.format(title), quote(name)))
        with staged_output(self._path) as draft:
            for name, columns in contents.items():
                sheet = book.create_sheet(titles[name])
                sheet.freeze_panes = "A2" if grid.headings(tables[name].schema) else None
                formats = [field_metadata.get(field, NUMBER_FORMAT) for field in tables[name].schema]
                for number, column in enumerate(columns, 1):
                    sheet.column_dimensions[get_column_letter(number)].width = _width(column)
                with closing(sheet):  # Or a full disk would be reported once more when the sheet is collected.
                    for row in zip(*columns, strict=True):
                        sheet.append([_cell(sheet, *each) for each in zip(row, formats, strict=True)])
            book.save(draft)


def _sheet_problems(name: str, table: pa.Table, rows: int) -> Iterator[str]:
    for count, most, unit in ((rows, MOST_ROWS, "rows"), (table.num_columns, MOST_COLUMNS, "columns")):
        if count > most:
            yield f"Table {name!r} has {count:,} {unit}, too large for a sheet of {most:,}. Choose another format."
    for field, column in zip(table.schema, table.columns, strict=True):
        is_long = column.nbytes > LONGEST_TEXT // 2 and not pa.types.is_primitive(field.type)
        if is_long and (pc.max(pc.utf8_length(render(column))).as_py() or 0) > LONGEST_TEXT:
            yield f"Table {name!r}, column {field.name!r} has text too long for Excel. Choose another format."


def _sheet_columns(table: pa.Table) -> list[list[Any]]:
    table = spell(table) if field_metadata.get(table.schema, FROM_SHEET) else spell_typed(table)
    headings = [heading or None for heading in grid.headings(table.schema)]
    return [
        [*headings[position : position + 1], *_cell_values(field, bare(coarsest(table[position])))]
        for position, field in enumerate(table.schema)
    ]


def _cell_values(field: pa.Field, values: pa.Array) -> list[Any]:
    """Values that Excel would round, shift or refuse go in as text."""
    kind = values.type
    dated = pa.types.is_date(kind) or pa.types.is_timestamp(kind)
    as_text = pa.types.is_nested(kind) or is_bytes(kind) or pa.types.is_interval(kind) or getattr(kind, "tz", None)
    as_text = as_text or getattr(kind, "unit", "") in ("us", "ns")
    if as_text or (dated and pc.any(pc.less(pc.year(values), FIRST_YEAR)).as_py()):
        return render(values).to_pylist()
    return [value if _fits_a_cell(value) else str(value) for value in cells.to_values(field, values)]


def _fits_a_cell(value: Any) -> bool:
    if isinstance(value, int | Decimal):
        return len(Decimal(value).as_tuple().digits) <= EXACT_FLOAT_DIGITS
    return math.isfinite(value) if isinstance(value, float) else not isinstance(value, bytes)


def _width(values: list[Any]) -> int:
    """Excel shows #### for a date or a number that does not fit, with its separators and sign."""
    return min(max((len(str(value)) for value in values[: grid.GLANCE_ROWS]), default=0) + 5, WIDEST_COLUMN)


def _cell(sheet: Any, value: Any, number_format: bytes | None) -> Any:
    if isinstance(value, str):
        return _text_cell(sheet, value)
    if value is None or number_format is None:
        return value
    cell = WriteOnlyCell(sheet, value)
    if cell.is_date == is_date_format(number_format.decode()):  # Or it would be read back as another type.
        cell.number_format = number_format.decode()
    return cell


def _text_cell(sheet: Any, text: str) -> Any:
    cell = WriteOnlyCell(sheet, NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text))
    cell.data_type = "s"  # Never a formula or an error, whatever it starts with.
    if text.startswith(("=", "+", "-", "@")):
        cell.quotePrefix = True
    return cell

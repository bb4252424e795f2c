"""Which entries of a folder are tables, which are notes, and which may hold data that is not read."""

import json
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from tablekin.storage.files import csv_dialect, parquet, part_files
from tablekin.storage.files.text_files import read_start
from tablekin.storage.formats import TABLE_FORMATS, TEXT_FORMATS, split_name
from tablekin.storage.read_settings import ReadSettings

NOTES = re.compile(
    r"(?i)(?:read_?me|licen[cs]e|copying|notice|changelog|makefile|dockerfile)(?:\.txt)?|requirements.*\.txt"
    r"|_SUCCESS|thumbs\.db|__pycache__"
    r"|.*\.(?:md|rst|pdf|docx?|html?|png|jpe?g|gif|svg|ya?ml|toml|ini|cfg|lock|py|r|ipynb|sh|crc|md5|sha256)"
)
# Notes and settings have these suffixes too, so it takes a look inside to tell.
DOUBTFUL = (".txt", ".json")
DESCRIPTION = re.compile(r"(?i)(?:.*[._-])?schema\.json")  # a list of columns, which looks like a list of rows
PARQUET_PART = re.compile(r"(?:part[-.]|data_)\d")
TEXT_PART = re.compile(r"part-\d{5}")
SENTENCE = re.compile(r"\S+ \S+ \S+ |\w[.:!?]$")
EVEN_SHARE = 0.8


def schema_file(folder: Path) -> Path | None:
    return next((folder / name for name in ("schema.yml", "schema.yaml") if (folder / name).is_file()), None)


def entries(folder: Path) -> list[Path]:
    """What may hold data: everything but hidden files and notes."""
    visible = (path for path in folder.iterdir() if not path.name.startswith((".", "~$", "__MACOSX")))
    return sorted(path for path in visible if not NOTES.fullmatch(path.name) or _is_table_folder(path))


def table_paths(folder: Path, settings: ReadSettings) -> list[Path]:
    """The tables in a folder. A folder of partitions or numbered parts is itself one table."""
    if _is_table_folder(folder, nested=False):
        return [folder]
    found = entries(folder)
    files = [path for path in found if path.is_file() and split_name(path).format in TABLE_FORMATS]
    doubtful = [path for path in files if split_name(path).suffix.lower().startswith(DOUBTFUL)]
    certain = [path for path in found if path not in doubtful and (path in files or _is_table_folder(path))]
    if not certain and any(split_name(path).format in ("excel", "sqlite", "duckdb") for path in found):
        return []
    taken = {split_name(path).table for path in certain}
    candidates = [path for path in doubtful if split_name(path).table not in taken]
    tables = certain + [path for path in candidates if _holds_a_table(path, settings, among_its_kind=not certain)]
    return sorted(tables) or files


def skipped(folder: Path, read: Collection[Path]) -> list[Path]:
    """What may hold data, and is not among what is `read`."""
    return [] if folder in read else [path for path in entries(folder) if path not in read]


def text_suffix(folder: Path) -> str | None:
    """The suffix that all the parts have, if the folder is one table in the form of Spark's CSV or JSON files."""
    files = _unmarked(folder)
    kinds = {(name.format, name.suffix) for name in map(split_name, files)}
    if len(kinds) != 1 or not all(TEXT_PART.match(path.name) and path.is_file() for path in files):
        return None
    format, suffix = kinds.pop()
    return suffix if format in TEXT_FORMATS else None


def _unmarked(folder: Path) -> list[Path]:
    return [path for path in entries(folder) if not part_files.is_marker(path.name)]


def _is_table_folder(folder: Path, nested: bool = True) -> bool:
    if not folder.is_dir():
        return False
    if part_files.logged_format(folder) or text_suffix(folder):
        return True
    found = _unmarked(folder)
    if found and all(path.is_dir() and "=" in path.name for path in found):
        return bool(parquet.data_files(folder))
    if not found or any(split_name(path).format != "parquet" or path.is_dir() for path in found):
        return False
    return all(PARQUET_PART.match(path.name) for path in found) or (nested and parquet.share_columns(found))


def _holds_a_table(path: Path, settings: ReadSettings, among_its_kind: bool) -> bool:
    text = read_start(path, csv_dialect.GLANCE_BYTES, settings)
    if split_name(path).format == "jsonl":
        return (settings.strict or _holds_records(text.lstrip())) and not DESCRIPTION.fullmatch(path.name)
    if settings.strict:  # the first line alone decides
        text = (re.split(r"[\r\n]", text)[0] + "\n") * 2
    data = memoryview(text.encode())
    delimiter = settings.delimiter or csv_dialect.find_delimiter(data, ",")
    rows = [row for row, _ in csv_dialect.first_rows(data, delimiter) if any(row)]
    if len(rows) < 2:
        return False
    width, count = Counter(map(len, rows)).most_common(1)[0]
    # The rows of a table may all hold sentences, but hardly in every cell, and not the row of names.
    prose = all(any(map(SENTENCE.search, row)) for row in rows[:1] + [row for row in rows if len(row) == width][:1])
    if width == 1:
        return among_its_kind and not any(SENTENCE.search(row[0]) for row in rows)
    return count > 1 and count >= EVEN_SHARE * len(rows) - 1 and not (prose and delimiter == "," and width <= 3)


def _holds_records(text: str) -> bool:
    """An array of objects, or one object after another. Settings are one object."""
    if re.match(r"\[\s*\{", text):
        return True
    try:
        first, end = json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError):
        return False
    return isinstance(first, dict) and text[end:].lstrip().startswith("{")

"""Which format a location is in, and what a table's file is called."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from tablekin.errors import unknown_name

SUFFIXES = {
    "csv": (".csv", ".txt"),
    "tsv": (".tsv", ".tab"),
    "parquet": (".parquet", ".pq"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "excel": (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"),
    "sqlite": (".sqlite", ".sqlite3", ".db", ".db3"),
    "duckdb": (".duckdb", ".ddb"),
}
TABLE_FORMATS = ("csv", "tsv", "parquet", "jsonl")
TEXT_FORMATS = ("csv", "tsv", "jsonl")
COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")
FILE_IN_FOLDER = "synthetic"  # the stem of a database or a workbook whose --output is a folder
LONGEST_STEM_BYTES = 200
DEVICE = r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)"  # on Windows, whatever follows the dot
UNSAFE = re.compile(rf'(?i)[\x00-\x1f/\\:*?"<>|=]|%(?=[0-9a-f]{{2}})|^[.~ ]|[. ]$|^(?={DEVICE}).')


class FileName(NamedTuple):
    """The name of a file, split into the table and the format that it tells."""

    table: str
    format: str | None
    suffix: str


def split_name(path: Path) -> FileName:
    """`a%2Fb.csv.gz` is the table `a/b` in the format `csv`, with the suffix `.csv.gz`."""
    packing = path.suffix if path.suffix.lower() in COMPRESSIONS else ""
    inner = Path(path.stem) if packing else path
    format = next((name for name, suffixes in SUFFIXES.items() if inner.suffix.lower() in suffixes), None)
    if not format or (packing and format not in TEXT_FORMATS):
        return FileName(unquote(path.name), None, "")
    return FileName(unquote(inner.stem), format, inner.suffix + packing)


def suffix_format(suffix: str) -> str | None:
    """The format of a whole suffix, such as `.csv.gz`."""
    name = split_name(Path("table" + suffix))
    return name.format if name.suffix == suffix else None


def asked_suffix(name: str) -> str:
    """The suffix that `--format` asks for: a format's name, or a suffix itself such as `xlsx` or `csv.gz`."""
    suffix = SUFFIXES[name.lower()][0] if name.lower() in SUFFIXES else "." + name.lower().lstrip(".")
    if not suffix_format(suffix):
        raise unknown_name("format", name, [*SUFFIXES, "csv.gz", "tsv.gz", "jsonl.gz"])
    return suffix


def sniff_database(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(16)
    if start == b"SQLite format 3\0":
        return "sqlite"
    return "duckdb" if start[8:12] == b"DUCK" and 0 in start else None


def file_stems(tables: Iterable[str]) -> dict[str, str]:
    """A file name for each table that stays in its folder, and apart from the others on any file system."""
    stems: dict[str, str] = {}
    for table in sorted(tables):
        stem = UNSAFE.sub(lambda found: _escaped(found[0]), table) or "%20"
        if stem.casefold() in map(str.casefold, stems.values()):
            stem = "".join(_escaped(letter) if letter.islower() or not letter.isalnum() else letter for letter in table)
        if len(stem.encode()) > LONGEST_STEM_BYTES:
            stem = f"{stem[: LONGEST_STEM_BYTES // 5]}-{hashlib.sha256(table.encode()).hexdigest()[:12]}"
        stems[table] = stem
    return stems


def folder_name(stem: str) -> str:
    """A table's folder has no suffix, so the end of a name such as `a.csv` must not pass for one."""
    return stem.replace(".", _escaped(".")) if split_name(Path(stem)).suffix else stem


def _escaped(letter: str) -> str:
    return "".join(f"%{byte:02X}" for byte in letter.encode())

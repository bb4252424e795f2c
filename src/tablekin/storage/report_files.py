"""Telling the files of an earlier report from the user's own."""

import json
from pathlib import Path

from tablekin.errors import TablekinError

PAGE_SUFFIXES = (".html", ".htm")
TITLE = b"<title>Synthetic data report"
FIGURES = {"passed", "findings", "tables", "privacy"}
START_BYTES = 4096


def is_page(file: Path) -> bool:
    return file.is_file() and (not (start := _start(file)) or TITLE in start)


def check_figures(file: Path) -> None:
    """The user named the page and not this file, so `overwrite` is no leave to replace one of theirs."""
    if file.exists() and not are_figures(file):
        raise TablekinError(
            f"The report's figures would replace {file}, which tablekin did not write. Give the report another name."
        )


def are_figures(file: Path) -> bool:
    if not file.is_file():
        return False
    if b'"passed"' not in (start := _start(file)):  # which spares parsing a large table
        return not start
    try:
        document = json.loads(file.read_bytes())
    except (ValueError, RecursionError):
        return False
    return isinstance(document, dict) and document.keys() >= FIGURES


def _start(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(START_BYTES)

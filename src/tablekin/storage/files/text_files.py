"""Text files as UTF-8, and the way back. chardet finds the encoding, and xopen handles the compression."""

import codecs
import logging
import re
import zipfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from tablekin.errors import TablekinError
from tablekin.record import Record
from tablekin.storage.files.part_files import data_files
from tablekin.storage.formats import COMPRESSIONS
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.table_checks import check_expansion
from tablekin.tables import chunks

logger = logging.getLogger(__name__)

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")
LINE_END = re.compile(rb"\r\n?|\n")


class Encoding(Record):
    """The character encoding of a text file."""

    name: str = "utf-8"
    byte_order_mark: bool = False


def read_text(path: Path, settings: ReadSettings) -> tuple[memoryview, Encoding]:
    """A file, or a folder's parts end to end. A long text is mapped, so it is best read in `blocks`."""
    stored = chunks.spool_bytes(_joined(path, settings) if path.is_dir() else _unpacked(path, settings))
    encoding = _encoding(stored, settings)
    data = _as_utf8(stored, encoding.name)
    if settings.encoding and not encoding.byte_order_mark and (data is None or encoding.name != "utf-8"):
        encoding, data = Encoding(name=settings.encoding), _as_utf8(stored, settings.encoding)
    if data is None:
        raise TablekinError(
            f"{path.name} is cut short, or is not {encoding.name} text. Set read.encoding to its encoding."
        )
    data = data[len(codecs.BOM_UTF8) :] if data[:3] == codecs.BOM_UTF8 else data
    while data[-1:] == b"\x1a" and not settings.strict:  # MS-DOS ends a file so
        data = data[:-1]
    if any(b"\0" in block for block in blocks(data)):
        raise TablekinError(f"{path.name} is not a text file, or is damaged: it holds zero bytes. Export it again.")
    if all(block.isspace() for block in blocks(data)):
        raise TablekinError(f"{path.name} is empty. Export it again, or leave it out with --exclude.")
    if encoding.name == "cp1252" and not settings.encoding:
        logger.warning("%s is not UTF-8 and is read as Windows-1252. If it is not, set read.encoding.", path.name)
    return data, encoding


def read_start(path: Path, size: int, settings: ReadSettings) -> str:
    """About as many bytes of the start, decoded well enough to see how the text is laid out."""
    with closing(_unpacked(path, settings)) as unpacked:
        start = b"".join(islice(unpacked, 1 + size // block_bytes()))[: size + 4]
    with suppress(UnicodeError, LookupError):  # `read_text` refuses such an encoding
        return start.decode(_encoding(memoryview(start), settings).name, errors="replace").lstrip("\ufeff")
    return ""


def block_bytes() -> int:
    return chunks.MEMORY_BYTES // chunks.PIECES


def blocks(data: memoryview, whole_lines: bool = False) -> Iterator[bytes]:
    start = 0
    while start < len(data):
        stop = start + block_bytes()
        if whole_lines:
            stop = found.end() if (found := LINE_END.search(data, stop)) else len(data)
        yield bytes(data[start:stop])
        if (start := stop) < len(data):
            chunks.release()


def line_number(data: memoryview, offset: int) -> int:
    return 1 + sum(len(LINE_END.findall(block)) for block in blocks(data[:offset], whole_lines=True))


def write_text(path: Path, texts: Iterable[str], encoding: Encoding) -> None:
    """Raises UnicodeEncodeError if the encoding lacks a character."""
    with _open(path, "wb") as file:
        file.write("\ufeff".encode(encoding.name) if encoding.byte_order_mark else b"")
        encoder = codecs.getincrementalencoder(encoding.name)()
        for text in texts:
            file.write(encoder.encode(text))


def _encoding(data: memoryview, settings: ReadSettings) -> Encoding:
    if settings.strict:
        return Encoding(name=settings.encoding or "utf-8")
    import chardet  # slow to import, and most commands read no text

    start = bytes(data[:4])
    # chardet misses UTF-16 without a byte-order mark in a very short file, and in one that is mostly Chinese.
    if start.count(0) == 2 and 0xFE not in start:
        return Encoding(name="utf-16-le" if start[0] else "utf-16-be")
    found = chardet.detect(_sample(data), include_encodings=ENCODINGS, compat_names=False)["encoding"] or "cp1252"
    order = "le" if start.startswith(codecs.BOM_LE) else "be"  # which is kept, to write the file back in
    marked = {"utf-8-sig": "utf-8", "utf-16": f"utf-16-{order}", "utf-32": f"utf-32-{order}"}
    return Encoding(name=marked.get(found, found), byte_order_mark=found in marked)


def _sample(data: memoryview) -> bytes:
    """The start of UTF-16 or UTF-32, or else the first line that is not ASCII, however far into the file it lies.

    No more, so that a UTF-8 file with a damaged byte further on is refused, and not taken for Windows-1252.
    """
    if wide := re.match(rb"(?s)(?=\xff\xfe|\xfe\xff|.{0,3}\0).{1,16}", data):
        return wide[0]
    skipped = sum(map(len, takewhile(bytes.isascii, blocks(data))))
    found = re.search(rb"[\x80-\xff][^\r\n\0]{0,255}[\r\n]?", data[skipped:])
    # A byte-order mark counts only at the very start.
    return b"" if not found else b" " + found[0] if skipped + found.start() else found[0]


def _as_utf8(data: memoryview, encoding: str) -> memoryview | None:
    """None if it is not text in that encoding."""
    if encoding == "utf-8" and all(block.isascii() for block in blocks(data)):
        return data
    with suppress(UnicodeError, LookupError, TypeError, AssertionError):  # some codecs are not for text at all
        return chunks.spool_bytes(text.encode() for text in codecs.iterdecode(blocks(data), encoding))
    return None


def _joined(folder: Path, settings: ReadSettings) -> Iterator[bytes]:
    for path in data_files(folder):
        if path.name.startswith("part-"):
            yield from _unpacked(path, settings)
            yield b"\n"


def _unpacked(path: Path, settings: ReadSettings) -> Generator[bytes, None, None]:
    size = 0
    try:
        with _open(path, "rb") as file:
            while block := file.read(block_bytes()):
                check_expansion(path, size := size + len(block), settings)
                yield block
    except Exception as error:  # each compression has errors of its own
        if isinstance(error, TablekinError | PermissionError) or path.suffix.lower() not in COMPRESSIONS:
            raise
        raise TablekinError(f"{path.name} cannot be unpacked: it is cut short or damaged. Copy it again.") from None


def _open(path: Path, mode: Any) -> AbstractContextManager[IO[bytes]]:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        return _open_zip(path, mode[0])
    return xopen(path, mode, threads=0, format=suffix[1:]) if suffix in COMPRESSIONS else path.open(mode)


@contextmanager
def _open_zip(path: Path, mode: Any) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path, mode, zipfile.ZIP_DEFLATED) as archive:
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1] != "/"]
        if mode == "r" and len(members) != 1:
            raise TablekinError(f"{path.name} holds {len(members)} files. Unpack it, and give the folder.")
        with archive.open(members[0] if members else path.stem, mode, force_zip64=True) as member:
            yield member

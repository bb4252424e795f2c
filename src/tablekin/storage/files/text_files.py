"""Text files as UTF-8, whatever their encoding and compression, and the way back."""

import bz2
import codecs
import gzip
import logging
import lzma
import re
import zipfile
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.record import Record
from tablekin.storage.files.part_files import data_files
from tablekin.storage.formats import COMPRESSIONS
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.table_checks import check_expansion
from tablekin.tables import chunks

logger = logging.getLogger(__name__)

BYTE_ORDER_MARKS = {
    "\ufeff".encode(name): name for name in ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be")
}
LINE_END = re.compile(rb"\r\n?|\n")


class Encoding(Record):
    name: str = "utf-8"
    byte_order_mark: bool = False


def read_text(path: Path, settings: ReadSettings) -> tuple[memoryview, Encoding]:
    """A file, or a folder's parts end to end. A long text is mapped, so it is best read in `blocks`."""
    data = chunks.spool_bytes(_joined(path, settings) if path.is_dir() else _unpacked(path, settings))
    encoding = _encoding(path, data, settings)
    if encoding.name != "utf-8" or not all(block.isascii() for block in blocks(data)):
        try:
            data = chunks.spool_bytes(text.encode() for text in codecs.iterdecode(blocks(data), encoding.name))
        except (UnicodeError, LookupError, TypeError, AssertionError):  # some codecs are not for text at all
            raise TablekinError(
                f"{path.name} is cut short, or is not {encoding.name} text. Set read.encoding to its encoding."
            ) from None
    data = data[len(codecs.BOM_UTF8) :] if data[:3] == codecs.BOM_UTF8 else data
    while data[-1:] == b"\x1a":
        data = data[:-1]
    if any(b"\0" in block for block in blocks(data)):
        raise TablekinError(f"{path.name} is not a text file, or is damaged: it holds zero bytes. Export it again.")
    if all(block.isspace() for block in blocks(data)):
        raise TablekinError(f"{path.name} is empty. Export it again, or leave it out with --exclude.")
    return data, encoding


def glance(path: Path, size: int, settings: ReadSettings) -> str:
    """About as many bytes of the start, decoded well enough to see how the text is laid out."""
    with closing(_unpacked(path, settings)) as unpacked:
        start = b"".join(islice(unpacked, 1 + size // block_bytes()))[: size + 4]
    encoding = _marked_encoding(start, settings) or Encoding()
    return start.decode(encoding.name, errors="replace").lstrip("\ufeff")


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


def _marked_encoding(start: bytes, settings: ReadSettings) -> Encoding | None:
    """The one that the first bytes give away."""
    for mark, name in BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return Encoding(name=name, byte_order_mark=True)
    if start[:4].count(0) == 2 and not settings.encoding:
        return Encoding(name="utf-16-be" if start[0] == 0 else "utf-16-le")
    return None


def _encoding(path: Path, data: memoryview, settings: ReadSettings) -> Encoding:
    if marked := _marked_encoding(start := bytes(data[:4]), settings):
        return marked
    only_ascii = True
    try:
        if 0 not in start:
            for text in codecs.iterdecode(blocks(data), "utf-8"):
                only_ascii &= text.isascii()
            return Encoding()
    except UnicodeDecodeError as error:
        if settings.encoding is None:
            # Valid UTF-8 beyond ASCII hardly arises by chance: the file is damaged, or joins two encodings.
            if not (only_ascii and error.object[: error.start].isascii()):
                return Encoding()
            logger.warning("%s is not UTF-8 and is read as Windows-1252. If it is not, set read.encoding.", path.name)
    return Encoding(name=settings.encoding or "cp1252")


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
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError):
        if path.suffix.lower() not in COMPRESSIONS:
            raise
        raise TablekinError(f"{path.name} cannot be unpacked: it is cut short or damaged. Copy it again.") from None


@contextmanager
def _open(path: Path, mode: Any) -> Iterator[IO[bytes]]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path, mode[0], zipfile.ZIP_DEFLATED) as archive:
            members = [name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1] != "/"]
            if mode == "rb" and len(members) != 1:
                raise TablekinError(f"{path.name} holds {len(members)} files. Unpack it, and give the folder.")
            with archive.open(members[0] if members else path.stem, mode[0], force_zip64=True) as member:
                yield member
        return
    openers: dict[str, Any] = {
        ".gz": lambda: gzip.GzipFile(path, mode, compresslevel=6, mtime=0),
        ".bz2": lambda: bz2.open(path, mode),  # noqa: SIM115
        ".xz": lambda: lzma.open(path, mode),  # noqa: SIM115
        ".zst": lambda: (pa.input_stream if mode == "rb" else pa.output_stream)(str(path), compression="zstd"),
    }
    with openers.get(path.suffix.lower(), lambda: path.open(mode))() as file:
        yield file

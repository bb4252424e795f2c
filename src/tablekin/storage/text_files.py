"""Text files as UTF-8, whatever their encoding and compression, and the way back."""

import bz2
import codecs
import gzip
import logging
import lzma
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.record import Record
from tablekin.storage.limits import check_expansion
from tablekin.storage.settings import ReadSettings

log = logging.getLogger(__name__)

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")
BYTE_ORDER_MARKS = {
    "\ufeff".encode(name): name for name in ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be")
}
BLOCK_BYTES = 2**22


class Encoding(Record):
    name: str = "utf-8"
    byte_order_mark: bool = False


def read_text(path: Path, settings: ReadSettings) -> tuple[bytes, Encoding]:
    data = _unpack(path, settings)
    encoding = _encoding(path, data, settings)
    if encoding.name != "utf-8" or not data.isascii():
        try:
            data = data.decode(encoding.name).removeprefix("\ufeff").encode()
        except (UnicodeError, LookupError):
            raise TablekinError(
                f"{path.name} is cut short, or is not {encoding.name} text. Set read.encoding to its encoding."
            ) from None
    data = data.rstrip(b"\x1a")
    if b"\0" in data:
        raise TablekinError(f"{path.name} is not a text file, or is damaged: it holds zero bytes. Export it again.")
    if not data or data.isspace():
        raise TablekinError(f"{path.name} is empty. Export it again, or leave it out with --exclude.")
    return data, encoding


def write_text(path: Path, blocks: Iterable[str], encoding: Encoding) -> None:
    """Raises UnicodeEncodeError if the encoding lacks a character."""
    with _open(path, "wb") as file:
        file.write("\ufeff".encode(encoding.name) if encoding.byte_order_mark else b"")
        encoder = codecs.getincrementalencoder(encoding.name)()
        for block in blocks:
            file.write(encoder.encode(block))


def _encoding(path: Path, data: bytes, settings: ReadSettings) -> Encoding:
    for mark, name in BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return Encoding(name=name, byte_order_mark=True)
    if data[:4].count(0) == 2 and not settings.encoding:
        return Encoding(name="utf-16-be" if data[0] == 0 else "utf-16-le")
    try:
        if b"\0" not in data[:4] and (data.isascii() or data.decode()):
            return Encoding()
    except UnicodeDecodeError as error:
        if settings.encoding is None:
            # Valid UTF-8 beyond ASCII hardly arises by chance: the file is damaged, or joins two encodings.
            if not data[: error.start].isascii():
                return Encoding()
            log.warning("%s is not UTF-8 and is read as Windows-1252. If it is not, set read.encoding.", path.name)
    return Encoding(name=settings.encoding or "cp1252")


def _unpack(path: Path, settings: ReadSettings) -> bytes:
    if path.suffix.lower() not in COMPRESSIONS:
        return path.read_bytes()
    blocks, size = [], 0
    try:
        with _open(path, "rb") as file:
            while block := file.read(BLOCK_BYTES):
                blocks.append(block)
                check_expansion(path, size := size + len(block), settings)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError):
        raise TablekinError(f"{path.name} cannot be unpacked: it is cut short or damaged. Copy it again.") from None
    return b"".join(blocks)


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

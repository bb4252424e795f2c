"""Keeps every write away from what a run reads, and from what its model was fitted on.

A source is a set of identities: its files' and folders', or its tables' on a server. So is all that a write could
touch, and the two must not meet. A model keeps only salted digests of them.
"""

import ctypes
import hashlib
import os
import struct
import sys
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from tablekin.errors import TablekinError
from tablekin.origin import Footprint
from tablekin.storage.files import folders
from tablekin.storage.formats import FILE_IN_FOLDER, TABLE_FORMATS, file_stems, folder_name, split_name
from tablekin.storage.report_files import PAGE_SUFFIXES, are_figures
from tablekin.storage.urls import local_path, names_schemas, public, server_dialect

DIGEST_BYTES = 8
# Nothing may be written in or over what is `WHOLE`. A `FOLDER` of tables may get other things, such as `synthetic/`.
WHOLE, FOLDER = "whole", "folder"
# From statx(2), which Python does not wrap.
AT_FDCWD, STATX_BTIME, STATX_BYTES, BTIME_OFFSET = -100, 0x800, 256, 80


def footprint(location: str, tables: Collection[str], what: str, is_shallow: bool = False) -> Footprint:
    """`what` is for messages, as in "the holdout"."""
    path = local_path(location)
    identities = sorted(set(_held_in(path, _stems(tables), is_shallow)) if path else _on_server(location))
    # Not at random, as an unchanged source must give an unchanged record.
    salt = _digest("salt", repr(identities))
    digests = tuple(sorted(_digest(salt, each) for each in identities))
    return Footprint(what=what, salt=salt, digests=digests, is_shallow=is_shallow)


def keep_off(target: str, tables: Collection[str], footprints: Collection[Footprint]) -> None:
    """Refuses to write these tables, or a file, where that could replace a part of one of the sources."""
    if not footprints:
        return
    path = local_path(target)
    touched = set(_touched_at(path, _stems(tables))) if path else _touched_on_server(target, tables)
    for each in footprints:
        if not {_digest(each.salt, identity) for identity in touched}.isdisjoint(each.digests):
            hint = " A source with no ?schema= has every schema." if server_dialect(target) == "postgresql" else ""
            raise would_replace(target, each.what, hint)


def keep_apart(target: str, kept: str, what: str, tables: Collection[str] = ()) -> None:
    """Refuses a path that is `kept`, holds it, or is a data file or one of the `tables` inside it."""
    path, other = local_path(target), local_path(kept)
    if not path or not other:
        return
    same = path == other or (path.exists() and other.exists() and path.samefile(other))
    entry = path.relative_to(other).parts[0] if other in path.parents else None
    is_table = entry is not None and any(entry == table or entry.startswith(f"{table}.") for table in tables)
    is_data = entry is not None and path.is_file() and path.suffix not in (*PAGE_SUFFIXES, ".json")
    if same or path in other.parents or is_table or is_data:
        raise would_replace(target, what)


def would_replace(target: str, what: str, hint: str = "") -> TablekinError:
    return TablekinError(
        f"Writing to {public(target)} could replace {what}, which tablekin never does. Name another place.{hint}"
    )


def replaced_files(target: Path, tables: Collection[str]) -> list[Path]:
    """The files and folders that a write of these tables could replace, whatever the format."""
    return _replaced(target, _stems(tables))


def _held_in(source: Path, stems: set[str], is_shallow: bool) -> Iterator[str]:
    if not source.is_dir():
        yield from _identities(source, WHOLE)
        return
    yield from _identities(source, FOLDER)
    for entry in () if is_shallow else filter(None, (*folders.entries(source), folders.schema_file(source))):
        is_table = _is_table(entry, stems) or "=" in entry.name  # a partition
        if is_table or (entry.is_file() and not (entry.suffix == ".json" and are_figures(entry))):
            for path in (entry, *filter(Path.is_symlink, entry.rglob("*"))):
                yield from _identities(path, WHOLE)


def _touched_at(target: Path, stems: set[str]) -> Iterator[str]:
    yield from _identities(target, WHOLE, FOLDER)
    for entry in _replaced(target, stems):
        for path in (entry, *entry.rglob("*")):
            yield from _identities(path, WHOLE, FOLDER)
    for entry in (target, *target.parents):
        yield from _identities(entry.parent, WHOLE)
        if _is_table(entry, stems):  # a second file for a table would make the source unreadable
            yield from _identities(entry.parent, FOLDER)


def _replaced(target: Path, stems: set[str]) -> list[Path]:
    if not target.is_dir():
        return [target] if target.exists() else []
    return [path for path in target.iterdir() if _is_table(path, stems) or split_name(path).table == FILE_IN_FOLDER]


def _is_table(path: Path, stems: set[str]) -> bool:
    name = split_name(path)
    return name.format in (None, *TABLE_FORMATS) and path.name.removesuffix(name.suffix).casefold() in stems


def _stems(tables: Collection[str]) -> set[str]:
    stems = file_stems(tables).values()
    return {name.casefold() for name in (*tables, *stems, *map(folder_name, stems))}


def _identities(path: Path, *kinds: str) -> Iterable[str]:
    """The path knows a source that was exported again, and the file's own identity one that was moved."""
    names = (f"path {path.resolve()}", f"file {_file_identity(path)}") if path.exists() else ()
    return (f"{kind} {name}" for kind in kinds for name in names)


def _file_identity(path: Path) -> str:
    """The inode with its time of birth, as a deleted file's inode soon goes to another. Device numbers change."""
    status = path.stat()
    return f"{status.st_ino} {_birth(path, status) or status.st_mtime_ns}"


def _birth(path: Path, status: os.stat_result) -> object:
    if sys.platform != "linux":
        return getattr(status, "st_birthtime", status.st_ctime)  # Windows before Python 3.12 has it as ctime
    statx, found = getattr(ctypes.CDLL(None), "statx", None), ctypes.create_string_buffer(STATX_BYTES)
    if not statx or statx(AT_FDCWD, os.fsencode(path), 0, STATX_BTIME, found):
        return None
    return struct.unpack_from("qI", found, BTIME_OFFSET) if struct.unpack_from("I", found)[0] & STATX_BTIME else None


def _touched_on_server(url: str, tables: Collection[str]) -> set[str]:
    """A schema that holds a table of the source is the source's, even if the new tables have other names."""
    is_chosen = server_dialect(url) != "postgresql" or names_schemas(url)
    return _on_server(url, tables) | (_on_server(url) if is_chosen else set())


def _on_server(url: str, tables: Collection[str] | None = None) -> set[str]:
    """The identities of all the tables that a URL selects, or of those that a write of these `tables` would find."""
    if not (dialect := server_dialect(url)):  # opening it will say so
        return set()
    from tablekin.storage.sql.backend import backend_for

    with backend_for(dialect).connect(url, writing=False) as database:
        names = database.table_names() if tables is None else database.namesakes(tables)
        return {identity for name in names for identity in database.identities(name)}


def _digest(salt: str, identity: str) -> str:
    return hashlib.sha256(f"{salt} {identity}".encode(errors="backslashreplace")).hexdigest()[: 2 * DIGEST_BYTES]

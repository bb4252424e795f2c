"""Knowing a source again, so that nothing is written over it.

A source is a set of identities: its files' and folders', or its tables' on a server. So is all that a write could
touch, and the two must not meet. A model keeps only salted digests of them.
"""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from tablekin.origin import Footprint
from tablekin.storage.file_identity import file_identity
from tablekin.storage.files import folders
from tablekin.storage.formats import SERVERS, TABLE_FORMATS, file_stems, folder_name, split_name, url_scheme
from tablekin.storage.locations import FILE_IN_FOLDER
from tablekin.storage.report_files import are_figures
from tablekin.storage.urls import local_path, would_replace

DIGEST_BYTES = 8
# Nothing may be written in or over what is `WHOLE`. A `FOLDER` of tables may get other things, such as `synthetic/`.
WHOLE, FOLDER = "whole", "folder"


def footprint(location: str, tables: Collection[str], what: str) -> Footprint:
    """`what` is for messages, as in "the holdout"."""
    path = local_path(location)
    identities = sorted(set(_held_in(path, _stems(tables))) if path else _on_server(location))
    # Not at random, as an unchanged source must give an unchanged record.
    salt = _digest("salt", repr(identities))
    return Footprint(what=what, salt=salt, digests=tuple(sorted(_digest(salt, each) for each in identities)))


def keep_off(target: str, tables: Collection[str], footprints: Collection[Footprint]) -> None:
    """Refuses to write these tables, or a file, where that could replace a part of one of the sources."""
    if not footprints:
        return
    path = local_path(target)
    touched = set(_touched_at(path, _stems(tables))) if path else _touched_on_server(target, tables)
    for each in footprints:
        if not {_digest(each.salt, identity) for identity in touched}.isdisjoint(each.digests):
            hint = " A source with no ?schema= has every schema." if _dialect(target) == "postgresql" else ""
            raise would_replace(target, each.what, hint)


def replaced_files(target: Path, tables: Collection[str]) -> list[Path]:
    """The files and folders that a write of these tables could replace, whatever the format."""
    return _replaced(target, _stems(tables))


def _held_in(source: Path, stems: set[str]) -> Iterator[str]:
    if not source.is_dir():
        yield from _identities(source, WHOLE)
        return
    yield from _identities(source, FOLDER)
    for entry in filter(None, (*folders.entries(source), folders.schema_file(source))):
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
    names = (f"path {path.resolve()}", f"file {file_identity(path)}") if path.exists() else ()
    return (f"{kind} {name}" for kind in kinds for name in names)


def _touched_on_server(url: str, tables: Collection[str]) -> set[str]:
    """A schema that holds a table of the source is the source's, even if the new tables have other names."""
    names_schemas = _dialect(url) != "postgresql" or re.search(r"[?&]schema=", url)
    return _on_server(url, tables) | (_on_server(url) if names_schemas else set())


def _on_server(url: str, tables: Collection[str] | None = None) -> set[str]:
    if not _dialect(url):  # opening it will say so
        return set()
    from tablekin.storage.sql.identity import table_identities

    return table_identities(url, tables)


def _dialect(location: str) -> str | None:
    return SERVERS.get(url_scheme(location) or "")


def _digest(salt: str, identity: str) -> str:
    return hashlib.sha256(f"{salt} {identity}".encode(errors="backslashreplace")).hexdigest()[: 2 * DIGEST_BYTES]

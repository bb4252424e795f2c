"""Paths and URLs: keeping passwords out of sight, and keeping a run's writes away from what it reads."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from urllib.parse import quote

from tablekin.errors import TablekinError
from tablekin.storage import formats
from tablekin.storage.report_files import PAGE_SUFFIXES

# The user part ends at the last `@`, as passwords are often written without escapes.
_URL = re.compile(r"(?P<scheme>[\w+.-]+)://(?:(?P<user>[^:/@]*)(?::(?P<password>.*))?@)?(?P<rest>.*)", re.DOTALL)
_SECRET_OPTION = re.compile(r"(?i)([?&;][\w-]*(?:password|passwd|pwd|secret|token|key)[\w-]*=)[^&;]*")
FILE_SCHEMES = (None, "sqlite", "duckdb")
REPORT_SUFFIXES = (*PAGE_SUFFIXES, ".json")


def public(location: str) -> str:
    """The location as it may be shown and stored: a full path, or a URL without its password."""
    url = _URL.fullmatch(_SECRET_OPTION.sub(r"\1***", location))
    if not url:
        return str(Path(location).expanduser().resolve())
    user = f"{url['user']}@" if url["user"] else ""
    return f"{url['scheme']}://{user}{url['rest']}"


def with_credentials(location: str, role: str, credentials: Mapping[str, Mapping[str, str]]) -> str:
    """A URL without a password gets one from `TABLEKIN_<ROLE>_PASSWORD`, or else from Kedro's credentials."""
    url = _URL.fullmatch(location)
    stored = credentials.get(role, {})
    password = os.environ.get(f"TABLEKIN_{role.upper()}_PASSWORD") or stored.get("password")
    if not url or url["password"] is not None or not password or local_path(location):
        return location
    user = url["user"] or quote(str(stored.get("username", "")), safe="")
    return f"{url['scheme']}://{user}:{quote(str(password), safe='')}@{url['rest']}"


def local_path(location: str) -> Path | None:
    """The file or folder at this location; None for a database server."""
    return formats.local_path(location).resolve() if formats.url_scheme(location) in FILE_SCHEMES else None


def keep_apart(target: str, kept: str, what: str, tables: Collection[str] = ()) -> None:
    """Refuses a path that is `kept`, holds it, or is a data file or one of the `tables` inside it."""
    path, other = local_path(target), local_path(kept)
    if not path or not other:
        return
    same = path == other or (path.exists() and other.exists() and path.samefile(other))
    entry = path.relative_to(other).parts[0] if other in path.parents else None
    is_table = entry is not None and any(entry == table or entry.startswith(f"{table}.") for table in tables)
    is_data = entry is not None and path.is_file() and path.suffix not in REPORT_SUFFIXES
    if same or path in other.parents or is_table or is_data:
        raise would_replace(target, what)


def would_replace(target: str, what: str, hint: str = "") -> TablekinError:
    return TablekinError(
        f"Writing to {public(target)} could replace {what}, which tablekin never does. Name another place.{hint}"
    )

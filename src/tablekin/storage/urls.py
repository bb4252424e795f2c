"""A location is a path or a URL. URLs are split here, so that what is hidden as a password is what is sent as one."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

SERVERS = {"postgresql": "postgresql", "postgres": "postgresql", "mysql": "mysql", "mariadb": "mysql"}
FILE_SCHEMES = (None, "sqlite", "duckdb")
# Logins are often written without escapes, so one ends at the last `@` before `host/database?options`.
_IN_LOGIN = r"(?!@[^@?]*/[^@?]*\?)"
_LOGIN = rf"(?P<user>(?:{_IN_LOGIN}[^:/])*)(?::(?P<password>(?:{_IN_LOGIN}.)*))?@"
_URL = re.compile(rf"(?s)(?P<start>(?P<scheme>\w[\w.-]+)(?:\+[\w+.-]+)?://)(?:{_LOGIN})?(?P<rest>.*)")
_SECRET_OPTION = re.compile(r"(?i)([?&;][\w-]*(?:password|passwd|pwd|secret|token|key)[\w-]*=)[^&;]*")


def split_url(location: object) -> re.Match[str] | None:
    """The `start` with its `scheme`, the `user`, the `password` and the `rest`. None for anything but a URL."""
    return _URL.fullmatch(location) if isinstance(location, str) else None


def url_scheme(location: object) -> str | None:
    return url["scheme"].lower() if (url := split_url(location)) else None


def server_dialect(location: object) -> str | None:
    return SERVERS.get(url_scheme(location) or "")


def names_schemas(location: object) -> bool:
    return bool((url := split_url(location)) and re.search(r"[?&]schema=", url["rest"]))


def file_path(location: str | Path) -> Path:
    """A path, or the path in `sqlite:///shop.db`."""
    return Path(url["rest"][1:].split("?")[0] if (url := split_url(location)) else location).expanduser()


def local_path(location: str) -> Path | None:
    """The full path of the file or folder at this location; None for a database server."""
    return file_path(location).resolve() if url_scheme(location) in FILE_SCHEMES else None


def public(location: str) -> str:
    """The location as it may be shown and stored: a full path, or a URL without its password."""
    if not (url := split_url(_SECRET_OPTION.sub(r"\1***", location))):
        return str(local_path(location))
    return url["start"] + (f"{url['user']}@" if url["user"] else "") + url["rest"]


def with_credentials(location: str, role: str, credentials: Mapping[str, Mapping[str, str]]) -> str:
    """A URL without a password gets one from `TABLEKIN_<ROLE>_PASSWORD`, or else from Kedro's credentials."""
    url, stored = split_url(location), credentials.get(role, {})
    password = os.environ.get(f"TABLEKIN_{role.upper()}_PASSWORD") or stored.get("password")
    if not url or url["password"] is not None or not password or local_path(location):
        return location
    user = url["user"] or quote(str(stored.get("username", "")), safe="")
    return f"{url['start']}{user}:{quote(str(password), safe='')}@{url['rest']}"

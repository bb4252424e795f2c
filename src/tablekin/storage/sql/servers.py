"""The address of a database server, and its errors, neither of which may show the password."""

from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from tablekin.errors import TablekinError
from tablekin.storage.sql.backend import without_values

CONNECT_SECONDS = 15


def parse_url(location: str | Path) -> URL:
    try:
        url = make_url(str(location))
    except (ArgumentError, ValueError):
        url = None
    # An @ in the password that was not escaped would pass the rest of it off as the host.
    if url is None or not url.database or "@" in f"{url.host}{url.database}":
        raise TablekinError(
            "The database URL should look like postgresql://user:password@host:port/database. "
            "In the password, write @ as %40 and / as %2F."
        )
    return url


def server_error(url: URL, action: str, message: str, remedy: str = "") -> TablekinError:
    for secret in filter(None, (url.password, url.query.get("password"))):
        message = message.replace(str(secret), "***") if len(secret) > 3 and secret != url.username else message
    place = f"the database {url.database!r}" + (f" on {url.host}" if url.host else "")
    return TablekinError(f"Cannot {action} {place}: {without_values(message)}. {remedy}".strip())

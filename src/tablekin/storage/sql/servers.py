"""The address of a database server, and its errors, neither of which may show the password."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from tablekin.errors import TablekinError
from tablekin.storage.sql.messages import without_values
from tablekin.storage.urls import split_url

CONNECT_SECONDS = 15


def parse_url(location: str | Path) -> URL:
    with suppress(ArgumentError, ValueError):
        # With an empty login, or an @ among the options would be taken for the end of one.
        if (found := split_url(location)) and (url := make_url(f"{found['start']}:@{found['rest']}")).database:
            user, password = (unquote(found[part] or "") or None for part in ("user", "password"))
            return url._replace(username=user, password=password)
    raise TablekinError("The database URL should look like postgresql://user:password@host:port/database.")


def server_error(url: URL, action: str, message: str, remedy: str = "") -> TablekinError:
    for secret in filter(None, (url.password, url.query.get("password"))):
        message = message.replace(str(secret), "***") if len(secret) > 3 and secret != url.username else message
    place = f"the database {url.database!r}" + (f" on {url.host}" if url.host else "")
    return TablekinError(f"Cannot {action} {place}: {without_values(message)}. {remedy}".strip())

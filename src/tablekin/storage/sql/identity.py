"""What tells a server's tables from all others, whichever user, host name or port reaches them."""

from collections.abc import Collection

from tablekin.storage.formats import SERVERS, url_scheme
from tablekin.storage.sql.backend import backend_for


def table_identities(location: str, table_names: Collection[str] | None = None) -> set[str]:
    """Of all the tables that a URL selects, or of those that a write of these names would find there."""
    with backend_for(SERVERS[url_scheme(location) or ""]).connect(location, writing=False) as database:
        wanted = None if table_names is None else database.place(dict.fromkeys(table_names)).values()
        names = database.table_names() if wanted is None else database.existing(wanted).values()
        return {identity for name in names for identity in database.identities(name)}

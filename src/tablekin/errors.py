"""The one error that users see, and the wording of its commonest case."""

import difflib
from collections.abc import Collection

LISTED_NAMES = 12


class TablekinError(ValueError):
    """Bad input. The message names the table, the column and the remedy, and never a private value."""


def unknown_name(what: str, name: object, known: Collection[str]) -> TablekinError:
    """An error for a misspelt name that offers the nearest valid one, as in `unknown_name("table", "peple", db)`."""
    folded = {candidate.casefold(): candidate for candidate in known}
    if nearest := difflib.get_close_matches(str(name).casefold(), folded, n=1):
        return TablekinError(f"Unknown {what} {name!r}. Did you mean {folded[nearest[0]]!r}?")
    listed = ", ".join(map(repr, list(known)[:LISTED_NAMES])) + (", ..." if len(known) > LISTED_NAMES else "")
    return TablekinError(f"Unknown {what} {name!r}. Choose from: {listed or 'none'}.")
